"""Starts the processes, servers and clients of one test, and ends them all afterwards."""

import contextlib
import itertools
import json
import os
import random
import socket
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness import collector, otap, otlp, tools
from harness.certificates import Authority
from harness.compare import Item, items
from harness.config import Json, chain, exporter, receiver
from harness.destinations import Destination, GrpcDestination, HttpDestination, OtapDestination
from harness.process import PATIENCE_S, Process
from harness.senders import GrpcSender, HttpSender, Sender

# Below the ports that the kernel hands out to clients.
PORTS = range(20000, 32000)
READY = r"\bready\b"


@dataclass
class CollectorSink:
    """A Collector that writes what it receives to a file for each signal."""

    port: int
    process: Process
    files: dict[str, Path]

    def items(self) -> list[Item]:
        """Everything that it has acknowledged. Call this when nothing is in flight."""
        written = {signal: file.read_bytes() for signal, file in self.files.items() if file.exists()}
        return [item for signal, data in written.items() for item in items(otlp.load(signal, data))]


class Lab:
    """A context manager. On leaving, each weir must exit cleanly at SIGTERM, with no sanitizer report."""

    def __init__(self, folder: Path, weir: Path | None = None) -> None:
        self.folder = folder
        self.binary = weir or tools.weir()
        self.processes: list[Process] = []
        self._destinations: list[Destination] = []
        self._numbers = itertools.count()
        self._clients, self._weirs, self._cleanup = (contextlib.ExitStack() for _ in range(3))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for destination in self._destinations:  # Or a drain would wait for what they hold.
            destination.release()
        with self._cleanup, self._weirs:
            self._clients.close()

    def path(self, name: str) -> Path:
        """A new path in the lab's folder."""
        return self.folder / f"{next(self._numbers)}-{name}"

    def port(self) -> int:
        """A free port that no other lab on this machine has.

        weir binds with SO_REUSEPORT, so sharing a port would raise no error. The claim is an
        abstract socket named after the port, which the kernel drops even if we crash.
        """
        claim = self._cleanup.enter_context(socket.socket(socket.AF_UNIX))
        for port in random.SystemRandom().sample(PORTS, 1000):
            with contextlib.suppress(OSError), socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
                probe.close()
                claim.bind(f"\0weir-test-port-{port}")
                return port
        raise RuntimeError("there is no free port")

    def write(self, config: Json | str | bytes, name: str = "config.yaml") -> Path:
        """Writes text, or a dict as JSON, which is also YAML, to a new file."""
        text = json.dumps(config, indent=1, ensure_ascii=False, default=str) if isinstance(config, dict) else config
        file = self.path(name)
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return file

    def spawn(self, *argv: object, env: Mapping[str, str] | None = None) -> Process:
        """Any program. It is killed at the end if it still runs."""
        process = Process(argv, self.path("stdout"), env)
        self.processes.append(process)
        self._cleanup.callback(process.kill)
        return process

    def weir(
        self, config: Json | Path, *flags: object, cores: int | None = 1, env: Mapping[str, str] | None = None
    ) -> Process:
        """Starts weir and waits until it listens. A dict gets a free admin port unless it names one."""
        file = config if isinstance(config, Path) else self.write(self.with_admin_port(config))
        process = self.spawn(self.binary, "-c", file, *(["--num-cores", cores] if cores else []), *flags, env=env)
        process.wait_for_log(READY)
        self._weirs.callback(process.stop)
        return process

    def run(self, *arguments: object, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
        """Runs a weir command to its end."""
        process = self.spawn(self.binary, *arguments, env=env)
        status = process.wait()
        return subprocess.CompletedProcess(list(map(str, arguments)), status, process.stdout.read_text(), process.log)

    def collector(self, config: Json, env: Mapping[str, str] | None = None) -> Process:
        process = self.spawn(tools.go_peer("collector"), "--config", self.write(config), env=env)
        process.wait_for_log(READY)
        return process

    def collector_sink(self, protocol: str, port: int | None = None, **keys: Any) -> CollectorSink:
        """A Collector as a destination. `keys` go on its listener."""
        port = port or self.port()
        source = collector.receiver(protocol, port, **keys)
        files = {signal: self.path(f"{signal}.pb") for signal in otlp.SIGNALS}
        unbuffered = {"format": "proto", "rotation": {"max_megabytes": 1 << 20}}  # Rotation turns buffering off.
        exporters = {f"file/{signal}": unbuffered | {"path": file} for signal, file in files.items()}
        pipelines = {signal: {"receivers": list(source), "exporters": [f"file/{signal}"]} for signal in files}
        process = self.collector(collector.service(pipelines, receivers=source, exporters=exporters))
        return CollectorSink(port, process, files)

    def collector_sender(self, protocol: str, port: int, **keys: Any) -> Sender:
        """A sender whose requests a Collector forwards to `port`. `keys` go on its exporter."""
        front = self.port()
        self.collector(collector.chain(collector.receiver("grpc", front), collector.exporter(protocol, port, **keys)))
        return self.sender(front)

    def df_engine(
        self, config: Json, port: int, binary: Path | None = None, env: Mapping[str, str] | None = None
    ) -> Process:
        """Starts df_engine on one core, and waits until it listens on `port`."""
        core = min(os.sched_getaffinity(0))
        cores = {"type": "core_set", "set": [{"start": core, "end": core}]}
        file = self.write(self.with_admin_port(config) | {"policies": {"resources": {"core_allocation": cores}}})
        process = self.spawn(binary or tools.df_engine(), file, env=env)
        wait_for_port(port, process)
        return process

    def forwarder(self, engine: str, source: str, target: str, target_port: int) -> int:
        """Starts "weir", "collector" or "df_engine" to pass one protocol on as another, and returns its port."""
        port = self.port()
        size_key = "max_request_body_size" if source == "http" else "max_decoding_message_size"
        dataflow = chain(receiver(source, port, **{size_key: "64MiB"}), exporter(target, target_port))
        if engine == "collector":
            self.collector(collector.chain(collector.receiver(source, port), collector.exporter(target, target_port)))
        elif engine == "df_engine":
            self.df_engine(dataflow, port)
        else:
            self.weir(dataflow)
        return port

    def destination(self, protocol: str = "grpc", *, started: bool = True, **options: Any) -> Destination:
        kinds = {"grpc": GrpcDestination, "http": HttpDestination, "otap": OtapDestination}
        destination: Destination = kinds[protocol](self.port(), **options)
        self._destinations.append(destination)
        self._cleanup.callback(destination.stop)
        if started:
            destination.start()
        return destination

    def sender(self, port: int, protocol: str = "grpc", **options: Any) -> Sender:
        sender: Sender = {"grpc": GrpcSender, "http": HttpSender}[protocol](port, **options)
        return self._clients.enter_context(contextlib.closing(sender))

    def otap_stream(self, port: int, signal: str = "logs", **options: Any) -> otap.Stream:
        return self._clients.enter_context(contextlib.closing(otap.Stream(port, signal, **options)))

    def authority(self) -> Authority:
        return Authority(self.path("certificates"))

    def with_admin_port(self, config: Json) -> Json:
        admin = {"http_admin": {"bind_address": f"127.0.0.1:{self.port()}"}}
        return config | {"engine": admin | config.get("engine", {})}


def wait_for_port(port: int, process: Process) -> None:
    """For a program that does not say when it listens."""
    deadline = time.monotonic() + PATIENCE_S
    while process.running and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.002)
    raise AssertionError(f"{process.name} did not listen on port {port}:\n{process.log}")
