"""The data that a workload sends, as OTLP and as each encoder's OTAP. Encodings are cached."""

import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness import corpus, generate, otlp, recording, tools
from harness.compare import Item, items
from harness.lab import Lab

# Requests, and items in each, when there is no corpus.
GENERATED = {"logs": (200, 512), "traces": (100, 512), "metrics": (200, 64)}


@dataclass(frozen=True)
class Input:
    """A file of OTLP requests. `origin` says where it came from."""

    signal: str
    file: Path
    origin: str
    df_engine: Path | None

    @cached_property
    def count(self) -> int:
        names = otlp.SIGNALS[self.signal]
        requests = map(names.request.FromString, otlp.split_frames(self.file.read_bytes()))
        resources = (each for request in requests for each in getattr(request, names.resources))
        return sum(len(getattr(scope, names.records)) for each in resources for scope in getattr(each, names.scopes))

    @cached_property
    def request_count(self) -> int:
        return len(otlp.split_frames(self.file.read_bytes()))

    def first_items(self, requests: int) -> list[Item]:
        """Without the metadata of metrics, for which the codec that checks OTAP has no table."""
        found = items(otlp.load(self.signal, first_messages(self.file, requests)))
        if self.signal == "metrics":
            for item in found:
                item.record.ClearField("metadata")
        return found


def first_messages(file: Path, count: int) -> bytes:
    return otlp.join_frames(otlp.split_frames(file.read_bytes())[:count])


def _cached(name: str, source: Path, make: Callable[[], bytes]) -> Path:
    return tools.cached(name, source, lambda target: target.write_bytes(make()))


def choose(signal: str, given: Path | None, df_engine: Path | None) -> Input:
    if given:
        return Input(signal, given, given.name, df_engine)
    if corpus.FOLDER.exists():
        return Input(signal, corpus.file(signal), "the corpus", df_engine)
    file = _cached(signal, Path(generate.__file__), lambda: otlp.dump(generate.typical(signal, *GENERATED[signal])))
    return Input(signal, file, "generated data", df_engine)


def as_go_otap(data: Input) -> Path:
    command = [str(tools.go_peer("load")), "encode", f"-signal={data.signal}", str(data.file)]
    return _cached("go-otap", data.file, lambda: subprocess.check_output(command))


def as_otap(data: Input) -> Path:
    """From df_engine's encoder, whose output df_engine is fastest on; without df_engine, from Go's."""
    if data.df_engine is None:
        return as_go_otap(data)

    def record() -> bytes:
        with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
            return recording.record(lab, otlp.load(data.signal, data.file.read_bytes()), data.df_engine)

    return _cached("df_engine-otap", data.file, record)
