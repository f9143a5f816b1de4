"""Servers that record what arrives and answer as a test tells them to."""

import contextlib
import math
import queue
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from http.server import ThreadingHTTPServer
from typing import Any

import grpc
import hpack
import pyarrow as pa
from google.protobuf import json_format

from harness import otap, web
from harness.certificates import Identity
from harness.compare import Item, items
from harness.otlp import HTTP_STATUSES, OK, SIGNALS, UNAVAILABLE, Reply, Request, Signal, from_json
from harness.process import PATIENCE_S


@dataclass
class Arrival:
    """One OTLP request or OTAP batch. `body` is decompressed, and header names are in lower case."""

    signal: str
    body: bytes
    headers: dict[str, str]
    peer: str
    tables: dict[otap.Table, pa.RecordBatch] | None = None  # OTAP only.
    batch_id: int | None = None
    time_s: float = field(default_factory=time.monotonic)
    reply: Future[Reply] = field(default_factory=Future)

    @property
    def request(self) -> Request:
        """OTLP only."""
        if self.headers.get("content-type", "").startswith("application/json"):
            return from_json(self.signal, self.body)
        return SIGNALS[self.signal].request.FromString(self.body)

    @property
    def count(self) -> int:
        """The number of items."""
        return len(items([self.request]) if self.tables is None else self.tables[otap.ROOT_TABLES[self.signal]])

    def answer(self, reply: Reply = OK) -> None:
        """Answers a held arrival. Only the first answer counts."""
        with contextlib.suppress(InvalidStateError):
            self.reply.set_result(reply)


class Destination:
    """Answers each arrival with the next reply in `script`, or else with what `policy` returns.

    A reply of None holds the arrival until its `answer`, so answers can come in any order.
    `identity` turns TLS on, and `mutual` requires a client certificate from the same authority.
    """

    def __init__(self, port: int, *, identity: Identity | None = None, mutual: bool = False) -> None:
        self.port, self._identity, self._mutual = port, identity, mutual
        self.arrivals: list[Arrival] = []
        self.script: deque[Reply | None] = deque()
        self.policy: Callable[[Arrival], Reply | None] = lambda _: OK
        self._changed = threading.Condition()
        self._shut_down: Callable[[], None] | None = None

    def _listen(self) -> Callable[[], None]:
        """Starts serving, and returns the function that ends it."""
        raise NotImplementedError

    def start(self) -> None:
        """Listens, also after `stop`, on the same port."""
        self._shut_down = self._listen()

    def stop(self) -> None:
        """Closes the port and every connection. Held arrivals get no answer, and do not count as accepted."""
        if self._shut_down is not None:
            self._shut_down()
            self._shut_down = None

    def always(self, reply: Reply | None) -> None:
        self.policy = lambda _: reply

    def hold(self) -> None:
        self.always(None)

    def release(self, reply: Reply = OK) -> None:
        """Gives this reply to everything that is held, and to whatever follows."""
        with self._changed:
            self.always(reply)
            self._answer_held(reply)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Tests the condition at each arrival and each answer."""
        with self._changed:
            if not self._changed.wait_for(condition, PATIENCE_S):
                raise AssertionError(f"still waiting after {len(self.arrivals)} arrivals at port {self.port}")

    def wait_for(self, count: int = 1) -> list[Arrival]:
        """The first `count` arrivals, answered or not."""
        self.wait_until(lambda: len(self.arrivals) >= count)
        return self.arrivals[:count]

    def accepted(self) -> list[Arrival]:
        """The arrivals that were answered with OK, which includes partial success."""
        answered = [arrival for arrival in list(self.arrivals) if arrival.reply.done()]
        return [arrival for arrival in answered if arrival.reply.result().code == grpc.StatusCode.OK]

    def count(self) -> int:
        """The number of items accepted, over any protocol."""
        return sum(arrival.count for arrival in self.accepted())

    def items(self) -> list[Item]:
        """The items accepted over OTLP. For those of OTAP, use a Collector: `Lab.collector_sink`."""
        return items(arrival.request for arrival in self.accepted())

    def _answer_held(self, reply: Reply) -> None:
        for arrival in list(self.arrivals):
            arrival.answer(reply)

    def _announce(self, _: object) -> None:
        with self._changed:
            self._changed.notify_all()

    def _admit(self, arrival: Arrival) -> Future[Reply]:
        arrival.reply.add_done_callback(self._announce)
        with self._changed:
            self.arrivals.append(arrival)
            if (reply := self.script.popleft() if self.script else self.policy(arrival)) is not None:
                arrival.answer(reply)
            self._changed.notify_all()
        return arrival.reply


class GrpcDestination(Destination):
    """OTLP over gRPC. It answers OTAP with UNIMPLEMENTED, and refuses messages over `max_message_bytes`."""

    def __init__(self, port: int, *, max_message_bytes: int = -1, **tls: Any) -> None:
        super().__init__(port, **tls)
        self._max_message_bytes = max_message_bytes

    def _methods(self) -> dict[str, Any]:
        return {
            signal.grpc_path: grpc.unary_unary_rpc_method_handler(partial(self._export, signal))
            for signal in SIGNALS.values()
        }

    def _export(self, signal: Signal, body: bytes, context: Any) -> bytes:
        reply = self._admit(Arrival(signal.name, body, dict(context.invocation_metadata()), context.peer())).result()
        response = bytes(reply.body(signal).SerializeToString())
        if reply.code != grpc.StatusCode.OK:
            context.set_trailing_metadata([("grpc-status-details-bin", response)])
            context.abort(reply.code, reply.message)
        return response

    def _listen(self) -> Callable[[], None]:
        options = [("grpc.max_receive_message_length", self._max_message_bytes), ("grpc.so_reuseport", 0)]
        server = grpc.server(ThreadPoolExecutor(max_workers=512), options=options)
        for path, handler in self._methods().items():
            _, service, method = path.split("/")
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {method: handler})])
        if own := self._identity:
            pairs = [(own.key.read_bytes(), own.cert.read_bytes())]
            credentials = grpc.ssl_server_credentials(pairs, own.ca.read_bytes(), self._mutual)
            server.add_secure_port(f"127.0.0.1:{self.port}", credentials)
        else:
            server.add_insecure_port(f"127.0.0.1:{self.port}")
        server.start()

        def shut_down() -> None:
            stopped = server.stop(grace=None)
            self._answer_held(UNAVAILABLE)
            stopped.wait()

        return shut_down


class OtapDestination(GrpcDestination):
    """OTAP, and no OTLP. pyarrow reads every batch; one that it cannot read ends the stream with INTERNAL.

    gRPC for Python has no zstd, so the client must compress messages with gzip or not at all.
    """

    def _methods(self) -> dict[str, Any]:
        return {
            signal.otap_path: grpc.stream_stream_rpc_method_handler(partial(self._stream, signal))
            for signal in SIGNALS.values()
        }

    def _stream(self, signal: Signal, messages: Iterator[bytes], context: Any) -> Iterator[bytes]:
        headers, peer = dict(context.invocation_metadata()), context.peer()
        # Statuses as they are given, and the number of batches once the client has half-closed.
        outbox: queue.SimpleQueue[bytes | int | Exception] = queue.SimpleQueue()

        def post(batch_id: int, reply: Future[Reply]) -> None:
            outbox.put(otap.serialize_status(batch_id, reply.result()))

        def read() -> None:
            decoder, header_decoder, count = otap.Decoder(), hpack.Decoder(), 0
            try:
                for message in messages:
                    batch = otap.Batch.parse(message)
                    own = {str(name): str(value) for name, value in header_decoder.decode(batch.headers)}
                    arrival = Arrival(signal.name, message, headers | own, peer, decoder.decode(batch), batch.id)
                    arrival.reply.add_done_callback(partial(post, batch.id))
                    self._admit(arrival)
                    count += 1
                outbox.put(count)
            except Exception as error:  # The client is told, below.
                outbox.put(error)

        context.send_initial_metadata(())
        threading.Thread(target=read, daemon=True).start()
        sent, total = 0, math.inf
        while sent < total:
            match outbox.get():
                case bytes(status):
                    sent += 1
                    yield status
                case int(count):
                    total = count
                case error:
                    context.abort(grpc.StatusCode.INTERNAL, repr(error))


class _HttpHandler(web.Handler):
    server: "_HttpServer"

    def do_POST(self) -> None:
        headers, body = self.read_post()
        signal = SIGNALS[self.path.rpartition("/")[2]]
        arrival = Arrival(signal.name, body, headers | {":path": self.path}, str(self.client_address))
        reply = self.server.admit(arrival).result()

        message, as_json = reply.body(signal), headers["content-type"].startswith("application/json")
        response = json_format.MessageToJson(message).encode() if as_json else message.SerializeToString()
        fields = {"Content-Type": headers["content-type"]}
        if reply.retry_after_s is not None:
            fields["Retry-After"] = str(math.ceil(reply.retry_after_s))
        self.respond(reply.http_status or HTTP_STATUSES[reply.code], response, fields)


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, admit: Callable[[Arrival], Future[Reply]], tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", port), _HttpHandler)
        self.admit, self._tls = admit, tls
        self.connections: list[socket.socket] = []

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        self.connections.append(connection)
        return connection, address


class HttpDestination(Destination):
    """OTLP over HTTP/1.1, as protobuf or JSON, at any path that ends in the signal's name."""

    def _listen(self) -> Callable[[], None]:
        tls = None
        if own := self._identity:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=own.ca)
            tls.load_cert_chain(own.cert, own.key)
            tls.verify_mode = ssl.CERT_REQUIRED if self._mutual else ssl.CERT_NONE
        server = _HttpServer(self.port, self._admit, tls)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

        def shut_down() -> None:
            server.shutdown()
            server.server_close()
            for connection in server.connections:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Beneath TLS, which a handler is using.
            self._answer_held(UNAVAILABLE)

        return shut_down
