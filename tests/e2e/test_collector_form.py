"""Configurations in the Collector's form: what they do under weir, beside what they do under the Collector."""

import base64
import contextlib
import http.client
import json
import signal
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from grpc import StatusCode

from harness import collector, config, generate, hec, otlp, tools
from harness.compare import assert_same, attributes, items
from harness.config import Json
from harness.destinations import Destination
from harness.lab import Lab
from harness.process import Process
from harness.waiting import poll_until

EXAMPLES = tools.ROOT / "tests/fuzz/corpus/collector"
TODAY = time.strftime("%b %e", time.gmtime())
LOGS = generate.typical("logs", 1, 5)[0]


def run(lab: Lab, form: Json, **env: str) -> Process:
    return lab.weir(lab.write(form), env=env)


def under_both(lab: Lab, make: Callable[[int, Json], Json], send: Callable[[int], object]) -> list[Destination]:
    """Runs make(port, exporters) under the Collector and then under weir, and returns their destinations."""
    destinations = []
    for start in (lab.collector, lambda form: run(lab, form)):
        destination, port = lab.destination(), lab.port()
        start(make(port, collector.exporter("grpc", destination.port)))
        send(port)
        destinations.append(destination)
    return destinations


def forwarding(lab: Lab, exporters: Json, listener: Json | None = None, **sections: Any) -> tuple[Json, int]:
    port = lab.port()
    return collector.chain(collector.receiver("grpc", port, **listener or {}), exporters, **sections), port


def get(port: int, path: str, **headers: str) -> tuple[Any, bytes]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.headers, response.read()


def refusal(lab: Lab, text: Json | str) -> tuple[Path, str]:
    file = lab.write(text)
    result = lab.run("-c", file, "--validate-and-exit")
    assert result.returncode == 1
    return file, result.stderr


def test_hec_with_acks_gives_the_collectors_records(lab: Lab) -> None:
    def make(port: int, exporters: Json) -> Json:
        keys = {"ack": {"extension": "ack"}, "hec_metadata_to_otel_attrs": {"index": "bucket"}}
        receivers = {"splunk_hec": {"endpoint": f"localhost:{port}", "access_token_passthrough": True} | keys}
        return collector.chain(receivers, exporters, signals=["logs", "metrics"], extensions={"ack": None})

    def send(port: int) -> None:
        client = hec.Client(port, channel=True)
        envelope = {"time": 1700000000.5, "host": "h", "index": "i", "sourcetype": "t"}
        for body in (
            hec.events("paid é", {"cart": ["a", 1.5], "ok": True}, fields={"user": "u1"}, **envelope),
            hec.events("metric", fields={"metric_name:load": 0.25, "cpu": "0"}, **envelope),
        ):
            client.wait_for_ack(client.post(body).json["ackId"])

    reference, destination = under_both(lab, make, send)
    assert destination.count() == 3
    assert_same(reference.items(), destination.items())


ACTIONS = [
    {"key": "tier", "action": "insert", "value": 2},
    {"key": "uid", "action": "insert", "value": "never"},
    {"key": "absent", "action": "update", "value": "never"},
    {"key": "text", "action": "UPSERT", "value": "007"},
    {"key": "empty", "action": "upsert", "value": ""},
    {"key": "copy", "action": "upsert", "from_attribute": "uid"},
    {"key": "user.email", "action": "extract", "pattern": "^(?P<user>[^@]+)@(?P<domain>.+)$"},
    {"key": "user.email", "action": "hash"},
    {"key": "copy", "action": "hash"},
    {"key": "duration_ms", "action": "convert", "converted_type": "string"},
    {"key": "text", "action": "convert", "converted_type": "int"},
    {"pattern": r"^code\.|^worker$", "action": "delete"},
]
SELECTIONS = {
    "logs": {
        "include": {"match_type": "regexp", "log_bodies": ["[a-m]"], "attributes": [{"key": "uid", "value": "[1-7]$"}]},
        "exclude": {"match_type": "strict", "log_severity_number": {"min": 13}, "attributes": [{"key": "event.id"}]},
    },
    "traces": {
        "include": {"match_type": "regexp", "services": ["a"], "span_names": ["v[0-2]$", "v4"]},
        "exclude": {
            "match_type": "strict",
            "span_kinds": ["SPAN_KIND_CLIENT"],
            "attributes": [{"key": "http.response.status_code", "value": 200}],
        },
    },
    "metrics": {"exclude": {"match_type": "regexp", "metric_names": ["measure1"]}},
}


def test_attributes_and_resource_give_the_collectors_records(lab: Lab) -> None:
    mark = [{"key": "chosen", "action": "insert", "value": True}]
    edits = [
        {"key": "service", "action": "upsert", "from_attribute": "service.name"},
        {"key": "host.name", "action": "delete"},
        {"key": "share", "action": "insert", "value": 0.5},
    ]
    processors = {"attributes": {"actions": ACTIONS}, "resource": {"attributes": edits}}
    processors |= {f"attributes/{name}": {"actions": mark} | keys for name, keys in SELECTIONS.items()}
    requests = [request for name in otlp.SIGNALS for request in generate.typical(name, 3, 60)]

    def make(port: int, exporters: Json) -> Json:
        ends = {"receivers": ["otlp"], "exporters": list(exporters)}
        pipelines = {
            name: ends | {"processors": [f"attributes/{name}", "attributes", "resource"]} for name in SELECTIONS
        }
        receivers = collector.receiver("grpc", port)
        return collector.service(pipelines, receivers=receivers, processors=processors, exporters=exporters)

    reference, destination = under_both(lab, make, lambda port: lab.sender(port).send_all(requests))
    assert_same(reference.items(), destination.items())
    for name in SELECTIONS:
        chosen = {
            "chosen" in str(item.record) for item in items(a.request for a in destination.arrivals if a.signal == name)
        }
        assert chosen == {True, False}, name


@pytest.mark.parametrize(
    ("protocol", "lines"),
    [
        (
            "rfc5424",
            [
                r'<163>1 2026-06-01T12:00:00.25+02:00 web shop 42 ID7 [a@1 x="1" y="\"\]"][b@1 z="2"] paid é',
                *(f"<{8 * level + level}>1 2026-06-01T12:00:00Z - - - - - level" for level in range(8)),
            ],
        ),
        ("rfc3164", [f"<34>{TODAY} 00:00:15 web su[7]: failed for root", f"<190>{TODAY} 00:00:16 web cron: ran"]),
    ],
)
def test_syslog_gives_the_collectors_records(lab: Lab, protocol: str, lines: list[str]) -> None:
    def make(port: int, exporters: Json) -> Json:
        constants = {"attributes": {"via": "tcp", "hostname": "unknown"}, "resource": {"site": "north"}}
        receiver = {"protocol": protocol, "tcp": {"listen_address": f"127.0.0.1:{port}"}} | constants
        return collector.chain({"syslog": receiver}, exporters, signals=["logs"])

    def send(port: int) -> None:
        with socket.create_connection(("127.0.0.1", port)) as stream:
            stream.sendall("".join(f"{line}\n" for line in lines).encode())

    results = []
    for destination in under_both(lab, make, send):
        destination.wait_until(lambda: destination.count() == len(lines))  # noqa: B023
        results.append(destination.items())
        for item in results[-1]:
            item.record.ClearField("observed_time_unix_nano")
    assert_same(*results)


def test_each_pipeline_gets_its_signal_its_processors_and_all_its_exporters(lab: Lab) -> None:
    port = lab.port()
    plain, marked, arrow = lab.destination(), lab.destination("http"), lab.destination("otap")
    file = lab.path("out.jsonl")
    a, b, c = (
        collector.exporter(*each) for each in [("grpc", plain.port), ("http", marked.port), ("otap", arrow.port)]
    )
    pipelines = {
        "logs": {"receivers": ["otlp"], "processors": ["memory_limiter", "batch"], "exporters": [*a, "debug", "nop"]},
        "logs/marked": {"receivers": ["otlp"], "processors": ["resource"], "exporters": [*b, "file"]},
        "traces": {"receivers": ["otlp"], "processors": ["batch"], "exporters": [*a, *c]},
    }
    processors = {
        "batch": {"timeout": "1h", "send_batch_size": 3, "send_batch_max_size": 3},
        "memory_limiter": {"check_interval": "1s", "limit_mib": 200},
        "resource": {"attributes": [{"key": "copy", "action": "insert", "value": "${NUMBER}"}]},
        "unused": {"token": "${env:NOT_SET}"},
    }
    exporters = a | b | c | {"debug": None, "nop": None, "file": {"path": str(file)}}
    form = collector.service(
        pipelines, receivers=collector.receiver("grpc", port), processors=processors, exporters=exporters
    )
    weir, sender, spans = run(lab, form, NUMBER="7"), lab.sender(port), generate.typical("traces", 1, 4)[0]

    assert sender.send(LOGS).ok
    assert sender.send(spans).ok
    assert sender.send(generate.typical("metrics", 1, 1)[0]).code == StatusCode.UNIMPLEMENTED
    assert_same(items([LOGS, spans]), plain.items())
    assert sorted(arrival.count for arrival in plain.arrivals) == [1, 2, 3, 3]
    assert [attributes(item.resource)["copy"] for item in marked.items()] == 5 * [7]
    assert_same(marked.items(), items([otlp.from_json("logs", file.read_text())]))
    assert arrow.count() == 4
    assert "timeout is shortened to 200ms" in weir.log
    weir.stop()
    assert "logs" in weir.stdout.read_text()


def test_arrow_and_guarded_http_reach_splunk_beside_a_health_check(lab: Lab) -> None:
    arrow, web, health = (lab.port() for _ in range(3))
    guard = {"auth": {"authenticator": "basicauth"}, "cors": {"allowed_origins": ["https://shop.example"]}}
    receivers = collector.receiver("otap", arrow) | collector.receiver("http", web, **guard)
    extensions = {
        "basicauth": {"htpasswd": {"file": str(lab.write("a:old\n", "htpasswd")), "inline": "a:b"}},
        "health_check": {"endpoint": f"localhost:{health}"},
    }
    with hec.Splunk(lab.port()) as splunk:
        exporters = {"splunk_hec": hec.exporter(splunk.port, index="main")["config"]}
        run(lab, collector.chain(receivers, exporters, {"batch": {"timeout": 0}}, ["logs"], extensions=extensions))
        assert lab.collector_sender("otap", arrow).send(LOGS).ok
        for pair, status in [(b"a:old", 401), (b"a:b", 200)]:
            headers = {"authorization": f"Basic {base64.b64encode(pair).decode()}"}
            assert lab.sender(web, "http").send(LOGS, headers).http_status == status
        bodies = 2 * [item.record.body.string_value for item in items([LOGS])]
        assert sorted((event["index"], event["event"]) for event in splunk.events()) == [
            ("main", b) for b in sorted(bodies)
        ]
    assert get(web, "/", Origin="https://shop.example")[0]["access-control-allow-origin"] == "https://shop.example"
    assert b"Server available" in get(health, "/")[1]


def test_a_signal_that_hec_has_no_pipeline_for_is_refused(lab: Lab) -> None:
    destination, port = lab.destination(), lab.port()
    receivers = {"splunk_hec": {"endpoint": f"127.0.0.1:{port}"}}
    run(lab, collector.chain(receivers, collector.exporter("grpc", destination.port), signals=["logs"]))
    assert hec.Client(port).post(hec.events("metric", fields={"metric_name:load": 1})).status == 400
    assert destination.arrivals == []


def test_a_queue_in_memory_bounds_requests_and_answers_only_after_a_retry_succeeds(lab: Lab) -> None:
    destination = lab.destination()
    keys = {"sending_queue": {"queue_size": 10, "num_consumers": 1}, "retry_on_failure": {"initial_interval": "1ms"}}
    form, port = forwarding(lab, collector.exporter("grpc", destination.port, **keys))
    run(lab, form)
    destination.hold()
    sender = lab.sender(port)
    replies = [sender.submit(LOGS) for _ in range(2)]
    for count in range(1, 4):
        arrivals = destination.wait_for(count)
        assert len(arrivals) == count
        assert not any(reply.done() for reply in replies)
        arrivals[-1].answer(otlp.UNAVAILABLE)
    destination.release()
    assert [reply.result().ok for reply in replies] == [True, True]
    assert destination.count() == 10


def test_a_queue_with_storage_answers_from_disk_and_outlives_a_restart(lab: Lab) -> None:
    destination = lab.destination(started=False)
    exporters = collector.exporter("grpc", destination.port, sending_queue={"storage": "file_storage"})
    form, port = forwarding(lab, exporters, extensions={"file_storage": {"directory": str(lab.path("storage"))}})
    first = run(lab, form)
    assert lab.sender(port).send(LOGS).ok
    first.stop()
    destination.start()
    run(lab, form)
    destination.wait_until(lambda: destination.count() == 5)
    assert_same(items([LOGS]), destination.items())


def test_extensions_guard_the_receiver_and_set_the_exporters_headers(lab: Lab) -> None:
    edits = [
        {"key": "x-org", "from_context": "tenant", "default_value": "nobody"},
        {"key": "x-kept", "action": "insert", "value": "new"},
        {"key": "X-Changed", "action": "update", "value": "new"},
        {"key": "x-absent", "action": "update", "value": "new"},
        {"key": "x-gone", "action": "delete"},
    ]
    extensions = {
        "bearertokenauth": {"filename": str(lab.write("let-me-in\n", "token"))},
        "basicauth": {"client_auth": {"username": "weir", "password": "${PASSWORD}"}},
        "headers_setter": {"headers": edits, "additional_auth": "basicauth"},
    }
    destination = lab.destination("http")
    headers = dict.fromkeys(["x-kept", "x-changed", "x-gone"], "old")
    exporters = collector.exporter("http", destination.port, headers=headers, auth={"authenticator": "headers_setter"})
    listener = {"auth": {"authenticator": "bearertokenauth"}, "include_metadata": True}
    form, port = forwarding(lab, exporters, listener, extensions=extensions)
    run(lab, form, PASSWORD="a: b")

    sender, token = lab.sender(port), {"authorization": "Bearer let-me-in"}
    assert (
        sender.send(LOGS).code == sender.send(LOGS, {"authorization": "Bearer no"}).code == StatusCode.UNAUTHENTICATED
    )
    assert sender.send(LOGS, token | {"tenant": "acme", "x-other": "1"}).ok
    assert sender.send(LOGS, token).ok
    for arrival, tenant in zip(destination.arrivals, ["acme", "nobody"], strict=True):
        sent = {name: value for name, value in arrival.headers.items() if name.startswith(("x-", "auth", "tenant"))}
        basic = f"Basic {base64.b64encode(b'weir:a: b').decode()}"
        assert sent == {"x-org": tenant, "x-kept": "old", "x-changed": "new", "authorization": basic}


def test_grpc_uses_tls_unless_told_otherwise_and_trusts_the_named_authority(lab: Lab) -> None:
    authority = lab.authority()
    secure, plain = lab.destination(identity=authority.issue("server")), lab.destination()
    for destination, tls, delivered in [
        (plain, {}, False),
        (secure, {}, False),
        (secure, {"ca_file": str(authority.ca), "insecure": True}, True),
    ]:
        exporter = {"endpoint": f"dns:///127.0.0.1:{destination.port}", "retry_on_failure": {"enabled": False}}
        form, port = forwarding(lab, {"otlp": exporter | ({"tls": tls} if tls else {})})
        run(lab, form)
        assert lab.sender(port).send(LOGS).ok == delivered
        assert bool(destination.arrivals) == delivered


def test_sighup_reloads_either_form_and_survives_a_bad_one(lab: Lab) -> None:
    port, destinations = lab.port(), [lab.destination() for _ in range(3)]
    first, last = (
        collector.chain(collector.receiver("grpc", port), collector.exporter("grpc", destinations[i].port))
        for i in (0, 2)
    )
    native = config.chain(config.receiver("grpc", port), config.exporter("grpc", destinations[1].port))
    file = lab.write(first)
    weir = lab.weir(file)
    bad = collector.chain({"jaeger": None}, {"nop": None})
    for form, message in [(bad, "reload failed.*jaeger"), (native, "generation 1"), (last, "generation 2")]:
        file.write_text(json.dumps(form))
        weir.send_signal(signal.SIGHUP)
        weir.wait_for_log(message)
        assert lab.sender(port).send(LOGS).ok
    assert [destination.count() for destination in destinations] == [5, 5, 5]


UNSUPPORTED = """\
receivers:
  otlp:
    protocols:
      grpc:
        tls: {cert_file: a, key_file: b, min_version: "1.3"}
        auth: {authenticator: oidc}
        endpont: localhost:1
  jaeger:
  zipkin:
processors:
  tail_sampling:
  attributes:
    actions: [{key: a, action: insert, from_context: b}]
connectors:
  spanmetrics:
exporters:
  otlp: {endpoint: "${env:NOT_SET}", compression: snappy, headers: {key:hunter2}, auth: {token:hunter2}}
  file: {path: out, rotation: }
extensions:
  oidc:
service:
  extensions: [oidc]
  pipelines:
    traces: {receivers: [otlp, jaeger], processors: [tail_sampling, attributes, gone], exporters: [otlp, spanmetrics]}
    logs: {receivers: [otlp], processors: [attributes], exporters: [file]}
    profiles: {receivers: [otlp], exporters: [otlp]}
"""


def test_everything_unsupported_is_listed_once_with_its_line(lab: Lab) -> None:
    file, log = refusal(lab, UNSUPPORTED)
    found = [line.partition(f"{file}:")[2] for line in log.splitlines() if f"{file}:" in line]
    expected = [
        (5, "min_version is not supported"),
        (7, 'did you mean "endpoint"'),
        (8, "the receiver jaeger"),
        (11, "the processor tail_sampling"),
        (13, "from_context"),
        (15, "the connector spanmetrics"),
        (17, "NOT_SET"),
        (17, "this compression"),
        (17, "authenticator needs a value"),
        (17, 'a space after "token"'),
        (18, "rotation"),
        (20, "the extension oidc"),
        (24, "gone is not among the processors"),
        (26, "the pipeline profiles"),
    ]
    assert len(found) == len(expected), log
    for message, (line, words) in zip(found, expected, strict=True):
        assert message.startswith(f"{line}:")
        assert words in message
    assert "hunter2" not in log


@pytest.mark.parametrize(
    ("extensions", "auth", "message"),
    [
        ({}, {}, "authenticator needs a value"),
        ({}, {"authenticator": "basicauth"}, "not listed in service.extensions"),
        ({"basicauth": {"htpasswd": {"inline": ""}}}, {"authenticator": "basicauth"}, "has no htpasswd"),
        ({"bearertokenauth": {"tokens": []}}, {"authenticator": "bearertokenauth"}, "token needs a value"),
        ({"bearertokenauth": {"filename": "/dev/null"}}, {"authenticator": "bearertokenauth"}, "one line of text"),
        ({"bearertokenauth": {"token": "t", "header": "x"}}, {"authenticator": "bearertokenauth"}, "Authorization"),
        ({"ack": None}, {"authenticator": "ack"}, "cannot serve here"),
    ],
)
def test_a_broken_authenticator_never_leaves_a_port_open(lab: Lab, extensions: Json, auth: Json, message: str) -> None:
    form, _ = forwarding(lab, {"nop": None}, {"auth": auth}, extensions=extensions)
    assert message in refusal(lab, form)[1]


def test_telemetry_sets_the_log_and_the_port_for_metrics(lab: Lab) -> None:
    (form, _), port = forwarding(lab, {"nop": None}), lab.port()
    reader = {"pull": {"exporter": {"prometheus": {"host": "localhost", "port": port}}}}
    form["service"]["telemetry"] = {"logs": {"encoding": "json"}, "metrics": {"readers": [reader]}}
    assert isinstance(json.loads(run(lab, form).log.splitlines()[0]), dict)
    assert b"receiver/otlp" in get(port, "/metrics")[1]


def test_a_bad_value_is_reported_at_its_line_in_the_users_file(lab: Lab) -> None:
    text = (EXAMPLES / "gateway.yaml").read_text().replace("max_connection_age: 5m", "max_connection_age: soon")
    line = 1 + text[: text.index("soon")].count("\n")
    file, log = refusal(lab, text)
    assert f"{file}:{line}:" in log
    assert "soon" in log


@pytest.mark.parametrize("name", ["gateway", "kafka"])
def test_convert_prints_a_valid_native_form_with_no_secret(lab: Lab, name: str) -> None:
    env = {"TOKEN": "hunter2", "PASSWORD": "hunter2"}
    result = lab.run("config", "convert", EXAMPLES / f"{name}.yaml", env=env)
    assert result.returncode == 0
    assert "hunter2" not in result.stdout + result.stderr
    assert "${env:PASSWORD:-" in result.stdout
    assert lab.run("-c", lab.write(result.stdout), "--validate-and-exit", env=env).returncode == 0


def test_the_converted_form_says_what_senders_wait_for_and_runs_alike(lab: Lab) -> None:
    live, stored = lab.destination(), lab.destination()
    exporters = collector.exporter("grpc", live.port, auth={"authenticator": "bearertokenauth"})
    exporters |= collector.exporter("grpc", stored.port, sending_queue={"storage": "file_storage"})
    extensions = {
        "bearertokenauth": {"scheme": "$$", "token": f"${{FIRST}}-${{file:{lab.write('hunter2')}}}"},
        "file_storage": {"directory": str(lab.path("storage"))},
    }
    form, port = forwarding(lab, exporters, signals=["logs"], extensions=extensions)
    printed = lab.run("config", "convert", lab.write(form), env={"FIRST": "hunter1"}).stdout
    waits = f"otlp_grpc/{live.port}, otlp_grpc/{stored.port} (only its disk buffer)"
    assert printed.startswith(f"# receiver otlp: senders wait for\n#   logs: {waits}\n")
    assert "hunter" not in printed

    lab.weir(lab.write(printed), env={"FIRST": "later"})
    stored.hold()
    assert lab.sender(port).send(LOGS).ok
    assert live.arrivals[0].headers["authorization"] == "$ later-hunter2"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace(": ", ":\t").encode(),
    ],
    ids=["bom", "crlf", "utf-16", "no-final-newline", "tabs-after-colons"],
)
def test_a_file_as_people_save_it_converts_like_a_clean_one(lab: Lab, save: Callable[[str], bytes]) -> None:
    clean = EXAMPLES / "gateway.yaml"
    saved = lab.run("config", "convert", lab.write(save(clean.read_text())))
    assert (saved.returncode, saved.stdout) == (0, lab.run("config", "convert", clean).stdout)


def test_indenting_with_tabs_is_named(lab: Lab) -> None:
    assert (
        "tab" in refusal(lab, (EXAMPLES / "gateway.yaml").read_text().replace("\n  ", "\n\t"))[1].partition("yaml:")[2]
    )


@pytest.mark.parametrize("headers", [{"X-Zone": "a"}, [{"name": "X-Zone", "value": "a"}]])
def test_response_headers_and_heartbeats_carry_over(lab: Lab, headers: Any) -> None:
    port, probe = lab.port(), lab.port()
    with hec.Splunk(lab.port()) as splunk:
        receivers = {"splunk_hec": {"endpoint": f"127.0.0.1:{port}", "response_headers": headers}}
        beats = {"interval": "10ms", "startup": True}
        form = collector.chain(receivers, {"splunk_hec": hec.exporter(splunk.port, heartbeat=beats)["config"]})
        form["extensions"] = {"health_check": {"endpoint": f"127.0.0.1:{probe}", "response_headers": headers}}
        form["service"] |= {"extensions": ["health_check"], "pipelines": {"logs": form["service"]["pipelines"]["logs"]}}
        run(lab, form)
        assert get(port, f"{hec.PREFIX}/health")[0]["x-zone"] == get(probe, "/")[0]["x-zone"] == "a"
        poll_until(lambda: len(splunk.posts) > 1)
        assert {event["sourcetype"] for event in splunk.events()} == {"heartbeat"}
