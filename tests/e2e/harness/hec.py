"""Splunk's HTTP Event Collector: weir's nodes for it, a plain client, and a server that behaves as Splunk does."""

import contextlib
import json
import threading
import uuid
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness.config import Json, node
from harness.process import PATIENCE_S
from harness.waiting import poll_until
from harness.web import Answer, Handler, connect, dashed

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


class Client:
    """Opens a connection for each request, so that requests spread over the cores."""

    def __init__(self, port: int, *, token: str | None = TOKEN, channel: bool | str = False, ca: Path | None = None):
        self.port, self._ca = port, ca
        self.channel = str(uuid.uuid4()) if channel is True else channel or ""
        self.headers = {"Authorization": f"Splunk {token}"} if token else {}
        self.headers |= {"X-Splunk-Request-Channel": self.channel} if self.channel else {}

    def request(self, method: str, path: str, body: str | bytes = b"", **headers: str) -> Answer:
        """`path` follows /services/collector. An underscore in a header's name stands for a dash."""
        content = body.encode() if isinstance(body, str) else body
        with contextlib.closing(connect(self.port, self._ca)) as connection:
            connection.request(method, PREFIX + path, content, self.headers | dashed(headers))
            return Answer.read(connection.getresponse())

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


class _Handler(Handler):
    server: Splunk

    def do_POST(self) -> None:
        planned = self.server.answer(Post(self.path, *self.read_post()))
        answer = planned.result(PATIENCE_S) if isinstance(planned, Future) else planned
        if answer is None:
            self.close_connection = True
            return
        status, reply, *more = answer
        kind, text = ("text/html", reply) if isinstance(reply, str) else ("application/json", json.dumps(reply))
        self.respond(status, text.encode(), {"Content-Type": kind} | dict(*more))
