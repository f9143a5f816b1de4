"""The table of workloads. A row joins a `Source`, a `Job` and an `Output` for each of the job's ports.

Configurations can name ${env:BENCH_FOLDER}, which is empty at the start of each run, and
${env:BENCH_CA}, the authority of the destinations' certificate.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench import hec_events, inputs
from harness import collector, config, hec
from harness.compare import Item, difference
from harness.config import Json


@dataclass(frozen=True)
class Source:
    """How data enters. The receivers take a port, and `prepare` gives the file that `load send` is to send."""

    receiver: Callable[[int], Json]
    collector_receiver: Callable[[int], Json]
    send_flags: tuple[str, ...]
    prepare: Callable[[inputs.Input], Path] = lambda data: data.file


@dataclass(frozen=True)
class Output:
    """How data leaves. The exporters take a port."""

    exporter: Callable[[int], Json]
    collector_exporter: Callable[[int], Json]
    sink_protocol: str = "grpc"


# Takes the items that were sent and those that reached each port, and says what is wrong, if anything.
Check = Callable[[list[Item], Mapping[str, list[Item]]], str]


def expecting(model: Callable[[list[Item]], Mapping[str, list[Item]]]) -> Check:
    """`model` gives each port's items, and may edit those that it is given."""

    def check(sent: list[Item], got: Mapping[str, list[Item]]) -> str:
        return "".join(difference(wanted, got[port]) for port, wanted in model(sent).items())

    return check


@dataclass(frozen=True)
class Job:
    """The same work for weir and df_engine, as a node, and for the Collector."""

    check: Check
    processor: Json | None = None
    collector_processors: Json = field(default_factory=dict)
    collector_routes: Mapping[str, str] = field(default_factory=dict)  # An OTTL condition for each port.
    collector_extensions: Json = field(default_factory=dict)
    extensions: Json = field(default_factory=dict)
    answers_early: bool = False  # It goes on working after the last ack.
    idle_s: float = 0.5  # It has then finished once it has been idle this long.


@dataclass(frozen=True)
class Workload:
    job: Job
    source: Source
    outputs: Mapping[str, Output]
    signal: str = "logs"
    peers: tuple[str, ...] = ("collector", "df_engine")
    reshape: Callable[[inputs.Input], inputs.Input] = lambda data: data
    cores: int = 1
    beside_load: bool = False  # The pipeline runs on the last cores, where the load is, not the first.
    min_passes: int = 1  # Over the input in each run, which opens its connections once.


LARGE: Json = {"max_decoding_message_size": "64MiB"}
FROM_OTLP = Source(partial(config.receiver, "grpc", **LARGE), partial(collector.receiver, "grpc"), ("-protocol=grpc",))
FROM_GZIP = Source(FROM_OTLP.receiver, FROM_OTLP.collector_receiver, ("-protocol=grpc", "-gzip"))
FROM_OTAP = Source(
    partial(config.receiver, "otap"), partial(collector.receiver, "otap"), ("-protocol=otap",), inputs.as_otap
)
FROM_GO_OTAP = Source(FROM_OTAP.receiver, FROM_OTAP.collector_receiver, FROM_OTAP.send_flags, inputs.as_go_otap)
FROM_HEC = Source(
    hec.receiver,
    lambda port: {"splunk_hec": {"endpoint": f"127.0.0.1:{port}"}},
    ("-protocol=http", f"-path={hec.PREFIX}/event"),
    hec_events.as_events,
)

ARROW = {"num_streams": 1, "payload_compression": "zstd", "disable_downgrade": True}
TRUST = {"ca_file": "${env:BENCH_CA}"}
OTLP = Output(
    partial(config.exporter, "grpc", max_in_flight=16), partial(collector.exporter, "grpc", compression="none")
)
OTAP = Output(partial(config.exporter, "otap"), partial(collector.exporter, "otap", compression="none", arrow=ARROW))
HTTPS = Output(
    partial(config.exporter, "http", max_in_flight=16, http={"compression": "gzip", "tls": TRUST}),
    partial(collector.exporter, "http", compression="gzip", tls=TRUST),
    sink_protocol="https",
)

ADDRESS = "[0-9]+[.][0-9]+[.][0-9]+[.][0-9]+"
SECRET = 'attributes["code.namespace"]'


def _route(sent: list[Item]) -> dict[str, list[Item]]:
    ports: dict[str, list[Item]] = {"default": [], "errors": []}
    for item in sent:
        ports["errors" if item.record.severity_text == "ERROR" else "default"].append(item)
    return ports


def _rename(sent: list[Item]) -> dict[str, list[Item]]:
    for pair in (pair for item in sent for pair in item.record.attributes if pair.key == "event.id"):
        pair.key = "event.code"
    return {"default": sent}


def _redact(sent: list[Item]) -> dict[str, list[Item]]:
    for pair in (pair for item in sent for pair in item.record.attributes if pair.key == "code.namespace"):
        pair.value.string_value = hashlib.sha256(pair.value.string_value.encode()).hexdigest()
    return {"default": sent}


def _drop_addresses(sent: list[Item]) -> dict[str, list[Item]]:
    return {"default": [item for item in sent if not re.search(ADDRESS, item.record.body.string_value)]}


def _ottl(*statements: str) -> Json:
    return {"transform": {"log_statements": list(statements)}}


FORWARD = Job(expecting(lambda sent: {"default": sent}))
ROUTE = Job(
    expecting(_route),
    config.transform('logs | if (severity_text == "ERROR") { route_to "errors" }'),
    collector_routes={"errors": 'severity_text == "ERROR"'},
)
RENAME = Job(
    expecting(_rename),
    config.transform('logs | rename attributes "event.id" as "event.code"'),
    _ottl('set(log.attributes["event.code"], log.attributes["event.id"])', 'delete_key(log.attributes, "event.id")'),
)
REGEX = Job(
    expecting(_drop_addresses),
    config.transform(f'logs | where not(matches(body, r"{ADDRESS}"))'),
    {"filter": {"logs": {"exclude": {"match_type": "regexp", "bodies": [ADDRESS]}}}},
)
REDACT = Job(
    expecting(_redact),
    config.transform(f'logs | set {SECRET} = encode(sha256({SECRET}), "hex")'),
    _ottl(f"set(log.{SECRET}, SHA256(log.{SECRET}))"),
)

BUFFER = Job(
    FORWARD.check,
    config.node("processor:durable_buffer", path="${env:BENCH_FOLDER}"),
    collector_extensions={"file_storage": {"directory": "${env:BENCH_FOLDER}", "fsync": True}},
    answers_early=True,
)
FILE_QUEUE = {"enabled": True, "storage": "file_storage", "queue_size": 100_000}
QUEUED_OTLP = Output(OTLP.exporter, partial(collector.exporter, "grpc", compression="none", sending_queue=FILE_QUEUE))

WITH_FLOOR = ("collector", "df_engine", "relay")
WORKLOADS = {
    "main": Workload(ROUTE, FROM_OTLP, {"default": OTLP, "errors": OTAP}),
    "forward-otlp": Workload(FORWARD, FROM_OTLP, {"default": OTLP}, peers=WITH_FLOOR),
    "route-otlp": Workload(ROUTE, FROM_OTLP, {"default": OTLP, "errors": OTLP}),
    "rename-otlp": Workload(RENAME, FROM_OTLP, {"default": OTLP}),
    "regex-otlp": Workload(REGEX, FROM_OTLP, {"default": OTLP}),
    "redact-otlp": Workload(REDACT, FROM_OTLP, {"default": OTLP}),
    "forward-otap": Workload(FORWARD, FROM_OTAP, {"default": OTAP}, peers=WITH_FLOOR),
    "route-otap": Workload(ROUTE, FROM_OTAP, {"default": OTAP, "errors": OTAP}),
    "route-go-otap": Workload(ROUTE, FROM_GO_OTAP, {"default": OTAP, "errors": OTAP}),
    "rename-otap": Workload(RENAME, FROM_OTAP, {"default": OTAP}),
    "regex-otap": Workload(REGEX, FROM_OTAP, {"default": OTAP}),
    "redact-otap": Workload(REDACT, FROM_OTAP, {"default": OTAP}),
    "logs-to-otap": Workload(FORWARD, FROM_OTLP, {"default": OTAP}),
    "logs-to-otlp": Workload(FORWARD, FROM_OTAP, {"default": OTLP}),
    "spans-to-otap": Workload(FORWARD, FROM_OTLP, {"default": OTAP}, "traces"),
    "metrics-to-otap": Workload(FORWARD, FROM_OTLP, {"default": OTAP}, "metrics"),
    "hec-to-otlp": Workload(Job(hec_events.check), FROM_HEC, {"default": OTLP}, peers=("collector",)),
    "disk-buffer": Workload(BUFFER, FROM_OTLP, {"default": QUEUED_OTLP}, peers=("collector",)),
    "gzip-https": Workload(FORWARD, FROM_GZIP, {"default": HTTPS}),
}
