"""Errors go to one destination over OTAP and the rest to another over OTLP; success means both have them."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from harness import config, generate, otlp, wiring
from harness.compare import assert_same, items
from harness.otlp import INVALID, OK, UNAVAILABLE, Reply

QUERY = 'logs | if (severity_text == "ERROR") { route_to "errors" }'
RETRY = config.node("processor:retry", initial_interval="10ms", max_interval="50ms")
LOGS = generate.typical("logs", 1, 200)[0]


def split(requests):
    """The items that belong at each port."""
    everything = items(requests)
    return {
        "errors": [item for item in everything if item.record.severity_text == "ERROR"],
        "default": [item for item in everything if item.record.severity_text != "ERROR"],
    }


def start(lab, ports, source="grpc", retried=None, cores=1):
    """Runs the job with its destinations at `ports`, and `retry` on the port `retried`. Returns weir and its port."""
    port = lab.port()
    outputs = {
        name: [RETRY] * (name == retried) + [config.exporter(protocol, ports[name])]
        for name, protocol in [("errors", "otap"), ("default", "grpc")]
    }
    return lab.weir(config.branch(config.receiver(source, port), config.transform(QUERY), outputs), cores=cores), port


class Job:
    """The job between a sender and two destinations that the test controls."""

    def __init__(self, lab, source="grpc", stopped=None, **options):
        self.destinations = {
            name: lab.destination(protocol, started=name != stopped)
            for name, protocol in [("errors", "otap"), ("default", "grpc")]
        }
        ports = {name: destination.port for name, destination in self.destinations.items()}
        self.weir, self.port = start(lab, ports, source, **options)
        self.sender = lab.sender(self.port, source)

    def __getitem__(self, port):
        return self.destinations[port]

    def assert_delivered_once(self, requests):
        expected = split(requests)
        assert_same(expected["default"], self["default"].items(), ordered=True)
        assert self["errors"].count() == len(expected["errors"]) > 0


def other(port):
    return {"errors": "default", "default": "errors"}[port]


@pytest.mark.parametrize("kind", ["typical", "varied", "corpus"])
@pytest.mark.parametrize("source", ["grpc", "http", "otap"])
def test_logs_from_a_collector_reach_two_collectors_unchanged(lab, data, source, kind):
    requests = data(kind, "logs")
    sinks = {"errors": lab.collector_sink("otap"), "default": lab.collector_sink("grpc")}
    _, port = start(lab, {name: sink.port for name, sink in sinks.items()}, source)
    lab.collector_sender(source, port).send_all(requests)
    for name, expected in split(requests).items():
        assert_same(expected, sinks[name].items())


@pytest.mark.parametrize("kind", ["typical", "corpus"])
@pytest.mark.parametrize("source", ["grpc", "otap"])
def test_logs_from_df_engine_reach_df_engine_unchanged(lab, data, source, kind):
    requests = data(kind, "logs")
    ends = {"errors": lab.destination(), "default": lab.destination()}
    ports = {"errors": lab.forwarder("df_engine", "otap", "grpc", ends["errors"].port), "default": ends["default"].port}
    _, port = start(lab, ports, source)
    lab.sender(lab.forwarder("df_engine", "grpc", source, port)).send_all(requests)
    for name, expected in split(requests).items():
        assert_same(expected, ends[name].items())


@pytest.mark.parametrize(("runs", "run_bytes"), [(4, 100_000), (600, 1_500)])
@pytest.mark.parametrize("way", ["plain", "gzip", "tls"])
@wiring.both_otlp_protocols
def test_long_runs_between_errors_arrive_whole(lab, protocol, way, runs, run_bytes):
    """They leave uncopied, as parts of the request; 600 are more than one system call takes."""
    identity, draw = lab.authority().issue("server") if way == "tls" else None, random.Random(1)
    keys = {"tls": {"ca_file": identity.ca}} if identity else {"compression": "gzip"} if way == "gzip" else {}
    ends = {"errors": lab.destination(), "default": lab.destination(protocol, identity=identity)}
    outputs = {
        "errors": config.exporter("grpc", ends["errors"].port),
        "default": [RETRY, wiring.exporter(protocol, ends["default"].port, **keys)],
    }
    port = lab.port()
    lab.weir(config.branch(config.receiver("grpc", port), config.transform(QUERY), outputs))
    records = [
        {"severity_text": severity, "body": generate.any_value(draw.randbytes(size))}
        for _ in range(runs)
        for severity, size in [("INFO", run_bytes), ("ERROR", 20)]
    ]
    request = generate.request("logs", records)
    ends["default"].script.append(UNAVAILABLE)  # So that the same parts are sent twice.
    assert lab.sender(port).send(request).ok
    for name, expected in split([request]).items():
        assert_same(expected, ends[name].items(), ordered=True)
    refused, accepted = ends["default"].arrivals
    assert refused.body == accepted.body


@pytest.mark.parametrize("name", ["traces", "metrics"])
def test_other_signals_pass_through_untouched(lab, name):
    job, requests = Job(lab), generate.varied(name)
    job.sender.send_all(requests)
    assert_same(items(requests), job["default"].items(), ordered=True)
    assert job["errors"].arrivals == []


def test_a_port_with_no_records_gets_no_request(lab):
    job = Job(lab)
    assert job.sender.send(generate.request("logs", [{"severity_text": "INFO"}])).ok
    assert job.sender.send(generate.request("logs", [{"severity_text": "ERROR"}])).ok
    assert job.sender.send(otlp.SIGNALS["logs"].request()).ok
    assert [len(destination.arrivals) for destination in job.destinations.values()] == [1, 1]


@pytest.mark.parametrize("source", ["grpc", "http"])
@pytest.mark.parametrize("stopped", ["errors", "default"])
def test_with_a_destination_stopped_the_sender_is_told_to_retry(lab, source, stopped):
    job = Job(lab, source)
    assert job.sender.send(LOGS).ok
    job[stopped].stop()
    for _ in range(3):
        reply = job.sender.send(LOGS)
        assert (reply.code, reply.http_status) == (StatusCode.UNAVAILABLE, 503 if source == "http" else None)


@pytest.mark.parametrize("late", ["errors", "default"])
@pytest.mark.parametrize(
    ("first", "last", "code"),
    [
        (OK, OK, StatusCode.OK),
        (OK, UNAVAILABLE, StatusCode.UNAVAILABLE),
        (OK, INVALID, StatusCode.INVALID_ARGUMENT),
        (UNAVAILABLE, OK, StatusCode.UNAVAILABLE),
        (INVALID, UNAVAILABLE, StatusCode.UNAVAILABLE),
        (OK, Reply(StatusCode.UNAUTHENTICATED, "expired key"), StatusCode.UNAVAILABLE),
    ],
    ids=lambda value: getattr(value, "code", value).name,
)
def test_the_sender_hears_the_outcome_of_both_destinations(lab, late, first, last, code):
    job = Job(lab)
    job[other(late)].always(first)
    job[late].hold()
    pending = job.sender.submit(LOGS)
    job[other(late)].wait_for(1)
    [held] = job[late].wait_for(1)
    assert not pending.done()
    held.answer(last)
    assert pending.result().code == code


@pytest.mark.parametrize("stopped", ["errors", "default"])
def test_retry_delivers_once_a_destination_starts_and_the_other_sees_no_duplicate(lab, stopped):
    job, requests = Job(lab, stopped=stopped, retried=stopped), generate.typical("logs", 6)
    pending = [job.sender.submit(request) for request in requests]
    job[other(stopped)].wait_for(len(requests))
    assert not any(each.done() for each in pending)
    job[stopped].start()
    assert all(each.result().ok for each in pending)
    job.assert_delivered_once(requests)


@pytest.mark.parametrize("restarted", ["errors", "default"])
def test_retry_resends_what_was_in_flight_when_a_destination_restarted(lab, restarted):
    job, requests = Job(lab, retried=restarted), generate.typical("logs", 3)
    job[restarted].hold()
    pending = [job.sender.submit(request) for request in requests]
    job[restarted].wait_for(len(requests))
    job[restarted].stop()
    job[restarted].release()
    job[restarted].start()
    assert all(each.result().ok for each in pending)
    job.assert_delivered_once(requests)


def test_retry_waits_as_long_as_the_destination_asks(lab):
    job = Job(lab, retried="default")
    job["default"].script.append(Reply(StatusCode.UNAVAILABLE, "later", retry_after_s=0.4))
    assert job.sender.send(LOGS).ok
    refused, accepted = job["default"].arrivals
    assert accepted.time_s - refused.time_s >= 0.39


@pytest.mark.threads
@pytest.mark.parametrize("source", ["grpc", "http"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_lets_requests_in_flight_finish(lab, source, number):
    job = Job(lab, source)
    for destination in job.destinations.values():
        destination.hold()
    pending = job.sender.submit(LOGS)
    held = [destination.wait_for(1)[0] for destination in job.destinations.values()]
    job.weir.send_signal(number)
    job.weir.wait_for_log("draining")
    for arrival in held:
        arrival.answer(OK)
    assert pending.result().ok
    assert job.weir.wait() == 0
    job.assert_delivered_once([LOGS])


def test_only_sigint_cuts_a_drain_short_and_without_a_false_ack(lab):
    job = Job(lab)
    job["errors"].hold()
    pending = job.sender.submit(LOGS)
    job["errors"].wait_for(1)
    job.weir.send_signal(signal.SIGTERM)
    job.weir.wait_for_log("draining")
    job.weir.send_signal(signal.SIGTERM)
    job.weir.wait_for_log("still draining")
    job.weir.send_signal(signal.SIGINT)
    assert job.weir.wait() == 1
    assert pending.result().code == StatusCode.UNAVAILABLE


@pytest.mark.threads
def test_two_cores_deliver_every_record_once(lab):
    job = Job(lab, cores=2)
    shares = [generate.typical("logs", 2, 100, seed) for seed in range(32)]
    senders = [lab.sender(job.port) for _ in shares]  # The kernel spreads connections, not requests.
    with ThreadPoolExecutor(8) as workers:
        list(workers.map(lambda sender, share: sender.send_all(share), senders, shares))
    job.assert_delivered_once([request for share in shares for request in share])
    assert len({arrival.peer for arrival in job["default"].arrivals}) == 2
