"""The real binary through kills, reloads, overload and outages."""

import itertools
import os
import random
import re
import select
import signal
import threading
from collections import Counter
from pathlib import Path

import grpc
import pytest

from harness import config, generate, tools
from harness.admin import Admin
from harness.compare import assert_same, attributes, items, plain
from harness.destinations import Destination
from harness.lab import Lab
from harness.otlp import INVALID, UNAVAILABLE, Reply
from harness.process import PATIENCE_S, Process
from harness.senders import Sender

QUICK_RETRIES = {"initial_retry_interval": "10ms", "max_retry_interval": "50ms"}
ROUTE = config.transform('logs | if (severity_text == "ERROR") { route_to "errors" }')
RECORDS_PER_REQUEST = 5


def disk_buffer(path: Path, **keys: object) -> config.Json:
    return config.node("processor:durable_buffer", path=path, **QUICK_RETRIES | keys)


def bodies(destination: Destination) -> Counter[int]:
    return Counter(plain(item.record.body) for item in destination.items())


class Load:
    """Threads that send numbered records while `flowing` is set, and note which were acked."""

    def __init__(self, senders: list[Sender]) -> None:
        self.acked: set[int] = set()
        self.refusals: list[Reply] = []
        self.flowing = threading.Event()
        self._numbers = itertools.count(step=RECORDS_PER_REQUEST)
        self._changed = threading.Condition()
        self._ended = False
        self._threads = [threading.Thread(target=self._send, args=(sender,), daemon=True) for sender in senders]
        for thread in self._threads:
            thread.start()

    def _send(self, sender: Sender) -> None:
        while self.flowing.wait(PATIENCE_S) and not self._ended:
            numbers = range(first := next(self._numbers), first + RECORDS_PER_REQUEST)
            reply = sender.send(generate.request("logs", [{"body": generate.any_value(n)} for n in numbers]))
            with self._changed:
                if reply.ok:
                    self.acked.update(numbers)
                else:
                    self.refusals.append(reply)
                self._changed.notify_all()

    def wait_for_more(self, requests: int) -> None:
        self.flowing.set()
        with self._changed:
            goal = len(self.acked) + requests * RECORDS_PER_REQUEST
            assert self._changed.wait_for(lambda: len(self.acked) >= goal, PATIENCE_S), self.refusals[-3:]

    def end(self) -> None:
        self._ended = True
        self.flowing.set()
        for thread in self._threads:
            thread.join()


def wait_for_records(destination: Destination, wanted: set[int]) -> None:
    missing, seen = set(wanted), 0

    def all_arrived() -> bool:
        nonlocal seen
        for arrival in destination.arrivals[seen:]:
            missing.difference_update(plain(item.record.body) for item in items([arrival.request]))
        seen = len(destination.arrivals)
        return not missing

    destination.wait_until(all_arrived)


def reload(weir: Process, generation: int) -> None:
    weir.send_signal(signal.SIGHUP)
    weir.wait_for_log(rf"reloaded: generation {generation}\b")


def test_no_acked_record_is_missing_after_200_kills_and_100_reloads(lab: Lab) -> None:
    destination, port = lab.destination(), lab.port()
    batch = config.node("processor:batch", max_batch_duration="2ms")
    stages = [config.receiver("http", port), disk_buffer(lab.path("buffer")), batch]
    file = lab.write(lab.with_admin_port(config.chain(*stages, config.exporter("grpc", destination.port))))
    load, dice = Load([lab.sender(port, "http") for _ in range(3)]), random.Random(1)
    for kill in range(200):
        weir = lab.weir(file, cores=1 + kill % 2)
        load.wait_for_more(dice.randint(1, 4))
        if kill % 4 < 2:
            reload(weir, 1)
            load.wait_for_more(dice.randint(0, 2))
        load.flowing.clear()  # Each thread still has a request under way.
        weir.kill()

    lab.weir(file)
    load.end()
    wait_for_records(destination, load.acked)
    assert len(load.acked) >= 200 * RECORDS_PER_REQUEST


@pytest.mark.threads
@pytest.mark.parametrize("buffered", [False, True])
def test_reloads_under_load_refuse_nothing_and_repeat_nothing(lab: Lab, buffered: bool) -> None:
    destination, grpc_port, http_port = lab.destination(), lab.port(), lab.port()
    listeners = {
        "grpc": {"listening_addr": f"127.0.0.1:{grpc_port}"},
        "http": {"listening_addr": f"127.0.0.1:{http_port}"},
    }
    middle = [disk_buffer(lab.path("buffer"))] if buffered else []
    stages = [config.node("receiver:otlp", protocols=listeners), *middle, config.exporter("grpc", destination.port)]
    weir = lab.weir(config.chain(*stages), cores=2)
    load = Load(
        [lab.sender(grpc_port, resend_unseen=True), lab.sender(http_port, "http"), lab.sender(http_port, "http")]
    )
    for generation in range(1, 21):
        load.wait_for_more(4)
        reload(weir, generation)
    load.end()

    wait_for_records(destination, load.acked)
    assert load.refusals == []
    assert bodies(destination) == Counter(load.acked)


def test_a_reload_takes_the_new_configuration_or_keeps_the_old(lab: Lab) -> None:
    old, new, port = lab.destination(), lab.destination(), lab.port()
    base = lab.with_admin_port({})
    file = lab.write(base | config.chain(config.receiver("grpc", port), config.exporter("grpc", old.port)))
    weir, sender, (request,) = lab.weir(file), lab.sender(port), generate.typical("logs", 1)

    def rewrite(*nodes: config.Json) -> None:
        file.write_bytes(lab.write(base | config.chain(*nodes)).read_bytes())
        weir.send_signal(signal.SIGHUP)

    rewrite(config.receiver("grpc", port), config.exporter("grpc", new.port, timeot="1s"))
    weir.wait_for_log(r"reload failed.*timeot")
    rewrite(config.receiver("grpc", old.port), config.exporter("grpc", new.port))
    weir.wait_for_log(r"reload failed.*cannot listen")

    old.hold()
    held = sender.submit(request)
    old.wait_for(1)
    rewrite(config.receiver("grpc", port), config.exporter("grpc", new.port))
    weir.wait_for_log("reloaded")
    assert lab.sender(port).send(request).ok
    assert not held.done()
    old.release()
    assert held.result().ok
    assert (len(old.arrivals), len(new.arrivals)) == (1, 1)


class Reloadable:
    """A weir whose file a test rewrites."""

    def __init__(self, lab: Lab, settings: config.Json) -> None:
        self._lab, self._generations = lab, itertools.count(1)
        self._file = lab.write(settings)
        self.weir = lab.weir(self._file, "--http-admin-bind", f"127.0.0.1:{lab.port()}", cores=None)

    def reload(self, settings: config.Json) -> None:
        self._file.write_bytes(self._lab.write(settings).read_bytes())
        reload(self.weir, next(self._generations))


def test_a_reload_widens_and_narrows_a_listening_address(lab: Lab) -> None:
    port, (request,) = lab.port(), generate.typical("logs", 1, 1)

    def on(host: str) -> config.Json:
        return config.chain(
            config.receiver("http", port, listening_addr=f"{host}:{port}"), config.node("exporter:noop")
        )

    running = Reloadable(lab, on("127.0.0.1"))
    for host in ("0.0.0.0", "127.0.0.1"):
        running.reload(on(host))
        assert lab.sender(port, "http").send(request).ok


def test_a_reload_to_fewer_cores_leaves_them_the_budget_and_unpins(lab: Lab) -> None:
    cpus, pipeline = (
        os.sched_getaffinity(0),
        config.chain(config.receiver("grpc", lab.port()), config.node("exporter:noop")),
    )
    pinned = {"type": "core_set", "set": [{"start": cpu, "end": cpu} for cpu in sorted(cpus)[:2]]}
    running = Reloadable(lab, pipeline | {"policies": {"resources": {"core_allocation": pinned}}})
    running.reload(pipeline | {"policies": {"resources": {"core_allocation": {"type": "core_count", "count": 1}}}})

    metrics = Admin(running.weir).metrics()
    assert metrics("weir_cores") == 1
    assert metrics("weir_memory_budget_bytes") <= 256 << 20
    threads = Path(f"/proc/{running.weir.pid}/task").iterdir()
    assert all(os.sched_getaffinity(int(thread.name)) == cpus for thread in threads)


def test_shutdown_cuts_short_the_drain_of_an_earlier_generation(lab: Lab) -> None:
    destination, port = lab.destination(), lab.port()
    pipeline = config.chain(config.receiver("grpc", port), config.exporter("grpc", destination.port))
    running = Reloadable(lab, pipeline | {"engine": {"drain_timeout": "1h"}})
    destination.hold()
    held = lab.sender(port).submit(generate.typical("logs", 1, 1)[0])
    destination.wait_for(1)
    running.reload(pipeline | {"engine": {"drain_timeout": "10ms"}})
    running.weir.stop()
    assert held.result().message == "the pipeline is shutting down"


def test_a_reload_that_leaves_a_buffer_behind_says_so(lab: Lab) -> None:
    port, folder = lab.port(), lab.path("buffer")
    source, sink = config.receiver("grpc", port), config.node("exporter:error", message="down")
    running = Reloadable(lab, config.chain(source, disk_buffer(folder), sink))
    lab.sender(port).send_all(generate.typical("logs", 1, 7))
    running.reload(config.chain(source, sink))
    running.weir.wait_for_log(rf"undelivered bytes stay in {re.escape(str(folder))}")
    assert "logs: 7 records in 1 batches" in lab.run("buffer", "inspect", folder).stdout


@pytest.mark.threads
def test_writes_that_block_do_not_stall_the_disk_buffer(lab: Lab) -> None:
    destination, port, pipe = lab.destination(), lab.port(), lab.path("pipe")
    os.mkfifo(pipe)
    outputs: dict[str, config.Json | list[config.Json]] = {
        "main": [disk_buffer(lab.path("buffer")), config.exporter("grpc", destination.port)],
        **{f"stuck{n}": config.node("exporter:file", path=pipe) for n in range(8)},
    }
    ports = [{"port": name, "primary": name == "main"} for name in outputs]
    fanout = config.node("processor:fanout", await_ack="primary", destinations=ports)
    requests = generate.typical("logs", 3, 400)  # Each is more than a pipe holds.
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb"):
        lab.weir(config.branch(config.receiver("grpc", port), fanout, outputs))
        lab.sender(port).send_all(requests, in_flight=1)
        destination.wait_until(lambda: len(destination.accepted()) == len(requests))
    assert_same(items(requests), destination.items())


def test_a_write_that_blocks_does_not_stall_a_reload(lab: Lab) -> None:
    port, pipe = lab.port(), lab.path("pipe")
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        weir = lab.weir(config.chain(config.receiver("grpc", port), config.node("exporter:file", path=pipe)))
        reply = lab.sender(port).submit(generate.typical("logs", 1, 400)[0])  # It is more than a pipe holds.
        assert select.select([reader], [], [], PATIENCE_S)[0]
        reload(weir, 1)
        assert not reply.done()
    assert reply.result().code == UNAVAILABLE.code


def test_overload_stays_within_the_budget_and_passes(lab: Lab) -> None:
    lab.binary = tools.optimised_weir()  # A sanitizer's own memory would hide weir's.
    destination, port, budget_mib = lab.destination(), lab.port(), 48
    limiter = {"mode": "enforce", "soft_limit": f"{budget_mib}MiB", "hard_limit": f"{budget_mib * 2}MiB"}
    stages = [config.receiver("grpc", port), config.exporter("grpc", destination.port)]
    weir = lab.weir(config.chain(*stages) | {"policies": {"resources": {"memory_limiter": limiter}}})

    def offer(requests: int, *flags: object) -> Process:
        """Each request is about half a mebibyte."""
        return lab.spawn(
            lab.binary, "send", "--generate=logs", "--items=2048", f"--requests={requests}", *flags, f"127.0.0.1:{port}"
        )

    destination.hold()
    senders = [offer(250, "--in-flight=250", "--timeout=3s") for _ in range(4)]
    assert [sender.wait() for sender in senders] == [1] * 4
    assert all(" 0 acked, 250 nacked" in sender.stdout.read_text() for sender in senders)
    assert budget_mib / 2 < weir.peak_mib() <= budget_mib * 1.25

    destination.release()
    recovered = offer(100)
    assert recovered.wait() == 0
    assert " 100 acked, 0 nacked, 0 retries" in recovered.stdout.read_text()


@pytest.mark.threads
@pytest.mark.parametrize("protocol", ["grpc", "otap"])
def test_a_senders_retries_reach_the_healthy_destination_once(lab: Lab, protocol: str) -> None:
    healthy, flaky, port = lab.destination(), lab.destination(), lab.port()
    outputs = {"default": config.exporter("grpc", healthy.port), "errors": config.exporter("grpc", flaky.port)}
    lab.weir(config.branch(config.receiver(protocol, port), ROUTE, outputs), cores=2)
    requests = generate.typical("logs", 4, 200)
    sender = lab.collector_sender(protocol, port)

    flaky.always(UNAVAILABLE)
    for request in requests * 3:
        assert sender.send(request).code == grpc.StatusCode.UNAVAILABLE
    flaky.release()
    sender.send_all(requests)
    assert_same(items(requests), healthy.items() + flaky.items())


def test_a_refused_key_loses_nothing_from_the_disk_buffer(lab: Lab) -> None:
    destination, port = lab.destination("http"), lab.port()
    stages = [config.receiver("grpc", port), disk_buffer(lab.path("buffer")), config.exporter("http", destination.port)]
    weir = lab.weir(config.chain(*stages))
    destination.always(Reply(grpc.StatusCode.UNAUTHENTICATED, "the key has expired"))
    requests = generate.typical("traces", 3, 20)
    lab.sender(port).send_all(requests)
    destination.wait_for(60)
    weir.wait_for_log(r"error .*credentials.*401")

    destination.release()
    destination.wait_until(lambda: len(destination.accepted()) == len(requests))
    assert_same(items(requests), destination.items())


def test_a_buffer_has_one_owner_and_survives_damage(lab: Lab) -> None:
    destination, folder, port = lab.destination(started=False), lab.path("buffer"), lab.port()

    def pipeline(listen: int) -> config.Json:
        return config.chain(
            config.receiver("grpc", listen), disk_buffer(folder), config.exporter("grpc", destination.port)
        )

    weir, requests = lab.weir(pipeline(port)), generate.typical("logs", 3, 50)
    lab.sender(port).send_all(requests, in_flight=1)
    rival = lab.run("-c", lab.write(lab.with_admin_port(pipeline(lab.port()))))
    assert (rival.returncode, str(folder) in rival.stderr) == (1, True)
    assert "logs: 150 records in 3 batches" in lab.run("buffer", "inspect", folder).stdout
    weir.stop()

    (segment,) = folder.glob("*.seg")
    stored = bytearray(segment.read_bytes())
    stored[len(stored) // 2] ^= 1
    segment.write_bytes(stored + b"torn")
    report = lab.run("buffer", "inspect", folder).stdout
    assert "logs: 100 records in 2 batches" in report
    assert re.search(r"damaged bytes: \d+", report)

    destination.start()
    weir = lab.weir(pipeline(port))
    weir.wait_for_log("damaged")
    destination.wait_until(lambda: len(destination.accepted()) == 2)
    weir.stop()
    assert_same(items([requests[0], requests[2]]), destination.items())
    assert len(list(folder.glob("*.damaged"))) == 1


def test_inspect_tells_an_empty_buffer_from_a_missing_one(lab: Lab) -> None:
    folder = lab.path("buffer")
    missing = lab.run("buffer", "inspect", folder)
    assert (missing.returncode, f"{folder}: No such file" in missing.stderr, folder.exists()) == (1, True, False)
    folder.mkdir()
    empty = lab.run("buffer", "inspect", folder)
    assert (empty.returncode, empty.stdout.splitlines()[0], list(folder.iterdir())) == (
        0,
        "segments: 0, of 0 bytes",
        [],
    )


def test_a_buffer_in_format_1_is_read_whole(lab: Lab) -> None:
    destination, folder = lab.destination(), lab.path("buffer")
    folder.mkdir()
    for file in (tools.ROOT / "tests/fixtures/durable-buffer-1").iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    exporter = config.exporter("grpc", destination.port) | {
        "header_propagation": {"default": {"selector": {"type": "all_captured"}}}
    }
    lab.weir(config.chain(config.receiver("grpc", lab.port()), disk_buffer(folder), exporter))

    arrivals = destination.wait_for(3)
    found = {each.signal: (each.headers["x-tenant"], each.count) for each in arrivals}
    assert found == {"logs": ("blue", 2), "traces": ("blue", 2), "metrics": ("blue", 1)}
    logs = next(each for each in arrivals if each.signal == "logs")
    assert [attributes(item.record)["log.record.uid"] for item in items([logs.request])] == ["1-0", "1-1"]


def test_dead_letters_carry_the_reason_and_can_be_replayed(lab: Lab) -> None:
    destination, port, letters = lab.destination(), lab.port(), lab.path("dead.jsonl")
    outputs = {
        "default": config.exporter("grpc", destination.port),
        "dead_letter": config.node("exporter:file", path=letters),
    }
    lab.weir(config.branch(config.receiver("grpc", port), config.node("processor:retry"), outputs))
    requests = generate.typical("logs", 2, 10)
    destination.always(INVALID)
    lab.sender(port).send_all(requests)

    destination.release()
    assert lab.run("send", "--file", letters, f"127.0.0.1:{destination.port}").returncode == 0
    replayed = destination.items()
    assert all(INVALID.message in attributes(item.resource)["weir.dead_letter.reason"] for item in replayed)
    assert Counter(item.record.SerializeToString() for item in replayed) == Counter(
        item.record.SerializeToString() for item in items(requests)
    )
