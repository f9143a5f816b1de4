"""receiver:syslog_cef, against util-linux logger and plain sockets."""

import contextlib
import re
import signal
import socket
import ssl
import subprocess
import time
from typing import Any

import pytest

from harness import config, tools
from harness.compare import attributes, plain
from harness.destinations import Destination
from harness.lab import Lab
from harness.otlp import UNAVAILABLE
from harness.process import PATIENCE_S, Process


def start(
    lab: Lab, protocol: str, listener: config.Json | None = None, env: dict[str, str] | None = None, **keys: Any
) -> tuple[Process, int, Destination]:
    destination, port = lab.destination(), lab.port()
    protocols = {protocol: {"listening_addr": f"127.0.0.1:{port}"} | (listener or {})}
    receiver = config.node("receiver:syslog_cef", protocol=protocols, **keys)
    return lab.weir(config.chain(receiver, config.exporter("grpc", destination.port)), env=env), port, destination


def records(destination: Destination, count: int) -> list[Any]:
    destination.wait_until(lambda: destination.count() >= count)
    return [item.record for item in destination.items()]


def line(text: object) -> bytes:
    return f"<13>1 - - - - - - {text}\n".encode()


def messages(destination: Destination) -> list[str]:
    return [attributes(item.record)["syslog.message"] for item in destination.items()]


def logger(port: int, *arguments: str, env: dict[str, str] | None = None) -> None:
    command = [str(tools.require("logger")), "--server", "127.0.0.1", "--port", str(port), "--tag", "shop"]
    subprocess.run([*command, "--id=42", "--priority", "local4.err", *arguments], check=True, env=env)


@pytest.mark.parametrize(
    ("protocol", "listener", "flags"),
    [("udp", {}, ["--udp"]), ("tcp", {}, ["--tcp"]), ("tcp", {"framing": "octet_counting"}, ["-T", "--octet-count"])],
)
def test_logger_is_understood(lab: Lab, protocol: str, listener: config.Json, flags: list[str]) -> None:
    zone = {"TZ": "EAST-5:30"}
    _, port, destination = start(lab, protocol, listener, env=zone)
    before = time.time()
    parameter = ["--sd-id", "order@1", "--sd-param", r'note="a \"b\" \]"']
    logger(port, *flags, "--rfc5424=notq", "--msgid", "ID7", *parameter, "paid é", env=zone)
    records(destination, 1)
    logger(port, *flags, "--rfc3164", "sent: yes", env=zone)
    new, old = records(destination, 2)

    common = {"syslog.facility": 20, "syslog.severity": 3, "syslog.app_name": "shop", "syslog.process_id": 42}
    assert attributes(new) == common | {
        "syslog.version": 1,
        "syslog.host_name": socket.gethostname(),
        "syslog.process_id_str": "42",
        "syslog.msg_id": "ID7",
        "syslog.structured_data": r'[order@1 note="a \"b\" \]"]',
        "syslog.structured_data.order@1.note": 'a "b" ]',
        "syslog.message": "paid é",
        "input.format": "rfc5424",
    }
    assert attributes(old) == common | {
        "syslog.host_name": socket.gethostname().partition(".")[0],
        "syslog.tag": "shop[42]",
        "syslog.content": "sent: yes",
        "input.format": "rfc3164",
    }
    for record in (new, old):
        assert (record.severity_number, record.severity_text, plain(record.body)) == (17, "ERROR", None)
        assert before - 1 <= record.time_unix_nano / 1e9 <= record.observed_time_unix_nano / 1e9 <= time.time()


def test_tls_takes_only_clients_with_a_certificate(lab: Lab) -> None:
    authority = lab.authority()
    server, client = authority.issue("server"), authority.issue("client")
    weir, port, destination = start(lab, "tcp", {"tls": server.files | {"client_ca_file": authority.ca}})
    context = ssl.create_default_context(cafile=authority.ca)
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="localhost"):
        weir.wait_for_log("a client could not connect")
    context.load_cert_chain(client.cert, client.key)
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="localhost") as stream:
        stream.sendall(line("known"))
        records(destination, 1)
    assert messages(destination) == ["known"]


def test_a_long_message_is_split_and_its_tail_is_not_parsed(lab: Lab) -> None:
    _, port, destination = start(lab, "tcp", {"max_message_size": 512})
    with socket.create_connection(("127.0.0.1", port)) as stream:
        stream.sendall(line("x" * 494 + "<0>1 - forged - - - -"))
    head, tail = records(destination, 2)
    assert attributes(head)["syslog.message"] == "x" * 494
    assert (plain(tail.body), attributes(tail)) == ("<0>1 - forged - - - -", {})


def test_tcp_waits_while_the_destination_does_and_loses_nothing(lab: Lab) -> None:
    _, port, destination = start(lab, "tcp", max_in_flight=2)
    destination.hold()
    sent = 0
    with socket.socket() as stream:
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        stream.connect(("127.0.0.1", port))
        stream.settimeout(0.5)
        rest = b""
        with pytest.raises(TimeoutError):
            while sent < 50_000:
                if not rest:
                    rest, sent = line(f"{sent:01000}"), sent + 1
                rest = rest[stream.send(rest) :]
        destination.release()
        stream.settimeout(PATIENCE_S)
        stream.sendall(rest)
    records(destination, sent)
    assert sorted(map(int, messages(destination))) == list(range(sent))


def start_with(lab: Lab, policies: config.Json, *between: config.Json, **keys: Any) -> tuple[Process, int, Destination]:
    destination, port = lab.destination(), lab.port()
    receiver = config.node("receiver:syslog_cef", protocol={"tcp": {"listening_addr": f"127.0.0.1:{port}"}}, **keys)
    pipeline = config.chain(receiver, *between, config.exporter("grpc", destination.port))
    return lab.weir(pipeline | {"policies": policies}), port, destination


def test_tcp_is_read_again_once_the_next_node_has_room_though_nothing_has_settled(lab: Lab) -> None:
    gather = config.node("processor:batch", otlp={"min_size": 50, "sizer": "items"}, max_batch_duration="1h")
    _, port, destination = start_with(lab, {"channel_capacity": {"pdata": 1}}, gather, batch={"max_size": 1})
    with socket.create_connection(("127.0.0.1", port)) as stream:
        stream.sendall(b"".join(map(line, range(50))))
        assert len(records(destination, 50)) == 50


def test_connections_that_wait_cannot_hold_the_whole_budget_for_ever(lab: Lab) -> None:
    limiter = {"mode": "enforce", "soft_limit": "1 MiB", "hard_limit": "1 GiB"}
    weir, port, destination = start_with(lab, {"resources": {"memory_limiter": limiter}})
    weir.send_signal(signal.SIGSTOP)  # So that all of them are ready at once.
    with contextlib.ExitStack() as streams:
        for _ in range(64):
            streams.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(line("x" * 4000) * 8)
        weir.send_signal(signal.SIGCONT)
        assert len(records(destination, 64 * 8)) == 64 * 8


def test_a_batch_is_sent_again_until_it_is_taken(lab: Lab) -> None:
    _, port, destination = start(lab, "udp")
    destination.always(UNAVAILABLE)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(line("once"), ("127.0.0.1", port))
    destination.wait_for(2)
    destination.release()
    records(destination, 1)
    assert messages(destination) == ["once"]


def test_udp_without_room_drops_and_says_so(lab: Lab) -> None:
    weir, port, destination = start(lab, "udp", max_in_flight=2, batch={"max_size": 1})
    destination.hold()
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for number in range(3):
            sender.sendto(line(number), ("127.0.0.1", port))
    weir.wait_for_log("datagrams were dropped")
    destination.release()
    weir.stop()
    assert sorted(messages(destination)) == ["0", "1"]
    assert len(re.findall("datagrams were dropped", weir.log)) == 1


@pytest.mark.parametrize("protocol", ["udp", "tcp"])
def test_a_drain_delivers_what_the_kernel_had_accepted(lab: Lab, protocol: str) -> None:
    weir, port, destination = start(lab, protocol, batch={"max_batch_duration_ms": 3_600_000})
    weir.send_signal(signal.SIGSTOP)
    with socket.socket(type=socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM) as sender:
        sender.connect(("127.0.0.1", port))
        for number in range(20):
            sender.send(line(number))
        sender.send(line(20).rstrip())
        weir.send_signal(signal.SIGTERM)
        weir.send_signal(signal.SIGCONT)
        assert weir.wait() == 0
    assert sorted(map(int, messages(destination))) == list(range(21))


def test_a_drain_lets_a_handshake_finish(lab: Lab) -> None:
    authority = lab.authority()
    weir, port, destination = start(lab, "tcp", {"tls": authority.issue("server").files})
    context = ssl.create_default_context(cafile=authority.ca)
    with (
        socket.create_connection(("127.0.0.1", port)) as newcomer,
        context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="localhost") as quiet,
    ):
        weir.send_signal(signal.SIGTERM)
        assert quiet.recv(1) == b""  # The drain has begun to close sockets.
        newcomer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with context.wrap_socket(newcomer, server_hostname="localhost") as stream:
            stream.sendall(line("late"))
            assert weir.wait() == 0
    assert messages(destination) == ["late"]
