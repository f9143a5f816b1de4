"""`weir test`: what passes, how a failure reads, and that it touches nothing."""

from pathlib import Path

import pytest

from harness import collector, config

EXAMPLE = Path(__file__).parents[2] / "examples" / "redact" / "cases.yaml"
IN, OUT = config.receiver("grpc", 1), config.exporter("grpc", 1)
SPLIT = config.branch(
    IN,
    config.transform('logs | if (severity_text == "ERROR") { route_to "errors" }'),
    {"default": OUT, "errors": OUT},
)


def run(lab, pipeline, *cases, flags=(), **keys):
    named = [{"name": f"case {number}"} | case for number, case in enumerate(cases)]
    return lab.run("test", lab.write({"config": lab.write(pipeline).name, "cases": named} | keys), *flags)


def test_the_example_passes(lab):
    result = lab.run("test", EXAMPLE)
    assert (result.returncode, result.stdout.splitlines()[-1], result.stderr) == (0, "3 passed, 0 failed", "")
    assert lab.run("test", EXAMPLE, env={"SALT": "other"}).stdout.endswith("2 passed, 1 failed\n")
    assert lab.run("test", EXAMPLE, "--only", "debug").stdout == "ok   debug logs are dropped\n1 passed, 0 failed\n"


def test_a_failure_shows_what_differs_what_is_missing_and_what_is_extra(lab):
    cases = lab.write(
        """cases:
        - name: wrong
          logs:
          - {severity_text: ERROR, body: a, attributes: {b: 1, a: [x, {k: true}]}}
          - {body: b, time_unix_nano: 2026-06-01T12:00:00Z, resource: {attributes: {r: 0.5}}}
          outcome: permanent
          expect:
            splitter["errors"]: [{body: a, attributes: {b: "1"}}, {body: c}]
            default0: []
        """
    )
    result = lab.run("test", cases, "-c", lab.write(SPLIT))
    assert result.returncode == 1
    assert result.stdout.replace(str(cases), "FILE").splitlines() == [
        "FAIL wrong",
        "  outcome: expected permanent, got ack",
        '  splitter["errors"]: expected 2, got 1',
        "    differs from FILE:8",
        "      attributes",
        '        expected {"b": "1"}',
        '        got      {"a": ["x", {"k": true}], "b": 1}',
        '    missing (FILE:8): {body: "c"}',
        "  default0: expected 0, got 1",
        '    unexpected (logs): {time_unix_nano: "2026-06-01T12:00:00Z", body: "b", '
        'resource: {attributes: {"r": 0.5}}}',
        "0 passed, 1 failed",
    ]


def test_records_match_in_any_order_and_each_only_once(lab):
    logs = [{"body": "a", "event_name": "x"}, {"body": "b", "event_name": "x"}]
    expectations = [[{"event_name": "x"}, {"body": "a"}], [{"body": "a"}, {"body": "a"}], [{}, {"event_name": None}]]
    result = run(lab, SPLIT, *({"logs": logs, "expect": {"default0": each}} for each in expectations))
    assert [line[:4] for line in result.stdout.splitlines() if "case" in line] == ["ok  ", "FAIL", "FAIL"]


@pytest.mark.parametrize("receiver", ["source", "main/main/source"])
def test_a_receiver_is_named_by_its_id_or_in_full(lab, receiver):
    result = run(lab, SPLIT, {"receiver": receiver, "logs": [{}], "expect": {"default0": [{}]}})
    assert result.stdout.endswith("1 passed, 0 failed\n")


def test_placeholders_are_replaced_as_in_a_configuration(lab):
    case = {"logs": [{"body": "${env:WEIR_UNSET:-paid} $$5"}], "expect": {"default0": [{"body": "paid $5"}]}}
    assert run(lab, SPLIT, case).stdout.endswith("1 passed, 0 failed\n")


def test_a_value_must_have_the_type_that_is_written(lab):
    pipeline = config.chain(IN, config.transform("logs | set body = body as Double"), OUT)
    result = run(lab, pipeline, *({"logs": [{"body": 3}], "expect": {"n2": [{"body": each}]}} for each in (3.0, 3)))
    assert result.stdout.startswith("ok   case 0\nFAIL case 1\n")
    assert "expected 3\n        got      3.0\n" in result.stdout


def test_a_case_can_expect_a_refusal(lab):
    routes = {"routing_key": {"resource_attribute": "team"}, "routes": {"a": "good", "b": "bad"}}
    failing = config.node("exporter:error", message="down")
    pipeline = config.branch(IN, config.node("processor:content_router", **routes), {"good": OUT, "bad": failing})

    def case(outcome, teams):
        logs = [{"resource": {"attributes": {"team": team}}} for team in teams]
        return {"logs": logs, "outcome": outcome, "expect": {"good0": [{}] * teams.count("a")}}

    result = run(lab, pipeline, case("partial", "ac"), case("permanent", "c"), case("retryable", "ab"))
    assert result.stdout.endswith("3 passed, 0 failed\n")


def test_metrics_are_compared_point_by_point(lab):
    def metric(**point):
        return {"histogram": {"data_points": [point]}}

    pipeline = config.chain(IN, config.transform('metrics | scale_metric 0.5 "s"'), OUT)
    given = {"metrics": [metric(count=2, sum=3, explicit_bounds=[1, 4])], "logs": [{}]}
    expected = [metric(sum=1.5, explicit_bounds=[0.5, 2]), metric(explicit_bounds=[1, 4]), {"sum": {}}]
    result = run(lab, pipeline, *(given | {"expect": {"n2": {"metrics": [each], "logs": [{}]}}} for each in expected))
    assert result.stdout.startswith("ok   case 0\n")
    assert (
        "histogram.data_points[0].explicit_bounds\n        expected [1, 4]\n        got      [0.5, 2]" in result.stdout
    )
    assert "sum\n        expected {}\n        got      null" in result.stdout


def test_each_case_starts_afresh_waits_for_nothing_and_writes_nothing(lab):
    folder = lab.path("untouched")
    pipeline = config.chain(
        config.receiver("grpc", 1, tls={"cert_file": "absent", "key_file": "absent"}),
        config.node("processor:log_sampling", policy={"ratio": {"emit": 1, "out_of": 9}}),
        config.transform("logs | set time_unix_nano = now()"),
        config.node("processor:durable_buffer", path=folder),
        config.node("processor:debug", output=folder / "debug"),
        config.node("processor:batch", max_batch_duration="1h"),
        config.node("processor:delay", delay="1h"),
        config.node("exporter:file", path=folder / "file", create_directories=True),
        policies={"resources": {"core_allocation": {"type": "core_set", "set": [{"start": 2, "end": 5}]}}},
    )
    case = {"logs": [{"body": 1}, {"body": 2}], "expect": {"n7": [{"body": 1, "time_unix_nano": "2030-01-02"}]}}
    assert run(lab, pipeline, case, case, now="2030-01-02T00:00:00Z").stdout.endswith("2 passed, 0 failed\n")
    assert not folder.exists()


def test_a_collectors_configuration_can_be_tested(lab):
    processors = {"attributes": {"actions": [{"key": "password", "action": "delete"}]}}
    pipeline = collector.chain(collector.receiver("grpc", 1), collector.exporter("grpc", 1), processors, ["logs"])
    case = {
        "logs": [{"attributes": {"password": 1, "a": 2}}],
        "expect": {"exporter/otlp_grpc/1": [{"attributes": {"a": 2}}]},
    }
    assert run(lab, pipeline, case).stdout == "ok   case 0\n1 passed, 0 failed\n"


def test_a_window_is_closed_at_once_with_no_controller(lab):
    keys = {"sketch_type": "hll", "window_size": "1h", "ack": "emitted", "output_metric_name": "users"}
    sketch = config.node("urn:asap:processor:asap_sketches", controller_url=f"http://127.0.0.1:{lab.port()}/", **keys)
    case = {
        "metrics": [{"name": "user", "gauge": {"data_points": [{"as_int": 7}]}}],
        "expect": {"n2": [{"name": "users"}]},
    }
    assert run(lab, config.chain(IN, sketch, OUT), case).stdout == "ok   case 0\n1 passed, 0 failed\n"


def test_a_file_reads_the_same_however_it_was_saved(lab):
    text = EXAMPLE.read_text().rstrip().replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        result = lab.run("test", lab.write(text.encode(encoding)), "-c", EXAMPLE.with_name("weir.yaml"))
        assert result.stdout.endswith("3 passed, 0 failed\n")


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"logs": [{"severity": "x"}]}, "no field 'severity'; choose from: resource, scope, time_unix_nano"),
        ({"logs": [{"severity_number": "loud"}]}, "severityNumber"),
        ({"logs": [{"attributes": ["x"]}]}, "expected a map"),
        ({"logs": []}, "needs logs, traces or metrics"),
        ({"receiver": "x"}, "receiver to one of: source"),
        ({"expect": {"spliter": []}}, "did you mean 'splitter'"),
        ({"expect": {'splitter["x"]': []}}, "a connected port"),
        ({"expect": {"source": []}}, "a receiver"),
        ({"expect": {"default0": {"body": 1}}}, "in a list under logs"),
        ({"expect": {}}, "expected a map from nodes or ports"),
    ],
)
def test_a_mistake_in_a_case_is_explained(lab, keys, advice):
    result = run(lab, SPLIT, {"logs": [{}], "expect": {"default0": [{}]}} | keys)
    assert (result.returncode, result.stdout) == (1, "")
    assert advice in result.stderr
