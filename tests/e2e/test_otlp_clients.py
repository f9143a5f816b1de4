"""OTLP as real clients speak it: the official SDK, curl, JSON, and data in need of repair."""

import gzip
import json
import random
import socket
import sys
import zlib
from pathlib import Path

import pyarrow as pa
import pytest
from grpc import StatusCode

from harness import config, generate, otap, otlp, tools
from harness.admin import Admin
from harness.compare import assert_same, attributes, items, plain
from harness.otap import protobuf_field
from harness.otlp import OK
from harness.senders import grpc_frame, raw_grpc_call
from harness.wiring import both_otlp_protocols, every_protocol, exporter, in_front_of, logs

JSON = {"content-type": "application/json"}
TRACE_ID = "5B8EFFF798038103d269b633813fc60c"


@both_otlp_protocols
@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
def test_the_python_sdk_exports_every_signal(lab, protocol, secure):
    destination, port, own = lab.destination(), lab.port(), lab.authority().issue("server")
    receiver = config.receiver(protocol, port, bearer_tokens="key", **({"tls": own.files} if secure else {}))
    lab.weir(config.chain(receiver, config.exporter("grpc", destination.port)))
    settings = {
        "ENDPOINT": f"{'https' if secure else 'http'}://localhost:{port}",
        "HEADERS": "authorization=Bearer%20key",
    }
    settings |= {"CERTIFICATE": str(own.ca), "COMPRESSION": "gzip"} if secure else {}
    env = {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in settings.items()}
    program = lab.spawn(sys.executable, Path(__file__).with_name("sdk_program.py"), protocol, env=env)
    assert program.wait() == 0

    trace_id = bytes.fromhex(program.stdout.read_text())
    assert {(attributes(item.resource)["service.name"], item.scope.name) for item in destination.items()} == {
        ("shop", "till")
    }
    log, span, orders, wait = (item.record for item in destination.items())
    assert (plain(log.body), log.severity_number, attributes(log), log.trace_id) == (
        "paid in €",
        13,
        {"try": 2},
        trace_id,
    )
    assert (span.name, attributes(span), span.trace_id) == ("pay", {"items": ["tea", "jam"]}, trace_id)
    assert [(event.name, attributes(event)) for event in span.events] == [("charged", {"amount": 4.5})]
    assert [(point.as_int, attributes(point)) for point in orders.sum.data_points] == [(3, {"paid": True})]
    assert [(point.count, point.sum) for point in wait.histogram.data_points] == [(1, 12.5)]


def test_curl_is_served_however_it_sends(lab):
    destination, plain_port, secure_port, own = lab.destination(), lab.port(), lab.port(), lab.authority().issue("own")
    for receiver in [config.receiver("http", plain_port), config.receiver("http", secure_port, tls=own.files)]:
        lab.weir(config.chain(receiver, config.exporter("grpc", destination.port)))
    request = logs(1000)
    body, url = request.SerializeToString(), f"http://127.0.0.1:{plain_port}/v1/logs"
    ways = [
        (body, "1.1", [url, "-H", "Transfer-Encoding: chunked"]),
        (body, "1.1", [url, "-H", "Expect: 100-continue", "--expect100-timeout", "3600"]),
        (body, "1.1", [f"{url}?ignored=1", "--http1.0"]),
        (body, "2", [url, "--http2-prior-knowledge"]),
        (body, "2", [f"https://localhost:{secure_port}/v1/logs", "--cacert", own.ca]),
        (gzip.compress(body), "1.1", [url, "-H", "Content-Encoding: gzip", "-H", "Transfer-Encoding: chunked"]),
        (zlib.compress(body), "1.1", [url, "-H", "Content-Encoding: deflate"]),
        (pa.compress(body, "zstd", asbytes=True), "1.1", [url, "-H", "Content-Encoding: zstd"]),
    ]
    for content, version, options in ways:
        sending = ["-H", "Content-Type: application/x-protobuf", "--data-binary", f"@{lab.write(content)}"]
        curl = lab.spawn(tools.require("curl"), "-qsS", "-w", "%{http_code} %{http_version}", *sending, *options)
        assert (curl.wait(), curl.stdout.read_text()) == (0, f"200 {version}"), options
    assert [arrival.body for arrival in destination.arrivals] == [body] * len(ways)


@pytest.mark.parametrize(
    ("protocol", "codecs"),
    [
        ("grpc", ["gzip", "zstd", "snappy"]),
        ("otap", ["zstd", "snappy"]),
        ("http", ["gzip", "zlib", "deflate", "zstd", "snappy", "x-snappy-framed", "lz4"]),
    ],
)
def test_every_compression_of_the_collector_is_read(lab, protocol, codecs):
    destination = lab.destination()
    port = lab.forwarder("weir", protocol, "grpc", destination.port)
    bodies = [{"bytes_value": random.Random(1).randbytes(150_000)}, {"string_value": "ab" * 400_000}]
    requests = [logs(1000), *(generate.request("logs", [{"body": body}]) for body in bodies)]
    for codec in codecs:
        destination.arrivals.clear()
        lab.collector_sender(protocol, port, compression=codec).send_all(requests)
        assert_same(items(requests), destination.items())


def test_a_wrong_request_gets_its_own_status_on_a_connection_that_is_kept(lab):
    port = lab.port()
    lab.weir(config.chain(config.receiver("http", port, signals="logs"), config.node("exporter:noop")))
    connection = lab.sender(port, "http").connect()
    for method, path, headers, status in [
        ("GET", "/v1/logs", JSON, 405),
        ("POST", "/v1/traces", JSON, 404),
        ("POST", "/v1/logs", {"content-type": "text/plain"}, 415),
        ("POST", "/v1/logs", JSON | {"content-encoding": "br"}, 415),
        ("POST", "/v1/logs", JSON, 200),
    ]:
        connection.request(method, path, b"{}", headers)
        response = connection.getresponse()
        assert (response.status, "message" in json.load(response)) == (status, status != 200)
    connection.close()


@every_protocol
def test_ipv6(lab, protocol):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError as error:
        raise tools.MissingExtraError("this machine has no IPv6 loopback") from error
    own, port = lab.authority().issue("own"), lab.port()
    sink = lab.collector_sink(protocol, port, endpoint=f"[::1]:{port}", tls=own.files)
    front = lab.port()
    receiver = config.receiver(protocol, front, listening_addr=f"[::1]:{front}")
    lab.weir(config.chain(receiver, exporter(protocol, port, "[::1]", tls={"ca_file": own.ca})))
    endpoint = f"{'http://' if protocol == 'http' else ''}[::1]:{front}"
    assert lab.collector_sender(protocol, front, endpoint=endpoint).send(logs()) == OK
    assert_same(items([logs()]), sink.items())


def test_json_crosses_in_both_directions_with_python_and_the_collector(lab):
    destination, port = lab.destination("http"), lab.port()
    lab.weir(config.chain(config.receiver("http", port), exporter("http", destination.port, encoding="json")))
    requests = [each for signal in otlp.SIGNALS for each in generate.varied(signal, 4)]
    assert all(lab.sender(port, "http").send_json(request).ok for request in requests)
    assert_same(items(requests), destination.items())

    sink, port = lab.collector_sink("http"), lab.port()
    lab.weir(config.chain(config.receiver("http", port), exporter("http", sink.port, encoding="json")))
    requests = [each for signal in otlp.SIGNALS for each in generate.varied(signal, 4, portable=True)]
    lab.collector_sender("http", port, encoding="json").send_all(requests)
    assert_same(items(requests), sink.items())


def json_logs(*records):
    return json.dumps(
        {"resourceLogs": [{"resource": None, "new": [1], "scopeLogs": [{"logRecords": records}]}]}
    ).encode()


def test_json_is_read_as_sdks_write_it(lab):
    destination = lab.destination()
    sender = lab.sender(lab.forwarder("weir", "http", "grpc", destination.port), "http")
    record = {
        "timeUnixNano": 2**63 + 1,
        "observedTimeUnixNano": "1800000000000000001",
        "severityText": None,
        "traceId": TRACE_ID,
        "spanId": "",
        "body": {"stringValue": "😀"},
        "attributes": [{"key": "a", "value": {"intValue": -(2**63)}}, {"key": "b", "value": {"intValue": "7"}}],
        "unknown": {"nested": [None]},
    }
    assert sender.send_bytes("logs", json_logs(record), {"content-type": "Application/JSON; charset=UTF-8"}).ok
    [got] = (item.record for item in destination.items())
    assert (got.time_unix_nano, got.observed_time_unix_nano) == (2**63 + 1, 1800000000000000001)
    assert (got.trace_id.hex(), plain(got.body), attributes(got)) == (TRACE_ID.lower(), "😀", {"a": -(2**63), "b": 7})

    reply = sender.send_bytes("logs", json_logs({"traceId": "W47/95gDgQPSabYzgT/GDA=="}), JSON)
    assert (reply.http_status, "traceId" in reply.message) == (400, True)


def test_json_whose_records_all_lie_under_an_unknown_key_is_not_acked(lab):
    sender = lab.sender(lab.forwarder("weir", "http", "grpc", lab.destination().port), "http")
    for key, body in [
        ("resourceSpans", otlp.to_json(generate.typical("traces", 1, 1)[0]).encode()),
        ("instrumentationLibraryLogs", json_logs({}).replace(b"scopeLogs", b"instrumentationLibraryLogs")),
        ("ResourceLogs", json_logs({}).replace(b"resourceLogs", b"ResourceLogs")),
    ]:
        reply = sender.send_bytes("logs", body, JSON)
        assert (reply.http_status, f"'{key}'" in reply.message) == (400, True)
    assert sender.send_bytes("logs", json_logs(), JSON).ok


@pytest.mark.parametrize(("protocol", "keys"), [("otap", {}), ("http", {"encoding": "json"})])
def test_a_damaged_record_is_repaired_and_counted_when_it_is_converted(lab, protocol, keys):
    def request(text, trace_id):
        bodies = [{"string_value": body} for body in ["before", text, "after"]]
        return generate.request(
            "logs", [{"body": bodies[0]}, {"body": bodies[1], "trace_id": trace_id}, {"body": bodies[2]}]
        )

    sink = lab.collector_sink(protocol)
    sender, weir = in_front_of(lab, exporter(protocol, sink.port, **keys))
    assert sender.send_bytes("logs", request("caf?", b"short").SerializeToString().replace(b"caf?", b"caf\xe9")) == OK
    assert_same(items([request("caf\ufffd", b"")]), sink.items())
    counted = Admin(weir).metrics()
    assert (counted("weir_repaired_strings_total"), counted("weir_repaired_ids_total")) == (1, 1)


def test_invalid_text_in_a_table_costs_no_other_record(lab):
    destination = lab.destination()
    stream = lab.otap_stream(lab.forwarder("weir", "otap", "grpc", destination.port))
    bodies = pa.array([b"before", b"caf\xe9", b"after"]).view(pa.string())
    assert stream.exchange(otap.Encoder().encode({otap.Table.LOGS: otap.log_table(bodies)})) == OK
    assert [plain(item.record.body) for item in destination.items()] == ["before", "caf\ufffd", "after"]


def test_bombs_and_growing_dictionaries_stop_at_their_limits(lab):
    lab.binary = tools.optimised_weir()  # A sanitizer's own memory would hide weir's.
    ports = {"http": lab.port(), "otap": lab.port()}
    nodes = {
        "http": config.receiver("http", ports["http"], max_request_body_size="4MiB"),
        "otap": config.receiver("otap", ports["otap"], max_decoding_message_size="4MiB", max_dictionary_size="4MiB"),
        "out": config.node("exporter:noop"),
    }
    weir = lab.weir(config.pipeline(nodes, [("http", "out"), ("otap", "out")]))
    zeros = protobuf_field(15, bytes(16 << 20))
    for encoding, bomb in [
        ("gzip", gzip.compress(zeros) * 64),
        ("zstd", pa.compress(zeros, "zstd", asbytes=True) * 64),
        ("snappy", pa.compress(zeros, "snappy", asbytes=True)),
    ]:
        assert (
            lab.sender(ports["http"], "http").send_bytes("logs", bomb, {"content-encoding": encoding}).http_status
            == 413
        )
        reply = raw_grpc_call(
            ports["otap"], otlp.SIGNALS["logs"].grpc_path, grpc_frame(bomb, True), {"grpc-encoding": encoding}
        )
        assert (reply.code, reply.retry_after_s) == (StatusCode.RESOURCE_EXHAUSTED, None)
    for codec in ["zstd", "lz4"]:
        bomb = otap.Encoder(compression=codec).encode({otap.Table.LOGS: otap.log_table(["x" * (100 << 20)])})
        reply = lab.otap_stream(ports["otap"]).exchange(bomb)
        assert (reply.code, "too large" in reply.message) == (StatusCode.INVALID_ARGUMENT, True)

    stream, encoder = lab.otap_stream(ports["otap"]), otap.Encoder(compression="zstd", emit_dictionary_deltas=True)
    entries, reply = [], OK
    while reply.ok and len(entries) < 100:
        entries.append(f"{len(entries):500000}")
        newest = pa.DictionaryArray.from_arrays(pa.array([len(entries) - 1], pa.uint16()), entries)
        reply = stream.exchange(encoder.encode({otap.Table.LOGS: otap.log_table(newest)}))
    assert (len(entries), reply.code, "dictionaries" in reply.message) == (9, StatusCode.UNAVAILABLE, True)
    assert weir.peak_mib() < 48
