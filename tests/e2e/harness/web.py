"""What the HTTP/1.1 clients and servers have in common."""

import contextlib
import gzip
import http.client
import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from harness.certificates import Identity
from harness.process import PATIENCE_S


def connect(
    port: int, ca: Path | None = None, identity: Identity | None = None, timeout_s: float = PATIENCE_S
) -> http.client.HTTPConnection:
    """To loopback. `ca` turns TLS on, and `identity` makes it mutual."""
    if ca is None:
        return http.client.HTTPConnection("127.0.0.1", port, timeout=timeout_s)
    context = ssl.create_default_context(cafile=ca)
    if identity:
        context.load_cert_chain(identity.cert, identity.key)
    return http.client.HTTPSConnection("127.0.0.1", port, timeout=timeout_s, context=context)


def dashed(headers: Mapping[str, str]) -> dict[str, str]:
    """For headers given as keyword arguments, where an underscore stands for a dash."""
    return {name.replace("_", "-"): value for name, value in headers.items()}


@dataclass(frozen=True)
class Answer:
    """Header names are in lower case."""

    status: int
    headers: Mapping[str, str]
    body: bytes

    @classmethod
    def read(cls, response: http.client.HTTPResponse) -> Self:
        return cls(response.status, {name.lower(): value for name, value in response.getheaders()}, response.read())

    @property
    def json(self) -> Any:
        if self.headers.get("content-type") != "application/json":
            raise AssertionError(f"clients see no error in an answer that is not JSON: {self}")
        return json.loads(self.body)

    @property
    def codes(self) -> tuple[int, int]:
        """HTTP's, and that in the body."""
        return self.status, self.json["code"]


class Handler(BaseHTTPRequestHandler):
    """The base of a test server's handler. It keeps connections open, and prints nothing."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_post(self) -> tuple[dict[str, str], bytes]:
        """The headers, with their names in lower case, and the decompressed body."""
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers["content-length"]))
        if headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        elif headers.get("content-encoding") == "zstd":
            body = pa.input_stream(pa.py_buffer(body), compression="zstd").read()
        return headers, body

    def respond(self, status: int, body: bytes = b"", headers: Mapping[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | dict(headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # The client, or the server's end, may cut the connection at any time.
            super().handle()

    def log_message(self, *_: object, **__: object) -> None:
        """Keeps the test's output clear."""
