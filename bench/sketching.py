"""Workloads of processor:asap_sketches: 1,000 series of latencies in, and an envelope for each of them every second."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from bench.inputs import Input
from bench.workloads import FROM_OTAP, FROM_OTLP, OTLP, Job, Source, Workload
from harness import generate, otlp, sketches, tools
from harness.compare import Item

SERVICES_IN_REQUEST = 10
ROUTES = [f"/api/v1/resource-{index}" for index in range(25)]
STATUSES = [200, 201, 404, 500]
GROUPING = ["http.route", "http.response.status_code"]
POINTS_IN_REQUEST = SERVICES_IN_REQUEST * len(ROUTES) * len(STATUSES)
REQUESTS = 200
USERS = 100_000
TIME_NS = 1_700_000_000 * 10**9  # Long past, so each point joins the window that is open.


class Latencies(Input):
    """Its items are points."""

    @cached_property
    def count(self) -> int:
        return self.request_count * POINTS_IN_REQUEST


def _request(draw: random.Random, group: int) -> otlp.Request:
    """One point of every series of a group of services, which is the least that a cache can help with."""
    request = otlp.SIGNALS["metrics"].request()
    for index in range(SERVICES_IN_REQUEST):
        service = f"service-{group * SERVICES_IN_REQUEST + index}"
        points = [
            (TIME_NS, draw.lognormvariate(3, 1), dict(zip(GROUPING, series, strict=True)) | {"user.id": user})
            for series in itertools.product(ROUTES, STATUSES)
            for user in [f"user-{int(USERS ** draw.random())}"]
        ]
        request.MergeFrom(generate.request("metrics", [sketches.gauge("latency", points)], {"service.name": service}))
    return request


def _latencies(data: Input, groups: int = 1) -> Input:
    count = min(REQUESTS, data.request_count)
    draw = random.Random(1)

    def write(target: Path) -> None:
        target.write_bytes(otlp.dump(_request(draw, number % groups) for number in range(count)))

    file = tools.cached(f"latencies-{count}-{groups}", Path(__file__), write)
    return Latencies("metrics", file, "generated data", data.df_engine)


# Whether the frames of a series, one for each window, hold these values and users.
Holds = Callable[[list[bytes], list[float], Counter[str]], bool]


def _ddsketch_holds(frames: list[bytes], values: list[float], _: Counter[str]) -> bool:
    buckets = sum((Counter(sketches.ddsketch_buckets(frame)) for frame in frames), Counter[int]())
    return buckets == Counter(map(sketches.ddsketch_bucket, values))


def _kll_holds(frames: list[bytes], values: list[float], _: Counter[str]) -> bool:
    """The values that are checked are too few for it to drop any."""
    return sorted(value for frame in frames for value in sketches.kll_items(frame)) == sorted(values)


def _hll_holds(frames: list[bytes], _: list[float], users: Counter[str]) -> bool:
    """So few users take a register each, but for a rare pair."""
    taken = int(np.count_nonzero(np.maximum.reduce([sketches.hll_registers(frame) for frame in frames])))
    return len(users) - 1 <= taken <= len(users)


def _counts_hold(frames: list[bytes], _: list[float], users: Counter[str]) -> bool:
    """In some row, each user has a cell alone."""
    rows = abs(np.add.reduce([sketches.counting_cells(frame) for frame in frames]))
    return any(sorted(row[row > 0]) == sorted(users.values()) for row in rows)


def _by_series(found: list[Item]) -> dict[tuple[object, ...], list[sketches.Point]]:
    series = defaultdict(list)
    for point in sketches.points(found):
        series[tuple(point.labels.get(name) for name in ["service.name", *GROUPING])].append(point)
    return series


def _check(holds: Holds, sent: list[Item], got: Mapping[str, list[Item]]) -> str:
    inputs, outputs = _by_series(sent), _by_series(got["default"])
    if inputs.keys() != outputs.keys():
        return f"{len(inputs)} series went in, and {len(inputs.keys() ^ outputs.keys())} are missing or unexpected"
    for series, points in inputs.items():
        frames = [point.labels["_asap_envelope"] for point in outputs[series]]
        if not holds(frames, [point.value for point in points], Counter(point.labels["user.id"] for point in points)):
            return f"the envelopes of {series} do not hold its points"
    return ""


def _workload(sketch_type: str, holds: Holds, source: Source = FROM_OTLP, **keys: object) -> Workload:
    node = sketches.node(sketch_type, window_size="1s", ack="absorbed", aggregate_by=GROUPING, **keys)
    job = Job(partial(_check, holds), node, answers_early=True, idle_s=1.1)
    return Workload(job, source, {"default": OTLP}, "metrics", peers=(), reshape=_latencies)


USER = 'attributes["user.id"]'
SKETCHING = {
    "sketch-ddsketch": _workload("ddsketch", _ddsketch_holds),
    "sketch-kll": _workload("kll", _kll_holds),
    "sketch-hll": _workload("hll", _hll_holds, item=USER),
    "sketch-countsketch": _workload("countsketch", _counts_hold, item=USER),
    "sketch-countmin": _workload("countminsketch", _counts_hold, item=USER),
    "sketch-ddsketch-otap": _workload("ddsketch", _ddsketch_holds, FROM_OTAP),
}


def with_series(count: int) -> Workload:
    """As many points as ever, in requests of the same size."""
    return replace(SKETCHING["sketch-ddsketch"], reshape=partial(_latencies, groups=count // POINTS_IN_REQUEST))
