"""OTLP clients. They never retry, and return a refusal rather than raise it."""

import gzip
import http.client
import socket
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import grpc
import h2.connection
import h2.events
from google.protobuf import json_format
from google.rpc import error_details_pb2, status_pb2

from harness import web
from harness.certificates import Identity
from harness.otlp import GRPC_CODES, HTTP_STATUSES, SIGNALS, Reply, Request, Signal, signal_of, to_json
from harness.process import PATIENCE_S

Headers = Mapping[str, str]
REQUESTS_IN_FLIGHT = 8


def open_channel(
    port: int, ca: Path | None = None, identity: Identity | None = None, *, resend_unseen: bool = False
) -> grpc.Channel:
    """A gRPC channel with a connection of its own, which reconnects promptly.

    `resend_unseen` is gRPC's default: a call that met a GOAWAY before the server saw it moves to a new connection.
    """
    options = [
        ("grpc.enable_http_proxy", 0),
        ("grpc.enable_retries", int(resend_unseen)),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 100),
    ]
    if ca is None:
        return grpc.insecure_channel(f"127.0.0.1:{port}", options)
    own = (identity.key.read_bytes(), identity.cert.read_bytes()) if identity else ()
    return grpc.secure_channel(f"127.0.0.1:{port}", grpc.ssl_channel_credentials(ca.read_bytes(), *own), options)


def _success(signal: Signal, response: Any, http_status: int | None = None) -> Reply:
    partial = response.partial_success
    return Reply(message=partial.error_message, rejected=getattr(partial, signal.rejected), http_status=http_status)


class Sender:
    """`ca` turns TLS on, and `identity` makes it mutual. `compress` is gzip."""

    def __init__(
        self, port: int, *, ca: Path | None = None, identity: Identity | None = None, compress: bool = False
    ) -> None:
        self.port, self._ca, self._identity, self._compress = port, ca, identity, compress
        self._workers = ThreadPoolExecutor(max_workers=256)

    def send_bytes(
        self, signal: str, body: bytes, headers: Headers | None = None, timeout_s: float = PATIENCE_S
    ) -> Reply:
        raise NotImplementedError

    def send(self, request: Request, headers: Headers | None = None, timeout_s: float = PATIENCE_S) -> Reply:
        return self.send_bytes(signal_of(request).name, request.SerializeToString(), headers, timeout_s)

    def submit(self, request: Request, headers: Headers | None = None, timeout_s: float = PATIENCE_S) -> Future[Reply]:
        """Sends in the background."""
        return self._workers.submit(self.send, request, headers, timeout_s)

    def send_all(self, requests: Iterable[Request], in_flight: int = REQUESTS_IN_FLIGHT) -> None:
        """Fails unless every request is a full success."""
        with ThreadPoolExecutor(in_flight) as workers:
            refusals = [reply for reply in workers.map(self.send, requests) if not reply.ok]
        if refusals:
            raise AssertionError(f"{len(refusals)} requests were refused, the first with {refusals[0]}")

    def close(self) -> None:
        self._workers.shutdown(wait=False, cancel_futures=True)


class GrpcSender(Sender):
    """Sends everything over one connection."""

    def __init__(self, port: int, *, resend_unseen: bool = False, **options: Any) -> None:
        super().__init__(port, **options)
        self._channel = open_channel(port, self._ca, self._identity, resend_unseen=resend_unseen)

    def send_bytes(
        self, signal: str, body: bytes, headers: Headers | None = None, timeout_s: float = PATIENCE_S
    ) -> Reply:
        call = self._channel.unary_unary(SIGNALS[signal].grpc_path)
        compression = grpc.Compression.Gzip if self._compress else None
        try:
            response = call(body, timeout_s, tuple((headers or {}).items()), compression=compression)
        except grpc.RpcError as error:
            details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
            info = error_details_pb2.RetryInfo()
            has_delay = any(detail.Unpack(info) for detail in status_pb2.Status.FromString(details).details)
            delay_s = info.retry_delay.ToMilliseconds() / 1000 if has_delay else None
            return Reply(error.code(), error.details() or "", retry_after_s=delay_s)
        return _success(SIGNALS[signal], SIGNALS[signal].response.FromString(response))

    def close(self) -> None:
        self._channel.close()
        super().close()


class HttpSender(Sender):
    """Opens a connection for each request. A failed connection is UNAVAILABLE with no `http_status`."""

    def connect(self, timeout_s: float = PATIENCE_S) -> http.client.HTTPConnection:
        return web.connect(self.port, self._ca, self._identity, timeout_s)

    def send_json(self, request: Request) -> Reply:
        return self.send_bytes(signal_of(request).name, to_json(request).encode(), {"content-type": "application/json"})

    def send_bytes(
        self, signal: str, body: bytes, headers: Headers | None = None, timeout_s: float = PATIENCE_S
    ) -> Reply:
        fields = {"content-type": "application/x-protobuf"}
        if self._compress:
            body, fields["content-encoding"] = gzip.compress(body, 1), "gzip"
        connection = self.connect(timeout_s)
        try:
            connection.request("POST", SIGNALS[signal].http_path, body, fields | dict(headers or {}))
            return self._read_reply(SIGNALS[signal], connection.getresponse())
        except (OSError, http.client.HTTPException) as error:
            return Reply(grpc.StatusCode.UNAVAILABLE, repr(error))
        finally:
            connection.close()

    @staticmethod
    def _read_reply(signal: Signal, response: http.client.HTTPResponse) -> Reply:
        body, kind = response.read(), response.headers.get_content_type()
        message = signal.response() if response.status == 200 else status_pb2.Status()
        if kind == "application/json":
            json_format.Parse(body, message)
        elif kind == "application/x-protobuf":
            message.ParseFromString(body)
        if response.status == 200:
            return _success(signal, message, 200)
        codes = {status: code for code, status in HTTP_STATUSES.items()}
        delay = response.getheader("retry-after")
        return Reply(
            codes.get(response.status, grpc.StatusCode.UNKNOWN),
            message.message or body.decode(errors="replace"),
            retry_after_s=float(delay) if delay else None,
            http_status=response.status,
        )


def grpc_frame(message: bytes, compressed: bool = False) -> bytes:
    return bytes([compressed]) + len(message).to_bytes(4, "big") + message


def raw_grpc_call(port: int, path: str, body: bytes, headers: Headers | None = None) -> Reply:
    """A call whose HTTP/2 body is exactly `body`, for framing and encodings that gRPC will not send."""
    fields = {":method": "POST", ":scheme": "http", ":authority": "localhost", ":path": path}
    fields |= {"content-type": "application/grpc", "te": "trailers"} | dict(headers or {})
    session = h2.connection.H2Connection()
    session.initiate_connection()
    session.send_headers(1, list(fields.items()), end_stream=not body)
    answer: dict[bytes, bytes] = {}
    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as connection:
        while b"grpc-status" not in answer:
            while body and (room := min(session.local_flow_control_window(1), session.max_outbound_frame_size)):
                session.send_data(1, body[:room], end_stream=len(body) <= room)
                body = body[room:]
            connection.sendall(session.data_to_send())
            if not (data := connection.recv(65536)):
                raise AssertionError(f"the connection closed with no gRPC status, after {answer}")
            for event in session.receive_data(data):
                if isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
                    answer |= dict(event.headers)
                elif isinstance(event, h2.events.StreamEnded | h2.events.StreamReset) and b"grpc-status" not in answer:
                    raise AssertionError(f"the stream ended with no gRPC status, after {answer}")
    return Reply(GRPC_CODES[int(answer[b"grpc-status"])], unquote(answer.get(b"grpc-message", b"")))
