"""Every example in otel-arrow's OPL user guide, which WEIR_OTEL_ARROW leads to, on both forms and beside df_engine."""

import os
import re

import pytest

from harness import config, generate, tools
from harness.compare import Item, difference
from harness.lab import Lab
from harness.otlp import Request
from harness.processing import process

GUIDE = "crates/query-engine-languages/docs/opl-user-guide/src"
QUERY_START = r"(?m)^(?=(?:logs|traces|metrics|signals) \|)"
UUID = r"[0-9a-f]{8}-[0-9a-f]{4}-([47])[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
# Examples that the guide gives as errors, and two with typing mistakes.
INVALID = (
    r"// error:|set resource.schema_url|set resource.attributes\[.service.name.\]|set instrumentation_scope.name"
    r"|http.method as|\| is \("
)


def examples() -> list:
    if "WEIR_OTEL_ARROW" not in os.environ:
        return [pytest.param("", marks=pytest.mark.skip("WEIR_OTEL_ARROW does not give a checkout of otel-arrow"))]
    found: dict[str, str] = {}
    for page in sorted(tools.otel_arrow(GUIDE).glob("*.md")):
        for block in re.findall(r"```text\n(.*?)```", page.read_text(), re.DOTALL):
            before, *queries = re.split(QUERY_START, block)
            for query in queries:
                found.setdefault(before + query, f"{page.stem}-{len(found)}")
                before = ""
    return [pytest.param(query, id=name) for query, name in found.items()]


def without_comment(query: str) -> str:
    return re.split(QUERY_START, query)[-1]


def respelled_for_df_engine(query: str) -> str:
    """The same query without the spellings that docs/opl.md says it refuses."""
    query = re.sub(r'\br"[^"]*"', lambda pattern: re.sub(r"\\+", r"\\\\", pattern[0]), without_comment(query))
    query = re.sub(r'(regexp_substr\([^,]*, )r"', r'\1"', query)
    return re.sub(r"\b([lr]trim)\(body\)", r'\1(body, " ")', query)


def log(query: str, n: int) -> dict:
    """Each value is of the type that the examples expect, and some records pass each of their tests."""
    texts = {
        "url.path": ("/v1/health", "/api/cart", "/v1/metrics", ""),
        "url.full": ("https://shop.example/a", "http://b.example/c/d"),
        "http.target": ("/API/x", "/other"),
        "http.method": ("GET", "Put"),
        "error.message": ("failed with 503 twice", "a password in 7 words"),
    }
    plain = "http.request.method sensitive trace.id code user.id token user.email debug.detail internal.x log.level"
    pairs: dict = {key: values[n % len(values)] for key, values in texts.items()}
    pairs |= {key: f"Value {n} of {key}" for key in plain.split()} | ({"error.type": "Timeout"} if n % 2 else {})
    query = without_comment(query)
    if '"http.target" as "url.path"' in query:
        del pairs["url.path"]  # df_engine damages a record in which one `rename` replaces two attributes.
    if "value + 1" in query:
        pairs = {"a": n + 1, "b": 7}
    elif "value" not in query:
        pairs |= {"duration.ms": 1500 * (n + 1), "count": 10.0 ** (n + 1)}
    return {
        "time_unix_nano": 1780272000 * 10**9 + (n - 3) * 10**14,
        "severity_text": ("DEBUG", "INFO", "WARN", "ERROR", "FATAL")[n % 5],
        "severity_number": 5 + n % 5 * 4,
        "event_name": ("HTTP.request", "tick", "tock")[n % 3],
        "body": generate.any_value((" an error\nhere ", "all is well")[n % 2]),
        "attributes": generate.key_values(pairs),
    }


def requests(query: str) -> list[Request]:
    spans = [
        {"name": f"span {n}", "trace_id": b"t" * 16, "span_id": b"s" * 8}
        | {"attributes": generate.key_values({"http.status_code": 498 + n})}
        for n in range(4)
    ]
    point = {"data_points": [{"as_int": 3}]}
    metrics = [
        {"name": "http.server.request.duration", "histogram": {"data_points": [{"count": 1, "sum": 2.0}]}},
        {"name": "level", "gauge": point},
        {"name": "total", "sum": point},
    ]
    logs = generate.request("logs", [])
    del logs.resource_logs[:]
    for service, place in (("payments", "observability"), ("cart", "testing")):
        resource = {"service.name": service, "k8s.namespace.name": place, "k8s.pod.name": f"{place}-1"}
        resource |= {"svc.namespace": "shop", "internal.tag": "x", "service.version": "1" if service == "cart" else 1}
        logs.MergeFrom(generate.request("logs", [log(query, n) for n in range(10)], resource))
        scope = logs.resource_logs[-1].scope_logs[0].scope
        scope.attributes.extend(generate.key_values({"scope.name": service, "debug.flag": "on"}))
    return [logs, generate.request("traces", spans), generate.request("metrics", metrics)]


def run(lab: Lab, engine: str, form: str, query: str) -> dict[str, list[Item]]:
    ports = sorted(set(re.findall(r'route_to "(\w+)"', query)))
    results = process(lab, engine, form, config.transform(query), requests(query), ports)
    for item in results["default"]:
        for pair in getattr(item.record, "attributes", ()):
            if random := re.fullmatch(UUID, pair.value.string_value):
                pair.value.string_value = f"a UUID of version {random[1]}"
    return results


def assert_agree(expected: dict[str, list[Item]], got: dict[str, list[Item]]) -> None:
    assert {port: report for port in expected if (report := difference(expected[port], got[port]))} == {}


@pytest.mark.parametrize("query", examples())
def test_an_example_runs_alike_on_both_forms(lab: Lab, query: str) -> None:
    if re.search(INVALID, query):
        result = lab.run("query", query, os.devnull)
        assert result.returncode == 1
        assert "^" in result.stderr
    else:
        assert_agree(run(lab, "weir", "grpc", query), run(lab, "weir", "otap", query))
        assert not any("met a fault" in each.log for each in lab.processes)


@pytest.mark.parametrize("query", examples())
def test_an_example_gives_what_df_engine_gives(lab: Lab, query: str) -> None:
    if re.search(INVALID, query):
        pytest.skip("it is not a valid query")
    theirs = run(lab, "df_engine", "grpc", respelled_for_df_engine(query))
    assert_agree(theirs, run(lab, "weir", "grpc", query))
