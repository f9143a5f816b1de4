"""pyarrow imports a batch's tables from libweir, through the Arrow C Data Interface."""

import ctypes
import gc
from collections import Counter
from contextlib import contextmanager
from ctypes import addressof, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

import pyarrow as pa
import pytest

from harness import generate, otlp, tools
from harness.compare import attributes, items

INVALID, MAX_TABLES = 1, 32
# The columns of a value, by the `type` beside them. Maps and arrays are CBOR, and are only counted.
VALUE_COLUMNS = {1: "str", 2: "int", 3: "double", 4: "bool", 7: "bytes"}
POINT_TABLES = {
    "gauge": "NUMBER",
    "sum": "NUMBER",
    "summary": "SUMMARY",
    "histogram": "HISTOGRAM",
    "exponential_histogram": "EXP_HISTOGRAM",
}


class Request(ctypes.Structure):
    _fields_ = (("signal", c_int), ("format", c_int), ("data", c_char_p), ("size", c_size_t))


class Table(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("schema", c_uint64 * 9), ("array", c_uint64 * 10))


@contextmanager
def exported(request):
    """The tables by name, which outlive their batch. Once pyarrow drops them, the pool must be empty."""
    library = ctypes.CDLL(tools.optimised_build() / "libweir.so")
    library.libweir_pool_create.restype = c_void_p
    pool, batch, count = c_void_p(library.libweir_pool_create()), c_void_p(), c_size_t()
    data, out = request.SerializeToString(), (Table * MAX_TABLES)()
    signal = list(otlp.SIGNALS.values()).index(otlp.signal_of(request))
    assert library.libweir_batch_from_otlp(pool, byref(Request(signal, 0, data, len(data))), byref(batch), None) == 0
    assert library.libweir_batch_to_arrow(batch, out, byref(count), None) == 0
    library.libweir_batch_unref(batch)

    tables = {
        each.name.decode(): pa.RecordBatch._import_from_c(addressof(each.array), addressof(each.schema))
        for each in out[: count.value]
    }
    assert library.libweir_pool_destroy(pool, None) == INVALID
    for name in tables:
        tables[name].validate(full=True)
    yield tables
    tables.clear()
    gc.collect()
    assert library.libweir_pool_destroy(pool, None) == 0


def rows(tables, name):
    """Times and durations as integers, since Python's own have no nanoseconds."""
    if name not in tables:
        return []
    fields = [each.with_type(pa.int64()) if pa.types.is_temporal(each.type) else each for each in tables[name].schema]
    return tables[name].cast(pa.schema(fields)).to_pylist()


def attributes_by_parent(tables, name):
    found = {}
    for row in rows(tables, name):
        value = row[VALUE_COLUMNS[row["type"]]] if row["type"] in VALUE_COLUMNS else None
        found.setdefault(row["parent_id"], {})[row["key"]] = repr(value)
    return found


def scalar_attributes(message):
    return {key: repr(None if isinstance(each, dict | list) else each) for key, each in attributes(message).items()}


def bag(records):
    return Counter((*fields, frozenset(pairs.items())) for *fields, pairs in records)


def sample(signal):
    merged = otlp.SIGNALS[signal].request()
    for request in generate.typical(signal, 1, 300) + generate.varied(signal, portable=True):
        merged.MergeFrom(request)
    return merged


@pytest.mark.parametrize(
    ("signal", "root", "children", "columns"),
    [
        ("logs", "LOGS", "LOG_ATTRS", ["severity_text", "severity_number", "time_unix_nano", "trace_id", "flags"]),
        ("traces", "SPANS", "SPAN_ATTRS", ["name", "kind", "start_time_unix_nano", "span_id", "trace_state"]),
    ],
)
def test_records_and_their_attributes_are_equal_in_pyarrow(signal, root, children, columns):
    def fields(get):
        return [(value % 2**64 if isinstance(value, int) else value) or None for value in map(get, columns)]

    request = sample(signal)
    expected = [
        (
            *fields(item.record.__getattribute__),
            frozenset(scalar_attributes(item.resource).items()),
            scalar_attributes(item.record),
        )
        for item in items([request])
    ]
    with exported(request) as tables:
        assert next(iter(tables)) == root
        assert tables[children].schema.field("parent_id").metadata == {b"encoding": b"plain"}
        resources, own = attributes_by_parent(tables, "RESOURCE_ATTRS"), attributes_by_parent(tables, children)
        got = [
            (*fields(row.get), frozenset(resources.get(row["resource"]["id"], {}).items()), own.get(row["id"], {}))
            for row in rows(tables, root)
        ]
    assert bag(got) == bag(expected)


def test_points_of_every_type_keep_their_metric_and_their_lists():
    request = sample("metrics")
    expected = [
        (
            POINT_TABLES[kind],
            item.record.name,
            point.time_unix_nano,
            tuple(getattr(point, "bucket_counts", ())),
            scalar_attributes(point),
        )
        for item in items([request])
        if (kind := item.record.WhichOneof("data"))
        for point in getattr(item.record, kind).data_points
    ]
    got = []
    with exported(request) as tables:
        names = {row["id"]: row["name"] or "" for row in rows(tables, "UNIVARIATE_METRICS")}
        for kind in set(POINT_TABLES.values()):
            pairs = attributes_by_parent(tables, f"{kind}_DP_ATTRS")
            assert tables[f"{kind}_DATA_POINTS"].num_rows > 0
            got += [
                (
                    kind,
                    names[row["parent_id"]],
                    (row["time_unix_nano"] or 0) % 2**64,
                    tuple(row.get("bucket_counts") or ()),
                    pairs.get(row["id"], {}),
                )
                for row in rows(tables, f"{kind}_DATA_POINTS")
            ]
    assert bag(got) == bag(expected)
