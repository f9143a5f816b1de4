"""Seeded telemetry: `typical` looks like a running service, and `varied` takes every shape."""

import math
import random
from collections.abc import Mapping
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList

from harness.otlp import SIGNALS, Request

START_NS = 1_800_000_000 * 10**9
Fields = dict[str, Any]


def any_value(value: Any) -> AnyValue:
    """A Python value as an AnyValue; None is the empty one."""
    match value:
        case None:
            return AnyValue()
        case list():
            return AnyValue(array_value=ArrayValue(values=map(any_value, value)))
        case dict():
            return AnyValue(kvlist_value=KeyValueList(values=key_values(value)))
        case _:
            kind = {str: "string", bool: "bool", int: "int", float: "double", bytes: "bytes"}[type(value)]
            return AnyValue(**{f"{kind}_value": value})


def key_values(pairs: Mapping[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=key, value=any_value(value)) for key, value in pairs.items()]


def request(signal: str, records: list[Any], resource: Mapping[str, Any] | None = None) -> Request:
    """A request with one resource and one scope. Records are messages, or dicts of their fields."""
    names = SIGNALS[signal]
    group = {"resource": {"attributes": key_values(resource or {})}, names.scopes: [{names.records: records}]}
    return names.request(**{names.resources: [group]})


class _Typical:
    """An online shop. One log record in twenty is an ERROR; `uid` is unique within a seed and across seeds."""

    SERVICES = ("cart", "checkout", "payment", "search", "shipping", "gateway")
    LEVELS = (("DEBUG", 5),) * 3 + (("INFO", 9),) * 14 + (("WARN", 13),) * 2 + (("ERROR", 17),)
    MESSAGES = (
        "accepted connection from 10.{a}.{b}.{c} on port {n}",
        "order {n} moved to the next stage after {a} ms",
        "cache lookup for product {n} missed, reading from the primary store",
        "session {n} renewed its lease for {b} seconds",
        "upstream 192.168.{a}.{b} answered the health probe in {c} ms",
        "flushed {a} pending writes to partition {b} at offset {n}",
        "inventory snapshot is current",
    )

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.uid = seed * 10**9

    def request(self, signal: str, records: int) -> Request:
        whole = SIGNALS[signal].request()
        services = self.rng.sample(self.SERVICES, min(4, records))
        for index, service in enumerate(services):
            share = [self._record(signal, service) for _ in range(index, records, len(services))]
            resource = {"service.name": service, "host.name": f"host-{self.rng.randrange(12)}.example.com"}
            whole.MergeFrom(request(signal, share, resource))
        return whole

    def _record(self, signal: str, service: str) -> Fields:
        self.uid += 1
        now_ns = START_NS + self.uid % 10**9 * 250_000 + self.rng.randrange(250_000)
        return {"logs": self._log, "traces": self._span, "metrics": self._metric}[signal](service, now_ns)

    def _log(self, service: str, now_ns: int) -> Fields:
        rng = self.rng
        (text, number), event = rng.choice(self.LEVELS), rng.randrange(len(self.MESSAGES))
        a, b, c = rng.randbytes(3)
        pairs = {
            "uid": self.uid,
            "event.id": f"E{event}",
            "code.namespace": f"shop.{service}.handler{event}",
            "user.email": f"user{rng.randrange(5000)}@example.com",
            "duration_ms": round(rng.expovariate(1 / 40)),
        }
        context = {"trace_id": rng.randbytes(16), "span_id": rng.randbytes(8)} if rng.random() < 0.25 else {}
        return context | {
            "time_unix_nano": now_ns,
            "observed_time_unix_nano": now_ns + rng.randrange(10**6),
            "severity_text": text,
            "severity_number": number,
            "body": any_value(self.MESSAGES[event].format(a=a, b=b, c=c, n=rng.randrange(65536))),
            "attributes": key_values(pairs),
        }

    def _span(self, service: str, now_ns: int) -> Fields:
        rng = self.rng
        route, failed = f"/{service}/v{rng.randrange(5)}", rng.random() < 0.05
        pairs = {"uid": self.uid, "http.route": route, "http.response.status_code": 500 if failed else 200}
        event = {"name": "exception", "time_unix_nano": now_ns, "attributes": key_values({"exception.type": "Timeout"})}
        return {
            "trace_id": random.Random(self.uid // 6).randbytes(16),
            "span_id": rng.randbytes(8),
            "parent_span_id": rng.randbytes(8) if self.uid % 6 else b"",
            "name": f"GET {route}",
            "kind": rng.randint(1, 3),
            "start_time_unix_nano": now_ns,
            "end_time_unix_nano": now_ns + round(rng.lognormvariate(15, 1)),
            "attributes": key_values(pairs),
            "events": [event] if failed else [],
            "status": {"code": 2 if failed else 0},
        }

    def _metric(self, service: str, now_ns: int) -> Fields:
        rng, number = self.rng, self.rng.randrange(30)
        points: list[Fields] = [
            {"start_time_unix_nano": START_NS, "time_unix_nano": now_ns, "attributes": key_values({"worker": f"w{n}"})}
            for n in range(4)
        ]
        data: Fields
        if number % 3 == 0:
            data = {"gauge": {"data_points": [point | {"as_double": rng.random()} for point in points]}}
        elif number % 3 == 1:
            points = [point | {"as_int": rng.randrange(1, 10**6)} for point in points]
            data = {"sum": {"data_points": points, "aggregation_temporality": 2, "is_monotonic": True}}
        else:
            for point in points:
                counts = [rng.randrange(1, 100) for _ in range(5)]
                point |= {"bucket_counts": counts, "explicit_bounds": [1, 5, 25, 125], "count": sum(counts)}
                point["sum"] = sum(counts) * 12.5
            data = {"histogram": {"data_points": points, "aggregation_temporality": 2}}
        return {"name": f"{service}.measure{number}", "unit": "1", "description": f"Measure {number}"} | data


def typical(signal: str, requests: int = 4, records: int = 100, seed: int = 1) -> list[Request]:
    source = _Typical(seed)
    return [source.request(signal, records) for _ in range(requests)]


class _Varied:
    """Each optional field is left out at a rate drawn for each request, so columns come and go."""

    def __init__(self, seed: int, portable: bool) -> None:
        self.rng, self.portable = random.Random(seed), portable
        self.presence = 1.0

    def some(self, **fields: Any) -> Fields:
        return {name: value for name, value in fields.items() if self.rng.random() < self.presence}

    def few(self, make: Any) -> list[Any]:
        return [make() for _ in range(self.rng.randrange(4))]

    def text(self) -> str:
        rare = f"text {self.rng.randrange(10**6)}"
        return self.rng.choice(["a", "b", "ERROR", "zażółć 世界 🌊", 'quote" slash\\ line\n', "x" * 300, rare, rare])

    def integer(self) -> int:
        return self.rng.choice([0, 1, -1, 2**63 - 1, -(2**63), self.rng.randrange(-1000, 10**12)])

    def double(self) -> float:
        awkward = [] if self.portable else [0.0, math.nan]
        return self.rng.choice([1.5, -2.25, 1e300, 5e-324, math.inf, -math.inf, self.rng.random(), *awkward])

    def count(self) -> int:
        return self.rng.choice([1, 2, 300, 2**32 - 1])

    def time(self) -> int:
        return START_NS + self.rng.randrange(10**12)

    def value(self, depth: int = 0) -> Any:
        makers: list[Any] = [self.text, self.text, self.integer, self.double, str, lambda: self.rng.random() < 0.5]
        makers.append(lambda: self.rng.randbytes(self.rng.randrange(self.portable, 6)))
        if not self.portable:
            makers.append(lambda: None)
        if depth < 3:
            makers += [lambda: self.few(lambda: self.value(depth + 1)), lambda: self.pairs(depth + 1)]
        return self.rng.choice(makers)()

    def pairs(self, depth: int = 0) -> Fields:
        keys = ["k", "http.method", "ключ", "a.b.c", f"key{self.rng.randrange(400)}"] + ([] if self.portable else [""])
        return {key: self.value(depth) for key in self.rng.sample(keys, self.rng.randrange(5))}

    def attributed(self, **fields: Any) -> Fields:
        return self.some(attributes=key_values(self.pairs()), dropped_attributes_count=self.count(), **fields)

    def ids(self) -> Fields:
        return {"trace_id": self.rng.randbytes(16), "span_id": self.rng.randbytes(8)}

    def flags(self) -> int:
        return self.rng.choice([1, 0x101, 0x301])

    def log(self) -> Fields:
        return self.attributed(
            time_unix_nano=self.time(),
            observed_time_unix_nano=self.time(),
            severity_number=self.rng.randint(1, 24),
            severity_text=self.rng.choice(["INFO", "WARN", "ERROR", "error"]),
            body=any_value(self.value()),
            flags=self.flags(),
            event_name=self.text(),
            **self.ids(),
        )

    def span(self) -> Fields:
        def event() -> Fields:
            return self.attributed(time_unix_nano=self.time(), name=self.text())

        def link() -> Fields:
            fields = self.ids() | self.attributed(trace_state=self.text(), flags=self.flags())
            return fields | ({"dropped_attributes_count": 0} if self.portable else {})

        times = {"start_time_unix_nano": self.time(), "end_time_unix_nano": self.time()}
        required = self.ids() | (times if self.portable else self.some(**times))
        return required | self.attributed(
            trace_state=self.text(),
            parent_span_id=self.rng.randbytes(8),
            flags=self.flags(),
            name=self.text(),
            kind=self.rng.randint(1, 5),
            events=self.few(event),
            dropped_events_count=self.count(),
            links=self.few(link),
            dropped_links_count=self.count(),
            status=self.some(code=self.rng.randint(1, 2), message=self.text()),
        )

    def number(self) -> Fields:
        choices: list[Fields] = [{"as_int": self.integer()}, {"as_double": self.double()}]
        return self.rng.choice(choices if self.portable else [*choices, {}])

    def exemplar(self) -> Fields:
        optional = self.some(filtered_attributes=key_values(self.pairs()), time_unix_nano=self.time())
        return self.number() | optional | (self.ids() if self.portable else self.some(**self.ids()))

    def point(self, **fields: Any) -> Fields:
        times = {"start_time_unix_nano": self.time(), "time_unix_nano": self.time()}
        return self.some(attributes=key_values(self.pairs()), flags=1, **times, **fields)

    def number_point(self) -> Fields:
        return self.number() | self.point(exemplars=self.few(self.exemplar))

    def distribution_point(self, **fields: Any) -> Fields:
        summary = {"count": self.count(), "sum": self.double(), "min": self.double(), "max": self.double()}
        return self.point(exemplars=self.few(self.exemplar), **summary, **fields)

    def histogram_point(self) -> Fields:
        bounds = sorted(self.rng.sample([-5.0, 0.0, 0.25, 10.0, 1e9], self.rng.randrange(5)))
        counts = [self.rng.randrange(5) for _ in range(len(bounds) + 1)]
        return self.distribution_point(explicit_bounds=bounds, bucket_counts=counts)

    def buckets(self) -> Fields:
        both = {"offset": self.rng.choice([-9, -1, 4]), "bucket_counts": [1, *self.few(self.count)]}
        return both if self.portable else self.some(**both)

    def exponential_point(self) -> Fields:
        return self.distribution_point(
            scale=self.rng.randint(-4, 20),
            zero_count=self.count(),
            zero_threshold=self.rng.random(),
            positive=self.buckets(),
            negative=self.buckets(),
        )

    def summary_point(self) -> Fields:
        quantiles = self.few(lambda: {"quantile": self.rng.choice([0.0, 0.5, 1.0]), "value": self.double()})
        return self.point(count=self.count(), sum=self.double(), quantile_values=quantiles)

    def metric(self) -> Fields:
        temporality = {"aggregation_temporality": self.rng.randint(1, 2)}
        kinds: list[tuple[str, Any, Fields]] = [
            ("gauge", self.number_point, {}),
            ("sum", self.number_point, temporality | {"is_monotonic": True}),
            ("histogram", self.histogram_point, temporality),
            ("exponential_histogram", self.exponential_point, temporality),
            ("summary", self.summary_point, {}),
        ]
        kind, point, settings = self.rng.choice(kinds)
        data = {kind: self.some(**settings) | {"data_points": self.few(point)}}
        described = self.some(name=self.text(), description=self.text(), unit=self.text())
        return described | (data if self.portable or self.rng.random() < 0.95 else {})

    def request(self, signal: str, records: int) -> Request:
        names, make = SIGNALS[signal], {"logs": self.log, "traces": self.span, "metrics": self.metric}[signal]
        self.presence = self.rng.choice([0.15, 0.6, 1.0])
        whole, fewest = names.request(), int(self.portable)
        while records > 0:
            by_resource = getattr(whole, names.resources).add(
                **self.some(resource=self.attributed(), schema_url=self.text())
            )
            for _ in range(self.rng.randrange(fewest, 4)):
                scope = self.some(scope=self.attributed(name=self.text(), version=self.text()), schema_url=self.text())
                share = min(records, self.rng.randrange(fewest, 12))
                getattr(by_resource, names.scopes).add(**scope, **{names.records: [make() for _ in range(share)]})
                records -= share
                if records == 0:
                    break
        return whole


def varied(signal: str, requests: int = 6, records: int = 40, seed: int = 1, portable: bool = False) -> list[Request]:
    """Every field but a metric's metadata, every type of value, edge values, and empty groups.

    `portable` leaves out what the OTAP codec of the Collector or of df_engine changes: empty keys,
    values, bytes and groups, zeros where presence matters, NaN, half-filled buckets, points and
    metrics with no value, spans with no start or end, exemplars with no ids, and a link's count
    of dropped attributes.
    """
    source = _Varied(seed, portable)
    return [source.request(signal, records) for _ in range(requests)]
