"""Queries from outside: `weir query`, and agreement with df_engine."""

import json
from pathlib import Path

import pytest
import yaml

from harness import config, generate
from harness.compare import assert_same

SAMPLE = Path(__file__).parents[2] / "docs" / "opl-sample.jsonl"
ROUTE = 'logs | if (severity_text == "ERROR") { route_to "errors" } | where contains(body, "x")'


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_query_shows_each_port_and_then_the_counts(lab):
    result = lab.run("query", ROUTE, SAMPLE)
    assert result.returncode == 0
    errors, default = result.stdout.split("--- default\n")
    assert errors.startswith("--- errors\n") and "card declined" in errors
    assert 'name="pay"' in default and "log " not in default
    assert squeezed(result.stderr) == ["6 records in", "4 to default", "1 to errors", "1 dropped"]


def test_query_explains_each_stage(lab):
    result = lab.run("query", "--explain", "logs\n| where severity_number > 9\n| set body =\n  body + 1", SAMPLE)
    assert squeezed(result.stdout)[1:3] == ["2 1 0 2 where severity_number > 9", "1 1 1 3 set body = body + 1"]


@pytest.mark.parametrize(
    ("style", "comment", "warns"),
    [("|", "// a", False), (">", "/* a */", False), (">", "// a", True), ("", "// a", True)],
)
def test_a_comment_that_yaml_joins_with_the_next_line_is_warned_of(lab, style, comment, warns):
    chain = config.chain(config.receiver("grpc", lab.port()), config.transform("QUERY"), config.node("exporter:noop"))
    lines = [style, f"logs | where true {comment}", "| drop"]
    text = yaml.safe_dump(chain).replace("QUERY", ("\n" + " " * 40).join(lines))
    result = lab.run("-c", lab.write(text), "--validate-and-exit")
    assert (result.returncode, "YAML joins the lines" in result.stderr) == (0, warns)


def test_query_writes_one_port_as_a_file(lab):
    result = lab.run("query", "--port", "errors", "--format", "otlp_json", ROUTE, SAMPLE)
    (record,) = json.loads(result.stdout)["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
    assert record["body"] == {"stringValue": "card declined"}


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["logs | wher true", SAMPLE], 'did you mean "where"?\n  logs | wher true\n         ^'),
        (["logs | drop", "absent.jsonl"], "absent.jsonl"),
        (["--port", "other", ROUTE, SAMPLE], '"other"'),
    ],
)
def test_query_explains_a_mistake(lab, arguments, advice):
    result = lab.run("query", *arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert advice in result.stderr


@pytest.mark.parametrize(
    "value",
    [
        'concat_ws("|", upper_case(body), lower_case(body), substring(body, 1, 4), replace(body, "a", "_"))',
        'concat(ltrim(body, "St"), rtrim(body, "7 "), regexp_capture(body, r"(\\\\d)", 1))',
        'concat(encode(sha256(body), "hex"), md5(body), encode(xxh128(body), "hex"))',
        'encode(sha512(body), "base64")',
        "fnv(body)",
        "xxh3(body)",
        "murmur3(body)",
        'format_datetime(time_unix_nano, "%a %Y-%m-%d %H:%M:%S%.3f")',
        'attributes["n"] * 3 / 2 % 7 - 9',
        'attributes["d"] as String',
        "time_unix_nano as String",
    ],
)
def test_functions_give_what_df_engine_gives(lab, value):
    records = [
        {
            "time_unix_nano": 1780315200123456789 + number * 10**14,
            "body": generate.any_value(f"Straße naïve {number}7 "),
            "attributes": generate.key_values({"n": number - 2, "d": number / 2}),
        }
        for number in range(1, 6)
    ]
    results = []
    for start in (lambda pipeline, _: lab.weir(pipeline), lab.df_engine):
        destination, port = lab.destination(), lab.port()
        transform = config.transform(f'logs | set attributes["result"] = {value}')
        start(config.chain(config.receiver("grpc", port), transform, config.exporter("grpc", destination.port)), port)
        assert lab.sender(port).send(generate.request("logs", records)).ok
        results.append(destination.items())
    assert len(results[0]) == len(records)
    assert_same(*results)
