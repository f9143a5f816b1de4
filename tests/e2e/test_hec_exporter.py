"""The HEC exporter: its events beside the Collector's, what each answer means, and chained acks."""

import json

import pytest
from grpc import StatusCode

from harness import collector, config, generate, hec
from harness.compare import plain
from harness.otlp import UNAVAILABLE
from harness.proxy import Proxy

ACKS = {"enabled": True, "query_interval": "5ms"}
SHORT_DRAIN = {"engine": {"drain_timeout": "10ms"}}


@pytest.fixture
def splunk(lab):
    with hec.Splunk(lab.port()) as splunk:
        yield splunk


@pytest.fixture
def start(lab, splunk):
    """Starts weir with these exporter keys, and returns an OTLP sender."""

    def start(**keys):
        port = lab.port()
        lab.weir(config.chain(config.receiver("grpc", port), hec.exporter(splunk.port, **keys)))
        return lab.sender(port)

    return start


def logs(*bodies, **resource):
    return generate.request("logs", [{"body": generate.any_value(body)} for body in bodies], resource)


def comparable(events):
    """The Collector rounds times to milliseconds, and sends empty `fields` as none."""
    for event in events:
        assert event.pop("time") > 1e9
        event["fields"] = event.get("fields", {})
    return sorted(events, key=lambda event: json.dumps(json.loads(json.dumps(event), parse_int=float), sort_keys=True))


@pytest.mark.parametrize("signal", ["logs", "traces", "metrics"])
def test_events_are_those_of_the_collector(lab, start, splunk, signal):
    keys, requests, front = {"source": "s", "index": "i"}, generate.typical(signal, 2, 60), lab.port()
    start(**keys).send_all(requests)
    with hec.Splunk(lab.port()) as reference:
        settings = hec.exporter(reference.port, **keys)["config"] | {"sending_queue": {"enabled": False}}
        lab.collector(collector.chain(collector.receiver("grpc", front), {"splunk_hec": settings}))
        lab.sender(front).send_all(requests)
        assert comparable(splunk.events()) == comparable(reference.events()) != []
    post = splunk.posts[0]
    assert (post.path, post.headers["authorization"]) == (hec.PREFIX, f"Splunk {hec.TOKEN}")
    assert post.headers["content-encoding"] == "gzip"


def test_events_go_through_the_proxy_of_the_environment(lab, splunk):
    port, node = lab.port(), hec.exporter(splunk.port, endpoint=f"http://splunk.test:{splunk.port}")
    with Proxy(lab.port()) as proxy:
        lab.weir(
            config.chain(config.receiver("grpc", port), node), env={"HTTP_PROXY": f"http://127.0.0.1:{proxy.port}"}
        )
        assert lab.sender(port).send(logs("tunnelled")).ok
        assert proxy.requests == [f"CONNECT splunk.test:{splunk.port}"]
    assert [event["event"] for event in splunk.events()] == ["tunnelled"]


def test_a_token_in_the_data_is_used_and_not_sent_as_a_field(start, splunk):
    request = logs("a", **{"com.splunk.hec.access_token": "theirs"})
    request.MergeFrom(logs("b"))
    assert start(disable_compression=True).send(request).ok
    assert [post.headers["authorization"] for post in splunk.posts] == ["Splunk theirs", f"Splunk {hec.TOKEN}"]
    assert b"theirs" not in splunk.posts[0].body
    assert "content-encoding" not in splunk.posts[0].headers


def test_raw_export_is_cut_to_size_and_halved_if_the_destination_wants_less(start, splunk):
    sender = start(export_raw=True, max_content_length_logs=8)
    assert sender.send(logs("one", "two", "three")).ok
    assert [(post.path, post.body) for post in splunk.posts] == [
        (f"{hec.PREFIX}/raw", body) for body in [b"one\ntwo\n", b"three\n"]
    ]
    splunk.script.append((413, "too large"))
    assert sender.send(logs("a", "b")).ok
    assert sorted(post.body for post in splunk.posts[3:]) == [b"a\n", b"b\n"]


def test_what_hec_cannot_carry_or_refuses_is_reported_as_rejected(start, splunk):
    sender = start(max_event_size=100, max_content_length_logs=1)
    reply = sender.send(logs("sent", "", "x" * 100))
    assert (reply.code, reply.rejected) == (StatusCode.OK, 2)
    splunk.script.append((400, {"text": "Invalid data format", "code": 6}))
    reply = sender.send(logs("refused", "sent too"))
    assert (reply.code, reply.rejected) == (StatusCode.OK, 1)
    assert sender.send(logs("")).code == StatusCode.INVALID_ARGUMENT
    assert [event["event"] for event in splunk.events()] == ["sent", "refused", "sent too"]


def test_profiles_can_be_left_out(start, splunk):
    request = logs("profile")
    request.resource_logs[0].scope_logs[0].scope.name = "otel.profiling"
    sender = start(profiling_data_enabled=False)
    assert sender.send(request).ok
    request.MergeFrom(logs("log"))
    assert sender.send(request).ok
    assert [event["event"] for event in splunk.events()] == ["log"]


def test_only_a_fault_of_the_data_is_permanent(start, splunk):
    sender = start()
    for answer in [
        (403, {"text": "Invalid token", "code": 4}),
        (400, {"text": "Incorrect index", "code": 7}),
        (400, {"text": "Data channel is missing", "code": 10}),
        (400, "<p>The plain HTTP request was sent to HTTPS port"),
        (404, "<p>Not found"),
        (500, {"text": "Internal server error", "code": 8}),
        (200, "<p>Please log in"),
        (200, {"text": "HEC is healthy", "code": 17}),
    ]:
        splunk.script.append(answer)
        assert sender.send(logs("x")).code == StatusCode.UNAVAILABLE, answer
    splunk.script.append((503, {"text": "Server is busy", "code": 9}, {"Retry-After": "7"}))
    assert sender.send(logs("x")).retry_after_s == 7
    splunk.script.append((400, {"text": "Incorrect index", "code": 7}))
    assert sender.send(logs("x", **{"com.splunk.index": "its own"})).code == StatusCode.INVALID_ARGUMENT


def test_a_batch_settles_only_when_all_its_ids_are_true_whatever_else_polls_get(start, splunk):
    sender = start(acknowledgements=ACKS, max_content_length_logs=1)
    splunk.poll_script += [(400, {"text": "ACK is disabled", "code": 14}), (200, "<p>Hello"), (200, {"code": 0})]
    splunk.indexed = {0}
    reply = sender.submit(logs("a", "b"))
    splunk.wait_for_polls(6)
    assert not reply.done()
    splunk.indexed = {1}
    assert reply.result().ok
    assert len({post.headers["x-splunk-request-channel"] for post in splunk.posts + splunk.polls}) == 1


def test_batches_that_wait_for_ids_do_not_hold_up_others(start, splunk):
    sender = start(acknowledgements=ACKS | {"max_pending_acks": 4}, max_in_flight=1)
    replies = [sender.submit(logs(f"{n}")) for n in range(7)]
    hec.poll_until(lambda: len(splunk.posts) == 5)
    splunk.wait_for_polls(4)
    assert len(splunk.posts) == 5
    splunk.indexed = set(range(7))
    assert all(reply.result().ok for reply in replies)


def test_no_id_or_no_true_in_time_is_a_retryable_nack(start, splunk):
    sender = start(acknowledgements=ACKS | {"timeout": "50ms"})
    assert "did not acknowledge" in sender.send(logs("x")).message
    splunk.script.append((200, {"text": "Success", "code": 0}))
    reply = sender.send(logs("x"))
    assert (reply.code, "no ack id" in reply.message) == (StatusCode.UNAVAILABLE, True)


def test_a_destination_that_restarts_its_ids_acks_nothing_from_before(start, splunk):
    sender = start(acknowledgements=ACKS)
    lost = sender.submit(logs("lost in the restart"))
    splunk.wait_for_polls()
    splunk.next_ids.clear()
    assert sender.send(logs("gets the same id")).code == lost.result().code == StatusCode.UNAVAILABLE
    splunk.indexed = {0}
    assert sender.send(logs("on a new channel")).ok
    assert len({post.headers["x-splunk-request-channel"] for post in splunk.posts}) == 2


def test_a_true_is_doubted_if_a_post_with_no_answer_could_have_taken_its_id(start, splunk):
    sender = start(acknowledgements=ACKS)
    lost = sender.submit(logs("lost in a restart"))
    splunk.wait_for_polls()
    splunk.script.append((504, "<p>A proxy lost the answer, which had id 0"))
    assert not sender.send(logs("indexed")).ok
    splunk.indexed = {0}
    assert "may have restarted" in lost.result().message


def test_a_restart_while_nothing_is_waiting_costs_nothing(start, splunk):
    sender, splunk.indexed = start(acknowledgements=ACKS), {0}
    assert sender.send(logs("before")).ok
    splunk.next_ids.clear()
    assert sender.send(logs("after")).ok


def test_a_load_balancers_cookies_are_returned(start, splunk):
    splunk.indexed = {7}
    splunk.script.append((200, {"text": "Success", "code": 0, "ackID": 7}, {"Set-Cookie": "node=b; Path=/"}))
    assert start(acknowledgements=ACKS).send(logs("x")).ok
    assert splunk.polls[0].headers["cookie"] == "node=b"


def test_acks_chain_through_two_weirs(lab):
    sink, edge, centre = lab.destination(), lab.port(), lab.port()
    with_acks = {"extensions": hec.ack_extension()}
    far = lab.weir(
        config.chain(hec.receiver(centre, ack_extension="ack"), config.exporter("grpc", sink.port), **with_acks)
    )
    hop = hec.exporter(centre, acknowledgements=ACKS)
    near = lab.weir(config.chain(hec.receiver(edge, ack_extension="ack"), hop, **with_acks) | SHORT_DRAIN)
    client = hec.Client(edge, channel=True)
    sink.script.append(UNAVAILABLE)
    lost = client.send("lost")
    far.wait_for_log("will stay false")
    kept = client.send({"id": 2**63 - 1})
    client.wait_for_ack(kept)
    assert client.poll([lost]) == set()
    assert [plain(item.record.body) for item in sink.items()] == [{"id": 2**63 - 1}]
    near.stop()
