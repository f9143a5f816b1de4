"""The Kafka nodes against Apache Kafka. The tests share one broker, and each has its own topics and groups."""

import signal as signals
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from harness import collector, config, generate, otap, sketches
from harness.admin import Admin
from harness.compare import assert_same, attributes, items, plain
from harness.kafka import PASSWORD, START_S, USER, Broker, recent_librdkafka
from harness.lab import Lab
from harness.otlp import INVALID, OK, SIGNALS, UNAVAILABLE, Reply
from harness.tools import MissingExtraError
from harness.waiting import eventually


@pytest.fixture(scope="module")
def broker(tmp_path_factory) -> Iterator[Broker]:
    with Lab(tmp_path_factory.mktemp("kafka")) as lab:
        yield Broker(lab)


def producing(lab, exporter, cores=1, env=None, **source):
    """Starts a weir that writes what it is sent, and returns it with a sender."""
    port = lab.port()
    weir = lab.weir(config.chain(config.receiver("grpc", port) | source, exporter), cores=cores, env=env)
    return weir, lab.sender(port)


def consuming(lab, receiver, destination, *between, **options):
    return lab.weir(config.chain(receiver, *between, config.exporter("grpc", destination.port)), **options)


def metric(weir, name):
    return Admin(weir).metrics()(f"weir_{name}")


def wait_for_partitions(weirs, counts):
    eventually(lambda: sorted(metric(weir, "kafka_partitions") for weir in weirs), counts)


def lines(*bodies):
    """A request of one log record for each."""
    return [generate.request("logs", [{"body": generate.any_value(body)}]) for body in bodies]


def encoded(requests):
    return [request.SerializeToString() for request in requests]


def body_of(arrival):
    return plain(items([arrival.request])[0].record.body)


def bodies(destination):
    return [plain(item.record.body) for item in destination.items()]


def wait_for_items(destination, count):
    destination.wait_until(lambda: destination.count() >= count)


def stored(broker, topic, signal="logs"):
    """The topic's OTLP messages, as requests by partition."""
    found = defaultdict(list)
    for message in broker.read(topic):
        found[message.partition].append(SIGNALS[signal].request.FromString(message.value))
    return found


def all_items(by_partition):
    return items(request for requests in by_partition.values() for request in requests)


# ---- The promise ----


def test_the_corpus_survives_a_dead_consumer_a_new_one_and_a_broker_restart(lab, broker, data):
    try:
        requests, key = data("corpus", "logs"), "log.record.uid"
    except MissingExtraError:
        requests, key = generate.typical("logs", 20, 500), "uid"
    topic, arrived = broker.topic(6), Counter()
    _, sender = producing(lab, broker.exporter(topic, timeout_ms=3000))
    destinations = [lab.destination() for _ in range(4)]
    receiver = broker.receiver(topic, commit={})
    consumers = [consuming(lab, receiver, destination) for destination in destinations[:3]]
    wait_for_partitions(consumers, [2, 2, 2])

    def send(part):
        """As an SDK does: again, until it is acked."""
        with ThreadPoolExecutor(8) as workers:
            list(workers.map(lambda request: eventually(lambda: sender.send(request).ok, True, START_S), part))

    def uids(some):
        return Counter(attributes(item.record)[key] for item in some)

    quarters = [requests[start::4] for start in range(4)]
    send(quarters[0])
    destinations[0].hold()  # Its consumer dies with messages in flight.
    held_from = len(destinations[0].arrivals)
    send(quarters[1])
    for partition in range(6):
        broker.write(topic, encoded(lines("filler")), partition)
    destinations[0].wait_for(held_from + 1)
    consumers.pop(0).kill()
    for arrival in destinations[0].arrivals[held_from + 1 :: 2]:  # Some are delivered too late, and the rest never.
        arrival.answer()
    destinations[0].release(UNAVAILABLE)
    consumers.append(consuming(lab, receiver, destinations[3]))
    with ThreadPoolExecutor(1) as background:
        sending = background.submit(send, quarters[2])
        broker.process.kill()
        broker.start()
        sending.result()
    wait_for_partitions(consumers, [2, 2, 2])
    send(quarters[3])

    eventually(lambda: broker.committed(topic) == broker.ends(topic), True)  # A write that timed out can land late.
    for destination in destinations:
        arrived += uids(item for item in destination.items() if plain(item.record.body) != "filler")
    sent = uids(items(requests))
    assert arrived.keys() == sent.keys()
    print(f"\n{len(sent)} records, none missing, {arrived.total() - len(sent)} duplicates")


def test_nothing_is_committed_while_the_destination_is_down(lab, broker):
    topic, destination = broker.topic(2), lab.destination(started=False)
    requests = generate.typical("logs", 20, 10)
    broker.write(topic, encoded(requests[:10]))
    weir = consuming(lab, broker.receiver(topic), destination)
    eventually(lambda: metric(weir, "kafka_partitions_paused"), 1)
    eventually(lambda: metric(weir, "kafka_lag"), 10)

    read = metric(weir, "kafka_messages_read_total")
    broker.write(topic, encoded(requests[10:]))
    eventually(lambda: metric(weir, "kafka_lag"), 20)
    assert metric(weir, "kafka_messages_read_total") == read
    assert broker.committed(topic) == {}
    weir.stop()
    assert broker.committed(topic) == {}

    weir = consuming(lab, broker.receiver(topic, max_in_flight=5), destination)
    eventually(lambda: metric(weir, "kafka_partitions_paused"), 1)
    destination.start()
    eventually(lambda: broker.committed(topic), {0: 20})
    eventually(lambda: metric(weir, "kafka_lag"), 0)
    assert metric(weir, "kafka_partitions_paused") == 0
    assert_same(items(requests), destination.items())


def test_only_the_unbroken_run_of_settled_offsets_is_committed(lab, broker):
    topic, destination = broker.topic(), lab.destination()
    destination.policy = lambda arrival: None if body_of(arrival) in (2, 5) else OK
    broker.write(topic, encoded(lines(*range(8))))
    weir = consuming(lab, broker.receiver(topic), destination)
    held = {body_of(arrival): arrival for arrival in destination.wait_for(8)}
    eventually(lambda: metric(weir, "kafka_in_flight"), 2)
    eventually(lambda: broker.committed(topic), {0: 2})
    held[2].answer()
    eventually(lambda: broker.committed(topic), {0: 5})
    held[5].answer()
    eventually(lambda: broker.committed(topic), {0: 8})


def test_a_failing_partition_does_not_hold_up_the_others(lab, broker):
    topic, destination = broker.topic(2), lab.destination()
    destination.policy = lambda arrival: UNAVAILABLE if body_of(arrival) == "stuck" else OK
    broker.write(topic, encoded(lines("stuck")), 0)
    weir = consuming(lab, broker.receiver(topic), destination)
    weir.wait_for_log(rf"paused {topic} \[0\]")
    broker.write(topic, encoded(lines("behind")), 0)
    broker.write(topic, encoded(lines("free")), 1)
    eventually(lambda: broker.committed(topic), {1: 1})
    assert bodies(destination) == ["free"]
    destination.always(OK)
    eventually(lambda: broker.committed(topic), {0: 2, 1: 1})
    assert bodies(destination) == ["free", "stuck", "behind"]


def test_starting_from_the_latest_offset_still_keeps_what_was_read(lab, broker):
    topic, destination = broker.topic(), lab.destination()
    broker.write(topic, encoded(lines("old")))
    destination.always(UNAVAILABLE)
    receiver = broker.receiver(topic, auto_offset_reset="latest", debug=["fetch"], max_fetch_wait_ms=500)
    weir = consuming(lab, receiver, destination)
    weir.wait_for_log(r"Fetch topic .* at offset 1\b")
    broker.write(topic, encoded(lines("new")))
    destination.wait_for()
    weir.stop()
    destination.always(OK)
    consuming(lab, receiver, destination)
    eventually(lambda: broker.committed(topic), {0: 2})
    assert bodies(destination) == ["new"]


def test_starting_from_the_latest_offset_keeps_what_is_written_during_a_restart(lab, broker):
    topic, destination = broker.topic(2), lab.destination()
    broker.write(topic, encoded(lines("old")))
    receiver = broker.receiver(topic, auto_offset_reset="latest")
    weir = consuming(lab, receiver, destination)
    eventually(lambda: broker.committed(topic), {0: 1, 1: 0})
    weir.stop()
    for partition in (0, 1):
        broker.write(topic, encoded(lines(partition)), partition)
    consuming(lab, receiver, destination)
    eventually(lambda: broker.committed(topic), {0: 2, 1: 1})
    assert sorted(bodies(destination)) == [0, 1]


def test_the_gaps_of_transactions_are_committed_but_not_before_what_precedes_them(lab, broker):
    topic, destination = broker.topic(), lab.destination()
    destination.policy = lambda arrival: None if body_of(arrival) == "held" else OK
    # The end of each transaction takes an offset too.
    broker.transact(topic, zip(encoded(lines("first", "held", "aborted")), (True, True, False), strict=True))
    weir = consuming(lab, broker.receiver(topic, isolation_level="read_committed"), destination)
    arrivals = {body_of(arrival): arrival for arrival in destination.wait_for(2)}
    eventually(lambda: metric(weir, "kafka_lag"), 4)
    assert broker.committed(topic) == {0: 2}
    arrivals["held"].answer()
    eventually(lambda: broker.committed(topic), {0: 6})
    eventually(lambda: metric(weir, "kafka_lag"), 0)
    assert sorted(bodies(destination)) == ["first", "held"]


@pytest.mark.parametrize("strategy", ["cooperative_sticky", "range"])
def test_a_rebalance_and_a_shutdown_wait_for_what_is_in_flight(lab, broker, strategy):
    topic, slow, other = broker.topic(2), lab.destination(), lab.destination()
    receiver = broker.receiver(
        topic, rebalance_strategy=strategy, revoke_timeout_ms=60000, commit={"interval_ms": 10**6}
    )
    slow.hold()
    first = consuming(lab, receiver, slow)
    for partition in (0, 1):
        broker.write(topic, encoded(lines(partition)), partition)
    slow.wait_for(2)
    second = consuming(lab, receiver, other)
    first.wait_for_log("waiting for messages in flight")
    slow.release()
    wait_for_partitions([first, second], [1, 1])

    slow.hold()
    for partition in (0, 1):
        broker.write(topic, encoded(lines(2 + partition)), partition)
    slow.wait_for(3)
    first.send_signal(signals.SIGTERM)
    first.wait_for_log("waiting for messages in flight", 2)
    slow.release()
    assert first.wait() == 0
    wait_for_partitions([second], [2])
    other.wait_for(1)
    second.stop()
    assert broker.committed(topic) == {0: 2, 1: 2}
    assert sorted(bodies(slow) + bodies(other)) == [0, 1, 2, 3]


def test_what_misses_the_deadline_of_a_rebalance_is_read_again(lab, broker):
    topic, hung, other = broker.topic(2), lab.destination(), lab.destination()
    receiver = broker.receiver(topic, revoke_timeout_ms=100)
    hung.hold()
    first = consuming(lab, receiver, hung)
    for partition in (0, 1):
        broker.write(topic, encoded(lines(partition)), partition)
    hung.wait_for(2)
    consuming(lab, receiver, other)
    other.wait_for(1)
    first.send_signal(signals.SIGTERM)
    other.wait_for(2)
    hung.release(UNAVAILABLE)
    assert first.wait() == 0
    eventually(lambda: broker.committed(topic), {0: 1, 1: 1})
    assert sorted(bodies(other)) == [0, 1]


def test_a_sender_is_refused_while_the_broker_hangs_and_both_nodes_still_stop(lab, broker):
    topic, destination = broker.topic(), lab.destination()
    producer, sender = producing(lab, broker.exporter(topic, timeout_ms=2000))
    consumer = consuming(lab, broker.receiver(topic, commit={"interval_ms": 10**6}), destination)
    eventually(lambda: sender.send(lines("before")[0]).ok, True)
    destination.wait_for()
    broker.process.send_signal(signals.SIGSTOP)
    try:
        consumer.send_signal(signals.SIGTERM)
        reply = sender.send(lines("during")[0])
        assert reply.code == StatusCode.UNAVAILABLE
        assert topic in reply.message
        producer.stop()
        assert consumer.wait() == 0
    finally:
        broker.process.send_signal(signals.SIGCONT)


def test_a_member_that_is_fenced_starts_again(lab, broker):
    topic, destination = broker.topic(), lab.destination()
    receiver = broker.receiver(topic, group_instance_id="the-same")
    first = consuming(lab, receiver, destination)
    wait_for_partitions([first], [1])
    second = consuming(lab, receiver, destination)
    first.wait_for_log("starting a new client.*fenced")
    second.stop()
    broker.write(topic, encoded(lines("after")))
    eventually(lambda: broker.committed(topic), {0: 1})
    assert bodies(destination) == ["after"]


def test_a_member_can_stop_in_the_middle_of_its_first_join(lab, broker):
    topic, destination = broker.topic(), lab.destination()
    for attempt in range(5):  # In the same group, each would wait for the last one's session to end.
        weir = consuming(lab, broker.receiver(topic, group_id=f"{topic}-{attempt}", debug=["cgrp"]), destination)
        weir.wait_for_log("JoinGroup response: GenerationId [0-9]")
        weir.send_signal(signals.SIGTERM)
        assert weir.wait() == 0


@pytest.mark.threads
def test_two_cores_share_the_partitions_through_a_reload(lab, broker):
    topic, destination = broker.topic(4), lab.destination()
    exporter = broker.exporter(topic, "traces", {"partition_by": "trace_id", "encoding": "otap_proto"})
    producer, sender = producing(lab, exporter, cores=2)
    consumer = consuming(lab, broker.receiver(topic, "traces"), destination, cores=2)
    for core in (0, 1):
        consumer.wait_for_log(rf"core {core} .* and has 2")
    requests = generate.typical("traces", 16, 50)
    sender.send_all(requests[:8])
    wait_for_items(destination, 400)
    for weir in (producer, consumer):
        weir.send_signal(signals.SIGHUP)
        weir.wait_for_log("reloaded")
    senders = [lab.sender(sender.port) for _ in requests[8:]]
    assert all(each.send(request).ok for each, request in zip(senders, requests[8:], strict=True))
    eventually(lambda: broker.committed(topic), broker.ends(topic))
    assert {attributes(item.record)["uid"] for item in destination.items()} == {
        attributes(item.record)["uid"] for item in items(requests)
    }


# ---- Dead letters ----


def test_undecodable_and_refused_messages_become_dead_letters(lab, broker):
    topic, destination, dead = broker.topic(), lab.destination(), lab.destination()
    destination.policy = lambda arrival: INVALID if body_of(arrival) == "refused" else OK
    dead.always(UNAVAILABLE)
    broker.write(topic, [*encoded(lines("good")), b"\xff not protobuf", None, *encoded(lines("refused"))])
    nodes = {
        "in": broker.receiver(topic) | {"outputs": ["default", "dead_letter"], "default_output": "default"},
        "out": config.exporter("grpc", destination.port),
        "dead": config.exporter("grpc", dead.port),
    }
    weir = lab.weir(config.pipeline(nodes, [('in["default"]', "out"), ('in["dead_letter"]', "dead")]))
    dead.wait_for(4)
    eventually(lambda: broker.committed(topic), {0: 1})
    dead.always(OK)
    eventually(lambda: broker.committed(topic), {0: 4})

    letters = {plain(item.record.body): item for item in dead.items()}
    assert letters.keys() == {b"\xff not protobuf", "refused"}
    assert INVALID.message in attributes(letters["refused"].resource)["weir.dead_letter.reason"]
    place = {"kafka.topic": topic, "kafka.partition": 0, "kafka.offset": 1}
    assert attributes(letters[b"\xff not protobuf"].record) == place
    assert bodies(destination) == ["good"]
    assert metric(weir, "dead_letters_total") == 2


def test_without_that_port_they_are_counted_and_skipped(lab, broker):
    topic, destination = broker.topic(), lab.destination()
    replies = {"refused": INVALID, "partial": Reply(rejected=1), "good": OK}
    destination.policy = lambda arrival: replies[body_of(arrival)]
    partial = generate.request("logs", [{"body": generate.any_value("partial")}] * 2)
    broker.write(topic, [b"\xff", *encoded([*lines("refused", "good"), partial])])
    broker.write(topic, [b"not OTAP"], headers={"MessageFormat": "otap"})
    weir = consuming(lab, broker.receiver(topic), destination)
    eventually(lambda: broker.committed(topic), {0: 5})
    assert len(destination.arrivals) == 3
    assert metric(weir, "kafka_messages_skipped_total") == 3
    assert metric(weir, "kafka_items_rejected_total") == 1
    weir.wait_for_log(rf"skipped offset 1 of {topic} \[0\]: .*dislikes")


@pytest.mark.parametrize("keys", [{"commit": {"mode": "auto"}}, {"transient_nack": {"mode": "commit_and_skip"}}])
def test_the_weaker_modes_commit_what_was_not_delivered(lab, broker, keys):
    topic, destination = broker.topic(), lab.destination()
    destination.always(UNAVAILABLE)
    broker.write(topic, encoded(lines("a", "b")))
    consuming(lab, broker.receiver(topic, **keys), destination)
    eventually(lambda: broker.committed(topic), {0: 2})


# ---- Formats and peers ----


@pytest.mark.parametrize("encoding", ["otlp_proto", "otlp_json"])
def test_the_collector_and_weir_read_each_other(lab, broker, data, encoding):
    requests = [request for signal in SIGNALS for request in data("varied", signal)]
    by_weir, by_collector = ({signal: broker.topic(2) for signal in SIGNALS} for _ in range(2))
    from_weir, from_collector = lab.destination(), lab.destination()

    def routes(topics):
        return {signal: {"topic": topic, "encoding": encoding} for signal, topic in topics.items()}

    def sources(topics):
        return {signal: {"topics": [topic], "encoding": encoding} for signal, topic in topics.items()}

    _, sender = producing(lab, broker.exporter("", compression="zstd", **routes(by_weir)))
    sender.send_all(requests)

    port, own = lab.port(), {"brokers": [broker.address]}
    reader = own | sources(by_weir) | {"group_id": by_weir["logs"], "initial_offset": "earliest"}
    reader |= {"heartbeat_interval": "100ms"}
    writer = own | routes(by_collector) | {"sending_queue": {"enabled": False}, "producer": {"compression": "snappy"}}
    out = collector.exporter("grpc", from_weir.port)
    pipelines = {f"{signal}/read": {"receivers": ["kafka"], "exporters": list(out)} for signal in SIGNALS}
    pipelines |= {f"{signal}/write": {"receivers": ["otlp"], "exporters": ["kafka"]} for signal in SIGNALS}
    receivers = collector.receiver("grpc", port) | {"kafka": reader}
    peer = lab.collector(collector.service(pipelines, receivers=receivers, exporters=out | {"kafka": writer}))
    lab.sender(port).send_all(requests)
    consuming(lab, broker.receiver(by_collector["logs"], **sources(by_collector)), from_collector)

    for destination in (from_weir, from_collector):
        wait_for_items(destination, len(items(requests)))
        assert_same(items(requests), destination.items())
    peer.kill()


def test_the_collectors_form_writes_and_reads_a_topic(lab, broker):
    topic, destination, port = broker.topic(2), lab.destination(), lab.port()
    sasl = {"mechanism": "PLAIN", "username": USER, "password": "${KAFKA_PASSWORD}"}
    client = {"brokers": [broker.sasl_address], "auth": {"sasl": sasl}, "tls": {"ca_file": broker.authority.ca}}
    writer = client | {"logs": {"topic": topic}, "include_metadata_keys": ["tenant"], "producer": {"linger": "1ms"}}
    reader = client | {"logs": {"topics": [topic]}, "group_id": topic, "initial_offset": "earliest"}
    reader |= {"header_extraction": {"extract_headers": True, "headers": ["tenant"]}}
    out = collector.exporter("grpc", destination.port)
    pipelines = {
        "logs/write": {"receivers": ["otlp"], "exporters": ["kafka"]},
        "logs/read": {"receivers": ["kafka"], "exporters": list(out)},
    }
    receivers = collector.receiver("grpc", port, include_metadata=True) | {"kafka": reader}
    form = collector.service(pipelines, receivers=receivers, exporters=out | {"kafka": writer})
    lab.weir(lab.write(form), env={"KAFKA_PASSWORD": PASSWORD})

    assert lab.sender(port).send(*lines("paid"), {"tenant": "acme"}).ok
    wait_for_items(destination, 1)
    [item] = destination.items()
    assert (plain(item.record.body), attributes(item.resource)["kafka.header.tenant"]) == ("paid", "acme")


def test_each_otap_message_stands_alone(lab, broker, data):
    requests = [request for signal in SIGNALS for request in data("varied", signal)]
    topics, destination = {signal: broker.topic(3) for signal in SIGNALS}, lab.destination()
    routes = {signal: {"topic": topic, "encoding": "otap_proto"} for signal, topic in topics.items()}
    _, sender = producing(lab, broker.exporter("", **routes))
    sender.send_all(requests)
    for message in broker.read(topics["logs"]):
        assert message.headers == {"MessageFormat": b"otap"}
        assert otap.Decoder().decode(otap.Batch.parse(message.value))[otap.ROOT_TABLES["logs"]].num_rows > 0

    sources = {signal: {"topics": [topic]} for signal, topic in topics.items()}  # The header tells the encoding.
    consuming(lab, broker.receiver(topics["logs"], **sources), destination)
    wait_for_items(destination, len(items(requests)))
    assert_same(items(requests), destination.items())


@pytest.mark.parametrize(
    ("encoding", "values", "expected"),
    [
        ("plaintext", ["naïve".encode(), b"\xff"], ["naïve", b"\xff"]),
        ("raw", [b"text"], [b"text"]),
        ("syslog", [b"\n", b"no header"], ["no header"]),
    ],
)
def test_a_message_can_be_one_log_record(lab, broker, encoding, values, expected):
    topic, destination = broker.topic(), lab.destination()
    broker.write(topic, values)
    consuming(lab, broker.receiver(topic, source={"encoding": encoding}, max_in_flight=1), destination)
    eventually(lambda: broker.committed(topic), {0: len(values)})
    assert bodies(destination) == expected


def test_sketches_merged_from_three_consumers_equal_those_from_one(lab, broker):
    topic, requests = broker.topic(6), generate.typical("logs", 12, 250)
    plan = {"mode": "Batch", "omit_resource_attrs": True}
    by_event = {"signal": "logs", "value": 'attributes["duration_ms"]', "group_by": {"event": 'attributes["event.id"]'}}
    summarise = sketches.node("ddsketch", window_size="200ms", **plan | by_event)
    groups = {name: [lab.destination() for _ in range(size)] for name, size in {"one": 1, "three": 3}.items()}
    for name, destinations in groups.items():
        receiver = broker.receiver(topic, group_id=f"{topic}-{name}")
        weirs = [consuming(lab, receiver, destination, summarise) for destination in destinations]
        wait_for_partitions(weirs, [6 // len(weirs)] * len(weirs))
    _, sender = producing(lab, broker.exporter(topic, route={"partition_key": 'attributes["uid"]'}))
    sender.send_all(requests)
    ends = broker.ends(topic)

    def merged(name):
        """Each event's buckets, after a weir has merged the envelopes of all windows and consumers."""
        eventually(lambda: broker.committed(topic, f"{topic}-{name}"), ends)
        assert all(destination.accepted() for destination in groups[name])
        port, result = lab.port(), lab.destination()
        merge = sketches.node("ddsketch", window_size="24h", ack="absorbed", **plan)
        weir = consuming(lab, config.receiver("grpc", port), result, merge)
        lab.sender(port).send_all(each.request for destination in groups[name] for each in destination.accepted())
        weir.stop()
        buckets = defaultdict(Counter)  # Midnight can make two windows of it.
        for point in sketches.points(result.items()):
            buckets[point.labels["event"]].update(sketches.ddsketch_buckets(point.labels["_asap_envelope"]))
        return buckets

    exact = defaultdict(Counter)
    for record in (attributes(item.record) for item in items(requests)):
        if record["duration_ms"] > 0:
            exact[record["event.id"]][sketches.ddsketch_bucket(record["duration_ms"])] += 1
    assert merged("three") == merged("one") == exact


# ---- Partitions, topics and headers ----


def resource_of(item):
    return frozenset(attributes(item.resource).items())


@pytest.mark.parametrize(
    ("signal", "route", "key_of"),
    [
        ("traces", {"partition_by": "trace_id"}, lambda item: item.record.trace_id),
        ("logs", {"partition_by": "trace_id"}, lambda item: item.record.trace_id),
        ("metrics", {"partition_by": "resource"}, resource_of),
        ("logs", {"partition_key": 'attributes["duration_ms"]'}, lambda item: attributes(item.record)["duration_ms"]),
    ],
    ids=["spans-by-trace", "logs-by-trace", "resource", "expression"],
)
def test_equal_keys_meet_in_one_partition_whichever_weir_wrote_them(lab, broker, signal, route, key_of):
    topic, requests = broker.topic(5), generate.typical(signal, 10, 100)
    port = lab.port()
    lab.weir(config.chain(config.receiver("otap", port), broker.exporter(topic, signal, route)))
    lab.sender(lab.forwarder("weir", "grpc", "otap", port)).send_all(requests)
    producing(lab, broker.exporter(topic, signal, route))[1].send_all(requests)

    found, homes = stored(broker, topic, signal), defaultdict(set)
    for partition, some in found.items():
        assert len(some) <= 2 * len(requests)
        for item in items(some):
            homes[key_of(item)].add(partition)
    assert len(found) == 5
    assert all(len(partitions) == 1 for key, partitions in homes.items() if key != b"")
    assert_same(items(requests * 2), all_items(found))


def test_a_key_has_the_partition_that_its_hash_gives_also_after_the_topic_grows(lab, broker):
    topic = broker.topic(3)
    refresh = {"topic.metadata.refresh.interval.ms": "50"}
    exporter = broker.exporter(topic, "metrics", {"partition_key": 'attributes["worker"]'}, producer_config=refresh)
    _, sender = producing(lab, exporter)
    hashes = {  # XXH3, 64 bits.
        "w0": 0x24883D9CD34FCCAF,
        "w1": 0x9A60A236294765AA,
        "w2": 0xFBEBBF6E84A08E8E,
        "w3": 0xE9900AE0B48E3A63,
        "w4": 0xA3AB04FCE2F8B07,
    }

    def homes():
        """Where the points of one more request go."""
        before = {partition: len(some) for partition, some in stored(broker, topic, "metrics").items()}
        points = [{"as_int": 1, "attributes": generate.key_values({"worker": worker})} for worker in hashes]
        sender.send_all([generate.request("metrics", [{"name": "load", "gauge": {"data_points": points}}])])
        return {
            attributes(point)["worker"]: partition
            for partition, some in stored(broker, topic, "metrics").items()
            for item in items(some[before.get(partition, 0) :])
            for point in item.record.gauge.data_points
        }

    assert homes() == {worker: value % 3 for worker, value in hashes.items()}
    broker.grow(topic, 7)
    eventually(homes, {worker: value % 7 for worker, value in hashes.items()})


def test_headers_choose_the_topic_and_reach_the_other_side(lab, broker):
    fallback, named, excluded = broker.topic(), broker.topic(4), broker.topic()
    capture = {"header_capture": {"headers": [{"match_names": ["x-topic", "x-tenant", "x-rank"]}]}}
    propagate = {"header_propagation": {"default": {"selector": {"type": "all_captured"}}}}
    route = {
        "topic_from_transport_header": "X-Topic",
        "allowed_topics": [excluded],
        "allowed_topics_regex": [named.replace("-", r"\W")],
        "partition_by_transport_headers": True,
    }
    _, sender = producing(lab, broker.exporter(fallback, route=route) | propagate, **capture)
    assert sender.send(lines("fallback")[0]).ok
    assert sender.send(lines("excluded")[0], {"x-topic": excluded}).ok
    for _ in range(6):
        assert sender.send(lines("named")[0], {"x-topic": named, "x-tenant": "acme", "x-rank": "7"}).ok
    for wrong, cause in {f"{named}0": "not allowed", "a b": "a topic's name is"}.items():
        reply = sender.send(lines("refused")[0], {"x-topic": wrong})
        assert reply.code == StatusCode.INVALID_ARGUMENT
        assert cause in reply.message
    assert len(stored(broker, named)) == 1

    destination = lab.destination()
    source = {"topics": [fallback, f"^({named}|{excluded})$"], "exclude_topics": [f"^{excluded}$"]}
    rules = {"x-tenant": {"key": "tenant"}, "x-rank": {"key": "rank", "value_type": "int"}}
    receiver = broker.receiver(fallback, source=source, resource_attrs_from_headers=rules) | capture
    weir = lab.weir(config.chain(receiver, config.exporter("grpc", destination.port) | propagate))
    destination.wait_for(7)
    eventually(lambda: metric(weir, "kafka_lag"), 0)
    weir.stop()
    assert broker.committed(excluded, fallback) == {}
    seen = [
        (body_of(each), each.headers.get("x-tenant"), attributes(items([each.request])[0].resource))
        for each in destination.arrivals
    ]
    assert (
        sorted(seen, key=lambda each: each[0])
        == [("fallback", None, {})] + [("named", "acme", {"tenant": "acme", "rank": 7})] * 6
    )


# ---- Size ----


@pytest.mark.parametrize("limit", ["ours", "the topic's"])
def test_an_oversize_batch_is_split_and_only_an_oversize_record_is_refused(lab, broker, limit):
    topic = broker.topic(**{} if limit == "ours" else {"max_message_bytes": 20000})
    _, sender = producing(lab, broker.exporter(topic, **{"max_message_bytes": 20000} if limit == "ours" else {}))
    requests = generate.typical("logs", 3, 400)
    sender.send_all(requests)
    reply = sender.send(lines("x" * 20000)[0])
    assert reply.code == StatusCode.INVALID_ARGUMENT
    assert "one record is too large" in reply.message
    assert sender.send(lines("x" * 19000)[0]).ok
    assert all(len(message.value) <= 20000 for message in broker.read(topic))
    assert_same(items(requests + lines("x" * 19000)), all_items(stored(broker, topic)))


# ---- TLS and SASL ----


def credentials(broker, mechanism, password=PASSWORD):
    tls = {"ca_file": broker.authority.ca}
    if mechanism == "mutual TLS":
        return {"brokers": broker.tls_address, "tls": tls | broker.authority.issue("client").files}
    sasl = {"mechanism": mechanism, "username": USER, "password": password}
    return {"brokers": broker.sasl_address, "tls": tls, "auth": {"sasl": sasl}}


@pytest.mark.parametrize("mechanism", ["mutual TLS", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_both_nodes_sign_in(lab, broker, mechanism):
    topic, destination, keys = broker.topic(), lab.destination(), credentials(broker, mechanism)
    env = recent_librdkafka(lab) if "SCRAM" in mechanism else None  # Kafka 4 refuses Debian 12's SCRAM.
    producing(lab, broker.exporter(topic, **keys), env=env)[1].send_all(lines("private"))
    consuming(lab, broker.receiver(topic, **keys), destination, env=env)
    wait_for_items(destination, 1)
    assert bodies(destination) == ["private"]


def test_bad_credentials_and_untrusted_brokers_are_loud_and_retryable(lab, broker):
    topic, good = broker.topic(), credentials(broker, "PLAIN")
    faults = {
        "Authentication failed": credentials(broker, "PLAIN", "a-wrong-password"),
        "certificate verify failed": good | {"tls": {"ca_file": lab.authority().ca}},
        "SSL handshake failed": good | {"brokers": broker.sasl_address.replace("127.0.0.1", "localhost")},
    }
    own = {"timeout_ms": 500, "debug": ["conf", "security"]}
    started = {cause: producing(lab, broker.exporter(topic, **own | keys)) for cause, keys in faults.items()}
    replies = [sender.submit(lines("private")[0]) for _, sender in started.values()]
    assert {reply.result().code for reply in replies} == {StatusCode.UNAVAILABLE}
    for cause, (weir, _) in started.items():
        weir.wait_for_log(f"check the credentials and TLS: .*{cause}")
        assert "password-for-tests" not in weir.log
        assert "a-wrong-password" not in weir.log
    assert broker.read(topic) == []
