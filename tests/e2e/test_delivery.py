"""Ways in which a pipeline could say the wrong thing to a sender, or say nothing."""

import json
import signal

import grpc
import pytest

from harness import config, generate, otap
from harness.lab import Lab
from harness.otlp import INVALID, UNAVAILABLE

(REQUEST,) = generate.typical("logs", 1, 10)


@pytest.mark.parametrize("protocol", ["grpc", "http", "otap"])
def test_receivers_wait_for_the_outcome_by_default(lab: Lab, protocol: str) -> None:
    port = lab.port()
    listener = {"listening_addr": f"127.0.0.1:{port}"}
    keys = listener if protocol == "otap" else {"protocols": {protocol: listener}}
    source = config.node("receiver:otap" if protocol == "otap" else "receiver:otlp", **keys)
    lab.weir(config.chain(source, config.node("exporter:error", message="not today")))
    reply = lab.sender(lab.forwarder("weir", "grpc", protocol, port)).send(REQUEST)
    assert (reply.code, "not today" in reply.message) == (grpc.StatusCode.UNAVAILABLE, True)


@pytest.mark.parametrize("protocol", ["grpc", "http", "otap"])
def test_the_permanent_flag_crosses_a_hop(lab: Lab, protocol: str) -> None:
    destination = lab.destination()
    gateway = lab.forwarder("weir", protocol, "grpc", destination.port)
    sender = lab.sender(lab.forwarder("weir", "grpc", protocol, gateway))
    for refusal in (INVALID, UNAVAILABLE):
        destination.always(refusal)
        reply = sender.send(REQUEST)
        assert (reply.code, refusal.message in reply.message) == (refusal.code, True)


@pytest.mark.parametrize("protocol", ["grpc", "http", "otap"])
def test_a_connection_cut_in_mid_request_is_retryable(lab: Lab, protocol: str) -> None:
    destination = lab.destination(protocol)
    destination.hold()
    pending = lab.sender(lab.forwarder("weir", "grpc", protocol, destination.port)).submit(REQUEST)
    destination.wait_for(1)
    destination.stop()
    assert pending.result().code == grpc.StatusCode.UNAVAILABLE


@pytest.mark.parametrize("protocol", ["grpc", "http", "otap"])
def test_shutdown_awaits_answers_until_its_deadline_and_nacks_the_rest(lab: Lab, protocol: str) -> None:
    destination, port = lab.destination(protocol), lab.port()
    destination.hold()
    pipeline = config.chain(config.receiver("grpc", port), config.exporter(protocol, destination.port))
    weir, sender = lab.weir(pipeline | {"engine": {"drain_timeout": "3s"}}), lab.sender(port)
    answered = sender.submit(REQUEST)
    destination.wait_for(1)
    abandoned = sender.submit(REQUEST)
    first, _ = destination.wait_for(2)

    weir.send_signal(signal.SIGTERM)
    weir.wait_for_log("draining")
    first.answer()
    assert answered.result().ok
    assert (abandoned.result().code, abandoned.result().message) == (
        grpc.StatusCode.UNAVAILABLE,
        "the pipeline is shutting down",
    )
    assert weir.wait() == 0


def test_an_idle_otap_stream_does_not_hold_up_shutdown(lab: Lab) -> None:
    port = lab.port()
    pipeline = config.chain(config.receiver("otap", port), config.node("exporter:noop"))
    weir = lab.weir(pipeline | {"engine": {"drain_timeout": "1h"}})
    assert lab.sender(lab.forwarder("weir", "grpc", "otap", port)).send(REQUEST).ok
    weir.send_signal(signal.SIGTERM)
    assert weir.wait() == 0


@pytest.mark.parametrize("kind", ["console", "file"])
def test_a_failed_write_is_not_acked(lab: Lab, kind: str) -> None:
    port = lab.port()
    sink = config.node("exporter:file", path="/dev/full") if kind == "file" else config.node("exporter:console")
    file = lab.write(lab.with_admin_port(config.chain(config.receiver("grpc", port), sink)))
    lab.spawn("sh", "-c", 'exec "$0" -c "$1" >/dev/full', lab.binary, file).wait_for_log("ready")
    reply = lab.sender(port).send(REQUEST)
    assert (reply.code, "No space left" in reply.message) == (grpc.StatusCode.UNAVAILABLE, True)


@pytest.mark.parametrize(("name", "word"), [("logs", "log"), ("traces", "span"), ("metrics", "metric")])
def test_the_console_prints_each_signal_that_it_acks(lab: Lab, name: str, word: str) -> None:
    port = lab.port()
    weir = lab.weir(config.chain(config.receiver("grpc", port), config.node("exporter:console")))
    lab.sender(port).send_all(generate.typical(name, 1, 7))
    assert sum(line.split()[0] == word for line in weir.stdout.read_text().splitlines()) == 7


def test_an_otap_batch_that_finds_no_room_ends_its_stream_as_retryable(lab: Lab) -> None:
    """It was never decoded, so the stream's dictionaries would be out of step."""
    destination, port = lab.destination(), lab.port()
    limiter = {"mode": "enforce", "soft_limit": "4MiB", "hard_limit": "8MiB"}
    pipeline = config.chain(config.receiver("otap", port), config.exporter("grpc", destination.port))
    lab.weir(pipeline | {"policies": {"resources": {"memory_limiter": limiter}}})
    large = otap.Encoder().encode({otap.Table.LOGS: otap.log_table(["x" * (2 << 20)])})

    destination.hold()
    first, second = lab.otap_stream(port), lab.otap_stream(port)
    first.send(large)
    destination.wait_for(1)
    second.send(large)
    batch_id, reply = second.receive()
    assert (batch_id, reply.code) == (None, grpc.StatusCode.UNAVAILABLE)

    destination.release()
    assert first.receive()[1].ok
    assert lab.otap_stream(port).exchange(large).ok
    assert len(destination.arrivals) == 2


@pytest.mark.parametrize(
    ("kind", "path", "expected"),
    [
        ("receiver:otlp", "protocols.grpc.timeout", "30s"),
        ("receiver:otlp", "protocols.http.timeout", "30s"),
        ("receiver:otap", "timeout", "30s"),
        ("exporter:otlp_grpc", "timeout", "30s"),
        ("exporter:otlp_http", "http.timeout", "30s"),
        ("exporter:otap", "timeout", "30s"),
        ("exporter:file", "durability", "sync_data"),
    ],
)
def test_by_default_every_wait_ends_and_a_file_is_synced(lab: Lab, kind: str, path: str, expected: str) -> None:
    schema = json.loads(lab.run("components", kind, "--schema").stdout)
    for key in path.split("."):
        schema = schema["properties"][key]
    assert schema["default"] == expected
