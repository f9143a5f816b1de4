"""Batches that are too large for one message are cut, and tenants' headers stay with every piece."""

import random

import hpack
import pytest
from grpc import StatusCode

from harness import collector, config, generate, otap
from harness.compare import assert_same, items
from harness.otlp import OK, UNAVAILABLE, Reply
from harness.wiring import every_protocol, exporter, in_front_of, logs

MIB = 1 << 20
TENANTS = {
    "transport_headers": {
        "header_capture": {"headers": [{"match_names": ["X-Tenant"]}]},
        "header_propagation": {"default": {"selector": {"type": "all_captured"}}},
    }
}


def noise(*sizes):
    """Log records that no codec can shrink."""
    rng = random.Random(1)
    return generate.request("logs", [{"body": {"bytes_value": rng.randbytes(size)}} for size in sizes])


def sink_of_one_mib(lab, protocol):
    limit = {"max_request_body_size": MIB} if protocol == "http" else {"max_recv_msg_size_mib": 1}
    return lab.collector_sink(protocol, **limit)


ROWS = {
    "logs": ("event_name", {"attributes": generate.key_values({"a": 1})}),
    "traces": ("name", {"trace_id": b"t" * 16, "span_id": b"s" * 8, "events": [{"name": "e"}]}),
    "metrics": ("name", {"gauge": {"data_points": [{"as_int": 1}]}}),
}


@pytest.mark.parametrize("signal", ROWS)
def test_70000_rows_cross_otap_with_their_children(lab, signal):
    key, fields = ROWS[signal]
    names = [f"{row:05}" for row in range(70_000)]
    sink = lab.collector_sink("otap")
    request = generate.request(signal, [fields | {key: name} for name in names])
    assert in_front_of(lab, exporter("otap", sink.port))[0].send(request) == OK
    arrived = sink.items()
    assert sorted(getattr(item.record, key) for item in arrived) == names
    assert len({item.record.ByteSize() for item in arrived}) == 1
    assert_same(items([request])[-1:], [item for item in arrived if getattr(item.record, key) == names[-1]])


@every_protocol
def test_no_message_passes_4_mib_by_default(lab, protocol):
    destination = lab.destination(protocol)
    assert in_front_of(lab, exporter(protocol, destination.port))[0].send(noise(*[MIB // 4] * 20)) == OK
    assert destination.count() == 20
    assert max(len(arrival.body) for arrival in destination.arrivals) <= 4 * MIB


@pytest.mark.parametrize(
    ("protocol", "keys"),
    [("grpc", {}), ("grpc", {"compression": "gzip"}), ("http", {}), ("http", {"encoding": "json"}), ("otap", {})],
)
def test_the_collectors_size_refusal_halves_until_only_a_giant_is_left(lab, protocol, keys):
    sink = sink_of_one_mib(lab, protocol)
    sender, _ = in_front_of(lab, exporter(protocol, sink.port, **keys))
    request = noise(*[100_000] * 25)
    assert sender.send(request) == OK
    assert_same(items([request]), sink.items())

    reply = sender.send(noise(MIB + 1000))
    assert (reply.code, "one record is too large" in reply.message) == (StatusCode.INVALID_ARGUMENT, True)
    assert sender.send(logs()) == OK


def test_the_collectors_admission_limit_halves(lab):
    destination, port = lab.destination(), lab.port()
    source = collector.receiver("otap", port)
    source["otelarrow"]["admission"] = {"request_limit_mib": 1}
    lab.collector(collector.chain(source, collector.exporter("grpc", destination.port)))
    request = noise(*[100_000] * 15)
    assert in_front_of(lab, exporter("otap", port))[0].send(request) == OK
    assert_same(items([request]), destination.items())


def test_a_giant_does_not_get_its_neighbour_on_the_stream_blamed(lab):
    """On the wire the innocent record is the larger, and it cannot be cut."""
    destination, port = lab.destination(), lab.port()
    source = collector.receiver("otap", port)
    source["otelarrow"]["admission"] = {"request_limit_mib": 1}
    lab.collector(collector.chain(source, collector.exporter("grpc", destination.port)))
    sender, _ = in_front_of(lab, exporter("otap", port))
    giant = generate.request("logs", [{"body": {"string_value": "x" * (MIB + 1000)}}])
    pending = [sender.submit(request) for request in [giant, noise(50_000)] * 3]
    assert [reply.result().code for reply in pending] == [StatusCode.INVALID_ARGUMENT, StatusCode.OK] * 3


@every_protocol
@pytest.mark.parametrize("compressible", [False, True])
def test_weirs_own_size_refusal_halves(lab, protocol, compressible):
    destination, port = lab.destination(), lab.port()
    limit = {"max_request_body_size" if protocol == "http" else "max_decoding_message_size": "64KiB"}
    lab.weir(config.chain(config.receiver(protocol, port, **limit), config.exporter("grpc", destination.port)))
    texts = generate.request("logs", [{"body": {"string_value": f"{row:10000}"}} for row in range(30)])
    request = texts if compressible else noise(*[10_000] * 30)
    keys = {} if protocol == "otap" else {"compression": "zstd"}
    assert in_front_of(lab, exporter(protocol, port, **keys))[0].send(request) == OK
    assert_same(items([request]), destination.items())


@every_protocol
def test_a_record_that_can_never_fit_costs_no_other_and_repeats_none(lab, protocol):
    """The first weir must not take the second's words about size for a reason to send halves."""
    destination, port = lab.destination(), lab.port()
    lab.weir(config.chain(config.receiver(protocol, port), exporter("grpc", destination.port, max_message_size="4KiB")))
    request = noise(10, 20, 30, 5000, 40, 50)
    reply = in_front_of(lab, exporter(protocol, port))[0].send(request)
    assert (reply.code, "one record is too large" in reply.message) == (StatusCode.INVALID_ARGUMENT, True)
    assert_same([item for item in items([request]) if item.record.ByteSize() < 5000], destination.items())


def test_one_metric_is_cut_between_its_points(lab):
    destination, points = lab.destination(), [{"as_int": number} for number in range(1000)]
    sender, _ = in_front_of(lab, exporter("grpc", destination.port, max_message_size="1KiB"))
    assert sender.send(generate.request("metrics", [{"name": "wide", "gauge": {"data_points": points}}])) == OK
    arrived = [point.as_int for item in destination.items() for point in item.record.gauge.data_points]
    assert sorted(arrived) == list(range(1000))


def test_a_quota_is_not_taken_for_a_size(lab):
    destination = lab.destination()
    destination.always(Reply(StatusCode.RESOURCE_EXHAUSTED, "over quota"))
    assert in_front_of(lab, exporter("grpc", destination.port))[0].send(logs()).code == StatusCode.UNAVAILABLE
    assert len(destination.arrivals) == 1


def tenant_logs(tenant):
    bodies = [f"{tenant} {random.Random(row).randbytes(200).hex()}" for row in range(60)]
    return generate.request("logs", [{"body": {"string_value": body}} for body in bodies])


def tenants_in(arrival):
    if arrival.tables is not None:
        return {body.split()[0] for body in arrival.tables[otap.Table.LOGS]["body"].field("str").to_pylist()}
    return {item.record.body.string_value.split()[0] for item in items([arrival.request])}


@every_protocol
@pytest.mark.parametrize("source", ["grpc", "http"])
def test_a_tenant_stays_with_its_records_through_splits_and_retries(lab, source, protocol):
    destination, port = lab.destination(protocol), lab.port()
    destination.script += [UNAVAILABLE, OK, UNAVAILABLE]
    retry = config.node("processor:retry", initial_interval="1ms")
    last = exporter(protocol, destination.port, max_message_size="8KiB", headers={"x-fixed": "ours"})
    lab.weir(config.chain(config.receiver(source, port), retry, last, policies=TENANTS))
    sender, tenants = lab.sender(port, source), ["acme", "globex", "none"]
    named = {tenant: {"x-tenant": tenant, "x-other": "private"} for tenant in tenants[:2]}
    pending = [sender.submit(tenant_logs(tenant), named.get(tenant)) for tenant in tenants]
    assert all(reply.result().ok for reply in pending)
    assert len(destination.arrivals) > 6
    for arrival in destination.arrivals:
        assert tenants_in(arrival) == {arrival.headers.get("x-tenant", "none")}
        assert (arrival.headers["x-fixed"], arrival.headers.get("x-other")) == ("ours", None)
    assert {tenant for arrival in destination.accepted() for tenant in tenants_in(arrival)} == set(tenants)


def test_a_batchs_own_headers_replace_its_streams_even_after_a_refused_batch(lab):
    destination, port = lab.destination(), lab.port()
    lab.weir(config.chain(config.receiver("otap", port), config.exporter("grpc", destination.port), policies=TENANTS))
    stream, encoder, headers = lab.otap_stream(port, headers={"x-tenant": "stream"}), otap.Encoder(), hpack.Encoder()
    refused = encoder.encode({otap.Table.LOG_ATTRS: otap.log_table(["wrong"])})
    refused.payloads[0].table, refused.headers = otap.Table.SPANS, headers.encode({"x-tenant": "acme"})
    assert stream.exchange(refused).code == StatusCode.INVALID_ARGUMENT
    for tenant in ["acme", "stream", "globex", "acme"]:
        batch = encoder.encode({otap.Table.LOGS: otap.log_table([tenant])})
        batch.headers = b"" if tenant == "stream" else headers.encode({"x-tenant": tenant})
        assert stream.exchange(batch) == OK
        assert destination.arrivals[-1].headers["x-tenant"] == tenant


@every_protocol
def test_the_collector_sees_each_batchs_tenant(lab, protocol):
    destinations, port = {tenant: lab.destination() for tenant in ["acme", "globex"]}, lab.port()
    source = collector.receiver(protocol, port, include_metadata=True)
    pipelines, exporters, routes = {"logs": {"receivers": list(source), "exporters": ["routing"]}}, {}, []
    for tenant, destination in destinations.items():
        exporters |= (own := collector.exporter("grpc", destination.port))
        pipelines[f"logs/{tenant}"] = {"receivers": ["routing"], "exporters": list(own)}
        condition = f'request["x-tenant"] == "{tenant}"'
        routes.append({"context": "request", "condition": condition, "pipelines": [f"logs/{tenant}"]})
    connectors = {"routing": {"table": routes}}
    lab.collector(collector.service(pipelines, receivers=source, exporters=exporters, connectors=connectors))

    sender, _ = in_front_of(lab, exporter(protocol, port, max_message_size="8KiB"), policies=TENANTS)
    for tenant in [*destinations] * 2:
        assert sender.send(tenant_logs(tenant), {"x-tenant": tenant}) == OK
    for tenant, destination in destinations.items():
        assert_same(items([tenant_logs(tenant)] * 2), destination.items())


@every_protocol
def test_weir_sees_the_collectors_tenant(lab, protocol):
    destination, port = lab.destination(), lab.port()
    lab.weir(config.chain(config.receiver(protocol, port), config.exporter("grpc", destination.port), policies=TENANTS))
    assert lab.collector_sender(protocol, port, headers={"x-tenant": "acme"}).send(logs()) == OK
    assert destination.arrivals[0].headers["x-tenant"] == "acme"
