"""Checks and times pipelines between the sender and the destinations of tests/peers/load."""

import contextlib
import math
import os
import statistics
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench.engines import Engine, Wiring
from bench.inputs import Input, first_messages
from bench.workloads import Workload
from harness import otlp, tools
from harness.compare import items
from harness.lab import READY, Lab
from harness.process import Process

REQUESTS_CHECKED = 20
MAX_PASSES = 30
IDLE_INTERVAL_S = 0.5


class Figures(NamedTuple):
    cpu_ns_per_item: float
    peak_mib: float
    bytes_per_item: float


@dataclass
class Result:
    """A pipeline whose output is wrong has a fault, but is still timed if it acknowledges everything."""

    runs: list[Figures] = field(default_factory=list)
    fault: str = ""

    def median(self) -> Figures:
        return Figures(*map(statistics.median, zip(*self.runs, strict=True)))


@contextlib.contextmanager
def pinned(position: int) -> Iterator[None]:
    """Processes that start within inherit one core: the first of ours (0) or the last (-1)."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(allowed)[position]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Rig:
    """A pipeline on one core, and its destinations and sender on another."""

    def __init__(self, lab: Lab, engine: Engine, workload: Workload, *, decode: bool) -> None:
        self._lab, self._workload = lab, workload
        self._identity = lab.authority().issue("sink")
        folder = lab.path("state")
        folder.mkdir()
        ports = {name: lab.port() for name in workload.outputs}
        self._wiring = Wiring(lab.port(), ports, {"BENCH_CA": str(self._identity.ca), "BENCH_FOLDER": str(folder)})
        self.files = {name: lab.path(f"{name}.pb") for name in ports if decode}
        self._sinks = [self._start_sink(name) for name in ports]
        with pinned(0):
            self.pipeline = engine(lab, workload, self._wiring)

    def _load(self, command: str, port: int, *arguments: object) -> Process:
        with pinned(-1):
            flags = (f"-port={port}", f"-signal={self._workload.signal}")
            return self._lab.spawn(tools.go_peer("load"), command, *flags, *arguments)

    def _start_sink(self, name: str) -> Process:
        flags = [f"-protocol={self._workload.outputs[name].sink_protocol}", f"-requests={self.files.get(name, '')}"]
        flags += [f"-cert={self._identity.cert}", f"-key={self._identity.key}"]
        sink = self._load("sink", self._wiring.sinks[name], *flags)
        sink.wait_for_log(READY)
        return sink

    def send(self, file: Path, passes: int = 1) -> float:
        """Returns the CPU seconds that the pipeline spent."""
        before = self.pipeline.cpu_seconds()
        sender = self._load("send", self._wiring.port, *self._workload.source.send_flags, f"-passes={passes}", file)
        if sender.wait(timeout_s=None) != 0:
            raise AssertionError(f"not acknowledged: {sender.log}")
        if self._workload.job.answers_early:
            self._wait_until_idle()
        return self.pipeline.cpu_seconds() - before

    def _wait_until_idle(self) -> None:
        busy_s = math.inf
        while busy_s > IDLE_INTERVAL_S / 100:
            before = self.pipeline.cpu_seconds()
            time.sleep(IDLE_INTERVAL_S)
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
    sample = first_messages(workload.source.prepare(data), REQUESTS_CHECKED)
    with _rig(engine, workload, decode=True) as (lab, rig):
        rig.send(lab.write(sample, "sample"))
        got = {port: items(otlp.load(workload.signal, file.read_bytes())) for port, file in rig.files.items()}
    return workload.job.check(data.first_items(REQUESTS_CHECKED), got)


def time_once(engine: Engine, workload: Workload, data: Input, cpu_seconds: float) -> Figures:
    file = workload.source.prepare(data)
    with _rig(engine, workload, decode=False) as (_, rig):
        passes = max(1, min(MAX_PASSES, math.ceil(cpu_seconds / rig.send(file))))
        spent, peak_mib = rig.send(file, passes), rig.pipeline.peak_mib()
        return Figures(spent * 1e9 / passes / data.count, peak_mib, rig.finish() / (passes + 1) / data.count)


def compare(
    engines: Mapping[str, Engine], workload: Workload, data: Input, runs: int, cpu_seconds: float
) -> dict[str, Result]:
    results = {name: Result() for name in engines}

    @contextlib.contextmanager
    def noting_faults(name: str) -> Iterator[Result]:
        try:
            yield results[name]
        except AssertionError as error:
            results[name].fault = results[name].fault or str(error)

    for name, engine in engines.items():
        with noting_faults(name) as result:
            result.fault = check(engine, workload, data)
    for turn in range(runs):
        for name, engine in engines.items():
            with noting_faults(name) as result:
                if len(result.runs) == turn:  # One that could not finish a run gets no other.
                    result.runs.append(time_once(engine, workload, data, cpu_seconds))
    return results
