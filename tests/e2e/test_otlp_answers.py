"""What a destination's answer becomes on its way back to the sender."""

import socket
import time

import pytest
from grpc import StatusCode

from harness import config, generate, otlp
from harness.admin import Admin
from harness.otlp import OK, UNAVAILABLE, Reply
from harness.process import PATIENCE_S
from harness.wiring import both_otlp_protocols, every_protocol, exporter, in_front_of, logs, send_one

RETRY = config.node("processor:retry", initial_interval="1ms")
PERMANENT_CODES = {"INVALID_ARGUMENT", "FAILED_PRECONDITION", "ALREADY_EXISTS", "INTERNAL", "UNKNOWN"}


@pytest.mark.parametrize("protocol", ["grpc", "otap"])
def test_every_grpc_code_is_retryable_unless_it_blames_the_data(lab, protocol):
    destination = lab.destination(protocol)
    sender, _ = in_front_of(lab, exporter(protocol, destination.port))
    for code in set(StatusCode) - {StatusCode.OK}:
        destination.script.append(Reply(code, "because é 100%"))
        reply = sender.send(logs())
        assert reply.code == (StatusCode.INVALID_ARGUMENT if code.name in PERMANENT_CODES else StatusCode.UNAVAILABLE)
        assert reply.message.endswith(f"{code.name}: because é 100%")
    assert len(destination.arrivals) == len(StatusCode) - 1
    assert sender.send(logs()) == OK


@pytest.mark.parametrize("encoding", ["proto", "json"])
def test_every_http_status_is_retryable_unless_it_blames_the_data(lab, encoding):
    destination = lab.destination("http")
    sender, _ = in_front_of(lab, exporter("http", destination.port, encoding=encoding))
    retryable = [301, 307, 401, 403, 404, 405, 407, 408, 410, 415, 421, 429, 431, 501, 502, 503, 504]
    for status in [*retryable, 400, 409, 422, 500]:
        destination.script.append(Reply(StatusCode.UNKNOWN, "because", http_status=status))
        reply = sender.send(logs())
        assert reply.code == (StatusCode.UNAVAILABLE if status in retryable else StatusCode.INVALID_ARGUMENT), status
        assert reply.message.endswith(f"HTTP {status}: because")


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("text/plain", b"OK", (StatusCode.OK, 0)),
        ("application/protobuf", b"\x0a\x02\x08\x03", (StatusCode.OK, 3)),
        ("application/json; charset=utf-8", b'{"partialSuccess":{"rejectedLogRecords":2}}', (StatusCode.OK, 2)),
        ("text/plain", b'{"partialSuccess":{"rejectedLogRecords":2}}', (StatusCode.OK, 2)),
        ("application/octet-stream", b"\x0a\x02\x08\x03", (StatusCode.OK, 3)),
        ("text/html", b"<html>Please sign in</html>", (StatusCode.UNAVAILABLE, 0)),
        ("application/x-protobuf", b"\x0a\x05\x08", (StatusCode.UNAVAILABLE, 0)),
    ],
)
def test_the_body_of_a_200_decides(lab, kind, body, expected):
    with socket.create_server(("127.0.0.1", lab.port())) as server:
        sender, _ = in_front_of(lab, exporter("http", server.getsockname()[1]))
        pending = sender.submit(logs())
        server.settimeout(PATIENCE_S)
        with server.accept()[0] as connection:
            received = b""
            while not received.endswith(logs().SerializeToString()):
                received += connection.recv(65536)
            head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
            connection.sendall(head.encode() + body)
            assert (pending.result().code, pending.result().rejected) == expected


@pytest.mark.parametrize(("protocol", "keys"), [("grpc", {}), ("http", {}), ("http", {"encoding": "json"})])
def test_partial_success_reaches_the_sender_and_is_not_retried(lab, protocol, keys):
    destination, port = lab.destination(protocol), lab.port()
    weir = lab.weir(config.chain(config.receiver(protocol, port), RETRY, exporter(protocol, destination.port, **keys)))
    sender = lab.sender(port, protocol)
    destination.always(Reply(rejected=3, message='too "old"'))
    for signal in otlp.SIGNALS:
        reply = (sender.send_json if keys else sender.send)(generate.typical(signal, 1, 10)[0])
        assert (reply.code, reply.rejected, reply.message) == (StatusCode.OK, 3, 'too "old"')
    assert len(destination.arrivals) == 3
    assert Admin(weir).metrics()("weir_node_refused_records_total", node="n2", signal="logs") == 3


def test_partial_success_is_a_permanent_error_over_otap(lab):
    destination = lab.destination()
    destination.always(Reply(rejected=1, message="too old"))
    reply = send_one(lab, "otap", lab.forwarder("weir", "otap", "grpc", destination.port))
    assert (reply.code, "too old" in reply.message) == (StatusCode.INVALID_ARGUMENT, True)


def test_the_rejections_of_a_split_request_add_up(lab):
    destination = lab.destination()
    destination.always(Reply(rejected=2, message="too old"))
    sender, _ = in_front_of(lab, exporter("grpc", destination.port, max_message_size="8KiB"))
    assert sender.send(logs(200)).rejected == 2 * len(destination.arrivals) > 2


def test_a_warning_is_logged_and_is_a_success(lab):
    destination = lab.destination()
    destination.always(Reply(message="please upgrade"))
    sender, weir = in_front_of(lab, exporter("grpc", destination.port))
    assert sender.send(logs()).ok
    weir.wait_for_log("please upgrade")


@both_otlp_protocols
@pytest.mark.parametrize("source", ["grpc", "http"])
def test_a_destinations_delay_reaches_the_sender(lab, source, protocol):
    destination = lab.destination(protocol)
    sender = lab.sender(lab.forwarder("weir", source, protocol, destination.port), source)
    destination.script += [Reply(StatusCode.RESOURCE_EXHAUSTED, "too large a load", retry_after_s=7, http_status=429)]
    destination.script += [UNAVAILABLE]
    replies = [sender.send(logs()) for _ in range(2)]
    assert [(each.code, each.retry_after_s) for each in replies] == [(UNAVAILABLE.code, 7), (UNAVAILABLE.code, None)]


@every_protocol
@pytest.mark.parametrize("limited", ["receiver", "exporter"])
def test_a_silent_destination_means_a_retryable_error(lab, protocol, limited):
    destination, port = lab.destination(protocol), lab.port()
    timeouts = {"receiver": "1h", "exporter": "1h", limited: "500ms"}
    receiver = config.receiver("grpc", port, timeout=timeouts["receiver"])
    lab.weir(config.chain(receiver, exporter(protocol, destination.port, timeout=timeouts["exporter"])))
    destination.hold()
    assert lab.sender(port).send(logs()).code == StatusCode.UNAVAILABLE


def test_a_senders_deadline_travels_with_its_batch_over_otap(lab):
    destination = lab.destination("otap")
    sender, _ = in_front_of(lab, exporter("otap", destination.port, timeout="1h"))
    assert sender.send(logs(), timeout_s=10) == OK
    timeout = destination.arrivals[0].headers["grpc-timeout"]
    assert 0 < int(timeout[:-1]) * {"n": 1e-9, "u": 1e-6, "m": 1e-3, "S": 1}[timeout[-1]] < 11


def test_work_whose_sender_has_given_up_is_not_sent(lab):
    destination = lab.destination()
    destination.script.append(None)
    sender, _ = in_front_of(lab, exporter("grpc", destination.port, max_in_flight=1))
    first = sender.submit(logs(1))
    [held] = destination.wait_for(1)
    assert not sender.send(logs(2), timeout_s=0.2).ok
    last = sender.submit(logs(3))
    assert sender.send(generate.request("logs", [])) == OK  # So weir has heard of the cancellation.
    held.answer()
    assert (first.result(), last.result()) == (OK, OK)
    assert [arrival.count for arrival in destination.arrivals] == [1, 3]


@every_protocol
def test_a_connection_is_kept_until_it_is_old(lab, protocol):
    destination = lab.destination(protocol)
    sender, _ = in_front_of(lab, exporter(protocol, destination.port, "localhost"))
    sender.send_all([logs()] * 5, in_flight=1)
    assert len({arrival.peer for arrival in destination.arrivals}) == 1

    sender, _ = in_front_of(lab, exporter(protocol, destination.port, "localhost", max_connection_age="30ms"))
    deadline = time.monotonic() + PATIENCE_S
    while len({arrival.peer for arrival in destination.arrivals}) < 12:
        sender.send_all([logs()] * 4)
        assert time.monotonic() < deadline


def test_a_200_that_comes_before_the_request_has_left_is_no_success(lab):
    """A placeholder behind a proxy answers like this. The request is more than the kernel will buffer."""
    request = generate.request("logs", [{"body": {"bytes_value": bytes(32 << 20)}}])
    with socket.create_server(("127.0.0.1", lab.port())) as server:
        pending = in_front_of(lab, exporter("http", server.getsockname()[1], max_message_size="64MiB"))[0].submit(
            request
        )
        server.settimeout(PATIENCE_S)
        with server.accept()[0] as connection:
            connection.recv(100)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            assert (pending.result().code, "before it could" in pending.result().message) == (UNAVAILABLE.code, True)
