"""Splunk's HTTP Event Collector: weir's nodes for it, a plain client, and a server that behaves as Splunk does."""

import contextlib
import gzip
import http.client
import json
import ssl
import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness.config import Json, node
from harness.process import PATIENCE_S

PREFIX = "/services/collector"
TOKEN = "a-token-for-tests"


def receiver(port: int, **keys: Any) -> Json:
    return node("receiver:splunk_hec", endpoint=f"127.0.0.1:{port}", **keys)


def exporter(port: int, **keys: Any) -> Json:
    return node("exporter:splunk_hec", **{"endpoint": f"http://127.0.0.1:{port}", "token": TOKEN} | keys)


def ack_extension(**keys: Any) -> Json:
    """For a pipeline's `extensions`. Its id is "ack"."""
    return {"ack": node("extension:ack", **keys)}


def events(*contents: Any, **envelope: Any) -> str:
    return "".join(json.dumps({"event": content} | envelope) for content in contents)


def parse_events(body: bytes) -> list[Json]:
    decoder, rest, found = json.JSONDecoder(), body.decode().strip(), []
    while rest:
        event, end = decoder.raw_decode(rest)
        found.append(event)
        rest = rest[end:].lstrip()
    return found


def poll_until(condition: Callable[[], object]) -> None:
    """HEC has no way to be told of anything, so its clients must keep asking."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("the condition never held")
        time.sleep(0.005)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def json(self) -> Any:
        if self.headers.get("content-type") != "application/json":
            raise AssertionError(f"clients see no error in an answer that is not JSON: {self}")
        return json.loads(self.body)

    @property
    def codes(self) -> tuple[int, int]:
        """HTTP's and Splunk's."""
        return self.status, self.json["code"]


class Client:
    """Opens a connection for each request, so that requests spread over the cores."""

    def __init__(self, port: int, *, token: str | None = TOKEN, channel: bool | str = False, ca: Path | None = None):
        self.port, self._ca = port, ca
        self.channel = str(uuid.uuid4()) if channel is True else channel or ""
        self.headers = {"Authorization": f"Splunk {token}"} if token else {}
        self.headers |= {"X-Splunk-Request-Channel": self.channel} if self.channel else {}

    def request(self, method: str, path: str, body: str | bytes = b"", **headers: str) -> Answer:
        """`path` follows /services/collector. An underscore in a header's name stands for a dash."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        if self._ca:
            context = ssl.create_default_context(cafile=self._ca)
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE_S, context=context)
        fields = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        with contextlib.closing(connection):
            connection.request(method, PREFIX + path, body.encode() if isinstance(body, str) else body, fields)
            response = connection.getresponse()
            return Answer(response.status, {k.lower(): v for k, v in response.getheaders()}, response.read())

    def post(self, body: str | bytes, path: str = "/event", **headers: str) -> Answer:
        return self.request("POST", path, body, **headers)

    def send(self, *contents: Any) -> int:
        """Posts events on the client's channel, and returns their id."""
        return int(self.post(events(*contents)).json["ackId"])

    def poll(self, ids: Iterable[int]) -> set[int]:
        """Those that read true."""
        acks = self.post(json.dumps({"acks": list(ids)}), "/ack").json["acks"]
        return {int(each) for each, done in acks.items() if done}

    def wait_for_ack(self, ack_id: int) -> None:
        poll_until(lambda: self.poll([ack_id]))


@dataclass(frozen=True)
class Post:
    """`body` is decompressed, and header names are in lower case."""

    path: str
    headers: Mapping[str, str]
    body: bytes


# A status, a body as JSON or as text, and perhaps headers. None cuts the connection instead.
Scripted = tuple[int, Json | str] | tuple[int, Json | str, Mapping[str, str]] | None


class Splunk(ThreadingHTTPServer):
    """A context manager. Counts each channel's ids from 0, and says true for those in `indexed`.

    `script` and `poll_script` hold answers to give first. One that is a Future is waited for.
    """

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.port = port
        self.posts: list[Post] = []
        self.polls: list[Post] = []
        self.script: deque[Scripted | Future[Scripted]] = deque()
        self.poll_script: deque[Scripted | Future[Scripted]] = deque()
        self.next_ids: defaultdict[str, int] = defaultdict(int)
        self.indexed: set[int] = set()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        self.socket.close()

    def events(self) -> list[Json]:
        return [event for post in self.posts for event in parse_events(post.body)]

    def wait_for_polls(self, more: int = 2) -> None:
        """After two more polls, the answer to the first has been acted on."""
        count = len(self.polls) + more
        poll_until(lambda: len(self.polls) >= count)

    def answer(self, post: Post) -> Scripted | Future[Scripted]:
        with self._lock:
            is_poll = post.path.endswith("/ack")
            (self.polls if is_poll else self.posts).append(post)
            if script := self.poll_script if is_poll else self.script:
                return script.popleft()
            if is_poll:
                return 200, {"acks": {str(each): each in self.indexed for each in json.loads(post.body)["acks"]}}
            reply: Json = {"text": "Success", "code": 0}
            if channel := post.headers.get("x-splunk-request-channel"):
                reply["ackId"] = self.next_ids[channel]
                self.next_ids[channel] += 1
            return 200, reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Splunk

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers["content-length"]))
        body = gzip.decompress(body) if headers.get("content-encoding") == "gzip" else body
        planned = self.server.answer(Post(self.path, headers, body))
        answer = planned.result(PATIENCE_S) if isinstance(planned, Future) else planned
        if answer is None:
            self.close_connection = True
            return
        status, reply, *more = answer
        text = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        fields = {"Content-Type": "text/html" if isinstance(reply, str) else "application/json"}
        for name, value in (fields | {"Content-Length": str(len(text))} | dict(*more)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # The client may cut the connection at any time.
            super().handle()

    def log_message(self, *_: object, **__: object) -> None:
        """Keeps the test's output clear."""
