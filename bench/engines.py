"""Starts each kind of pipeline on a workload, with its best settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.workloads import Workload
from harness import collector, config
from harness.config import Json
from harness.lab import READY, Lab
from harness.process import Process


@dataclass(frozen=True)
class Wiring:
    """Where a pipeline listens, where each of its ports sends, and its environment."""

    port: int
    sinks: Mapping[str, int]
    env: Mapping[str, str]


Engine = Callable[[Lab, Workload, Wiring], Process]


def dataflow_config(workload: Workload, wiring: Wiring) -> Json:
    job, source = workload.job, workload.source.receiver(wiring.port)
    exporters = {port: output.exporter(wiring.sinks[port]) for port, output in workload.outputs.items()}
    keys = {"extensions": job.extensions} if job.extensions else {}
    if job.processor is None:
        return config.chain(source, exporters["default"], **keys)
    return config.branch(source, job.processor, exporters, **keys)


def collector_config(workload: Workload, wiring: Wiring) -> Json:
    job, signal, receivers = workload.job, workload.signal, workload.source.collector_receiver(wiring.port)
    exporters = {port: output.collector_exporter(wiring.sinks[port]) for port, output in workload.outputs.items()}
    if not job.collector_routes:
        stages = (receivers, exporters["default"], job.collector_processors)
        return collector.chain(*stages, [signal], extensions=job.collector_extensions)

    table = [
        {"context": "log", "condition": condition, "pipelines": [f"{signal}/{port}"]}
        for port, condition in job.collector_routes.items()
    ]
    pipelines = {
        f"{signal}/{port}": {"receivers": ["routing"], "exporters": list(exporters[port])} for port in exporters
    }
    return collector.service(
        pipelines | {signal: {"receivers": list(receivers), "exporters": ["routing"]}},
        receivers=receivers,
        connectors={"routing": {"default_pipelines": [f"{signal}/default"], "table": table}},
        exporters={name: settings for each in exporters.values() for name, settings in each.items()},
    )


def start_weir(binary: Path, lab: Lab, workload: Workload, wiring: Wiring) -> Process:
    lab.binary = binary
    return lab.weir(dataflow_config(workload, wiring), cores=workload.cores, env=wiring.env)


def start_df_engine(binary: Path, lab: Lab, workload: Workload, wiring: Wiring) -> Process:
    return lab.df_engine(dataflow_config(workload, wiring), wiring.port, binary, wiring.env)


def start_collector(lab: Lab, workload: Workload, wiring: Wiring) -> Process:
    return lab.collector(collector_config(workload, wiring), {"GOGC": "400", **wiring.env})


def start_relay(binary: Path, lab: Lab, _: Workload, wiring: Wiring) -> Process:
    process = lab.spawn(binary, wiring.port, wiring.sinks["default"])
    process.wait_for_log(READY)
    return process
