"""processor:asap_sketches in the real binary: its answers, its tiers, its peers, and `weir sketch`."""

import functools
import itertools
import json
import math
import os
import random
import subprocess
import time
from collections import Counter

import datasketches
import numpy as np
import pytest

from harness import config, corpus, generate, otlp, sketches, tools
from harness.compare import assert_same, attributes, items

NOW_NS = time.time_ns()
HOUR_NS = 3600 * 10**9
# The window of NOW_NS stays open for as long as a test runs, and is sent when weir stops.
ONE_WINDOW = {"window": {"size": "1h", "allowed_lateness": "3h"}, "ack": "absorbed"}
QUANTILES = [0, 0.01, 0.25, 0.5, 0.9, 0.99, 1]
ESTIMATES = {"transmit_sketch": False, "quantiles": QUANTILES}
CONNECTIONS = 16  # Enough for each core to get some.
ROUTES = ["/cart", "/pay", "/search"]

every_type = pytest.mark.parametrize("kind", sketches.TYPES)


def counts_items(kind):
    return kind.startswith("count")


@functools.cache
def latencies(requests=16, size=150):
    draw = random.Random(1)

    def point():
        value = math.ceil(draw.lognormvariate(3, 1))
        return NOW_NS, value, {"route": draw.choice(ROUTES), "ms": value}

    return [
        generate.request("metrics", [sketches.gauge("latency", [point() for _ in range(size)])], {"service.name": "s"})
        for _ in range(requests)
    ]


def values_of(route):
    return [point.value for point in sketches.points(items(latencies())) if point.labels["route"] == route]


def by_route(kind, **keys):
    item = {"item": 'attributes["ms"]', "top_k": 5} if counts_items(kind) else {}
    return sketches.node(kind, **ONE_WINDOW | item | {"aggregate_by": ["route"]} | keys)


def start(lab, node, out_port, source="grpc", target="grpc", cores=1):
    port = lab.port()
    return lab.weir(
        config.chain(config.receiver(source, port), node, config.exporter(target, out_port)), cores=cores
    ), port


def summarise(lab, node, requests, cores=1):
    """The requests that come out."""
    destination = lab.destination()
    weir, port = start(lab, node, destination.port, cores=cores)
    senders = [lab.sender(port) for _ in range(1 if cores == 1 else CONNECTIONS)]
    replies = [sender.submit(request) for sender, request in zip(itertools.cycle(senders), requests)]
    assert all(reply.result().ok for reply in replies)
    weir.stop()
    return [arrival.request for arrival in destination.accepted()]


def assert_within_bound(kind, points, values):
    """The bounds are those of docs/sketches.md, at the default parameters."""
    exact, counts = np.sort(values), Counter(values)
    if kind == "hll":
        assert [point.value for point in points] == [pytest.approx(len(counts), rel=3 * 1.04 / 64)]
    elif counts_items(kind):
        slack = (
            math.e * len(values) / 2048 if kind == "countminsketch" else 3 * math.hypot(*counts.values()) / 2048**0.5
        )
        errors = [point.value - counts[int(point.labels["item"])] for point in points]
        assert len(errors) == 5
        assert all((0 if kind == "countminsketch" else -slack) <= error <= slack for error in errors)
        assert max(point.value for point in points) >= max(counts.values()) - slack
    else:
        assert [float(point.labels["quantile"]) for point in points] == QUANTILES
        for q, point in zip(QUANTILES, points, strict=True):
            if kind == "ddsketch":
                assert point.value == pytest.approx(exact[int(q * (len(exact) - 1))], rel=0.01 + 1e-9)
            else:
                slack = datasketches.kll_doubles_sketch.get_normalized_rank_error(200, True)
                low, high = (np.searchsorted(exact, point.value, side) / len(exact) for side in ("left", "right"))
                assert low - slack <= q <= high + slack


def seeded(kind):
    return {"sketch_params": {"seed": 1}} if kind == "kll" else {}


@every_type
@pytest.mark.parametrize("encoder", [None, "weir", "collector"])
def test_otlp_and_otap_input_give_estimates_for_each_series(lab, kind, encoder):
    destination = lab.destination()
    node = by_route(kind, **ESTIMATES, **seeded(kind))
    weir, port = start(lab, node, destination.port, "otap" if encoder else "grpc")
    lab.sender(lab.forwarder(encoder, "grpc", "otap", port) if encoder else port).send_all(latencies(), in_flight=1)
    weir.stop()

    points = sketches.points(destination.items())
    start_ns = NOW_NS - NOW_NS % HOUR_NS
    assert {(p.name, p.labels["service.name"], p.start_ns, p.end_ns) for p in points} == {
        ("summary", "s", start_ns, start_ns + HOUR_NS)
    }
    assert not [name for point in points for name in point.labels if name.startswith("_asap")]
    for route in ROUTES:
        assert_within_bound(kind, [point for point in points if point.labels["route"] == route], values_of(route))


@functools.cache
def corpus_spans():
    """The corpus's durations, as spans that have just ended, dealt into 100 parts."""
    spans = [item.record for item in items(corpus.requests("traces"))]
    durations = [span.end_time_unix_nano - span.start_time_unix_nano for span in spans]
    parts = [
        [{"start_time_unix_nano": NOW_NS - each, "end_time_unix_nano": NOW_NS} for each in durations[part::100]]
        for part in range(100)
    ]
    return durations, [generate.request("traces", spans, {"part": part}) for part, spans in enumerate(parts)]


@every_type
def test_span_durations_are_within_bounds_whole_and_merged_from_100_parts(lab, kind):
    durations, requests = corpus_spans()
    shape = ONE_WINDOW | seeded(kind) | ({"top_k": 5} if counts_items(kind) else {})
    of_spans = shape | {"signal": "traces", "item" if counts_items(kind) else "value": "duration_time_unix_nano"}
    whole = ESTIMATES | {"global_aggregation": True}

    direct = summarise(lab, sketches.node(kind, **of_spans, **whole), requests)
    assert_within_bound(kind, sketches.points(items(direct)), durations)

    envelopes = summarise(lab, sketches.node(kind, **of_spans), requests)
    assert len(sketches.points(items(envelopes))) == 100
    merged = summarise(lab, sketches.node(kind, **shape, **whole), envelopes)
    assert_within_bound(kind, sketches.points(items(merged)), durations)


@pytest.mark.threads
@every_type
def test_one_core_and_two_give_the_same_windows(lab, kind):
    """KLL's choices depend on the order of its input, so it is given room for all."""
    contents = {
        "ddsketch": sketches.ddsketch_buckets,
        "kll": lambda frame: sorted(sketches.kll_items(frame)),
    }.get(kind, bytes)
    node = by_route(kind, sketch_params={"k": 2000}, emit_window_stats=True)

    def windows(cores):
        return [
            (p.end_ns, p.labels["route"], int(p.labels["sample_count"]), contents(p.labels["_asap_envelope"]))
            for p in sketches.points(items(summarise(lab, node, latencies(), cores)))
        ]

    one = windows(1)
    assert {route: count for _, route, count, _ in one} == {route: len(values_of(route)) for route in ROUTES}
    assert windows(2) == one


@pytest.mark.threads
def test_windows_that_close_while_two_cores_feed_them_are_sent_once_and_before_the_ack(lab):
    destination = lab.destination()
    destination.script.extend([otlp.UNAVAILABLE] * 2)
    node = sketches.node("ddsketch", window_size="20ms", mode="Batch", aggregate_by=["route"], emit_window_stats=True)
    _, port = start(lab, node, destination.port, cores=2)
    senders = [lab.sender(port) for _ in range(8)]
    for _round in range(5):
        replies = [sender.submit(request) for sender, request in zip(senders * 2, latencies(), strict=True)]
        assert all(reply.result().ok for reply in replies)

    points = sketches.points(destination.items())
    assert len({(point.end_ns, point.labels["route"]) for point in points}) == len(points)
    for route in ROUTES:
        counts = [int(point.labels["sample_count"]) for point in points if point.labels["route"] == route]
        assert sum(counts) == 5 * len(values_of(route))


@pytest.mark.parametrize("link", ["grpc", "otap"])
def test_a_window_that_an_impatient_edge_sends_again_is_merged_once(lab, link):
    destination, middle, front = lab.destination(), lab.port(), lab.port()
    destination.hold()
    gateway = sketches.node("ddsketch", window_size="50ms", emit_window_stats=True)
    lab.weir(config.chain(config.receiver(link, middle), gateway, config.exporter("grpc", destination.port)))
    edge = sketches.node("ddsketch", window_size="50ms", global_aggregation=True)
    onward = config.exporter(link, middle, timeout="500ms")
    log = lab.weir(config.chain(config.receiver("grpc", front), edge, onward))

    reply = lab.sender(front).submit(latencies()[0])
    log.wait_for_log("these envelopes came before")
    assert not reply.done()
    destination.release()
    assert reply.result().ok
    assert [point.labels["sample_count"] for point in sketches.points(destination.items())] == ["150"]


def test_zeros_and_negative_numbers_cross_tiers_beside_the_frame(lab):
    values = [-50.0, -2.0, 0.0, 0.0, 7.0]
    request = generate.request("metrics", [sketches.gauge("m", [(NOW_NS, value, {}) for value in values])])
    envelopes = summarise(lab, sketches.node("ddsketch", **ONE_WINDOW), [request])
    (labels,) = [point.labels for point in sketches.points(items(envelopes))]
    assert sketches.ddsketch_buckets(labels["_asap_envelope"]) == {sketches.ddsketch_bucket(7): 1}
    assert labels["_asap_not_positive"].hex() == "0a0408441001" + "0a050886031001" + "1002"
    gateway = sketches.node("ddsketch", **ONE_WINDOW, transmit_sketch=False, quantiles=[0, 0.25, 0.5, 0.75, 1])
    estimates = sketches.points(items(summarise(lab, gateway, envelopes)))
    assert [point.value for point in estimates] == pytest.approx(values, rel=0.01)


def test_an_exponential_histogram_holds_every_value(lab):
    values = [-4.0, 0.0, 0.0, 3.0, 3.0, 1000.0]
    request = generate.request("metrics", [sketches.gauge("m", [(NOW_NS, value, {}) for value in values])])
    node = sketches.node("ddsketch", **ONE_WINDOW, transmit_sketch=False, exponential_histogram=True)
    (item,) = items(summarise(lab, node, [request]))
    (point,) = item.record.exponential_histogram.data_points
    assert (point.count, point.zero_count, point.sum, point.min, point.max) == (6, 2, 1002, -4, 1000)
    assert point.time_unix_nano - point.start_time_unix_nano == HOUR_NS

    def middles(buckets):
        indexes = [buckets.offset + at for at, count in enumerate(buckets.bucket_counts) for _ in range(count)]
        return [2 ** ((index + 0.5) / 2**point.scale) for index in indexes]

    assert middles(point.positive) == pytest.approx([3, 3, 1000], rel=0.016)
    assert middles(point.negative) == pytest.approx([4], rel=0.016)


@pytest.mark.parametrize("peer", ["collector", "df_engine"])
def test_a_peer_reads_every_kind_of_output_over_otap(lab, peer):
    outputs = [by_route(kind, **seeded(kind), **keys) for kind in sketches.TYPES for keys in ({}, ESTIMATES)]
    outputs.append(by_route("ddsketch", transmit_sketch=False, exponential_histogram=True))
    nodes = [
        config.node(
            each["type"], **each["config"] | {"keep_input": True, "agg_id": at + 1, "matchers": [{"value": "latency"}]}
        )
        for at, each in enumerate(outputs)
    ]

    def run(destination, exporter):
        port = lab.port()
        weir = lab.weir(config.chain(config.receiver("grpc", port), *nodes, exporter))
        lab.sender(port).send_all(latencies()[:2], in_flight=1)
        weir.stop()
        found = [item for item in destination.items() if item.record.name == "summary"]
        assert sum("_asap_request_id" in attributes(item.scope) for item in found) == len(sketches.TYPES)
        for item in found:
            item.scope.ClearField("attributes")
        return found

    direct, crossed = lab.destination(), lab.destination()
    expected = run(direct, config.exporter("grpc", direct.port))
    assert len(expected) == len(outputs)
    assert_same(expected, run(crossed, config.exporter("otap", lab.forwarder(peer, "otap", "grpc", crossed.port))))


def printed(lab, requests, *flags):
    result = lab.run("sketch", lab.write(otlp.dump(requests), "envelopes.pb"), *flags)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@every_type
def test_the_command_prints_what_the_node_would_estimate(lab, kind):
    envelopes = summarise(lab, by_route(kind, encoding="Msgpack"), latencies())
    estimates = sketches.points(items(summarise(lab, by_route(kind, **ESTIMATES), envelopes)))
    lines = printed(lab, envelopes, "--quantiles", ",".join(map(str, QUANTILES)))
    assert sorted(line["labels"]["route"] for line in lines) == ROUTES
    for line in lines:
        points = [point for point in estimates if point.labels["route"] == line["labels"]["route"]]
        shown = line.get("quantiles") or line.get("items") or {None: line["cardinality"]}
        keys = [point.labels.get("quantile", point.labels.get("item")) for point in points]
        assert [shown[key] for key in keys] == [point.value for point in points] != []


def test_the_command_names_what_it_cannot_read_and_prints_the_rest(lab):
    (request,) = summarise(lab, by_route("hll"), latencies()[:1])
    first = items([request])[0].record.gauge.data_points[0]
    next(pair for pair in first.attributes if pair.key == "_asap_encoding").value.string_value = "CBOR"
    result = lab.run("sketch", lab.write(otlp.to_json(request) + "\n", "envelopes.jsonl"))
    errors = [json.loads(line).get("error") for line in result.stdout.splitlines()]
    assert (result.returncode, errors) == (1, ["unknown sketch encoding 'CBOR'", None, None])
    assert "1 of 3 envelopes could not be read" in result.stderr
    assert "has no envelopes" in lab.run("sketch", lab.write(otlp.dump(latencies()[:1]), "points.pb")).stderr


@every_type
@pytest.mark.parametrize("encoding", ["ProtoFull", "Msgpack"])
def test_the_crate_reads_merged_frames_as_weir_does(lab, kind, encoding):
    """The unit tests hold the bytes of sketches that were never merged. Here two cores make full frames and deltas."""
    if not (peer := os.environ.get("WEIR_SKETCH_PEER")):
        raise tools.MissingExtraError("WEIR_SKETCH_PEER does not give the path of tests/peers/sketch_vectors")
    requests = [type(request).FromString(request.SerializeToString()) for request in latencies()]
    for item in items(requests[::2]):
        for point in item.record.gauge.data_points:
            point.time_unix_nano -= HOUR_NS
    envelopes = summarise(lab, by_route(kind, encoding=encoding, delta_transmission=True), requests, cores=2)
    labels = [point.labels for point in sketches.points(items(envelopes))]
    assert len({each["_asap_encoding"] for each in labels}) == (1 if kind == "kll" else 2)

    lines = printed(lab, envelopes, "--quantiles=0,0.25,0.5,0.9,0.99,1", "--item=20")
    for each, line in zip(labels, lines, strict=True):
        command = [peer, "read", kind, each["_asap_encoding"], "20"]
        theirs = json.loads(subprocess.check_output(command, input=each["_asap_envelope"]))
        ours = [line["items"]["20"]] if counts_items(kind) else list(line.get("quantiles", {}).values())
        assert theirs == pytest.approx(ours or [line["cardinality"]], rel=1e-12)


def test_two_edges_and_a_gateway_give_quantiles_for_each_service(lab):
    ports = {f"{name}_PORT": str(lab.port()) for name in ("GATEWAY", "EAST", "WEST")}
    example = lab.spawn(tools.ROOT / "examples/sketches/run", env=ports | {"WEIR": str(lab.binary), "REQUESTS": "24"})
    assert example.wait() == 0, example.log
    rows = [line.split() for line in example.stdout.read_text().splitlines() if line[:1].isdigit()]
    assert sum(int(spans) for _, _, spans, _, _ in rows) == 2 * 24 * 500
    assert all(0 < float(p50) <= float(p99) for *_, p50, p99 in rows)
    # The clock may cut off a window with only a span or two, whose quantiles are equal.
    fullest = {service: quantiles for _, service, _, *quantiles in sorted(rows, key=lambda row: int(row[2]))}
    assert len(fullest) == 6
    assert all(float(p50) < float(p99) for p50, p99 in fullest.values())
