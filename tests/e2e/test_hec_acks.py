"""Ack ids are true only for delivered data, and never repeat: across cores, reloads and kills."""

import gzip
import http.client
import json
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import config, hec
from harness.admin import Admin
from harness.compare import plain
from harness.hec import Client, events
from harness.otlp import OK, UNAVAILABLE
from harness.waiting import poll_until


def pipeline(port, sink, extensions=None, **keys):
    source = hec.receiver(port, **keys or {"ack": {"extension": "ack"}})
    return config.chain(source, config.exporter("grpc", sink.port), extensions=extensions or hec.ack_extension())


def flush(client):
    """Returns once what was delivered earlier can be read as true."""
    client.wait_for_ack(client.send("flush"))


def test_an_id_comes_at_once_and_is_true_once_and_only_after_delivery(lab):
    sink, port = lab.destination(), lab.port()
    weir = lab.weir(pipeline(port, sink))
    client = Client(port, channel=True)
    sink.hold()
    kept = client.send("kept")
    sink.wait_for(1)
    lost = client.send("lost")
    first, second = sink.wait_for(2)
    assert client.poll([kept, lost]) == set()

    second.answer(UNAVAILABLE)
    weir.wait_for_log("will stay false")
    first.answer(OK)
    poll = gzip.compress(json.dumps({"acks": [kept, kept]}).encode())
    poll_until(lambda: client.post(poll, "/ack", Content_Encoding="gzip").json == {"acks": {str(kept): True}})
    assert client.poll([kept, lost]) == set()


def test_a_channel_is_a_guid_and_belongs_to_its_token(lab):
    sink, port = lab.destination(), lab.port()
    lab.weir(pipeline(port, sink, ack_extension="ack", tokens=["one", "two"]))
    owner, plain_client = Client(port, token="one", channel=True), Client(port, token="one")
    ack_id = owner.send("x")
    sink.wait_until(lambda: sink.count() == 1)
    flush(owner)
    assert Client(port, token="two", channel=owner.channel).poll([ack_id]) == set()
    assert Client(port, token="one", channel=True).poll([ack_id]) == set()
    poll = json.dumps({"acks": [ack_id]})
    assert plain_client.post(poll, f"/ack?channel={owner.channel.upper()}").json == {"acks": {str(ack_id): True}}

    assert plain_client.post(poll, "/ack").codes == (400, 10)
    assert Client(port, token="one", channel="not-a-guid").post(events("x")).codes == (400, 11)
    assert owner.post('{"acks":"all"}', "/ack").codes == (400, 6)
    assert plain_client.post(events("waits for its outcome")).json == {"text": "Success", "code": 0}


def test_pending_ids_push_back_and_done_ones_make_room(lab):
    sink, port = lab.destination(), lab.port()
    limits = hec.ack_extension(max_number_of_pending_acks_per_partition=2, max_number_of_pending_acks=3)
    lab.weir(pipeline(port, sink, limits))
    busy, other = Client(port, channel=True), Client(port, channel=True)
    sink.hold()
    oldest, newer = busy.send("a"), busy.send("b")
    assert busy.post(events("c")).codes == (503, 9)
    last = other.send("d")
    assert other.request("GET", "/health").codes == (503, 19)
    sink.wait_for(3)
    sink.release()
    other.wait_for_ack(last)
    poll_until(lambda: busy.post(events("e")).status == 200)
    assert len(busy.poll([oldest, newer])) <= 1


def test_channels_that_never_poll_are_evicted_and_counted(lab):
    sink, port = lab.destination(), lab.port()
    admin = Admin(lab.weir(pipeline(port, sink, hec.ack_extension(max_number_of_partition=3)), cores=2))
    for _ in range(10):
        poll_until(lambda: Client(port, channel=True).post(events("x")).status == 200)

    def figures():
        metrics = admin.metrics()
        return [metrics(f"weir_ack_{name}") for name in ("channels", "ids_done", "channels_evicted_total")]

    poll_until(lambda: figures() == [3, 3, 7])


def test_a_poll_that_reaches_another_instance_reads_false(lab):
    sink, ports = lab.destination(), [lab.port(), lab.port()]
    for port in ports:
        lab.weir(pipeline(port, sink))
    here = Client(ports[0], channel=True)
    there = Client(ports[1], channel=here.channel)
    ours, theirs = ([client.send("x") for _ in range(20)] for client in (here, there))
    there.wait_for_ack(theirs[-1])
    assert there.poll(ours) == set()
    assert max(ours + theirs) < 2**53


@pytest.mark.parametrize("kind", ["directory", "file_storage"])
def test_done_ids_survive_a_kill_and_the_directory_has_one_owner(lab, kind):
    sink, port, folder = lab.destination(), lab.port(), lab.path("storage")
    extensions = hec.ack_extension(storage=folder if kind == "directory" else "file_storage/acks")
    extensions["file_storage/acks"] = config.node("extension:file_storage", directory=folder)
    weir = lab.weir(pipeline(port, sink, extensions))
    client = Client(port, channel=True)
    done = client.send("delivered")
    sink.wait_until(lambda: sink.count() == 1)
    flush(client)
    sink.hold()
    pending = client.send("in flight")

    second = lab.run("-c", lab.write(lab.with_admin_port(pipeline(lab.port(), sink, extensions))))
    assert second.returncode != 0
    assert "in use by another process" in second.stderr
    weir.kill()
    sink.release(UNAVAILABLE)
    lab.weir(pipeline(port, sink, extensions))
    assert client.poll([done, pending]) == {done}
    assert client.send("later") > pending
    stored = b"".join(file.read_bytes() for file in folder.rglob("*.seg"))
    assert stored
    assert hec.TOKEN.encode() not in stored


def test_a_reload_keeps_the_ids_and_takes_new_limits(lab):
    sink, port = lab.destination(), lab.port()
    before = lab.with_admin_port(pipeline(port, sink))
    file = lab.write(before)
    weir = lab.weir(file)
    client = Client(port, channel=True)
    sink.hold()
    ack_id = client.send("in flight through the reload")
    sink.wait_for()
    limits = hec.ack_extension(max_number_of_pending_acks_per_partition=1)
    file.write_text(json.dumps(before | pipeline(port, sink, limits)))
    weir.send_signal(signal.SIGHUP)
    weir.wait_for_log("reloaded")
    assert client.post(events("over the new limit")).codes == (503, 9)
    sink.release()
    client.wait_for_ack(ack_id)


@pytest.mark.threads
def test_100000_events_through_faults_and_kills_are_delivered_wherever_an_id_read_true(lab):
    senders, batches, batch_size, kills = 4, 250, 100, 5
    sink, port, rng = lab.destination(), lab.port(), random.Random(1)
    sink.policy = lambda _: UNAVAILABLE if rng.random() < 0.1 else OK
    settings = pipeline(port, sink, hec.ack_extension(storage=lab.path("acks")))
    weir = lab.weir(settings, cores=2)
    issued, confirmed, failed = [], [], threading.Event()

    def send_until_confirmed(sender):
        """Each attempt marks its events, so that a resend cannot hide a false `true`."""
        client, attempts = Client(port, channel=True), 0
        unsent, waiting = batches, {}  # For each id: its attempt, and the polls that it has left.

        def step():
            nonlocal attempts, unsent
            try:
                while unsent > 0 and len(waiting) < 16:
                    attempts += 1
                    ack_id = client.send(*(f"{sender}/{attempts}/{n}" for n in range(batch_size)))
                    issued.append(ack_id)
                    waiting[ack_id] = [attempts, 30]
                    unsent -= 1
                done = client.poll(waiting)
            except (OSError, http.client.HTTPException):  # weir was killed.
                return failed.is_set()
            for ack_id, entry in list(waiting.items()):
                entry[1] -= 1
                if ack_id in done:
                    confirmed.append(f"{sender}/{waiting.pop(ack_id)[0]}")
                elif entry[1] == 0:
                    del waiting[ack_id]
                    unsent += 1
            return failed.is_set() or (unsent == 0 and not waiting)

        poll_until(step)

    with ThreadPoolExecutor(senders) as workers:
        results = [workers.submit(send_until_confirmed, sender) for sender in range(senders)]
        try:
            for kill in range(1, kills + 1):
                poll_until(lambda share=kill / (kills + 1): len(confirmed) >= share * senders * batches)
                weir.kill()
                weir = lab.weir(settings, cores=2)
            for result in results:
                result.result()
        finally:
            failed.set()

    delivered = {plain(item.record.body) for item in sink.items()}
    promised = {f"{batch}/{n}" for batch in confirmed for n in range(batch_size)}
    assert len(promised) == 100_000
    assert promised - delivered == set()
    assert len(set(issued)) == len(issued) > len(confirmed)
