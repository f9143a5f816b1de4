"""processor:asap_sketches: its configuration, points to feed it, and a reader of its protobuf frames."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from numpy.typing import NDArray

from harness import config
from harness.compare import Item, attributes
from harness.generate import key_values

TYPES = ("ddsketch", "kll", "hll", "countsketch", "countminsketch")
Labels = Mapping[str, Any]
Numbers = NDArray[Any]


def node(sketch_type: str, /, **keys: Any) -> config.Json:
    """Its output is named "summary"."""
    keys = {"sketch_type": sketch_type, "output_metric_name": "summary"} | keys
    return config.node("urn:asap:processor:asap_sketches", **keys)


def gauge(name: str, points: Iterable[tuple[int, float, Labels]]) -> config.Json:
    """A metric for `generate.request`, from each point's time, value and attributes."""
    written = [
        {"time_unix_nano": at, "as_double": value, "attributes": key_values(labels)} for at, value, labels in points
    ]
    return {"name": name, "gauge": {"data_points": written}}


@dataclass(frozen=True)
class Point:
    """A Gauge's point. `labels` are its resource's attributes and its own."""

    name: str
    labels: dict[str, Any]
    start_ns: int
    end_ns: int
    value: float


def points(found: Iterable[Item]) -> list[Point]:
    return [
        Point(item.record.name, resource | attributes(p), p.start_time_unix_nano, p.time_unix_nano, p.as_double)
        for item in found
        for resource in [attributes(item.resource)]
        for p in item.record.gauge.data_points
    ]


def _fields(message: bytes) -> dict[int, Any]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return {field.field_number: field.data for field in fields}


def _varints(packed: bytes) -> Numbers:
    digits = np.frombuffer(packed, np.uint8).astype(np.int64)
    ends = np.flatnonzero(digits < 0x80) + 1
    if len(ends) == len(digits):
        return digits
    starts = np.concatenate([[0], ends[:-1]])
    places = np.arange(len(digits)) - np.repeat(starts, ends - starts)
    return np.add.reduceat((digits & 0x7F) << 7 * places, starts)


def _unzigzag(value: Any) -> Any:
    return value >> 1 ^ -(value & 1)


def _state(frame: bytes) -> dict[int, Any]:
    envelope = _fields(frame)
    return _fields(envelope[max(envelope)])


def ddsketch_bucket(value: float, accuracy: float = 0.01) -> int:
    return math.floor(math.log(value) / math.log((1 + accuracy) / (1 - accuracy)))


def ddsketch_buckets(frame: bytes) -> dict[int, int]:
    """The count of each bucket that has one."""
    state = _state(frame)
    return {_unzigzag(state.get(3, 0)) + at: int(count) for at, count in enumerate(_varints(state[2])) if count}


def kll_items(frame: bytes) -> Numbers:
    return np.frombuffer(_state(frame)[5], "<f8")


def hll_registers(frame: bytes) -> Numbers:
    return np.frombuffer(_state(frame)[3], np.uint8)


def counting_cells(frame: bytes) -> Numbers:
    state = _state(frame)
    cells: Numbers = _unzigzag(_varints(state[4]))
    return cells.reshape(state[1], state[2])
