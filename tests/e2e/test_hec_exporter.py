"""The HEC exporter: its events beside the Collector's, what each answer means, and chained acks."""

import json
import random
import re
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from grpc import StatusCode

from harness import collector, config, generate, hec
from harness.compare import plain
from harness.otlp import UNAVAILABLE
from harness.proxy import Proxy
from harness.waiting import poll_until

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


def test_a_refused_body_that_holds_only_part_of_a_point_is_no_ack(start, splunk):
    point = {"count": 3, "explicit_bounds": [1.0], "bucket_counts": [1, 2]}
    request = generate.request("metrics", [{"name": "h", "histogram": {"data_points": [point]}}])
    splunk.script.append((400, {"text": "Invalid data format", "code": 6}))
    reply = start(use_multi_metric_format=True, max_content_length_metrics=1).send(request)
    assert (reply.code, len(splunk.posts)) == (StatusCode.INVALID_ARGUMENT, 3)


@pytest.mark.parametrize("token", ["line\nbreak", "cut\0short"])
def test_a_token_that_no_header_can_carry_costs_only_its_own_events(start, splunk, token):
    request = logs("a", **{"com.splunk.hec.access_token": token})
    request.MergeFrom(logs("b"))
    splunk.indexed = {0}
    reply = start(acknowledgements=ACKS).send(request)
    assert (reply.code, reply.rejected) == (StatusCode.OK, 1)
    assert [event["event"] for event in splunk.events()] == ["b"]


def test_metrics_for_a_raw_export_are_the_configurations_fault_and_so_retryable(start):
    reply = start(export_raw=True).send(generate.typical("metrics", 1, 1)[0])
    assert (reply.code, "export_raw" in reply.message) == (StatusCode.UNAVAILABLE, True)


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
    poll_until(lambda: len(splunk.posts) == 5)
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


def given(ack_id):
    return 200, {"text": "Success", "code": 0, "ackId": ack_id}


def channels(posts):
    return [post.headers["x-splunk-request-channel"] for post in posts]


def test_a_true_is_doubted_if_a_request_that_was_sent_twice_could_have_taken_its_id(start, splunk):
    sender = start(acknowledgements=ACKS, max_in_flight=1)
    splunk.poll_script.append(poll := Future())  # It holds the first connection, so posts share the other.
    lost = sender.submit(logs("lost in a restart"))
    splunk.wait_for_polls(1 - len(splunk.polls))
    splunk.script += [(503, {"text": "Server is busy", "code": 9}), None, given(1)]
    assert not sender.send(logs("opens a connection", **{"com.splunk.hec.access_token": "another"})).ok
    sender.submit(logs("takes id 0 unseen, and then id 1"))
    poll_until(lambda: len(splunk.posts) == 4)
    splunk.indexed = {0, 1}
    poll.set_result((200, {"acks": {"0": True}}))
    assert "may have restarted" in lost.result().message


def test_a_late_answer_to_a_poll_says_nothing_about_a_later_post(start, splunk):
    sender = start(acknowledgements=ACKS)
    splunk.poll_script.append(poll := Future())
    first = sender.submit(logs("asked about"))
    splunk.wait_for_polls(1 - len(splunk.polls))
    later = sender.submit(logs("not asked about"))
    poll_until(lambda: len(splunk.posts) == 2)
    splunk.script.append((503, {"text": "Server is busy", "code": 9}))
    assert not sender.send(logs("gives the answer to the last time to arrive")).ok
    poll.set_result((200, {"acks": {"0": True, "1": True}}))
    assert first.result().ok
    splunk.wait_for_polls()
    assert not later.done()
    splunk.indexed = {1}
    assert later.result().ok


@pytest.mark.parametrize(
    ("answer", "keeps_channel"),
    [
        (given(0), False),  # Its wait ends before it reads true.
        ((504, "<p>A proxy lost the answer"), False),
        ((400, {"text": "Invalid data format", "code": 6, "ackId": 0}), False),
        ((400, {"text": "Invalid data format", "code": 6}), True),
        ((503, {"text": "Server is busy", "code": 9}), True),
    ],
)
def test_a_channel_that_may_hold_an_unread_id_takes_no_more_posts(start, splunk, answer, keeps_channel):
    """Behind a load balancer, another server would give the next post that id, and this one call it true."""
    sender = start(acknowledgements=ACKS | {"timeout": "1s"})
    splunk.script += [answer, (503, {"text": "Server is busy", "code": 9})]
    assert not sender.send(logs("first")).ok
    assert not sender.send(logs("second")).ok
    assert (len(set(channels(splunk.posts))) == 1) == keeps_channel


class FickleIndexers(hec.Splunk):
    """Two servers behind a balancer that now and then changes over. They restart, and lose events and answers."""

    def __init__(self, port, seed):
        super().__init__(port)
        self.rng, self.first_id, self.kept = random.Random(seed), seed % 2, set()
        self.servers = [defaultdict(list), defaultdict(list)]  # By channel, whether each id would read true.

    def answer(self, post):
        with self._lock:
            if self.rng.random() < 0.15:
                self.servers.reverse()
            if self.rng.random() < 0.003:
                self.servers[0].clear()
            ids = self.servers[0][post.headers["x-splunk-request-channel"]]
            if post.path.endswith("/ack"):
                acks = {}
                for index in (each - self.first_id for each in json.loads(post.body)["acks"]):
                    if index < len(ids):
                        acks[index + self.first_id], ids[index] = ids[index], False
                return 200, {"acks": acks}
            ids.append(self.rng.random() < 0.6)
            if ids[-1]:
                self.kept |= {event["event"] for event in hec.parse_events(post.body)}
            return self.rng.choices([given(len(ids) - 1 + self.first_id), (504, "<p>Lost"), None], [7, 2, 1])[0]


@pytest.mark.parametrize(("seed", "senders"), [(1, 1), (2, 2), (3, 4)])
def test_whatever_indexers_and_their_balancer_do_only_what_was_indexed_is_acked(lab, seed, senders):
    port, acks = lab.port(), {"enabled": True, "query_interval": "1ms", "timeout": "20ms"}
    with FickleIndexers(lab.port(), seed) as indexers, ThreadPoolExecutor(senders) as workers:
        lab.weir(config.chain(config.receiver("grpc", port), hec.exporter(indexers.port, acknowledgements=acks)))
        sender, bodies = lab.sender(port), [f"event {n}" for n in range(150)]
        replies = workers.map(lambda body: sender.send(logs(body)), bodies)
        acked = {body for body, reply in zip(bodies, replies, strict=True) if reply.ok}
    assert acked
    assert acked - indexers.kept == set()


def test_heartbeats_are_those_of_the_collector(lab, splunk):
    def form(event):
        return event | {"event": re.sub(r"(version|description)=\S*", r"\1=", event["event"])}

    keys = {"index": "for data", "heartbeat": {"startup": True}}
    weir = lab.weir(config.chain(config.receiver("grpc", lab.port()), hec.exporter(splunk.port, **keys)), cores=2)
    with hec.Splunk(lab.port()) as reference:
        settings = hec.exporter(reference.port, **keys)["config"]
        lab.collector(collector.chain(collector.receiver("grpc", lab.port()), {"splunk_hec": settings}))
        poll_until(lambda: splunk.posts and reference.posts)
        weir.stop()
        assert [form(event) for event in splunk.events()] == [form(reference.events()[0])]


def test_heartbeats_go_on_after_a_refusal_have_their_ids_read_and_hold_up_no_stop(lab, start, splunk):
    splunk.script.append((400, {"text": "Incorrect index", "code": 7}))
    start(acknowledgements=ACKS, heartbeat={"interval": "50ms"}, timeout="1h")
    [weir] = lab.processes
    weir.wait_for_log("a heartbeat got HTTP 400 Incorrect index")
    splunk.wait_for_polls(1)
    assert channels(splunk.polls)[0] in channels(splunk.posts)
    splunk.script.append(held := Future())
    poll_until(lambda: not splunk.script)
    weir.stop()
    held.set_result(None)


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
