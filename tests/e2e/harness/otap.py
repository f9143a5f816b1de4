"""OTAP at the level of messages and Arrow tables. Turning tables into records is left to real peers."""

import io
import queue
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

import grpc
import pyarrow as pa

from harness.otlp import GRPC_CODES, SIGNALS, Reply
from harness.process import PATIENCE_S
from harness.senders import Headers, open_channel


class Table(IntEnum):
    RESOURCE_ATTRS = 1
    SCOPE_ATTRS = 2
    UNIVARIATE_METRICS = 10
    NUMBER_DATA_POINTS = 11
    SUMMARY_DATA_POINTS = 12
    HISTOGRAM_DATA_POINTS = 13
    EXP_HISTOGRAM_DATA_POINTS = 14
    NUMBER_DP_ATTRS = 15
    SUMMARY_DP_ATTRS = 16
    HISTOGRAM_DP_ATTRS = 17
    EXP_HISTOGRAM_DP_ATTRS = 18
    NUMBER_DP_EXEMPLARS = 19
    HISTOGRAM_DP_EXEMPLARS = 20
    EXP_HISTOGRAM_DP_EXEMPLARS = 21
    NUMBER_DP_EXEMPLAR_ATTRS = 22
    HISTOGRAM_DP_EXEMPLAR_ATTRS = 23
    EXP_HISTOGRAM_DP_EXEMPLAR_ATTRS = 24
    METRIC_ATTRS = 26
    LOGS = 30
    LOG_ATTRS = 31
    SPANS = 40
    SPAN_ATTRS = 41
    SPAN_EVENTS = 42
    SPAN_LINKS = 43
    SPAN_EVENT_ATTRS = 44
    SPAN_LINK_ATTRS = 45


ROOT_TABLES = {"logs": Table.LOGS, "traces": Table.SPANS, "metrics": Table.UNIVARIATE_METRICS}


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def protobuf_field(number: int, value: int | bytes) -> bytes:
    """A varint or a length-delimited field."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def protobuf_message(*values: int | bytes) -> bytes:
    """Fields numbered from 1."""
    return b"".join(protobuf_field(number, value) for number, value in enumerate(values, 1))


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    source = io.BytesIO(message)

    def varint() -> int:
        (byte,) = source.read(1)
        return byte if byte < 0x80 else byte & 0x7F | varint() << 7

    while source.tell() < len(message):
        tag, value = varint(), varint()
        yield tag >> 3, source.read(value) if tag & 7 == 2 else value


@dataclass
class Payload:
    """An ArrowPayload: `ipc` continues the Arrow IPC stream named by `schema_id`."""

    schema_id: str
    table: Table
    ipc: bytes


@dataclass
class Batch:
    """A BatchArrowRecords. `headers` is an HPACK block."""

    id: int = 0
    payloads: list[Payload] = field(default_factory=list)
    headers: bytes = b""

    @classmethod
    def parse(cls, message: bytes) -> Self:
        batch = cls()
        for number, value in _fields(message):
            if number == 1:
                batch.id = value
            elif number == 2:
                parts = dict(_fields(value))
                batch.payloads.append(Payload(parts.get(1, b"").decode(), Table(parts[2]), parts[3]))
            elif number == 3:
                batch.headers = value
        return batch

    def serialize(self) -> bytes:
        message = protobuf_field(1, self.id)
        for each in self.payloads:
            message += protobuf_field(2, protobuf_message(each.schema_id.encode(), each.table, each.ipc))
        return message + (protobuf_field(3, self.headers) if self.headers else b"")


def log_table(bodies: Sequence[str] | pa.Array) -> pa.RecordBatch:
    """The root table of log records that have only a body."""
    group = pa.StructArray.from_arrays([pa.array([0] * len(bodies), pa.uint16())], ["id"])
    body = pa.StructArray.from_arrays([pa.array([1] * len(bodies), pa.uint8()), pa.array(bodies)], ["type", "str"])
    return pa.record_batch({"resource": group, "scope": group, "body": body})


def serialize_status(batch_id: int, reply: Reply) -> bytes:
    return protobuf_message(batch_id, reply.code.value[0], reply.message.encode())


class _Pipe(io.RawIOBase):
    """Bytes written at one end and read at the other."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pending += data
        return len(data)

    def read(self, size: int = -1) -> bytes:
        data = bytes(self._pending if size < 0 else self._pending[:size])
        del self._pending[: len(data)]
        return data


class Decoder:
    """Reads the batches of one stream, in order, with pyarrow, and validates every table in full."""

    def __init__(self) -> None:
        self._streams: dict[str, tuple[_Pipe, pa.RecordBatchStreamReader]] = {}

    def decode(self, batch: Batch) -> dict[Table, pa.RecordBatch]:
        tables = {}
        for payload in batch.payloads:
            pipe, reader = self._streams.get(payload.schema_id, (_Pipe(), None))
            pipe.write(payload.ipc)
            reader = reader or pa.ipc.open_stream(pipe)
            self._streams[payload.schema_id] = (pipe, reader)
            tables[payload.table] = reader.read_next_batch()
            tables[payload.table].validate(full=True)
            if pipe.read():
                raise AssertionError(f"{payload.table.name} has bytes after its record batch")
        return tables

    def dictionary_deltas(self) -> int:
        return sum(reader.stats.num_dictionary_deltas for _, reader in self._streams.values())


class Encoder:
    """Writes the batches of one stream with pyarrow. `options` are those of IpcWriteOptions."""

    def __init__(self, **options: Any) -> None:
        self._options = pa.ipc.IpcWriteOptions(**options)
        self._streams: dict[Table, tuple[str, pa.Schema, _Pipe, pa.RecordBatchStreamWriter]] = {}
        self._batches = self._schemas = 0

    def encode(self, tables: Mapping[Table, pa.RecordBatch]) -> Batch:
        batch = Batch(self._batches)
        self._batches += 1
        for table, rows in tables.items():
            if table not in self._streams or self._streams[table][1] != rows.schema:
                pipe = _Pipe()
                writer = pa.ipc.new_stream(pipe, rows.schema, options=self._options)
                self._streams[table] = (str(self._schemas), rows.schema, pipe, writer)
                self._schemas += 1
            schema_id, _, pipe, writer = self._streams[table]
            writer.write_batch(rows)
            batch.payloads.append(Payload(schema_id, table, pipe.read()))
        return batch

    def stats(self, table: Table) -> Any:
        """pyarrow's counts, such as `num_dictionary_deltas`, since the table's last schema."""
        return self._streams[table][3].stats


class Stream:
    """The client's end of one OTAP stream. `tls` is as for `open_channel`."""

    def __init__(self, port: int, signal: str = "logs", headers: Headers | None = None, **tls: Any) -> None:
        self._channel = open_channel(port, **tls)
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        call = self._channel.stream_stream(SIGNALS[signal].otap_path)
        self._statuses = call(iter(self._outbox.get, None), 5 * PATIENCE_S, tuple((headers or {}).items()))

    def send(self, batch: Batch | bytes) -> None:
        self._outbox.put(batch if isinstance(batch, bytes) else batch.serialize())

    def receive(self) -> tuple[int | None, Reply]:
        """The next batch id and its status; or None and the stream's own status, once it has ended."""
        try:
            status = dict(_fields(next(self._statuses)))
        except (StopIteration, grpc.RpcError):
            return None, Reply(self._statuses.code(), self._statuses.details() or "")
        return status.get(1, 0), Reply(GRPC_CODES[status.get(2, 0)], status.get(3, b"").decode())

    def exchange(self, batch: Batch | bytes) -> Reply:
        """Sends one batch and returns its status, or the stream's error."""
        self.send(batch)
        batch_id, reply = self.receive()
        if batch_id is None and reply.ok:
            raise AssertionError("the stream ended without an error and without a status for the batch")
        return reply

    def finish(self) -> None:
        """Half-closes the stream; statuses can still be received."""
        self._outbox.put(None)

    def close(self) -> None:
        self.finish()
        self._channel.close()
