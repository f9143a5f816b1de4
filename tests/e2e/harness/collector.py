"""Builds the Collector's configurations. With no queue and no retries, its ack means delivery."""

from collections.abc import Iterable, Mapping
from typing import Any

from harness.config import Json
from harness.otlp import SIGNALS


def receiver(protocol: str, port: int, **keys: Any) -> Json:
    """{component id: settings}"""
    listener = {"endpoint": f"127.0.0.1:{port}"} | ({} if protocol == "http" else {"max_recv_msg_size_mib": 64})
    if protocol == "otap":
        return {"otelarrow": {"protocols": {"grpc": listener | keys}}}
    return {"otlp": {"protocols": {protocol: listener | keys}}}


def exporter(protocol: str, port: int, **keys: Any) -> Json:
    """{component id: settings}. Compression is the Collector's default unless a key says otherwise."""
    scheme = "" if protocol != "http" else "https://" if "tls" in keys else "http://"
    settings: Json = {
        "endpoint": f"{scheme}127.0.0.1:{port}",
        "tls": {"insecure": True},
        "timeout": "60s",
        "sending_queue": {"enabled": False},
        "retry_on_failure": {"enabled": False},
    }
    if protocol == "otap":
        settings["arrow"] = {"num_streams": 1, "disable_downgrade": True}
    kind = {"grpc": "otlp_grpc", "http": "otlp_http", "otap": "otelarrow"}[protocol]
    return {f"{kind}/{port}": settings | keys}


def service(pipelines: Mapping[str, Json], **sections: Json) -> Json:
    """A whole configuration. `sections` are receivers, exporters, processors, connectors and extensions."""
    telemetry = {"metrics": {"level": "none"}, "logs": {"disable_stacktrace": True}}
    extensions = list(sections.get("extensions", {}))
    return sections | {"service": {"pipelines": dict(pipelines), "extensions": extensions, "telemetry": telemetry}}


def chain(
    receivers: Json, exporters: Json, processors: Json | None = None, signals: Iterable[str] = SIGNALS, **sections: Json
) -> Json:
    """The same pipeline for each signal."""
    stages = {"receivers": receivers, "processors": processors or {}, "exporters": exporters}
    pipeline = {stage: list(components) for stage, components in stages.items()}
    return service(dict.fromkeys(signals, pipeline), **stages, **sections)
