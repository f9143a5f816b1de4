"""Builds `otel_dataflow/v1` configurations as dicts. What the defaults give also runs on df_engine."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

Json = dict[str, Any]


def node(kind: str, /, **keys: Any) -> Json:
    """Any node: node("processor:retry", initial_interval="10ms")."""
    return {"type": kind, "config": keys}


def receiver(protocol: str, port: int, **keys: Any) -> Json:
    listener = {"listening_addr": f"127.0.0.1:{port}", "wait_for_result": True} | keys
    if protocol == "otap":
        return node("receiver:otap", response_stream_channel_size=256, **listener)
    return node("receiver:otlp", protocols={protocol: listener})


def exporter(protocol: str, port: int, **keys: Any) -> Json:
    """A `tls` key, at the top or under `http`, makes the endpoint https."""
    scheme = "https" if "tls" in keys or "tls" in keys.get("http", {}) else "http"
    endpoint = f"{scheme}://127.0.0.1:{port}"
    if protocol == "http":
        return node("exporter:otlp_http", **{"endpoint": endpoint, "client_pool_size": 1, "http": {}} | keys)
    if protocol == "otap":
        # Its tables are compressed already, and our OTAP destination has no zstd for whole messages.
        return node("exporter:otap", **{"grpc_endpoint": endpoint, "compression_method": "none"} | keys)
    return node("exporter:otlp_grpc", **{"grpc_endpoint": endpoint} | keys)


def transform(query: str, **keys: Any) -> Json:
    return node("processor:transform", opl_query=query, **keys)


def pipeline(nodes: Mapping[str, Json], connections: Iterable[tuple[str, str]], **keys: Any) -> Json:
    """A whole configuration with one pipeline, main/main. `keys` go on that, such as `extensions`."""
    graph = {"nodes": dict(nodes), "connections": [{"from": start, "to": end} for start, end in connections]}
    return {"version": "otel_dataflow/v1", "groups": {"main": {"pipelines": {"main": graph | keys}}}}


def chain(*nodes: Json, **keys: Any) -> Json:
    """Nodes in a row, named n0, n1 and so on."""
    named = {f"n{index}": each for index, each in enumerate(nodes)}
    return pipeline(named, pairwise(named), **keys)


def branch(source: Json, splitter: Json, outputs: Mapping[str, Json | list[Json]], **keys: Any) -> Json:
    """source -> splitter, and from each of its ports a node or a row of nodes."""
    ports: Json = {"outputs": list(outputs)} | ({"default_output": "default"} if "default" in outputs else {})
    nodes = {"source": source, "splitter": splitter | ports}
    connections = [("source", "splitter")]
    for port, row in outputs.items():
        named = {f"{port}{index}": each for index, each in enumerate(row if isinstance(row, list) else [row])}
        nodes |= named
        connections += pairwise([f'splitter["{port}"]', *named])
    return pipeline(nodes, connections, **keys)
