"""The metrics say what the senders and destinations saw."""

import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import config, generate, hec, otlp, tools
from harness.admin import Admin
from harness.compare import items
from harness.otlp import INVALID, UNAVAILABLE, Reply
from harness.waiting import poll_until
from test_main_job import LOGS, Job, split


def started(lab, **options):
    job = Job(lab, **options)
    return job, Admin(job.weir)


@pytest.mark.threads
def test_records_bytes_and_acks_are_counted_by_port_and_signal_over_all_cores(lab):
    job, admin = started(lab, source="http", cores=2)
    sent = {name: generate.typical(name, 16, 40) for name in otlp.SIGNALS}
    for requests in sent.values():
        job.sender.send_all(requests)
    metrics = admin.metrics()

    for name, requests in sent.items():
        source = {"pipeline": "main:main", "node": "source", "port": "default", "signal": name}
        assert metrics("weir_port_records_total", **source) == len(items(requests))
        assert metrics("weir_port_bytes_total", **source) == sum(request.ByteSize() for request in requests)
        for family in ["batches_total", "acks_total", "ack_duration_seconds_count"]:
            assert metrics(f"weir_port_{family}", **source) == len(requests)
    for port, expected in split(sent["logs"]).items():
        assert metrics("weir_port_records_total", node="splitter", port=port, signal="logs") == len(expected)
        assert metrics("weir_port_acks_total", node="splitter", port=port) == len(job[port].arrivals)
        assert metrics("weir_node_delivered_records_total", node=f"{port}0", signal="logs") == len(expected)
    for family in ["port_nacks_total", "port_in_flight_batches", "node_held_records", "node_refused_records_total"]:
        assert metrics(f"weir_{family}") == 0


def test_nacks_are_counted_by_reason_on_the_failing_path_only(lab):
    job, admin = started(lab)
    replies = [UNAVAILABLE] * 3 + [INVALID] * 2 + [Reply(rejected=5)]
    job["default"].script.extend(replies)
    requests = generate.typical("logs", len(replies), 200)
    assert not any(job.sender.send(request).ok for request in requests)
    poll_until(lambda: admin.metrics()("weir_port_in_flight_batches") == 0)
    metrics = admin.metrics()

    for place in [{"node": "source"}, {"node": "splitter", "port": "default"}]:
        nacks = metrics.series("weir_port_nacks_total", **place)
        assert {labels["reason"]: count for labels, count in nacks if count} == {"unavailable": 3, "invalid": 2}
        assert (metrics("weir_port_partial_acks_total", **place), metrics("weir_port_acks_total", **place)) == (1, 0)
    assert metrics("weir_port_nacks_total", port="errors") == 0
    assert metrics("weir_port_acks_total", port="errors") == len(replies)
    assert metrics("weir_node_refused_records_total", node="default0") == len(split(requests[:5])["default"]) + 5


def test_a_held_batch_is_in_flight_and_its_wait_is_the_time_to_ack(lab):
    job, admin = started(lab)
    job["default"].hold()
    before_s = time.monotonic()
    waiting = job.sender.submit(LOGS)
    (arrival,) = job["default"].wait_for()
    metrics = admin.metrics()
    assert metrics("weir_port_in_flight_batches", node="source") == 1
    assert metrics("weir_node_held_records", node="default0") == len(split([LOGS])["default"])

    least_s = time.monotonic() - arrival.time_s
    arrival.answer()
    assert waiting.result().ok
    most_s, metrics = time.monotonic() - before_s, admin.metrics()
    took_s = metrics("weir_port_ack_duration_seconds_sum", node="source")
    assert least_s <= took_s <= most_s
    buckets = metrics.series("weir_port_ack_duration_seconds_bucket", node="source", signal="logs")
    assert [count for _, count in buckets] == [took_s <= float(labels["le"]) for labels, _ in buckets]
    assert metrics("weir_port_in_flight_batches") == 0


@pytest.mark.threads
def test_totals_never_fall_across_reloads_under_load(lab):
    job, admin = started(lab, source="http", cores=2)
    totals = []
    with ThreadPoolExecutor() as workers, admin.tap(node="splitter", where='severity_text == "WARN"'):
        for generation in range(1, 9):
            sending = workers.submit(job.sender.send_all, [LOGS] * 8)
            job.weir.send_signal(signal.SIGHUP)
            while not totals or not sending.done():
                totals.append(admin.metrics()("weir_port_records_total", node="source"))
                assert admin.probes() == (200, 200)
            sending.result()
            job.weir.wait_for_log(f"reloaded: generation {generation}")
    metrics = admin.metrics()
    assert totals == sorted(totals)
    assert metrics("weir_port_records_total", node="source") == 64 * len(items([LOGS]))
    assert metrics("weir_port_acks_total", node="source") == 64
    assert metrics("weir_config_generation") == 8


def promtool_check(text):
    result = subprocess.run([tools.promtool(), "check", "metrics"], input=text, text=True, capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_promtool_accepts_a_scrape_with_awkward_names(lab):
    port, odd = lab.port(), 'é "quoted" \\ {x}'
    nodes = {"in": hec.receiver(port), "again": hec.receiver(lab.port()), odd: config.node("exporter:noop")}
    weir = lab.weir(config.pipeline(nodes, [("in", odd), ("again", odd)], extensions=hec.ack_extension()))
    assert hec.Client(port).post(hec.events("a", "b")).status == 200
    metrics = Admin(weir).metrics()
    promtool_check(metrics.text)
    assert metrics("weir_node_delivered_records_total", node=odd) == 2
