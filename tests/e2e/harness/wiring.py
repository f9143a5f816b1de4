"""The same test over OTLP/gRPC, OTLP/HTTP and OTAP, whose nodes and clients differ in small ways."""

from collections.abc import Mapping
from typing import Any

import pytest

from harness import config, generate
from harness.config import Json
from harness.lab import Lab
from harness.otap import Encoder, Table, log_table
from harness.otlp import Reply, Request
from harness.process import Process
from harness.senders import Headers, Sender

every_protocol = pytest.mark.parametrize("protocol", ["grpc", "http", "otap"])
both_otlp_protocols = pytest.mark.parametrize("protocol", ["grpc", "http"])

# The keys of the OTLP/HTTP exporter that do not stand under `http`.
OUTER_HTTP_KEYS = {"encoding", "max_in_flight", "max_message_size"}


def logs(count: int = 5, seed: int = 1) -> Request:
    return generate.typical("logs", 1, count, seed)[0]


def exporter(protocol: str, port: int, host: str = "127.0.0.1", **keys: Any) -> Json:
    """Takes its keys as the gRPC exporters name them."""
    url = f"{'https' if 'tls' in keys else 'http'}://{host}:{port}"
    if protocol != "http":
        return config.exporter(protocol, port, grpc_endpoint=url, **keys)
    outer = {key: keys.pop(key) for key in OUTER_HTTP_KEYS & set(keys)}
    return config.node("exporter:otlp_http", endpoint=url, **outer, **({"http": keys} if keys else {}))


def in_front_of(lab: Lab, *nodes: Json, env: Mapping[str, str] | None = None, **keys: Any) -> tuple[Sender, Process]:
    """Starts weir with an OTLP/gRPC receiver and then `nodes`. `keys` go on its pipeline."""
    port = lab.port()
    weir = lab.weir(config.chain(config.receiver("grpc", port), *nodes, **keys), env=env)
    return lab.sender(port), weir


def send_one(lab: Lab, protocol: str, port: int, headers: Headers | None = None, **tls: Any) -> Reply:
    """Sends one log record, over a new connection."""
    if protocol == "otap":
        stream = lab.otap_stream(port, headers=headers, **tls)
        reply = stream.exchange(Encoder().encode({Table.LOGS: log_table(["hello"])}))
        stream.close()
        return reply
    return lab.sender(port, protocol, **tls).send(logs(1), headers)
