"""The HEC receiver's routes, codes and limits, and the request shapes of clients that cannot be run here."""

import base64
import gzip
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from harness import config, hec
from harness.compare import attributes, plain
from harness.hec import TOKEN, Client, events
from harness.otlp import UNAVAILABLE, Reply
from harness.waiting import poll_until

SUCCESS = {"text": "Success", "code": 0}


@pytest.fixture
def sink(lab):
    return lab.destination()


@pytest.fixture
def start(lab, sink):
    """Starts weir with these receiver keys, and returns its port."""

    def start(acks=False, policies=None, exporter=None, **keys):
        port = lab.port()
        source = hec.receiver(port, **keys | ({"ack_extension": "ack"} if acks else {}))
        more = ({"extensions": hec.ack_extension()} if acks else {}) | ({"policies": policies} if policies else {})
        lab.weir(config.chain(source, config.exporter("grpc", sink.port, **exporter or {}), **more))
        return port

    return start


def bodies(sink):
    return [plain(item.record.body) for item in sink.items()]


def test_every_route_answers_under_each_of_its_names(start, sink):
    client = Client(start())
    for path in ["", "/", "/event", "/event/1.0", "/1.0"]:
        assert client.post(events(path or "bare"), path).json == SUCCESS
    for path in ["/raw", "/raw/1.0"]:
        assert client.post(path, path).json == SUCCESS
    assert bodies(sink) == ["bare", "/", "/event", "/event/1.0", "/1.0", "/raw", "/raw/1.0"]
    for path in ["/health", "/health/1.0"]:
        assert client.request("GET", path).json == {"text": "HEC is healthy", "code": 17}
    assert (client.request("HEAD", "/health").status, client.request("HEAD", "/health").body) == (200, b"")
    assert client.post(events("x"), "/s2s").codes == (404, 404)
    wrong = client.request("GET", "/event")
    assert (wrong.codes, wrong.headers["allow"]) == ((405, 405), "POST,OPTIONS")
    assert client.post('{"acks":[1]}', "/ack").codes == (400, 14)


def test_the_collectors_keys_move_routes_and_rename_attributes(start, sink):
    names = {"host": "machine", "index": "bucket"}
    keys = {"raw_path": f"{hec.PREFIX}/text", "splitting": "none", "access_token_passthrough": True}
    client = Client(start(hec_metadata_to_otel_attrs=names, **keys))
    assert client.post("a\nb", "/text?host=h%201&index=i&source=s&time=1700000000.25").json == SUCCESS
    [item] = sink.items()
    assert (plain(item.record.body), item.record.time_unix_nano) == ("a\nb", 1700000000250000000)
    expected = {"machine": "h 1", "bucket": "i", "com.splunk.source": "s", "com.splunk.hec.access_token": TOKEN}
    assert attributes(item.resource) == expected


def test_tokens_get_splunks_codes_and_never_reach_the_log(lab, start, sink):
    port, body = start(tokens=["other", TOKEN]), events("x")
    anonymous = Client(port, token=None)
    assert anonymous.post(body).codes == (401, 2)
    assert anonymous.post(body, Authorization=f"Bearer {TOKEN}").codes == (401, 3)
    assert Client(port, token=TOKEN + "x").post(body).codes == (403, 4)
    assert anonymous.post(body, f"/event?token={TOKEN}").codes == (400, 16)
    assert anonymous.request("GET", "/health", Authorization="Splunk wrong").codes == (200, 17)
    assert sink.arrivals == []
    basic = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    assert anonymous.post(body, Authorization=f"Basic {basic}").json == Client(port).post(body).json == SUCCESS
    assert TOKEN not in lab.processes[0].log

    by_query = Client(start(tokens=[TOKEN], allow_query_token=True), token=None)
    assert by_query.post(body, f"/event?token={TOKEN}").json == SUCCESS
    assert by_query.post(body, "/event?token=wrong").codes == (403, 4)


def test_a_browser_may_send_and_every_answer_has_the_response_headers(start):
    cors = {"allowed_origins": ["https://shop.example"], "allowed_headers": ["Authorization"]}
    port = start(tokens=[TOKEN], cors=cors, response_headers={"Strict-Transport-Security": "max-age=60"})
    page = {"Origin": "https://shop.example"}
    wishes = {"Access_Control_Request_Method": "POST", "Access_Control_Request_Headers": "authorization"}
    answers = [
        Client(port, token=None).request("OPTIONS", "/event", **page, **wishes),
        Client(port).post(events("x"), **page),
        Client(port, token="wrong").post(events("x"), **page),
        Client(port).post("x", "/nowhere", **page),
    ]
    assert [answer.status for answer in answers] == [204, 200, 403, 404]
    assert {answer.headers["access-control-allow-origin"] for answer in answers} == {"https://shop.example"}
    assert {answer.headers["strict-transport-security"] for answer in answers} == {"max-age=60"}
    assert Client(port, token=None).request("OPTIONS", "/event").status == 200  # Docker's, which is no preflight.


def test_a_poll_that_cannot_be_read_is_no_4xx_which_vector_would_take_for_delivery(start):
    client = Client(start(acks=True), channel=True)
    for encoding in ["gzip", "br"]:
        assert client.post('{"acks":[1]}', "/ack", Content_Encoding=encoding).codes == (503, 9)


def test_tls(lab, start, sink):
    identity = lab.authority().issue("weir")
    assert Client(start(tls=identity.files), ca=identity.ca).post(events("secret")).json == SUCCESS
    assert bodies(sink) == ["secret"]


def test_64_bit_integers_and_nanoseconds_arrive_exactly_in_logs_and_metrics(start, sink):
    big = 2**63 - 1
    log = f'{{"time":1700000000.123456789,"event":{{"id":{big}}},"fields":{{"n":-{big}}}}}'
    metric = f'{{"time":"1700000000123456789","event":"metric","fields":{{"metric_name:m":{big},"cpu":3}}}}'
    assert Client(start()).post(log + metric).json == SUCCESS
    logs, metrics = sorted((item.record for item in sink.items()), key=lambda record: type(record).__name__)
    assert (logs.time_unix_nano, plain(logs.body), attributes(logs)) == (1700000000123456789, {"id": big}, {"n": -big})
    [point] = metrics.gauge.data_points
    assert (point.time_unix_nano, point.as_int, attributes(point)) == (1700000000123456789, big, {"cpu": "3"})


def test_a_request_with_no_id_gets_the_outcome_of_all_its_data(start, sink):
    client = Client(start())
    sink.script += [Reply(StatusCode.UNAVAILABLE, "later", retry_after_s=6.5)]
    busy = client.post(events("a"))
    assert (busy.codes, busy.headers["retry-after"]) == ((503, 9), "7")
    assert "later" in busy.headers["x-weir-reason"]
    sink.script += [Reply(StatusCode.INVALID_ARGUMENT, "never\r\nX-Forged: 1"), Reply(rejected=1)]
    refused = client.post(events("a"))
    assert (refused.codes, "x-forged" in refused.headers) == ((400, 6), False)
    assert client.post(events("a", "b")).codes == (400, 6)
    sink.policy = lambda arrival: UNAVAILABLE if arrival.signal == "metrics" else Reply()
    assert client.post(events("a") + '{"fields":{"metric_name:m":1}}').codes == (503, 9)


def test_a_wait_ends_at_the_timeout(start, sink):
    sink.hold()
    assert Client(start(timeout="50ms")).post(events("a")).codes == (503, 9)


@pytest.mark.parametrize("channel", [False, True])
def test_a_bad_event_gets_its_code_and_index_once_those_before_it_are_delivered(start, sink, channel):
    client = Client(start(acks=True), channel=channel)
    cases = {'{"event":': 6, '{"x":1}': 12, '{"event":""}': 13, '{"event":"x","fields":1}': 15}
    for bad, code in cases.items():
        sink.arrivals.clear()
        answer = client.post(events("a", "b") + bad + events("dropped"))
        assert (answer.codes, answer.json["invalid-event-number"], bodies(sink)) == ((400, code), 2, ["a", "b"])
        assert "ackId" not in answer.json
        assert answer.headers["x-weir-reason"].startswith("event 2: ")
    sink.always(UNAVAILABLE)
    assert client.post(events("a") + "{").json == {"text": "Server is busy", "code": 9}


def test_a_long_line_is_kept_whole_up_to_the_body_limit(start, sink):
    limit = 3 << 20
    client = Client(start(max_request_body_size=limit))
    assert client.post("x" * (limit - 2) + "\ny", "/raw").json == SUCCESS
    assert client.post(gzip.compress(b"x" * (limit + 1)), "/raw", Content_Encoding="gzip").codes == (413, 413)
    assert bodies(sink) == ["x" * (limit - 2), "y"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_refused_by_name_rather_than_delivered_garbled(start, sink, encoding):
    client = Client(start(acks=True), channel=True)
    for path in ["/raw", "/event"]:
        answer = client.post(("\ufeff" + events("é")).encode(encoding), path)
        assert (answer.codes, "ackId" in answer.json) == ((400, 6), False)
        assert "UTF-16" in answer.headers["x-weir-reason"]
    assert sink.arrivals == []


def test_gzip_may_have_several_members_and_a_broken_stream_is_refused_whole(start, sink):
    client = Client(start())
    whole = gzip.compress(b"a\n") + gzip.compress(b"".join(b"%d\n" % n for n in range(5000)))
    for broken in [whole[:-20], whole[:-1], whole[:-5] + b"x" + whole[-4:], whole + b"junk", b"a\n"]:
        assert client.post(broken, "/raw", Content_Encoding="gzip").codes == (400, 6)
    assert client.post(whole, "/raw", Content_Encoding="br").codes == (415, 415)
    assert sink.arrivals == []
    assert client.post(whole, "/raw", Content_Encoding="gzip").json == SUCCESS
    assert sink.count() == 5001


def test_health_reports_backpressure_and_polls_still_pass(start, sink):
    port = start(acks=True, policies={"channel_capacity": {"pdata": 1}}, exporter={"max_in_flight": 1})
    client = Client(port, channel=True)
    delivered = client.send("first")
    sink.wait_until(lambda: sink.count() == 1)
    sink.hold()
    client.send("held by the destination")
    sink.wait_for(2)
    client.send("queued")
    assert client.request("GET", "/health").codes == (503, 18)
    assert client.poll([delivered]) == {delivered}
    assert client.post(events("no room")).codes == (503, 9)
    sink.release()
    poll_until(lambda: client.request("GET", "/health").status == 200)


def test_shutdown_answers_a_request_that_is_waiting(lab, start, sink):
    sink.hold()
    client = Client(start())
    with ThreadPoolExecutor() as workers:
        answer = workers.submit(client.post, events("a"))
        sink.wait_for()
        stopped = workers.submit(lab.processes[0].stop)
        lab.processes[0].wait_for_log("drain|shutting down|stopping")
        sink.release()
        assert (answer.result().json, stopped.result()) == (SUCCESS, None)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ack_extension": "akc"}, "akc"),
        ({"raw_path": "raw"}, "must be a path"),
        ({"response_headers": {"X-A": "b\r\nX-Forged: 1"}}, "line break"),
        ({"response_headers": {"Content-Type": "text/html"}}, "its own 'content-type'"),
        ({"auth": {"authenticator": "x"}}, "tokens"),
    ],
)
def test_a_bad_setting_is_named(lab, keys, message):
    file = lab.write(config.chain(hec.receiver(lab.port(), **keys), config.node("exporter:noop")))
    result = lab.run("-c", file, "--validate-and-exit")
    assert result.returncode != 0
    assert message in result.stderr


# The shapes of particular clients.


def test_docker_checks_with_options_and_takes_a_new_channel_for_each_request(start, sink):
    port = start(acks=True, tokens=[TOKEN])
    check = Client(port, token=None).request("OPTIONS", "/event/1.0")
    assert (check.status, check.body, check.headers["allow"]) == (200, b"", "POST,OPTIONS")
    line = {"line": "hello", "source": "stdout", "tag": "0123abcd"}
    for _ in range(3):
        assert Client(port, channel=True).post(events(line, time="1700000000.000001"), "/event/1.0").status == 200
    sink.wait_until(lambda: sink.count() == 3)
    assert bodies(sink) == [line] * 3
    assert sink.items()[0].record.time_unix_nano == 1700000000000001000


def test_firehose_probes_with_an_empty_body_and_polls_for_an_id_it_never_had(start):
    client = Client(start(acks=True), channel=True)
    for path in ["/event", "/raw"]:
        assert client.post("", path).body == b'{"text":"No data","code":5}'
    assert client.post('{"acks":[100000]}', "/ack").body == b'{"acks":{"100000":false}}'


def test_kafka_connect_posts_to_the_bare_prefix_and_takes_no_cookie_or_extra_key(start, sink):
    client = Client(start(acks=True), channel=True)
    kind = "application/json; profile=urn:splunk:event:1.0; charset=utf-8"
    sent = client.post(
        events("Splunk HEC Configuration Check", index="", source="kafka-connect"), "", Content_Type=kind
    )
    assert list(sent.json) == ["text", "code", "ackId"]
    sink.wait_until(lambda: sink.count() == 1)
    polled = client.post(json.dumps({"acks": [sent.json["ackId"]]}), "/ack")
    assert list(polled.json) == ["acks"]
    assert "set-cookie" not in {*sent.headers, *polled.headers}
    assert attributes(sink.items()[0].resource) == {"com.splunk.source": "kafka-connect"}


def test_syslog_ngs_presets_put_defaults_in_the_query_and_call_the_body_a_form(start, sink):
    client, form = Client(start()), "application/x-www-form-urlencoded"
    assert client.post("a+b%20c\nd", f"/raw/1.0?channel={uuid.uuid4()}", Content_Type=form).json == SUCCESS
    body = events("e") + "\n" + events("f", index="own")
    assert client.post(body, "/event/1.0?index=main&sourcetype=nix:syslog", Content_Type=form).json == SUCCESS
    assert bodies(sink) == ["a+b%20c", "d", "e", "f"]
    assert [attributes(item.resource) for item in sink.items()[2:]] == [
        {"com.splunk.index": index, "com.splunk.sourcetype": "nix:syslog"} for index in ["main", "own"]
    ]
