"""Logs as the HEC events that a forwarder would send, and the check that they arrived as OTLP."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench import inputs
from harness import otlp, tools
from harness.compare import Item, attributes, items, plain
from harness.config import Json


def _event(item: Item) -> Json:
    """Times are whole seconds and fields are text, since the Collector passes numbers through doubles."""
    record, resource = item.record, attributes(item.resource)
    fields = attributes(record) | {"severity": record.severity_text}
    return {
        "time": (record.time_unix_nano or record.observed_time_unix_nano) // 10**9,
        "host": str(resource.get("host.name", "unknown")),
        "source": str(resource.get("service.name", "unknown")),
        "sourcetype": "otel",
        "event": str(plain(record.body) or "-"),
        "fields": {key: str(value) for key, value in fields.items()},
    }


def _event_received(item: Item) -> Json:
    resource = attributes(item.resource)
    return {
        "time": item.record.time_unix_nano // 10**9,
        "host": resource.get("host.name"),
        "source": resource.get("com.splunk.source"),
        "sourcetype": resource.get("com.splunk.sourcetype"),
        "event": plain(item.record.body),
        "fields": attributes(item.record),
    }


def _text(event: Any, sort_keys: bool = False) -> str:
    return json.dumps(event, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)


def as_events(data: inputs.Input) -> Path:
    def bodies() -> bytes:
        requests = otlp.load(data.signal, data.file.read_bytes())
        return otlp.join_frames(["".join(_text(_event(item)) for item in items([each])).encode() for each in requests])

    return tools.cached("hec", data.file, lambda target: target.write_bytes(bodies()))


def check(sent: list[Item], got: Mapping[str, list[Item]]) -> str:
    wanted = Counter(_text(_event(item), sort_keys=True) for item in sent)
    found = Counter(_text(_event_received(item), sort_keys=True) for item in got["default"])
    differing = (wanted - found) + (found - wanted)
    return f"{differing.total()} events are missing or unexpected, such as {next(iter(differing))}" if differing else ""
