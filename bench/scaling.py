"""Workloads that each vary one thing, to show any cost that grows faster than the work."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from bench.inputs import Input, first_messages
from bench.sketching import with_series
from bench.workloads import FROM_OTLP, OTLP, WORKLOADS, Job, Source, Workload, expecting
from harness import config, otlp, tools
from harness.compare import Item, attributes, items
from harness.generate import key_values

MAX_REQUESTS = 4_000
REQUESTS_EDITED = 50

Reshape = Callable[[Input], Input]


def _reshaped(name: str, requests: Callable[[Input], Iterable[otlp.Request]]) -> Reshape:
    def reshape(data: Input) -> Input:
        def write(target: Path) -> None:
            target.write_bytes(otlp.dump(requests(data)))

        return replace(data, file=tools.cached(name, data.file, write))

    return reshape


def _request_of(some: list[Item]) -> otlp.Request:
    request = otlp.SIGNALS["logs"].request()
    for (resource, url), same in itertools.groupby(some, lambda item: (item.resource, item.resource_schema_url)):
        scopes = request.resource_logs.add(resource=resource, schema_url=url).scope_logs
        for (scope, url), run in itertools.groupby(same, lambda item: (item.scope, item.scope_schema_url)):
            scopes.add(scope=scope, schema_url=url, log_records=[item.record for item in run])
    return request


def in_requests_of(records: int) -> Reshape:
    """The same records in the same order. Small requests are taken evenly from the whole input."""

    def requests(data: Input) -> Iterable[otlp.Request]:
        every = data.first_items(data.request_count)
        step = max(records, len(every) // MAX_REQUESTS)
        return (_request_of(every[start : start + records]) for start in range(0, len(every), step))

    return _reshaped(f"requests-of-{records}", requests)


def _edited(name: str, edit: Callable[[int, Item], None]) -> Reshape:
    def requests(data: Input) -> Iterable[otlp.Request]:
        some = otlp.load(data.signal, first_messages(data.file, REQUESTS_EDITED))
        for index, item in enumerate(items(some)):
            edit(index, item)
        return some

    return _reshaped(name, requests)


def with_attributes(times: int) -> Reshape:
    def repeat(_: int, item: Item) -> None:
        own = attributes(item.record)
        copies = {f"{key}.{copy}": value for copy in range(1, times) for key, value in own.items()}
        item.record.attributes.extend(key_values(copies))

    return _edited(f"attributes-times-{times}", repeat)


def spread_over(count: int) -> Workload:
    """Records go to each port in turn, by a number in an attribute."""
    ports = ["default", *(f"port{number}" for number in range(1, count))]
    arms = [f'if (attributes["port"] == {number}) {{ route_to "{ports[number]}" }}' for number in range(1, count)]

    def number(index: int, item: Item) -> None:
        item.record.attributes.extend(key_values({"port": index % count}))

    model = expecting(lambda sent: {port: sent[first::count] for first, port in enumerate(ports)})
    job = Job(model, config.transform(f"logs | {' else '.join(arms)}"))
    return Workload(job, FROM_OTLP, dict.fromkeys(ports, OTLP), peers=(), reshape=_edited(f"ports-{count}", number))


def with_stages(count: int) -> Workload:
    """Stages alternate: one tests an attribute that no other stage reads, and one adds an attribute."""
    numbers = range(count // 2)
    stages = [f'where not(attributes["drop.{n}"] == true) | set attributes["step.{n}"] = {n}' for n in numbers]

    def model(sent: list[Item]) -> dict[str, list[Item]]:
        for item in sent:
            item.record.attributes.extend(key_values({f"step.{n}": n for n in numbers}))
        return {"default": sent}

    job = Job(expecting(model), config.transform(" | ".join(["logs", *stages])))
    return Workload(job, FROM_OTLP, {"default": OTLP}, peers=())


def over(connections: int, in_flight: int) -> Source:
    flags = (f"-connections={connections}", f"-in-flight={in_flight}")
    return replace(FROM_OTLP, send_flags=FROM_OTLP.send_flags + flags)


def _alone(name: str) -> Workload:
    return replace(WORKLOADS[name], peers=())


ROUTE = WORKLOADS["route-otlp"]
MANY_CONNECTIONS = replace(ROUTE, reshape=in_requests_of(10), source=over(1000, in_flight=1000))
ONE_CORE = replace(_alone("main"), source=over(16, in_flight=8))

BESIDE_PEERS = {
    **{f"records-{size}": replace(ROUTE, reshape=in_requests_of(size)) for size in (1, 10, 512, 8192)},
    "connections-1000": MANY_CONNECTIONS,
}
SCALING = BESIDE_PEERS | {
    "connections-1000-kept": replace(MANY_CONNECTIONS, peers=(), min_passes=10),
    **{f"rename-attributes-x{n}": replace(_alone("rename-otlp"), reshape=with_attributes(n)) for n in (1, 10)},
    **{f"otap-attributes-x{n}": replace(_alone("logs-to-otap"), reshape=with_attributes(n)) for n in (1, 10)},
    **{f"series-{count}": with_series(count) for count in (1000, 10_000)},
    **{f"ports-{count}": spread_over(count) for count in (3, 30)},
    **{f"stages-{count}": with_stages(count) for count in (4, 40)},
    "cores-1": ONE_CORE,
    "cores-1-shared": replace(ONE_CORE, beside_load=True),
    "cores-2": replace(ONE_CORE, source=over(16, in_flight=16), cores=2),
}

# Each change, and the rows before and after it.
CHANGES = {
    "Requests of 8,192 records, not 512": ("records-512", "records-8192"),
    "1,000 connections, not one": ("records-10", "connections-1000-kept"),
    "Ten times the attributes, one renamed": ("rename-attributes-x1", "rename-attributes-x10"),
    "Ten times the attributes, to OTAP": ("otap-attributes-x1", "otap-attributes-x10"),
    "Ten times the series": ("series-1000", "series-10000"),
    "Ten times the ports": ("ports-3", "ports-30"),
    "Ten times the query stages": ("stages-4", "stages-40"),
    "A second core": ("cores-1", "cores-2"),
    "One core, but shared with the load": ("cores-1", "cores-1-shared"),
}
