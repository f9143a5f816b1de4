"""Measures the Kafka nodes against a broker on loopback: scripts/venv python -m bench.kafka"""

import statistics
import tempfile
from pathlib import Path

from bench import inputs
from bench.__main__ import machine, print_head, print_row
from harness import config, tools
from harness.admin import Admin
from harness.config import Json
from harness.kafka import Broker
from harness.lab import Lab
from harness.waiting import eventually

RUNS, PASSES, PARTITIONS = 3, 4, 12
# The keys under `logs`, and those of the exporter.
CASES: dict[str, tuple[Json, Json]] = {
    "OTLP": ({}, {}),
    "OTLP, `compression: lz4`": ({}, {"compression": "lz4"}),
    "OTLP, `compression: zstd`": ({}, {"compression": "zstd"}),
    "OTLP, `partition_by: trace_id`": ({"partition_by": "trace_id"}, {}),
    "OTAP": ({"encoding": "otap_proto"}, {}),
}


def write(lab: Lab, data: inputs.Input, exporter: Json) -> tuple[float, float]:
    """The CPU seconds, of all threads, and the peak MiB of a weir that takes the input over OTLP/gRPC."""
    port = lab.port()
    weir = lab.weir(config.chain(config.receiver("grpc", port), exporter))
    before = weir.cpu_seconds()
    sender = lab.spawn(tools.go_peer("load"), "send", f"-port={port}", f"-passes={PASSES}", data.file)
    if sender.wait(timeout_s=None) != 0:
        raise AssertionError(f"not acknowledged: {sender.log}")
    return weir.cpu_seconds() - before, weir.peak_mib()


def read(lab: Lab, broker: Broker, topic: str, records: int) -> tuple[float, float]:
    """The same for a weir that reads the topic, with the default settings, and discards it."""
    receiver = config.node("receiver:kafka", brokers=broker.address, group_id=topic, logs={"topics": [topic]})
    weir = lab.weir(config.chain(receiver, config.node("exporter:noop")))
    before, admin = weir.cpu_seconds(), Admin(weir)
    eventually(lambda: admin.metrics()("weir_node_received_records_total", node="n1"), records)
    return weir.cpu_seconds() - before, weir.peak_mib()


def run(folder: Path, broker: Broker, data: inputs.Input, route: Json, keys: Json) -> list[float]:
    topic, records = broker.topic(PARTITIONS), data.count * PASSES
    with Lab(Path(tempfile.mkdtemp(dir=folder)), tools.ROOT / "build/weir") as lab:
        write_s, write_mib = write(lab, data, broker.exporter(topic, route=route, **keys))
        read_s, read_mib = read(lab, broker, topic, records)
    stored = sum(file.stat().st_size for file in broker.folder.glob(f"{topic}-*/*.log"))
    return [write_s / records * 1e9, write_mib, read_s / records * 1e9, read_mib, stored / records]


def main() -> None:
    data = inputs.choose("logs", None, None)
    print(f"Median of {RUNS} on {machine()}: {PASSES} passes of {data.count:,} logs from {data.origin}.\n")
    print_head("Messages", ["Write, ns a record", "Peak MiB", "Read, ns a record", "Peak MiB", "Bytes stored a record"])
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        broker = Broker(lab)
        for name, (route, keys) in CASES.items():
            runs = [run(Path(folder), broker, data, route, keys) for _ in range(RUNS)]
            print_row([name, *(f"{statistics.median(column):,.0f}" for column in zip(*runs, strict=True))])


if __name__ == "__main__":
    main()
