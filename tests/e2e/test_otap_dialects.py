"""Tables written by hand with pyarrow, for what each upstream encoder does and the other does not."""

import math

import pyarrow as pa
import pytest
from grpc import StatusCode

from harness import generate, otap
from harness.compare import assert_same, items
from harness.otap import Table
from harness.otlp import OK

STR, INT, DOUBLE, MAP = 1, 2, 3, 5
GAUGE, HISTOGRAM, SUMMARY = 1, 3, 5


def u8(*values):
    return pa.array(values, pa.uint8())


def u16(*values):
    return pa.array(values, pa.uint16())


def struct(mask=None, **members):
    return pa.StructArray.from_arrays(list(members.values()), list(members), mask=mask and pa.array(mask))


def table(encoding=None, **columns):
    """`encoding` is the metadata of the id columns, which only Rust writes."""
    metadata = {"encoding": encoding} if encoding else None
    fields = [
        pa.field(name, each.type, metadata=metadata if name.endswith("id") else None) for name, each in columns.items()
    ]
    return pa.record_batch(list(columns.values()), schema=pa.schema(fields))


def numbered_logs(ids, encoding=None, **columns):
    """Logs that are told apart by their severity number: 1, 2, 3..."""
    return table(encoding, id=u16(*ids), severity_number=pa.array(range(1, len(ids) + 1), pa.int32()), **columns)


def log(number, **fields):
    attributes = generate.key_values(fields.pop("attributes", {}))
    return {"severity_number": number, "attributes": attributes} | fields


@pytest.fixture
def check(lab):
    """Sends tables through two weirs, so that they are also encoded again, and compares what arrives."""

    def run(signal, tables, *expected):
        destination = lab.destination()
        last = lab.forwarder("weir", "otap", "grpc", destination.port)
        stream = lab.otap_stream(lab.forwarder("weir", "otap", "otap", last), signal)
        assert stream.exchange(otap.Encoder().encode(tables)) == OK
        assert_same(items(expected), destination.items())

    return run


@pytest.mark.parametrize(
    ("values", "value", "encoding", "parents"),
    [
        ({}, 0, None, (1, 1)),
        ({}, 0, "quasidelta", (1, 2)),
        ({"int": pa.array([None, 0], pa.int64())}, 0, None, (1, 1)),
        ({"int": pa.array([None, 0], pa.int64())}, 0, "quasidelta", (1, 2)),
        ({"int": pa.array([7, 7])}, 7, "quasidelta", (1, 1)),
        ({"int": pa.array([7, 7])}, 7, "plain", (1, 2)),
        ({"int": pa.DictionaryArray.from_arrays(u16(0, 1), [7, 7])}, 7, None, (1, 1)),
        ({"int": pa.DictionaryArray.from_arrays(u16(0, 1), [7, 7])}, 7, "quasidelta", (1, 2)),
        ({"double": pa.array([math.nan] * 2)}, math.nan, None, (1, 2)),
        ({"double": pa.array([math.nan] * 2)}, math.nan, "quasidelta", (1, 1)),
    ],
)
def test_the_metadata_says_whose_rule_makes_a_parent_id_a_delta(check, values, value, encoding, parents):
    kind = DOUBLE if "double" in values else INT
    attributes = table(encoding, parent_id=u16(*parents), key=pa.array(["k", "k"]), type=u8(kind, kind), **values)
    records = [log(1), log(2, attributes={"k": value}), log(3, attributes={"k": value})]
    check(
        "logs", {Table.LOG_ATTRS: attributes, Table.LOGS: numbered_logs([0, 1, 1])}, generate.request("logs", records)
    )


def test_ids_may_be_null_unordered_or_shared_and_an_orphan_is_dropped(check):
    logs = numbered_logs([900, None, 4, 900], "plain")
    attributes = table("plain", parent_id=u16(4, 5, 900), key=pa.array("abc"), type=u8(INT, INT, INT))
    records = [log(1, attributes={"c": 0}), log(2), log(3, attributes={"a": 0}), log(4, attributes={"c": 0})]
    check("logs", {Table.LOGS: logs, Table.LOG_ATTRS: attributes}, generate.request("logs", records))


def test_a_scope_id_may_span_two_resources(check):
    tables = {
        Table.LOGS: numbered_logs([None, None], resource=struct(id=u16(0, 1)), scope=struct(id=u16(0, 0))),
        Table.RESOURCE_ATTRS: table(parent_id=u16(0, 1), key=pa.array("rr"), type=u8(STR, STR), str=pa.array("xy")),
        Table.SCOPE_ATTRS: table(parent_id=u16(0), key=pa.array("s"), type=u8(INT)),
    }
    expected = [generate.request("logs", [log(number)], {"r": name}) for number, name in enumerate("xy", 1)]
    for request in expected:
        request.resource_logs[0].scope_logs[0].scope.attributes.extend(generate.key_values({"s": 0}))
    check("logs", tables, *expected)


def test_odd_but_legal_columns_are_read(check):
    body = struct([False, True, False, False], type=u8(STR, STR, 200, MAP), str=pa.array(["kept", "hidden", "x", "y"]))
    logs = numbered_logs(
        [None] * 4,
        body=body,
        severity_text=pa.DictionaryArray.from_arrays(pa.array([0, 1, None, 0], pa.int32()), ["WARN", None]),
        time_unix_nano=pa.array([5, None, None, None], pa.timestamp("ns", "Asia/Tokyo")),
        unknown=pa.array([{"a": [["b"]]}] * 4),
        resource=pa.array([{}] * 4, pa.struct([])),
    )
    first = log(1, body=generate.any_value("kept"), severity_text="WARN", time_unix_nano=5)
    check("logs", {Table.LOGS: logs}, generate.request("logs", [first, log(2), log(3), log(4, severity_text="WARN")]))


def metric(kind):
    return {Table.UNIVARIATE_METRICS: table(id=u16(0), metric_type=u8(kind), name=pa.array("m"))}


@pytest.mark.parametrize("members", [{}, {"quantile": 0.5}, {"value": 2.0}])
def test_a_quantile_may_lack_its_members(check, members):
    item = pa.struct([(name, pa.float64()) for name in members])
    points = table(parent_id=u16(0), quantile=pa.array([[members]], pa.list_(item)))
    expected = {"name": "m", "summary": {"data_points": [{"quantile_values": [members]}]}}
    check("metrics", metric(SUMMARY) | {Table.SUMMARY_DATA_POINTS: points}, generate.request("metrics", [expected]))


def test_a_null_bound_is_zero(check):
    points = table(parent_id=u16(0), explicit_bounds=pa.array([[None, 1.0]]))
    expected = {"name": "m", "histogram": {"data_points": [{"explicit_bounds": [0, 1]}]}}
    check("metrics", metric(HISTOGRAM) | {Table.HISTOGRAM_DATA_POINTS: points}, generate.request("metrics", [expected]))


def test_go_compares_an_exemplar_with_the_last_that_had_a_value(check):
    ids = pa.array([0, 1, 1, 1], pa.uint32())
    tables = metric(GAUGE) | {
        Table.NUMBER_DATA_POINTS: table(id=ids, parent_id=u16(0, 0, 0, 0), int_value=pa.array(range(4))),
        Table.NUMBER_DP_EXEMPLARS: table(parent_id=ids, int_value=pa.array([9, None, 9, 8])),
    }
    exemplars = [[{"as_int": 9}], [{}, {"as_int": 8}], [{"as_int": 9}], []]
    points = [{"as_int": number, "exemplars": each} for number, each in enumerate(exemplars)]
    check("metrics", tables, generate.request("metrics", [{"name": "m", "gauge": {"data_points": points}}]))


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({Table.NUMBER_DATA_POINTS: table(parent_id=u16(0), int_value=pa.array(["1"]))}, "'int_value' is string"),
        ({Table.SUMMARY_DATA_POINTS: table(parent_id=u16(0))}, "a metric of another type"),
        ({Table.LOGS: numbered_logs([0])}, "payload type 30 is not a table of metrics"),
        (
            {Table.SCOPE_ATTRS: table(parent_id=u16(0), key=pa.array("k"), type=u8(MAP), ser=pa.array([b"\xbf"]))},
            "invalid CBOR",
        ),
    ],
)
def test_a_bad_table_costs_its_batch_and_not_the_stream(lab, tables, cause):
    destination, encoder = lab.destination(), otap.Encoder()
    stream = lab.otap_stream(lab.forwarder("weir", "otap", "grpc", destination.port), "metrics")
    reply = stream.exchange(encoder.encode(metric(GAUGE) | tables))
    assert reply.code == StatusCode.INVALID_ARGUMENT
    assert cause in reply.message
    assert stream.exchange(encoder.encode(metric(GAUGE))) == OK
    assert len(destination.items()) == 1


@pytest.mark.parametrize("peer", ["collector", "df_engine"])
def test_neighbours_that_the_peers_compare_differently_keep_their_parents(lab, peer):
    ids = {"trace_id": b"t" * 16, "span_id": b"s" * 8, "time_unix_nano": 1}
    numbers = [
        {"as_int": 0},
        {"as_double": 0.0},
        {},
        {"as_int": 5},
        {},
        {"as_double": math.nan},
        {"as_double": math.nan},
    ]
    values = {"nan": math.nan, "zero": 0, "real": 0.0, "no": False, "empty": "", "list": [1]}
    points = [
        {"as_int": row + 1, "attributes": generate.key_values(values), "exemplars": [number | ids]}
        for row, number in enumerate(numbers * 2)
    ]
    requests = [generate.request("metrics", [{"name": "m", "gauge": {"data_points": points}}])] * 2
    destination = lab.destination()
    last = lab.forwarder(peer, "otap", "grpc", destination.port)
    lab.sender(lab.forwarder("weir", "grpc", "otap", last)).send_all(requests)
    assert_same(items(requests), destination.items())
