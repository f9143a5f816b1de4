"""TLS, tokens, proxies, and the limits on slow and numerous clients."""

import base64
import socket
import ssl

import pytest
from grpc import StatusCode

from harness import config, hec
from harness.compare import assert_same, items
from harness.otlp import OK
from harness.process import PATIENCE_S
from harness.proxy import Proxy
from harness.waiting import poll_until
from harness.wiring import every_protocol, exporter, in_front_of, logs, send_one


def serve(lab, protocol, **keys):
    """A receiver with these keys. Returns its port, the destination behind it, and weir."""
    destination, port = lab.destination(), lab.port()
    weir = lab.weir(config.chain(config.receiver(protocol, port, **keys), config.exporter("grpc", destination.port)))
    return port, destination, weir


def point(link, folder):
    """Swaps a symlink in one step, as Kubernetes does with a mounted secret."""
    link.with_suffix(".new").symlink_to(folder)
    link.with_suffix(".new").replace(link)


@every_protocol
def test_a_receiver_with_mutual_tls_admits_only_its_authoritys_clients(lab, protocol):
    authority, stranger = lab.authority(), lab.authority().issue("stranger")
    tls = authority.issue("server").files | {"client_ca_file": authority.ca}
    port, destination, _ = serve(lab, protocol, tls=tls)
    for refused in [{}, {"ca": authority.ca}, {"ca": authority.ca, "identity": stranger}]:
        assert not send_one(lab, protocol, port, **refused).ok
    assert send_one(lab, protocol, port, ca=authority.ca, identity=authority.issue("client")).ok
    assert destination.count() == 1


@every_protocol
def test_a_receiver_follows_a_swapped_symlink(lab, protocol):
    old, new, link = lab.authority().issue("own"), lab.authority().issue("own"), lab.path("current")
    point(link, old.ca.parent)
    tls = {"cert_file": link / "own.crt", "key_file": link / "own.key", "client_ca_file": link / "ca.crt"}
    port, _, _ = serve(lab, protocol, tls=tls | {"reload_interval": "1ms"})
    assert send_one(lab, protocol, port, ca=old.ca, identity=old).ok
    point(link, new.ca.parent)
    poll_until(lambda: send_one(lab, protocol, port, ca=new.ca, identity=new).ok)
    assert not send_one(lab, protocol, port, ca=new.ca, identity=old).ok


@every_protocol
def test_an_exporter_proves_itself_and_follows_a_swapped_symlink(lab, protocol):
    authority, link = lab.authority(), lab.path("current")
    destination = lab.destination(protocol, identity=authority.issue("server"), mutual=True)
    point(link, lab.authority().issue("own").ca.parent)
    tls = {"cert_file": link / "own.crt", "key_file": link / "own.key", "ca_file": authority.ca}
    sender, _ = in_front_of(lab, exporter(protocol, destination.port, tls=tls | {"reload_interval": "1ms"}))
    assert sender.send(logs()).code == StatusCode.UNAVAILABLE
    point(link, authority.issue("own").ca.parent)
    poll_until(lambda: sender.send(logs()).ok)  # An exporter backs off after a failed connection.
    assert destination.count() == 5


@every_protocol
def test_an_exporter_checks_the_servers_authority_and_name(lab, protocol):
    authority = lab.authority()
    destination = lab.destination(protocol, identity=authority.issue("server", "DNS:right.test"))
    trusting = {"ca_file": authority.ca, "include_system_ca_certs_pool": False}
    for tls, cause in [
        (trusting, "mismatch"),
        (trusting | {"server_name_override": "wrong.test"}, "mismatch"),
        (trusting | {"server_name_override": "right.test", "ca_file": lab.authority().ca}, "certificate"),
    ]:
        sender, weir = in_front_of(lab, exporter(protocol, destination.port, tls=tls))
        reply = sender.send(logs())
        assert (reply.code, cause in reply.message) == (StatusCode.UNAVAILABLE, True), reply
        weir.wait_for_log("check the endpoint")
    assert not destination.arrivals
    sender, _ = in_front_of(
        lab, exporter(protocol, destination.port, tls=trusting | {"server_name_override": "right.test"})
    )
    assert sender.send(logs()) == OK


@every_protocol
def test_mutual_tls_with_the_collector_on_both_sides(lab, protocol):
    own, port = lab.authority().issue("own"), lab.port()
    as_server, as_client = own.files | {"client_ca_file": own.ca}, own.files | {"ca_file": own.ca}
    sink = lab.collector_sink(protocol, tls=as_server)
    lab.weir(config.chain(config.receiver(protocol, port, tls=as_server), exporter(protocol, sink.port, tls=as_client)))
    assert lab.collector_sender(protocol, port, tls=as_client).send(logs()) == OK

    # Over HTTP, Go answers a client that has no TLS with 400.
    careless, _ = in_front_of(lab, exporter(protocol, sink.port))
    assert careless.send(logs(seed=2)).code == StatusCode.UNAVAILABLE
    assert_same(items([logs()]), sink.items())


@every_protocol
def test_a_receiver_demands_one_of_its_tokens(lab, protocol):
    port, destination, weir = serve(lab, protocol, bearer_tokens=["first-secret", "second-secret"])
    for wrong in [None, "Bearer", "Bearer first-secre", "Bearer first-secret2", "Basic first-secret", "first-secret"]:
        reply = send_one(lab, protocol, port, {"authorization": wrong} if wrong else None)
        assert reply.code == StatusCode.UNAUTHENTICATED, wrong
    for right in ["Bearer first-secret", "bearer second-secret"]:
        assert send_one(lab, protocol, port, {"authorization": right}).ok
    assert destination.count() == 2
    assert not any("authorization" in arrival.headers for arrival in destination.arrivals)
    weir.stop()
    assert "secre" not in weir.log


@pytest.mark.parametrize("blank", [None, [], [""], "${env:UNSET:-}"])
@pytest.mark.parametrize(
    ("protocol", "key"), [("grpc", "bearer_tokens"), ("http", "htpasswd"), ("hec", "tokens"), ("hec", "htpasswd")]
)
def test_missing_credentials_do_not_open_the_port(lab, protocol, key, blank):
    port, keys = lab.port(), {key: blank}
    receiver = hec.receiver(port, **keys) if protocol == "hec" else config.receiver(protocol, port, **keys)
    result = lab.run("-c", lab.write(config.chain(receiver, config.node("exporter:noop"))), "--validate-and-exit")
    assert (result.returncode, f"{key}: needs one or more" in result.stderr) == (1, True)


@pytest.mark.parametrize("authority", [None, "${env:UNSET:-}"])
def test_a_missing_authority_does_not_open_the_port(lab, authority):
    tls = lab.authority().issue("server").files | {"client_ca_file": authority}
    chain = config.chain(config.receiver("grpc", lab.port(), tls=tls), config.node("exporter:noop"))
    result = lab.run("-c", lab.write(chain), "--validate-and-exit")
    assert (result.returncode, "empty client_ca_file" in result.stderr) == (1, True)


@every_protocol
def test_a_compression_that_the_destination_refuses_discards_nothing(lab, protocol):
    only_plain = {"accept_compressed_requests": False} if protocol == "http" else {"request_compression": "none"}
    port, _, _ = serve(lab, protocol, **only_plain)
    gzip = {"compression_method": "gzip"}
    assert in_front_of(lab, exporter(protocol, port, **gzip))[0].send(logs()).code == StatusCode.UNAVAILABLE


@every_protocol
def test_static_headers_are_sent_and_never_logged(lab, protocol):
    guarded, _, _ = serve(lab, protocol, bearer_tokens=["right-secret"])
    for token, code in [("right-secret", StatusCode.OK), ("wrong-secret", StatusCode.UNAVAILABLE)]:
        sender, weir = in_front_of(lab, exporter(protocol, guarded, headers={"Authorization": f"Bearer {token}"}))
        reply = sender.send(logs())
        weir.stop()
        assert reply.code == code
        assert "secret" not in weir.log + reply.message


@every_protocol
def test_an_exporter_tunnels_through_the_proxy_of_its_environment(lab, protocol):
    """Only the proxy knows where the name leads."""
    own = lab.authority().issue("server", "DNS:backend.test")
    destination = lab.destination(protocol, identity=own)
    node = exporter(protocol, destination.port, "backend.test", tls={"ca_file": own.ca})
    with Proxy(lab.port(), "Basic " + base64.b64encode(b"me:p@ss-secret").decode()) as proxy:
        for password, code in [("p%40ss-secret", StatusCode.OK), ("bad-secret", StatusCode.UNAVAILABLE)]:
            sender, weir = in_front_of(lab, node, env={"HTTPS_PROXY": f"http://me:{password}@127.0.0.1:{proxy.port}"})
            reply = sender.send(logs())
            weir.stop()
            assert reply.code == code
            assert "secret" not in weir.log + reply.message
        assert "407" in reply.message
        assert proxy.requests == [f"CONNECT backend.test:{destination.port}"] * 2
    assert destination.count() == 5


@every_protocol
def test_no_proxy_exempts_an_endpoint(lab, protocol):
    destination = lab.destination(protocol)
    with Proxy(lab.port()) as proxy:
        for exempt, tunnels in [("other.test, 127.0.0.0/8", 0), ("other.test", 1)]:
            env = {"HTTP_PROXY": f"http://127.0.0.1:{proxy.port}", "NO_PROXY": exempt}
            sender, _ = in_front_of(lab, exporter(protocol, destination.port), env=env)
            assert sender.send(logs()) == OK
            assert len(proxy.requests) == tunnels


def read_to_end(connection):
    received = b""
    while data := connection.recv(65536):
        received += data
    return received


HEAD = b"POST /v1/logs HTTP/1.1\r\nHost: weir\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n"
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"


@pytest.mark.parametrize(
    ("key", "sent", "answer"),
    [
        ("read_header_timeout", b"", b""),
        ("read_header_timeout", HEAD[:30], b""),
        ("read_timeout", HEAD + b"{", b"HTTP/1.1 408"),
        ("idle_timeout", HEAD + b"{}", b"HTTP/1.1 200"),
        ("idle_timeout", HTTP2_PREFACE, b""),
    ],
    ids=["silent", "half a head", "half a body", "idle", "idle over HTTP/2"],
)
def test_a_slow_or_idle_client_is_dropped(lab, key, sent, answer):
    long_timeouts = dict.fromkeys(["read_header_timeout", "read_timeout", "idle_timeout"], "1h")
    port, _, _ = serve(lab, "http", **long_timeouts | {key: "100ms"})
    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as connection:
        connection.sendall(sent)
        assert read_to_end(connection).startswith(answer)


def test_an_idle_otap_stream_is_ended(lab):
    port, _, _ = serve(lab, "otap", idle_timeout="100ms")
    batch_id, reply = lab.otap_stream(port).receive()
    assert (batch_id, reply.code) == (None, StatusCode.UNAVAILABLE)


def test_a_handshake_must_be_prompt_and_modern(lab):
    own = lab.authority().issue("server")
    port, _, _ = serve(lab, "http", tls=own.files | {"handshake_timeout": "500ms"}, read_header_timeout="1h")
    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as silent:
        assert read_to_end(silent) == b""
    context = ssl.create_default_context(cafile=own.ca)
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    with pytest.deprecated_call():
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as old, pytest.raises(ssl.SSLError, match="VERSION"):
        context.wrap_socket(old, server_hostname="localhost")


def test_a_connection_past_the_cap_waits_for_a_place(lab):
    port, destination, _ = serve(lab, "http", max_connections=2)
    destination.hold()
    sender = lab.sender(port, "http")
    replies = [sender.submit(logs(seed=seed)) for seed in range(6)]
    for done in range(6):
        destination.wait_for(min(done + 2, 6))[done].answer()
        assert len(destination.arrivals) <= done + 3
    assert all(reply.result().ok for reply in replies)


@pytest.mark.parametrize("protocol", ["grpc", "otap"])
def test_calls_past_the_stream_cap_wait_their_turn(lab, protocol):
    port, destination, _ = serve(lab, protocol, max_concurrent_streams=2)
    sender = lab.sender(port)
    assert sender.send(logs()) == OK  # Now the client knows the cap.
    destination.arrivals.clear()
    destination.hold()
    replies = [sender.submit(logs(seed=seed)) for seed in range(6)]
    for done in range(6):
        destination.wait_for(min(done + 2, 6))[done].answer()
        assert len(destination.arrivals) <= done + 3
    assert all(reply.result().ok for reply in replies)
