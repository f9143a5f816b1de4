"""Compares telemetry item by item and field by field, however it was batched.

An item is a log record, a span or a metric, with its resource and scope. Comparison ignores the
order of items, and whether an empty message is present. Unless it is `ordered`, it also ignores
what OTAP does not keep: the order of attributes, events, links, points and exemplars, and
which NaN a NaN is.
"""

import difflib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.otlp import Request, signal_of

UNORDERED_FIELDS = {"attributes", "filtered_attributes", "metadata", "events", "links", "data_points", "exemplars"}
ALREADY_NORMAL = {"string_value", "int_value", "bool_value", "bytes_value"}
DIFFERENCES_SHOWN = 3
CANDIDATES_SEARCHED = 2000


@dataclass(frozen=True)
class Item:
    """Its messages are those inside the request, not copies."""

    resource: Any
    resource_schema_url: str
    scope: Any
    scope_schema_url: str
    record: Any

    def __str__(self) -> str:
        parts = {"resource": self.resource, "scope": self.scope, "record": self.record}
        lines = [f"{name}: {line}" for name, message in parts.items() for line in str(message).splitlines()]
        return "\n".join([*lines, f"schema urls: {self.resource_schema_url!r} {self.scope_schema_url!r}"])


def items(requests: Iterable[Request]) -> list[Item]:
    found = []
    for request in requests:
        signal = signal_of(request)
        for by_resource in getattr(request, signal.resources):
            for by_scope in getattr(by_resource, signal.scopes):
                origin = (by_resource.resource, by_resource.schema_url, by_scope.scope, by_scope.schema_url)
                found += [Item(*origin, record) for record in getattr(by_scope, signal.records)]
    return found


def plain(value: Any) -> Any:
    """An AnyValue as a Python value; None when it is empty."""
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [plain(member) for member in value.array_value.values]
        case "kvlist_value":
            return {pair.key: plain(pair.value) for pair in value.kvlist_value.values}
        case kind:
            return getattr(value, kind)


def attributes(message: Any) -> dict[str, Any]:
    """The attributes of a record, resource, scope or point, as Python values."""
    return {pair.key: plain(pair.value) for pair in message.attributes}


def _serialize(message: Any) -> bytes:
    return bytes(message.SerializeToString())


def _normalize(message: Any, ordered: bool) -> None:
    for field, value in message.ListFields():
        if field.message_type is None:
            if not ordered and isinstance(value, float) and math.isnan(value):
                setattr(message, field.name, math.nan)
        elif field.is_repeated:
            is_pairs = field.message_type.name == "KeyValue"
            for member in value:
                if not is_pairs or member.value.WhichOneof("value") not in ALREADY_NORMAL:
                    _normalize(member, ordered)
            if not ordered and (field.name in UNORDERED_FIELDS or is_pairs):
                value.sort(key=_serialize)
        else:
            _normalize(value, ordered)
            if field.containing_oneof is None and value.ByteSize() == 0:
                message.ClearField(field.name)


# An item in its normal form: the class and bytes of each message, and the schema URLs between them.
_Key = tuple[tuple[Any, bytes], str, tuple[Any, bytes], str, tuple[Any, bytes]]


def _count(some: Sequence[Item], ordered: bool) -> Counter[_Key]:
    known: dict[int, tuple[Any, bytes]] = {}  # Items share their resource and scope objects.

    def normal(message: Any) -> tuple[Any, bytes]:
        if id(message) not in known:
            duplicate = type(message)()
            duplicate.CopyFrom(message)
            _normalize(duplicate, ordered)
            known[id(message)] = (type(message), _serialize(duplicate))
        return known[id(message)]

    return Counter(
        (
            normal(item.resource),
            item.resource_schema_url,
            normal(item.scope),
            item.scope_schema_url,
            normal(item.record),
        )
        for item in some
    )


def _lines(key: _Key) -> list[str]:
    parts: list[Any] = [part if isinstance(part, str) else part[0].FromString(part[1]) for part in key]
    return str(Item(*parts)).splitlines()


def _explain(missing: Counter[_Key], extra: Counter[_Key]) -> str:
    """Shows a few missing items, each against the unexpected item that shares most lines with it."""
    candidates = [_lines(key) for key in list(extra)[:CANDIDATES_SEARCHED]]
    if not missing:
        return "\n".join(["first unexpected item:", *candidates[0]])
    report: list[str] = []
    for key in list(missing)[:DIFFERENCES_SHOWN]:
        wanted = _lines(key)
        distances = [len(set(wanted).symmetric_difference(lines)) for lines in candidates]
        nearest = candidates[distances.index(min(distances))] if candidates else []
        report += difflib.unified_diff(wanted, nearest, "expected", "nearest unexpected", lineterm="", n=4)
    return "\n".join(report)


def difference(expected: Sequence[Item], got: Sequence[Item], *, ordered: bool = False) -> str:
    """Empty when both hold the same items the same number of times."""
    wanted, found = _count(expected, ordered), _count(got, ordered)
    missing, extra = wanted - found, found - wanted
    if not missing and not extra:
        return ""
    summary = f"of {len(expected)} items, {missing.total()} are missing or changed; {extra.total()} are unexpected"
    return f"{summary}\n{_explain(missing, extra)}"


def assert_same(expected: Sequence[Item], got: Sequence[Item], *, ordered: bool = False) -> None:
    """Also fails when nothing is expected, since that proves nothing."""
    if not expected:
        raise AssertionError("no items are expected")
    if report := difference(expected, got, ordered=ordered):
        raise AssertionError(report)
