"""Real HEC clients, unchanged, and the Collector as a client and as a reference."""

import json
import logging
import sys
import uuid

import pytest

from harness import collector, config, generate, hec, tools
from harness.compare import assert_same, attributes, plain
from harness.hec import TOKEN
from harness.otlp import UNAVAILABLE
from harness.waiting import poll_until


@pytest.fixture
def sink(lab):
    return lab.destination()


@pytest.fixture
def port(lab, sink):
    port = lab.port()
    source = hec.receiver(port, tokens=[TOKEN], ack_extension="ack")
    lab.weir(config.chain(source, config.exporter("grpc", sink.port), extensions=hec.ack_extension()))
    return port


def bodies(sink):
    return [plain(item.record.body) for item in sink.items()]


def output_of(process):
    assert process.wait() == 0, process.log
    return process.stdout.read_text()


def test_curl(lab, sink, port):
    url, curl = f"http://127.0.0.1:{port}{hec.PREFIX}", (tools.require("curl"), "--silent")
    lines = lab.write("".join(f"line {n}\n" for n in range(100_000)))  # Large enough for Expect: 100-continue.
    for arguments in [
        (url, "-H", f"Authorization: Splunk {TOKEN}", "-d", '{"event": "hello"}'),
        (f"{url}/raw", "-u", f"x:{TOKEN}", "--data-binary", f"@{lines}"),
    ]:
        assert output_of(lab.spawn(*curl, *arguments)) == '{"text":"Success","code":0}'
    assert bodies(sink) == ["hello", *lines.read_text().splitlines()]


def test_splunk_logging_for_node_delivers_and_sees_a_refusal(lab, sink, port):
    script = """
        const logger = new (require("splunk-logging").Logger)({token: process.argv[1], url: process.argv[2]});
        logger.error = (error) => console.log(`error ${error.code}`);
        logger.send({message: {user: "é", n: 7}, severity: "warn", metadata: {source: "app"}});
    """
    run = (tools.require("node"), "-e", script, TOKEN, f"http://127.0.0.1:{port}")
    env = {"NODE_PATH": str(tools.node_modules())}
    assert output_of(lab.spawn(*run, env=env)) == ""
    [item] = sink.items()
    assert plain(item.record.body) == {"message": {"user": "é", "n": 7}, "severity": "warn"}
    assert attributes(item.resource)["com.splunk.source"] == "app"
    assert item.record.time_unix_nano > 1.7e18
    sink.always(UNAVAILABLE)
    assert output_of(lab.spawn(*run, env=env)) == "error 9\n"


def test_splunk_handler_for_python_retries_until_delivery(lab, sink, port):
    script = f"""if True:
        import logging, splunk_handler
        logging.getLogger("app").addHandler(splunk_handler.SplunkHandler(
            "127.0.0.1", {port}, "{TOKEN}", "main", protocol="http", verify=False, flush_interval=0))
        logging.getLogger("app").warning("disk %d%% full", 91)
    """
    sink.script.append(UNAVAILABLE)
    output_of(lab.spawn(sys.executable, "-c", script))
    [item] = sink.items()
    assert (plain(item.record.body), attributes(item.resource)["com.splunk.index"]) == ("disk 91% full", "main")
    assert len(sink.arrivals) == 2


def test_splunk_data_sender_for_python_polls_until_delivery(sink, port, monkeypatch, caplog):
    from splunk_data_sender import SplunkSender

    monkeypatch.setenv("no_proxy", "*")
    sender = SplunkSender("127.0.0.1", TOKEN, protocol="http", port=port, verify=False, channel=str(uuid.uuid4()))
    assert sender.get_health()
    sink.hold()
    ack_id = sender.send_data(["one", "two"])["ackId"]
    sink.wait_for()
    assert sender.send_acks([ack_id])["acks"] == {str(ack_id): False}
    sink.release()
    poll_until(lambda: sender.send_acks([ack_id])["acks"][str(ack_id)])
    assert bodies(sink) == ["one", "two"]
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


def test_syslog_ng_sends_text_and_events(lab, sink, port):
    root, lines = tools.syslog_ng(), [f'line {n} with "quotes" & a + sign' for n in range(25)]
    common = f'headers("Authorization: Splunk {TOKEN}") batch-lines(10) batch-timeout(50)'
    url, source = f"http://127.0.0.1:{port}{hec.PREFIX}", lab.write("\n".join(lines) + "\n")
    settings = f"""@version: 3.38
        log {{
            source {{ file("{source}" flags(no-parse)); }};
            destination {{ http(url("{url}/raw/1.0?sourcetype=raw") body("$MSG") {common}); }};
            destination {{ http(url("{url}/event/1.0?sourcetype=json") {common}
                                body("$(format-json event=$MSG time=$UNIXTIME)")); }};
        }};
    """
    [modules] = (root / "usr/lib/syslog-ng").glob("3.*")
    files = ("-f", lab.write(settings), "-R", lab.path("persist"), "-p", lab.path("pid"), "-c", lab.path("ctl"))
    flags = ("--foreground", "--stderr", "--no-caps", f"--module-path={modules}")
    lab.spawn(root / "usr/sbin/syslog-ng", *flags, *files, env={"LD_LIBRARY_PATH": str(modules.parent)})
    sink.wait_until(lambda: sink.count() == 2 * len(lines))
    for kind in ["raw", "json"]:
        got = [item for item in sink.items() if attributes(item.resource)["com.splunk.sourcetype"] == kind]
        assert [plain(item.record.body) for item in got] == lines


def test_the_collectors_exporter_gets_the_outcome(lab, sink, port):
    front = lab.port()
    settings = {"endpoint": f"http://127.0.0.1:{port}", "token": TOKEN}
    settings |= {"sending_queue": {"enabled": False}, "retry_on_failure": {"enabled": False}}
    lab.collector(collector.chain(collector.receiver("grpc", front), {"splunk_hec": settings}))
    sender, [logs] = lab.sender(front), generate.typical("logs", 1, 200)
    sender.send_all([logs])
    sent = [record.body.string_value for r in logs.resource_logs for s in r.scope_logs for record in s.log_records]
    assert sorted(bodies(sink)) == sorted(sent)

    gauge = {"name": "load", "gauge": {"data_points": [{"as_double": 0.5}]}}
    sender.send_all([generate.request("metrics", [gauge])])
    metric = sink.items()[-1].record
    assert (metric.name, metric.gauge.data_points[0].as_double) == ("load", 0.5)
    sink.always(UNAVAILABLE)
    assert not sender.send(logs).ok


def test_the_collectors_receiver_gives_the_same_records(lab, sink, port):
    """Integers are left out of logs, since the Collector makes doubles of them."""
    reference, other = lab.destination(), lab.port()
    receivers = {"splunk_hec": {"endpoint": f"127.0.0.1:{other}"}}
    lab.collector(collector.chain(receivers, collector.exporter("grpc", reference.port), signals=["logs", "metrics"]))
    origin = {"host": "h", "source": "s", "sourcetype": "t", "index": "i", "time": 1700000000.5}
    sent = [
        origin | {"event": "text é \U0001f600\n", "fields": {"b": "x", "a": [1.5, "y", True], "none": None}},
        {"event": {"nested": {"list": [0.25, None, {}]}, "ok": False}, "host": "other", "time": "1700000000"},
        {"event": ["a"], "time": 1700000000000, "unknown": 1},
        origin | {"event": "metric", "fields": {"metric_name": "one", "_value": 3, "cpu": 1, "up": True}},
        {"time": 1700000000, "fields": {"metric_name:two": "1.5", "metric_name:three": 2.5, "zone": "z"}},
    ]
    for client in (hec.Client(port), hec.Client(other)):
        assert client.post("\n".join(map(json.dumps, sent))).status == 200
        assert client.post("one\r\ntwo\n", "/raw?host=h&index=i&time=1700000000").status == 200
    assert_same(reference.items(), sink.items())
