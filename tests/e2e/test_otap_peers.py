"""Every signal crosses OTAP unchanged: within weir, and to and from both upstream implementations."""

import functools

import pytest

from bench import engines, inputs
from bench.measure import Rig
from bench.workloads import WORKLOADS
from harness import config, corpus, generate, otlp, recording
from harness.compare import assert_same, items

every_signal = pytest.mark.parametrize("signal", otlp.SIGNALS)


def without_metadata(found):
    """A metric's metadata is sent over OTAP only on request, since its table ends a Collector's stream."""
    for item in found:
        if hasattr(item.record, "metadata"):
            item.record.ClearField("metadata")
    return found


def carry(lab, encoder, decoder, requests):
    """The items that come of OTLP -> encoder -> OTAP -> decoder -> OTLP."""
    destination = lab.destination()
    middle = lab.forwarder(decoder, "otap", "grpc", destination.port)
    lab.sender(lab.forwarder(encoder, "grpc", "otap", middle)).send_all(requests)
    return destination.items()


def cross(lab, encoder, decoder, requests):
    got = carry(lab, encoder, decoder, requests)
    assert_same(without_metadata(items(requests)), without_metadata(got))


def replay(lab, signal, messages):
    """The items that weir reads from a recorded stream."""
    destination = lab.destination()
    stream = lab.otap_stream(lab.forwarder("weir", "otap", "grpc", destination.port), signal)
    for message in messages:
        assert stream.exchange(message) == otlp.OK
    return destination.items()


@every_signal
@pytest.mark.parametrize("seed", [1, 2])
def test_data_of_every_shape_survives_weirs_own_otap(lab, signal, seed):
    cross(lab, "weir", "weir", generate.varied(signal, 40, seed=seed))


@every_signal
def test_the_corpus_survives_weirs_own_otap(lab, data, signal):
    cross(lab, "weir", "weir", data("corpus", signal))


@every_signal
@pytest.mark.parametrize("kind", ["typical", "varied", "corpus"])
@pytest.mark.parametrize("peer", ["collector", "df_engine"])
class TestPeers:
    def test_a_peer_reads_what_weir_writes(self, lab, data, peer, kind, signal):
        cross(lab, "weir", peer, data(kind, signal))

    def test_weir_reads_what_a_peer_writes(self, lab, data, peer, kind, signal):
        cross(lab, peer, "weir", data(kind, signal))


@every_signal
def test_a_recording_of_df_engine_decodes_to_its_source(lab, signal):
    requests, messages = recording.load(signal)
    assert_same(items(requests), replay(lab, signal, messages))


@every_signal
@pytest.mark.parametrize("encoder", ["go", "df_engine"])
def test_each_stream_of_the_corpus_decodes_to_its_source(lab, encoder, signal):
    messages = otlp.split_frames(corpus.path(f"otap/{encoder}-{signal}.otap").read_bytes())
    source = items(corpus.requests(signal, {"logs": 20, "traces": 2, "metrics": 60}[signal]))
    assert_same(without_metadata(source) if encoder == "go" else source, replay(lab, signal, messages))


@every_signal
def test_otap_passed_on_as_otap_is_readable_by_the_collector(lab, signal):
    """The Collector cannot read df_engine's stream itself, so weir must not pass it on as it came."""
    requests, messages = recording.load(signal)
    sink = lab.collector_sink("otap")
    stream = lab.otap_stream(lab.forwarder("weir", "otap", "otap", sink.port), signal)
    for message in messages:
        assert stream.exchange(message) == otlp.OK
    assert_same(items(requests), sink.items())


@pytest.mark.parametrize("peer", ["collector", "df_engine"])
def test_a_peer_reads_the_go_encoders_stream_as_weir_passes_it_on(lab, peer):
    """Its absent ids are zeros, and its numbers have dictionaries, which they lose after some batches."""
    messages = otlp.split_frames(corpus.path("otap/go-logs.otap").read_bytes())
    destination = lab.destination()
    middle = lab.forwarder(peer, "otap", "grpc", destination.port)
    stream = lab.otap_stream(lab.forwarder("weir", "otap", "otap", middle), "logs")
    for message in messages:
        assert stream.exchange(message) == otlp.OK
    assert_same(items(corpus.requests("logs", len(messages))), destination.items())


def wire_bytes(lab, engine, signal, file):
    name = {"logs": "logs-to-otap", "traces": "spans-to-otap", "metrics": "metrics-to-otap"}[signal]
    rig = Rig(lab, engine, WORKLOADS[name], decode=False)
    rig.send(file)
    return rig.finish()


def start_weir_with_defaults(lab, _, wiring):
    exporter = config.node("exporter:otap", grpc_endpoint=f"http://127.0.0.1:{wiring.sinks['default']}")
    return lab.weir(config.chain(config.receiver("grpc", wiring.port), exporter))


@pytest.mark.parametrize(("signal", "limit"), [("logs", 47), ("traces", 70), ("metrics", 197)])
def test_the_corpus_takes_no_more_bytes_per_item_than_with_the_collector(lab, signal, limit):
    whole = inputs.Input(signal, corpus.file(signal), "the corpus", None)
    assert round(wire_bytes(lab, start_weir_with_defaults, signal, whole.file) / whole.count) <= limit


def test_routing_the_go_encoders_corpus_takes_no_more_bytes_than_with_the_collector(lab):
    whole = inputs.Input("logs", corpus.file("logs"), "the corpus", None)
    rig = Rig(lab, functools.partial(engines.start_weir, lab.binary), WORKLOADS["route-go-otap"], decode=False)
    rig.send(inputs.as_go_otap(whole))
    assert rig.finish() / whole.count <= 48.8


@every_signal
def test_generated_data_takes_no_more_bytes_than_with_the_collector(lab, signal):
    measure = functools.partial(
        wire_bytes, lab, signal=signal, file=lab.write(otlp.dump(generate.typical(signal, 16, 256)))
    )
    assert measure(start_weir_with_defaults) <= measure(engines.start_collector)


def nested(depth):
    return [nested(depth - 1)] if depth > 0 else 1


@pytest.mark.parametrize(
    ("make", "limit"),
    [(nested, 32), (lambda count: [True] * count, 131_072)],
    ids=["depth", "width"],
)
def test_a_value_that_the_collector_would_ack_and_drop_is_refused_alone(lab, make, limit):
    sink = lab.collector_sink("otap")
    records = [{"attributes": generate.key_values({"a": make(size)})} for size in (1, limit + 1, limit)]
    reply = lab.sender(lab.forwarder("weir", "grpc", "otap", sink.port)).send(generate.request("logs", records))
    assert (reply.code, str(limit) in reply.message) == (otlp.INVALID.code, True)
    assert_same(items([generate.request("logs", records[::2])]), sink.items())


@every_signal
@pytest.mark.parametrize("peer", ["collector", "df_engine"])
def test_a_peer_loses_no_record_even_of_the_shapes_that_it_changes(lab, peer, signal):
    requests, destination = generate.varied(signal, 30), lab.destination()
    lab.sender(lab.forwarder("weir", "grpc", "otap", lab.forwarder(peer, "otap", "grpc", destination.port))).send_all(
        requests
    )
    assert len(destination.items()) == len(items(requests))


def test_the_collectors_encoder_drops_what_the_manual_lists(lab):
    def metric(attributes, metadata, **optional):
        point = {"attributes": attributes, "count": 1, "explicit_bounds": [0, 1], "bucket_counts": [1, 0, 0]} | optional
        return generate.request("metrics", [{"name": "m", "metadata": metadata, "histogram": {"data_points": [point]}}])

    pairs = generate.key_values({"": "no key", "no value": None, "nested": [b""]})
    sent = metric(pairs, generate.key_values({"type": "info"}), sum=0, min=0, max=0)
    sent.resource_metrics[0].resource.entity_refs.add(type="service")
    destination = lab.destination()
    assert lab.collector_sender("otap", lab.forwarder("weir", "otap", "grpc", destination.port)).send(sent) == otlp.OK
    assert_same(items([metric(generate.key_values({"nested": [None]}), [])]), destination.items())


def test_df_engines_encoder_drops_what_the_manual_lists(lab):
    def metric(value, **optional):
        point = {"count": 1, "exemplars": [{"time_unix_nano": 1} | value]} | optional
        return generate.request("metrics", [{"name": "m", "histogram": {"data_points": [point]}}])

    sent = metric({"as_int": 0}, sum=0, min=0, max=0)
    sent.resource_metrics[0].resource.entity_refs.add(type="service")
    assert_same(items([metric({})]), carry(lab, "df_engine", "weir", [sent]))


def test_df_engines_decoder_drops_what_the_manual_lists(lab):
    def span(**optional):
        ids = {"trace_id": b"t" * 16, "span_id": b"s" * 8}
        times = {"start_time_unix_nano": 1, "end_time_unix_nano": 2}
        return generate.request("traces", [ids | times | {"links": [ids | optional]}])

    [got] = carry(lab, "weir", "df_engine", [span(dropped_attributes_count=3)])
    got.record.DiscardUnknownFields()
    assert_same(items([span()]), [got])
