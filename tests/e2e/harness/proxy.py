"""An HTTP proxy that knows only CONNECT, and leads only to loopback."""

import contextlib
import select
import socket
import socketserver
import threading
from http.client import parse_headers
from typing import Self


class _Tunnel(socketserver.StreamRequestHandler):
    rbufsize = 0  # What follows the head belongs to the tunnel.
    server: "Proxy"

    def handle(self) -> None:
        method, target, _ = self.rfile.readline().decode().split()
        credentials = parse_headers(self.rfile).get("proxy-authorization")
        self.server.requests.append(f"{method} {target}")
        if credentials != self.server.credentials:
            self.wfile.write(b"HTTP/1.1 407 Who are you?\r\n\r\n")
            return
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", int(target.split(":")[-1]))) as far:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            other_end = {self.connection: far, far: self.connection}
            while data := (ready := select.select(list(other_end), [], [])[0][0]).recv(65536):
                other_end[ready].sendall(data)


class Proxy(socketserver.ThreadingTCPServer):
    """A context manager. It takes any host for 127.0.0.1, and demands `credentials` if they are set."""

    daemon_threads = True

    def __init__(self, port: int, credentials: str | None = None) -> None:
        super().__init__(("127.0.0.1", port), _Tunnel)
        self.port, self.credentials = port, credentials
        self.requests: list[str] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
