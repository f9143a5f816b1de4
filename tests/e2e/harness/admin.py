"""A client of weir's admin port."""

import contextlib
import http.client
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from harness.process import Process
from harness.web import Answer, connect, dashed

SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')


@dataclass(frozen=True)
class Metrics:
    """One scrape."""

    text: str

    def series(self, name: str, **labels: str) -> list[tuple[dict[str, str], float]]:
        """The labels and value of each series of this name that has these labels."""
        named = [(text, value) for found, text, value in SAMPLE.findall(self.text) if found == name]
        parsed = [({key: json.loads(quoted) for key, quoted in LABEL.findall(text)}, float(n)) for text, n in named]
        return [(own, value) for own, value in parsed if labels.items() <= own.items()]

    def __call__(self, name: str, **labels: str) -> float:
        """The sum of those series, of which there must be some."""
        if not (found := self.series(name, **labels)):
            raise AssertionError(f"there is no series {name} with {labels}")
        return sum(value for _, value in found)


class Admin:
    """Connects over loopback to the port that a weir says it serves."""

    def __init__(self, weir: Process) -> None:
        if (serving := re.search(r"serving http://\S+:(\d+)/", weir.log)) is None:
            raise AssertionError(f"weir has no admin port:\n{weir.log}")
        self.port = int(serving[1])
        self.address = f"127.0.0.1:{self.port}"

    @contextlib.contextmanager
    def open(self, path: str, method: str = "GET", **headers: str) -> Iterator[http.client.HTTPResponse]:
        """An underscore in a header's name stands for a dash."""
        with contextlib.closing(connect(self.port)) as connection:
            connection.request(method, path, headers=dashed(headers))
            with connection.getresponse() as response:
                yield response

    def get(self, path: str, method: str = "GET", **headers: str) -> Answer:
        with self.open(path, method, **headers) as response:
            return Answer.read(response)

    def probes(self) -> tuple[int, int]:
        """The statuses of liveness and readiness."""
        return self.get("/api/v1/livez").status, self.get("/api/v1/readyz").status

    def metrics(self) -> Metrics:
        return Metrics(self.get("/api/v1/metrics").body.decode())

    def tap(self, **parameters: Any) -> contextlib.AbstractContextManager[http.client.HTTPResponse]:
        """Every core listens by the time this is entered."""
        return self.open(f"/api/v1/tap?{urlencode(parameters)}")
