"""Checks and times pipelines between the sender and the destinations of tests/peers/load."""

import contextlib
import json
import math
import os
import statistics
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bench.engines import Engine, Wiring
from bench.inputs import Input, first_messages
from bench.workloads import Workload
from harness import otlp, tools
from harness.compare import items
from harness.lab import READY, Lab
from harness.process import Process

ITEMS_CHECKED = 5_000
MAX_REQUESTS_CHECKED = 200
MAX_PASSES = 30
IDLE_INTERVAL_S = 0.5


class Trial(NamedTuple):
    engine: Engine
    workload: Workload
    data: Input


class Figures(NamedTuple):
    cpu_ns_per_item: float
    peak_mib: float
    bytes_per_item: float


class Response(NamedTuple):
    start_ms: float
    idle_mib: float
    half_load_per_s: float
    p99_ms: float


class Sent(NamedTuple):
    """What the pipeline spent on a sender's work, and what the sender reports."""

    cpu_s: float
    elapsed_s: float
    requests: int
    p99_s: float = math.nan


@dataclass
class Result:
    """A pipeline whose output is wrong has a fault, but is still timed if it acknowledges everything."""

    figures: Figures | None = None
    fault: str = ""


@contextlib.contextmanager
def pinned(cores: slice) -> Iterator[None]:
    """Processes that start within inherit these of our cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Rig:
    """A pipeline on the first core, or the first few, and its destinations and sender on the last."""

    def __init__(self, lab: Lab, engine: Engine, workload: Workload, *, decode: bool) -> None:
        self._lab, self._workload = lab, workload
        self._identity = lab.authority().issue("sink")
        folder = lab.path("state")
        folder.mkdir()
        ports = {name: lab.port() for name in workload.outputs}
        self._wiring = Wiring(lab.port(), ports, {"BENCH_CA": str(self._identity.ca), "BENCH_FOLDER": str(folder)})
        self.files = {name: lab.path(f"{name}.pb") for name in ports if decode}
        self._sinks = [self._start_sink(name) for name in ports]
        with pinned(slice(-workload.cores, None) if workload.beside_load else slice(workload.cores)):
            self.pipeline = engine(lab, workload, self._wiring)

    def _load(self, command: str, port: int, *arguments: object) -> Process:
        with pinned(slice(-1, None)):
            flags = (f"-port={port}", f"-signal={self._workload.signal}")
            return self._lab.spawn(tools.go_peer("load"), command, *flags, *arguments)

    def _start_sink(self, name: str) -> Process:
        flags = [f"-protocol={self._workload.outputs[name].sink_protocol}", f"-requests={self.files.get(name, '')}"]
        flags += [f"-cert={self._identity.cert}", f"-key={self._identity.key}"]
        sink = self._load("sink", self._wiring.sinks[name], *flags)
        sink.wait_for_log(READY)
        return sink

    def send(self, file: Path, passes: int = 1, *flags: str) -> Sent:
        before = self.pipeline.cpu_seconds()
        flags += (*self._workload.source.send_flags, f"-passes={passes}")
        sender = self._load("send", self._wiring.port, *flags, file)
        if sender.wait(timeout_s=None) != 0:
            raise AssertionError(f"not acknowledged: {sender.log}")
        if self._workload.job.answers_early:
            self._wait_until_idle()
        return Sent(self.pipeline.cpu_seconds() - before, **json.loads(sender.stdout.read_text()))

    def _wait_until_idle(self) -> None:
        busy_s, idle_s = math.inf, self._workload.job.idle_s
        while busy_s > idle_s / 100:
            before = self.pipeline.cpu_seconds()
            time.sleep(idle_s)
            busy_s = self.pipeline.cpu_seconds() - before

    def finish(self) -> int:
        """Returns the bytes that reached the destinations."""
        for sink in self._sinks:
            sink.stop()
        return sum(int(sink.stdout.read_text()) for sink in self._sinks)


@contextlib.contextmanager
def _rig(engine: Engine, workload: Workload, *, decode: bool) -> Iterator[tuple[Lab, Rig]]:
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        yield lab, Rig(lab, engine, workload, decode=decode)


def check(engine: Engine, workload: Workload, data: Input) -> str:
    """What is wrong with the output for the first requests, if anything."""
    requests = min(MAX_REQUESTS_CHECKED, math.ceil(ITEMS_CHECKED * data.request_count / data.count))
    sample = first_messages(workload.source.prepare(data), requests)
    with _rig(engine, workload, decode=True) as (lab, rig):
        rig.send(lab.write(sample, "sample"))
        if workload.job.answers_early:
            rig.pipeline.stop()  # Which drains it.
        got = {port: items(otlp.load(workload.signal, file.read_bytes())) for port, file in rig.files.items()}
    return workload.job.check(data.first_items(requests), got)


def _passes_to_fill(seconds: float, one_pass: Sent) -> int:
    return max(1, min(MAX_PASSES, round(seconds / one_pass.elapsed_s)))


def _runs(engine: Engine, workload: Workload, data: Input, runs: int, seconds: float) -> Iterator[Figures | None]:
    """Warms a pipeline and then times it, a run at each step. The last step gives the figures."""
    file, costs_ns = workload.source.prepare(data), []
    with _rig(engine, workload, decode=False) as (_, rig):
        passes = max(workload.min_passes, _passes_to_fill(seconds, rig.send(file)))
        for _turn in range(runs):
            yield None
            costs_ns.append(rig.send(file, passes).cpu_s * 1e9 / passes / data.count)
        peak_mib, items_sent = rig.pipeline.peak_mib(), (1 + runs * passes) * data.count
        figures = Figures(statistics.median(costs_ns), peak_mib, rig.finish() / items_sent)
    yield figures


def compare(trials: Mapping[str, Trial], runs: int, seconds: float) -> dict[str, Result]:
    """Checks each trial, and then times them in turn, so that all meet the same machine."""
    trials = {name: trial._replace(data=trial.workload.reshape(trial.data)) for name, trial in trials.items()}
    results = {name: Result() for name in trials}

    @contextlib.contextmanager
    def noting_faults(name: str) -> Iterator[Result]:
        try:
            yield results[name]
        except AssertionError as error:
            results[name].fault = results[name].fault or str(error)

    for name, trial in trials.items():
        with noting_faults(name) as result:
            result.fault = check(*trial)
    steps = {name: _runs(*trial, runs, seconds) for name, trial in trials.items()}
    for _turn in range(1 + runs):
        for name in trials:
            with noting_faults(name) as result:
                result.figures = next(steps[name], None)  # One that failed has no more steps.
    return results


def _respond_once(engine: Engine, workload: Workload, data: Input, seconds: float) -> Response:
    file = workload.source.prepare(data)
    with _rig(engine, workload, decode=False) as (_, rig):
        start_s = time.monotonic() - rig.pipeline.started_s
        time.sleep(IDLE_INTERVAL_S)
        idle_mib = rig.pipeline.peak_mib()
        rig.send(file)
        full = rig.send(file)
        half_rate = full.requests / full.elapsed_s / 2
        half = rig.send(file, _passes_to_fill(seconds, full), f"-rate={half_rate}")
        return Response(start_s * 1e3, idle_mib, half_rate, half.p99_s * 1e3)


def respond(engine: Engine, workload: Workload, data: Input, runs: int, seconds: float) -> Response:
    """Starts a pipeline afresh for each run, and gives the median of each figure."""
    each = [_respond_once(engine, workload, data, seconds) for _ in range(runs)]
    return Response(*map(statistics.median, zip(*each, strict=True)))
