"""Runs one processor, in weir or in df_engine, and collects what each of its ports sends."""

from collections.abc import Iterable, Sequence

from harness import config
from harness.compare import Item
from harness.lab import Lab
from harness.otlp import Request

FORMS = ("grpc", "otap")  # The protocols that give a processor OTLP bytes and OTAP tables.
TIMEOUT_S = 20.0  # df_engine does not answer a request that its query fails on.


class RefusedError(AssertionError):
    """A request was not a full success."""


def process(
    lab: Lab, engine: str, form: str, node: config.Json, requests: Iterable[Request], ports: Sequence[str] = ()
) -> dict[str, list[Item]]:
    """Sends the requests one after another. `ports` are those beside "default"."""
    destinations = {name: lab.destination() for name in ("default", *ports)}
    exporters = {name: config.exporter("grpc", each.port) for name, each in destinations.items()}
    port = lab.port()
    pipeline = config.branch(config.receiver(form, port), node, exporters)
    if engine == "weir":
        lab.weir(pipeline)
    else:
        lab.df_engine(pipeline, port)
    sender = lab.sender(port if form == "grpc" else lab.forwarder("weir", "grpc", form, port))
    for request in requests:
        if not (reply := sender.send(request, timeout_s=TIMEOUT_S)).ok:
            raise RefusedError(f"{engine} answered {reply}")
    return {name: each.items() for name, each in destinations.items()}
