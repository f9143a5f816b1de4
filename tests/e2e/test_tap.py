"""`weir tap` and the route behind it."""

import contextlib
import json
import signal

import pytest

from harness import config, generate
from harness.admin import Admin
from harness.compare import items
from harness.waiting import poll_until
from test_main_job import LOGS, Job, split


def start_tap(lab, weir, *arguments, env=None):
    tap = lab.spawn(lab.binary, "tap", "--admin", Admin(weir).address, *arguments, env=env)
    tap.wait_for_log("tapping")
    return tap


def logs(*bodies):
    return generate.request("logs", [{"body": {"string_value": body}} for body in bodies])


def bodies(lines):
    return [json.loads(line)["body"] for line in lines.splitlines()]


def bodies_of(some):
    return [item.record.body.string_value for item in some]


@pytest.mark.parametrize(
    ("place", "port"),
    [(["splitter", "--port=errors"], "errors"), (["default0"], "default")],
)
def test_a_tap_shows_what_passes_and_changes_nothing(lab, place, port):
    job, expected = Job(lab), bodies_of(split([LOGS])[port])
    tap = start_tap(lab, job.weir, *place, "--format=record_json", "--rate=1000", "-n", len(expected))
    assert job.sender.send(LOGS).ok
    assert tap.wait() == 0
    assert bodies(tap.stdout.read_text()) == expected
    job.assert_delivered_once([LOGS])


@pytest.mark.parametrize("protocol", ["grpc", "otap"])
def test_where_picks_the_records_in_either_form(lab, protocol):
    port = lab.port()
    weir = lab.weir(config.chain(config.receiver(protocol, port), config.node("exporter:noop")))
    expected = bodies_of(split([LOGS])["errors"])
    where = 'severity_text == "ERROR" and body != "a&b=c+%"'
    tap = start_tap(lab, weir, "n0", "--where", where, "--format=record_json", "-n", len(expected))
    assert lab.sender(lab.forwarder("weir", "grpc", protocol, port)).send(LOGS).ok
    assert tap.wait() == 0
    assert sorted(bodies(tap.stdout.read_text())) == sorted(expected)


def test_a_large_batch_of_tables_is_sampled(lab):
    distinct = [f"{number:0200}" for number in range(2000)]
    weir = lab.weir(config.chain(config.receiver("otap", port := lab.port()), config.node("exporter:noop")))
    with Admin(weir).tap(node="n0", count=5) as tap:
        assert lab.sender(lab.forwarder("weir", "grpc", "otap", port)).send(logs(*distinct * 2)).ok
        shown = bodies(tap.read())
    assert len(shown) == 5 and set(shown) <= set(distinct)


@pytest.mark.parametrize("name", ["traces", "metrics"])
def test_spans_and_points_are_sampled_too(lab, name):
    job = Job(lab)
    with Admin(job.weir).tap(node="source", count=3) as tap:
        job.sender.send_all(generate.typical(name, 1, 10))
        records = [json.loads(line) for line in tap]
    assert [{"traces": "span_id", "metrics": "metric"}[name] in record for record in records] == [True] * 3


@pytest.mark.parametrize("name", ["logs", "traces", "metrics"])
def test_where_picks_by_resource_in_every_signal(lab, name):
    job, (template,) = Job(lab), generate.typical(name, 1, 10)
    record = items([template])[0].record
    with Admin(job.weir).tap(node="source", where='resource.attributes["service.name"] == "cart"') as tap:
        for service in ["search", "cart"]:
            assert job.sender.send(generate.request(name, [record], {"service.name": service})).ok
        job.weir.stop()
        assert {json.loads(line)["resource"]["attributes"]["service.name"] for line in tap} == {"cart"}


def test_a_record_cannot_steer_the_terminal(lab):
    job = Job(lab)
    tap = start_tap(lab, job.weir, "source", "-n", 1)
    assert job.sender.send(logs("red \x1b[31m\nforged \x9b°")).ok
    assert tap.wait() == 0
    assert r"red \u001b[31m\nforged \u009b°" in tap.stdout.read_text()


def test_the_rate_bounds_the_sample_and_a_huge_record_is_skipped(lab):
    job = Job(lab)
    with Admin(job.weir).tap(node="source", rate=3) as tap:
        assert job.sender.send(logs("x" * 100_000, *"abcdef")).ok
        job.weir.stop()
        assert bodies(tap.read()) == list("abc")


@pytest.mark.threads
def test_a_tap_follows_reloads_on_all_cores_until_its_node_is_gone(lab):
    port, base = lab.port(), lab.with_admin_port({})
    nodes = [config.receiver("http", port), config.node("processor:retry"), config.node("exporter:noop")]
    file = lab.write(base | config.chain(*nodes))
    weir, sender, sent = lab.weir(file, cores=2), lab.sender(port, "http"), []
    with Admin(weir).tap(node="n2", rate=1000) as tap:
        for generation in range(1, 4):
            weir.send_signal(signal.SIGHUP)
            weir.wait_for_log(f"reloaded: generation {generation}")
            for number in range(10):
                sent.append(f"{generation}.{number}")
                assert sender.send(logs(sent[-1])).ok
        lab.write(base | config.chain(nodes[0], nodes[2])).replace(file)
        weir.send_signal(signal.SIGHUP)
        assert bodies(tap.read()) == sent


@pytest.mark.threads
def test_clients_that_do_not_read_hold_nothing_up_and_their_places_come_back(lab):
    job, large = Job(lab, "http", cores=2), logs(*["x" * 6000] * 10)
    admin = Admin(job.weir)
    with contextlib.ExitStack() as taps:
        assert {taps.enter_context(admin.tap(node="source", rate=1000)).status for _ in range(8)} == {200}
        assert admin.get("/tap?node=source").status == 503
        job.sender.send_all([large] * 100)
    poll_until(lambda: admin.get("/tap?node=source", "HEAD").status == 200)
    assert job["default"].count() == 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nobody"], "no node is named 'nobody'; choose from: source, splitter"),
        (["splitter", "--port=x"], "no connected port 'x'; it has: "),
        (["source", "--where=severity_txt == 1"], "severity_txt"),
        (["source", "--where=body =="], "expected"),
    ],
)
def test_a_mistake_is_named(lab, arguments, message):
    result = lab.run("tap", "--admin", Admin(Job(lab).weir).address, *arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_the_token_comes_from_the_environment(lab):
    engine = {"http_admin": {"bind_address": f"127.0.0.1:{lab.port()}", "token": "secret"}}
    weir = lab.weir(
        config.chain(config.receiver("grpc", lab.port()), config.node("exporter:noop")) | {"engine": engine}
    )
    assert "WEIR_ADMIN_TOKEN" in lab.run("tap", "n0", "--admin", Admin(weir).address).stderr
    tap = start_tap(lab, weir, "n0", env={"WEIR_ADMIN_TOKEN": "secret"})
    weir.stop()
    assert tap.wait() == 0
    assert "is weir running" in lab.run("tap", "n0", "--admin", Admin(weir).address).stderr
