"""The life of the OTAP exporter's streams, and its fallback to OTLP."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from harness import config, generate, otlp
from harness.admin import Admin
from harness.compare import assert_same, items
from harness.otap import Table
from harness.otlp import OK, Reply
from harness.wiring import every_protocol, exporter, in_front_of, logs


def every_signal(requests=3):
    return [each for name in otlp.SIGNALS for each in generate.typical(name, requests, 20)]


def streams_opened(destination):
    return sum(arrival.batch_id == 0 for arrival in destination.arrivals)


def test_a_server_without_otap_gets_otlp(lab):
    sink = lab.collector_sink("grpc")
    in_front_of(lab, exporter("otap", sink.port))[0].send_all(every_signal())
    strict, _ = in_front_of(lab, exporter("otap", sink.port, arrow={"disable_downgrade": True}))
    assert strict.send(logs()).code == StatusCode.UNAVAILABLE
    assert_same(items(every_signal()), sink.items())


def test_the_collector_falls_back_to_an_otlp_receiver_and_needs_no_second_port_for_otlp(lab):
    destination = lab.destination()
    arrow = {"num_streams": 1, "disable_downgrade": False}
    otlp_only = lab.forwarder("weir", "grpc", "grpc", destination.port)
    lab.collector_sender("otap", otlp_only, arrow=arrow).send_all(every_signal())
    lab.sender(lab.forwarder("weir", "otap", "grpc", destination.port)).send_all(every_signal())
    assert_same(items(every_signal() * 2), destination.items())


def test_batches_take_turns_on_several_streams(lab):
    destination = lab.destination("otap")
    in_front_of(lab, exporter("otap", destination.port, streams_per_signal=3))[0].send_all(every_signal(6))
    assert sorted(arrival.batch_id for arrival in destination.arrivals) == [0] * 9 + [1] * 9


def test_a_stream_past_its_lifetime_still_gets_its_statuses(lab):
    destination = lab.destination("otap")
    sender, _ = in_front_of(lab, exporter("otap", destination.port, arrow={"max_stream_lifetime": "20ms"}))
    destination.script.append(None)
    first = sender.submit(logs())
    [held] = destination.wait_for(1)
    while streams_opened(destination) < 4:
        assert sender.send(logs()) == OK
    held.answer()
    assert first.result() == OK


@pytest.mark.parametrize(("codec", "wrapping"), [("lz4", "none"), ("none", "zstd"), ("zstd", "gzip")])
def test_short_lived_streams_lose_nothing_at_the_collector(lab, codec, wrapping):
    sink, requests = lab.collector_sink("otap"), every_signal(15)
    arrow = {"max_stream_lifetime": "5ms", "payload_compression": codec}
    node = exporter("otap", sink.port, arrow=arrow, streams_per_signal=2, compression_method=wrapping)
    in_front_of(lab, node)[0].send_all(requests)
    assert_same(items(requests), sink.items())


def test_the_collectors_short_lived_streams_lose_nothing(lab):
    destination, requests = lab.destination(), every_signal(30)
    port = lab.forwarder("weir", "otap", "grpc", destination.port)
    arrow = {"num_streams": 2, "max_stream_lifetime": "1s", "disable_downgrade": True}
    sender, sent, ended = lab.collector_sender("otap", port, arrow=arrow), [], threading.Event()
    threading.Timer(1.2, ended.set).start()  # The Collector allows no lifetime under a second.
    while not ended.is_set():
        sender.send_all(requests[::9])
        sent += requests[::9]
    assert_same(items(sent), destination.items())


def test_a_broken_stream_nacks_all_that_was_on_it(lab):
    destination = lab.destination("otap")
    destination.hold()
    sender, _ = in_front_of(lab, exporter("otap", destination.port))
    pending = [sender.submit(logs(seed=seed)) for seed in range(3)]
    destination.wait_for(3)
    destination.stop()
    assert [reply.result().code for reply in pending] == [StatusCode.UNAVAILABLE] * 3


def test_a_batch_that_the_server_may_not_have_read_costs_the_stream(lab):
    destination = lab.destination("otap")
    sender, _ = in_front_of(lab, exporter("otap", destination.port))
    destination.script += [OK, otlp.UNAVAILABLE, Reply(StatusCode.UNAUTHENTICATED)]
    assert [sender.send(logs()).ok for _ in range(4)] == [True, False, False, True]
    assert [arrival.batch_id for arrival in destination.arrivals] == [0, 1, 2, 0]


def test_dictionaries_that_outgrow_another_weir_cost_no_batch(lab):
    destination, port = lab.destination(), lab.port()
    lab.weir(
        config.chain(config.receiver("otap", port, max_dictionary_size="16KiB"), exporter("grpc", destination.port))
    )
    bodies = [[{"body": {"string_value": f"{number:2000}"}}] * 20 for number in range(30)]
    requests = [generate.request("logs", records) for records in bodies]
    in_front_of(lab, exporter("otap", port))[0].send_all(requests)
    assert_same(items(requests), destination.items())


def test_metric_metadata_is_sent_only_on_request(lab):
    metric = {"name": "m", "metadata": generate.key_values({"type": "info"}), "gauge": {"data_points": [{"as_int": 1}]}}
    request, tables, destination = generate.request("metrics", [metric]), lab.destination("otap"), lab.destination()
    sender, weir = in_front_of(lab, exporter("otap", tables.port))
    assert sender.send(request) == OK
    assert Admin(weir).metrics()("weir_metric_metadata_omitted_total") == 1
    assert Table.METRIC_ATTRS not in tables.arrivals[0].tables

    port = lab.forwarder("weir", "otap", "grpc", destination.port)
    assert in_front_of(lab, exporter("otap", port, arrow={"extended": True}))[0].send(request) == OK
    assert_same(items([request]), destination.items())


@every_protocol
@pytest.mark.parametrize("cause", ["reload", "age"])
def test_a_receiver_that_turns_connections_over_fails_no_request(lab, protocol, cause):
    """The sender is another weir, whose own exporter is reloaded too."""
    destination, port = lab.destination(), lab.port()
    age = {"max_connection_age": "50ms"} if cause == "age" else {}
    far = lab.weir(config.chain(config.receiver(protocol, port, **age), exporter("grpc", destination.port)))
    front = lab.port()  # Over HTTP, since our gRPC sender lacks the transparent retry that a GOAWAY calls for.
    near, sender = (
        lab.weir(config.chain(config.receiver("http", front), exporter(protocol, port))),
        lab.sender(front, "http"),
    )
    requests = generate.typical("logs", 240, 3)
    with ThreadPoolExecutor() as background:
        load = background.submit(sender.send_all, requests)
        for turn in range(1, 4) if cause == "reload" else ():
            destination.wait_for(turn * 40)
            for weir in (far, near):
                weir.send_signal(signal.SIGHUP)
                weir.wait_for_log("reloaded", turn)
        load.result()
    assert_same(items(requests), destination.items())


@every_protocol
def test_a_drain_under_load_acks_exactly_what_it_delivered(lab, protocol):
    destination = lab.destination(protocol)
    sender, weir = in_front_of(lab, exporter(protocol, destination.port))
    with ThreadPoolExecutor(8) as workers:
        replies = workers.map(sender.send, [logs(1)] * 400)
        destination.wait_for(50)
        weir.stop()
        codes = [reply.code for reply in replies]
    assert set(codes) <= {StatusCode.OK, StatusCode.UNAVAILABLE}
    assert codes.count(StatusCode.OK) == destination.count()
