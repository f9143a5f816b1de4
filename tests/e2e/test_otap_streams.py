"""OTAP streams, with pyarrow at the other end: dictionaries, compression, and statuses in any order."""

import itertools

import pyarrow as pa
import pytest
from grpc import StatusCode

from harness import config, generate, otap, otlp
from harness.compare import assert_same, items
from harness.otap import Table
from harness.otlp import INVALID, OK, UNAVAILABLE

STRING_TYPE = 1


class LogWriter:
    """Makes log tables whose bodies use a dictionary that `grows` from batch to batch, or is replaced."""

    def __init__(self, grows=True):
        self.grows, self.dictionary, self.requests = grows, [], []

    def tables(self, bodies, with_severity=False):
        self.dictionary = list(dict.fromkeys([*self.dictionary, *bodies] if self.grows else bodies))
        count = len(bodies)
        text = pa.DictionaryArray.from_arrays(
            pa.array(map(self.dictionary.index, bodies), pa.uint16()), self.dictionary
        )
        strings = pa.array([STRING_TYPE] * count, pa.uint8())
        group = pa.StructArray.from_arrays([pa.array([0] * count, pa.uint16())], ["id"])
        logs = {
            "id": pa.array([0] + [1] * (count - 1), pa.uint16()),  # Deltas.
            "resource": group,
            "scope": group,
            "body": pa.StructArray.from_arrays([strings, text], ["type", "str"]),
        }
        severity = {"severity_text": "WARN"} if with_severity else {}
        logs |= {name: pa.array([value] * count) for name, value in severity.items()}
        # No two neighbours have the same value, so no parent id is a delta.
        attributes = {
            "parent_id": pa.array(range(count), pa.uint16()),
            "key": pa.array(["row"] * count),
            "type": strings,
            "str": pa.array(map(str, range(count))),
        }
        records = [
            severity | {"body": generate.any_value(body), "attributes": generate.key_values({"row": str(row)})}
            for row, body in enumerate(bodies)
        ]
        self.requests.append(generate.request("logs", records))
        return {Table.LOGS: pa.record_batch(logs), Table.LOG_ATTRS: pa.record_batch(attributes)}


@pytest.mark.parametrize(
    ("reader", "compression"), [("weir", None), ("weir", "zstd"), ("weir", "lz4"), ("collector", "zstd")]
)
@pytest.mark.parametrize("grows", [True, False], ids=["delta", "replacement"])
def test_pyarrows_dictionaries_and_schema_changes_are_read(lab, reader, compression, grows):
    """The Collector's row shows that these streams are valid OTAP."""
    destination = lab.destination()
    stream = lab.otap_stream(lab.forwarder(reader, "otap", "grpc", destination.port))
    writer, encoder = LogWriter(grows), otap.Encoder(compression=compression, emit_dictionary_deltas=True)
    for with_severity in (False, True):
        for bodies in (["a", "b", "a"], ["c", "b"], ["c", "b"], ["d" * 500, "a", "e"]):
            assert stream.exchange(encoder.encode(writer.tables(bodies, with_severity))) == OK
        if not with_severity:
            stats = encoder.stats(Table.LOGS)
            assert (stats.num_dictionary_deltas, stats.num_replaced_dictionaries) == ((2, 0) if grows else (0, 2))
    assert_same(items(writer.requests), destination.items())


def test_a_held_batch_keeps_the_dictionary_that_it_arrived_with(lab):
    destination, port = lab.destination(), lab.port()
    retry = config.node("processor:retry", initial_interval="1ms")
    lab.weir(config.chain(config.receiver("otap", port), retry, config.exporter("grpc", destination.port)))
    stream, writer, encoder = lab.otap_stream(port), LogWriter(grows=False), otap.Encoder()
    destination.script.append(None)
    stream.send(encoder.encode(writer.tables(["old", "older"])))
    [held] = destination.wait_for(1)
    stream.send(encoder.encode(writer.tables(["new", "newer"])))
    assert stream.receive() == (1, OK)
    held.answer(UNAVAILABLE)
    assert stream.receive() == (0, OK)
    assert_same(items(writer.requests), destination.items())


def test_the_receiver_answers_each_batch_as_it_settles_and_then_ends_the_stream(lab):
    destination = lab.destination()
    destination.hold()
    stream = lab.otap_stream(lab.forwarder("weir", "otap", "grpc", destination.port))
    writer, encoder = LogWriter(), otap.Encoder(emit_dictionary_deltas=True)
    for count in (1, 2, 3):
        stream.send(encoder.encode(writer.tables(["a"] * count)))
    stream.finish()
    held = sorted(destination.wait_for(3), key=lambda arrival: arrival.count)
    for batch_id, reply in [(2, INVALID), (0, OK), (1, UNAVAILABLE)]:
        held[batch_id].answer(reply)
        answered, status = stream.receive()
        assert (answered, status.code) == (batch_id, reply.code)
    assert stream.receive() == (None, OK)


@pytest.mark.parametrize("signal", otlp.SIGNALS)
def test_pyarrow_reads_every_table_that_weir_writes(lab, signal):
    destination = lab.destination("otap")
    requests = generate.varied(signal, 20) + generate.typical(signal)
    lab.sender(lab.forwarder("weir", "grpc", "otap", destination.port)).send_all(requests, in_flight=1)
    assert [arrival.count for arrival in destination.arrivals] == [len(items([request])) for request in requests]

    own = {"logs": range(30, 32), "traces": range(40, 46), "metrics": range(10, 25)}[signal]
    seen = {table for arrival in destination.arrivals for table in arrival.tables}
    assert seen == {Table.RESOURCE_ATTRS, Table.SCOPE_ATTRS, *own}
    assert all(next(iter(arrival.tables)) == otap.ROOT_TABLES[signal] for arrival in destination.arrivals)


def test_pyarrow_reads_the_same_values_as_dictionaries_grow_and_overflow(lab):
    destination = lab.destination("otap")
    sender = lab.sender(lab.forwarder("weir", "grpc", "otap", destination.port))
    for start, count in [(0, 10), (5, 10), (0, 300), (0, 10), (300, 35_000), (35_000, 35_000), (0, 10)]:
        bodies = [f"body {number}" for number in range(start, start + count)] + ["common"] * min(count, 300)
        before = len(destination.arrivals)
        sender.send_all([generate.request("logs", [{"body": {"string_value": body}} for body in bodies])])
        columns = [arrival.tables[Table.LOGS]["body"].field("str") for arrival in destination.arrivals[before:]]
        assert sorted(body for column in columns for body in column.to_pylist()) == sorted(bodies)

    decoder = otap.Decoder()
    for arrival in destination.arrivals:
        decoder.decode(otap.Batch.parse(arrival.body))
    assert decoder.dictionary_deltas() > 0


def test_the_exporter_matches_statuses_to_batches_in_every_order(lab):
    destination = lab.destination("otap")
    destination.hold()
    sender = lab.sender(lab.forwarder("weir", "grpc", "otap", destination.port))
    replies = {1: OK, 2: UNAVAILABLE, 3: INVALID}  # By the batch's size.
    for order in itertools.permutations(replies):
        destination.arrivals.clear()
        pending = {size: sender.submit(generate.typical("logs", 1, size)[0]) for size in replies}
        held = {arrival.count: arrival for arrival in destination.wait_for(3)}
        for size in order:
            assert not pending[size].done()
            held[size].answer(replies[size])
            assert pending[size].result().code == replies[size].code


def test_a_missed_deadline_nacks_the_batch(lab):
    destination, port = lab.destination("otap"), lab.port()
    destination.hold()
    lab.weir(config.chain(config.receiver("grpc", port), config.exporter("otap", destination.port, timeout="200ms")))
    assert lab.sender(port).send(generate.typical("logs", 1)[0]).code == StatusCode.UNAVAILABLE
