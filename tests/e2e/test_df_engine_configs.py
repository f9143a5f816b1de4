"""Configurations written for df_engine validate as they are, and carry data.

Ours are in tests/fixtures/df_engine; WEIR_OTEL_ARROW adds upstream's. For the run, and only for that, each address
becomes a port of the lab and each absolute path a file in it.
"""

import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest
import yaml

from harness import generate, tools
from harness.admin import Admin, Metrics
from harness.compare import difference, items
from harness.config import Json
from harness.lab import Lab
from harness.otlp import SIGNALS
from harness.waiting import poll_until

OURS = sorted((tools.ROOT / "tests/fixtures/df_engine").glob("*.yaml"))
UPSTREAM = """
    otap-durable-buffer-otap otap-noop otap-otap otap-otlp otap-perf otap-route-otap otlp-both-otlp
    otlp-durable-buffer-debug otlp-durable-buffer-otlp otlp-grpc-http-forward otlp-http-headers otlp-http-otlp
    otlp-otap otlp-otlp otlp-perf syslog-console syslog-perf syslog-tcp-perf test-mtls test-tls-only
    trafficgen-batch-console trafficgen-batch-debug-noop trafficgen-durable-buffer-loss trafficgen-durable-buffer-noop
    trafficgen-file trafficgen-filter-debug-noop trafficgen-metric-filter-debug-noop trafficgen-multi-tenant-perf
    trafficgen-otap trafficgen-otlp trafficgen-per-signal-metrics-demo trafficgen-perf trafficgen-sample-debug
    trafficgen-transform-debug-noop
""".split()  # noqa: SIM905
# These select events of the semantic conventions, which weir's generator does not make.
KEEP_NOTHING = ("trafficgen-filter-debug-noop", "trafficgen-transform-debug-noop")
EXPORTERS = {"exporter:otlp_grpc": "grpc", "exporter:otlp_http": "http", "exporter:otap": "otap"}
REQUESTS = [request for signal in SIGNALS for request in generate.typical(signal, 1, 20)]


def nodes_of(configuration: Json) -> Iterator[tuple[str, str, Json]]:
    """The pipeline's name, the node's id and the node."""
    for group_id, group in configuration["groups"].items():
        for pipeline_id, pipeline in group["pipelines"].items():
            yield from ((f"{group_id}:{pipeline_id}", name, node) for name, node in pipeline["nodes"].items())


class Surroundings:
    """The certificates, destinations and senders that a configuration expects."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        authority = lab.authority()
        self.server, self.client = authority.issue("server"), authority.issue("client")
        (lab.folder / "test-certs").symlink_to(authority.ca.parent)
        self.listeners: list[tuple[str, int, Json]] = []
        self.destinations: list[Any] = []

    def adopt(self, node: Json) -> None:
        kind, keys = node["type"], node.get("config") or {}
        listeners = {"otap": keys} if kind == "receiver:otap" else keys.get("protocols") or keys.get("protocol") or {}
        for protocol, listener in listeners.items():
            port = self.lab.port()
            listener["listening_addr"] = f"127.0.0.1:{port}"
            self.listeners.append((protocol, port, listener.get("tls")))
        for key in {"path", "output"} & keys.keys():
            keys[key] = self.lab.path(Path(keys[key]).name)
        if protocol := EXPORTERS.get(kind):
            tls = keys.get("tls")
            secure = {"identity": self.server, "mutual": "cert_file" in tls} if tls else {}
            destination = (
                self.lab.collector_sink("otap") if protocol == "otap" else self.lab.destination(protocol, **secure)
            )
            self.destinations.append(destination)
            key = "endpoint" if protocol == "http" else "grpc_endpoint"
            keys[key] = f"{'https' if tls else 'http'}://127.0.0.1:{destination.port}{urlsplit(keys[key]).path}"

    def send(self) -> None:
        for protocol, port, tls in self.listeners:
            if protocol in ("tcp", "udp"):
                with socket.socket(type=socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM) as client:
                    client.connect(("127.0.0.1", port))
                    client.sendall(b"<13>1 - - - - - - hello\n")
            elif protocol == "otap":
                self.lab.collector_sender("otap", port).send_all(REQUESTS)
            else:
                secure = {"ca": self.client.ca, "identity": self.client} if tls else {}
                self.lab.sender(port, protocol, **secure).send_all(REQUESTS)


def check(lab: Lab, file: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    surroundings = Surroundings(lab)
    monkeypatch.chdir(lab.folder)
    result = lab.run("-c", file, "--validate-and-exit")
    assert result.returncode == 0, result.stderr

    configuration = yaml.safe_load(file.read_text())
    (configuration.get("engine") or {}).pop("http_admin", None)
    nodes = list(nodes_of(configuration))
    for _, _, node in nodes:
        surroundings.adopt(node)
    weir = lab.weir(configuration)
    surroundings.send()

    def has_worked(metrics: Metrics) -> bool:
        if file.stem in KEEP_NOTHING:
            return metrics("weir_node_filtered_records_total") > 0
        return all(metrics("weir_node_delivered_records_total", pipeline=own, node=name) for own, name, _ in nodes)

    poll_until(lambda: has_worked(Admin(weir).metrics()))
    assert Admin(weir).metrics()("weir_node_refused_records_total") == 0
    weir.stop()
    for destination in surroundings.destinations:
        arrived = destination.items()
        assert arrived
        if surroundings.listeners:
            signals = {type(item.record) for item in arrived}
            sent = [item for item in items(REQUESTS) if type(item.record) in signals]
            assert difference(sent * (len(arrived) // len(sent)), arrived) == ""


@pytest.mark.parametrize("file", OURS, ids=lambda file: file.stem)
def test_our_configuration_works(lab: Lab, file: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    check(lab, file, monkeypatch)


@pytest.mark.parametrize("name", UPSTREAM)
def test_an_upstream_example_works(lab: Lab, name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    check(lab, tools.otel_arrow("configs") / f"{name}.yaml", monkeypatch)


def keys_in(value: Any, path: str = "") -> Iterator[str]:
    """Leaves out the names that users choose."""
    if isinstance(value, list):
        for member in value:
            yield from keys_in(member, path)
    elif isinstance(value, dict) and not path.endswith((".headers", ".attrs")):
        for key, member in value.items():
            if path.endswith(".nodes"):
                yield from keys_in(member, member["type"])
            else:
                inner = f"{path}.{'*' if path.endswith(('.groups', '.pipelines')) else key}"
                yield from (inner, *keys_in(member, inner))


def test_our_configurations_use_every_key_that_upstream_does() -> None:
    def keys(files: list[Path]) -> set[str]:
        return set(keys_in([yaml.safe_load(file.read_text()) for file in files]))

    assert keys([tools.otel_arrow("configs") / f"{name}.yaml" for name in UPSTREAM]) - keys(OURS) == set()
