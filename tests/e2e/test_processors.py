"""attribute, filter, log_sampling and the routers, against what Python makes of the same records.

Each case also runs on df_engine, where there is one.
"""

import copy
import hashlib
from collections.abc import Callable

import pytest

from harness import config, generate
from harness.compare import Item, assert_same, attributes, items
from harness.lab import Lab
from harness.otlp import SIGNALS, Request
from harness.processing import FORMS, process

Run = Callable[..., dict[str, list[Item]]]
TEAMS = ("red", "Blue", "green")


@pytest.fixture(params=[(engine, form) for engine in ("weir", "df_engine") for form in FORMS], ids="-".join)
def run(request: pytest.FixtureRequest, lab: Lab) -> Run:
    return lambda node, requests, ports=(): process(lab, *request.param, node, requests, ports)


def record(signal: str, n: int) -> dict:
    pairs = {"n": n + 1, "old": f"o{n}", "user": f"u{n % 4}"} | ({"tier": "gold"} if n % 3 == 0 else {})
    common = {"attributes": generate.key_values(pairs)}
    if signal == "logs":
        severity = {"severity_text": ("INFO", "WARN", "ERROR")[n % 3], "severity_number": 9 + n % 3 * 4}
        return common | severity | {"time_unix_nano": n + 1, "body": generate.any_value(f"line {n}")}
    if signal == "traces":
        ids = {"trace_id": bytes([n + 1] * 16), "span_id": bytes([n + 1] * 8)}
        return common | ids | {"name": f"op{n % 4}", "events": [{"name": f"event{n % 2}", **common}]}
    return {"name": f"metric{n % 4}", "gauge": {"data_points": [{"as_int": n + 1, **common}]}}


def requests(*signals: str) -> list[Request]:
    """One for each signal and team, of twelve records."""
    records = {signal: [record(signal, n) for n in range(12)] for signal in signals or SIGNALS}
    return [generate.request(signal, each, {"team": team}) for signal, each in records.items() for team in TEAMS]


def edit(owner: object, change: Callable[[dict], dict]) -> None:
    changed = generate.key_values(change(attributes(owner)))
    del owner.attributes[:]
    owner.attributes.extend(changed)


def test_attribute_actions_reach_records_events_and_points(run: Run) -> None:
    actions = [
        {"action": "delete", "key": "n"},
        {"action": "rename", "source_key": "old", "destination_key": "new"},
        {"action": "hash", "key": "user", "algorithm": "sha256", "salt": "pepper"},
        {"action": "update", "key": "tier", "value": "silver"},
    ]

    def change(pairs: dict) -> dict:
        user = hashlib.sha256(b"pepper" + pairs["user"].encode()).hexdigest()
        return {"new": pairs["old"], "user": user} | ({"tier": "silver"} if "tier" in pairs else {})

    expected = items(requests())
    for each in (item.record for item in expected):
        for owner in each.gauge.data_points if hasattr(each, "gauge") else [each, *getattr(each, "events", [])]:
            edit(owner, change)
    assert_same(expected, run(config.node("processor:attribute", actions=actions), requests())["default"])


def test_attribute_actions_reach_exemplars(run: Run) -> None:
    actions = [
        {"action": "delete", "key": "n"},
        {"action": "rename", "source_key": "old", "destination_key": "new"},
        {"action": "hash", "key": "user", "salt": "pepper"},
        {"action": "update", "key": "tier", "value": "silver"},
        {"action": "insert", "key": "seen", "value": True},
    ]

    def metrics(inserted: dict, of_exemplar: Callable[[int], dict]) -> Request:
        def point(n: int) -> dict:
            ids = {"trace_id": bytes([n] * 16), "span_id": bytes([n] * 8), "time_unix_nano": n}
            exemplar = ids | {"as_int": n, "filtered_attributes": generate.key_values(of_exemplar(n))}
            return {
                "time_unix_nano": n,
                "attributes": generate.key_values({"a": 1} | inserted),
                "exemplars": [exemplar],
            }

        gauge = {"gauge": {"data_points": [point(n) | {"as_int": n} for n in (1, 2)]}}
        histogram = {"histogram": {"data_points": [point(n) | {"count": n} for n in (3, 4)]}}
        common = {"name": "m", "metadata": generate.key_values(inserted)}
        return generate.request("metrics", [common | histogram, common | gauge])

    def digest(n: int) -> str:
        return hashlib.sha256(f"pepperu{n}".encode()).hexdigest()

    before = metrics({}, lambda n: {"n": n, "old": f"o{n}", "user": f"u{n}", "tier": "gold"})
    after = metrics({"seen": True}, lambda n: {"new": f"o{n}", "user": digest(n), "tier": "silver", "seen": True})
    assert_same(items([after]), run(config.node("processor:attribute", actions=actions), [before])["default"])


@pytest.mark.parametrize("owner", ["signal", "resource"])
def test_insert_keeps_a_value_and_upsert_replaces_it(run: Run, owner: str) -> None:
    actions = [
        {"action": "insert", "key": "tier", "value": 3},
        {"action": "upsert", "key": "team", "value": True},
        {"action": "upsert", "key": "n", "value": 0.5},
    ]
    expected = [copy.deepcopy(item) for item in items(requests("logs"))]
    for item in expected:
        edit(
            item.record if owner == "signal" else item.resource,
            lambda old: {"tier": 3} | old | {"team": True, "n": 0.5},
        )
    node = config.node("processor:attribute", actions=actions, apply_to=[owner])
    assert_same(expected, run(node, requests("logs"))["default"])


def pair(key: str, value: object) -> list[config.Json]:
    return [{"key": key, "value": value}]


def is_gold(item: Item) -> bool:
    return "tier" in attributes(item.record)


def team_of(item: Item) -> str:
    return attributes(item.resource)["team"]


FILTERS: dict[str, tuple[str, config.Json, Callable[[Item], bool]]] = {
    "severity": (
        "logs",
        {
            "include": {"severity_number": {"min": 13, "match_undefined": False}},
            "exclude": {"severity_texts": ["ERROR"]},
        },
        lambda item: item.record.severity_text == "WARN",
    ),
    "attributes": (
        "logs",
        {
            "include": {
                "resource_attributes": pair("team", "red"),
                "record_attributes": pair("tier", "gold") + pair("n", 2),
            }
        },
        lambda item: team_of(item) == "red" and (is_gold(item) or attributes(item.record)["n"] == 2),
    ),
    "patterns": (
        "logs",
        {"exclude": {"match_type": "regexp", "bodies": ["e 1"]}},
        lambda item: "e 1" not in item.record.body.string_value,
    ),
    "spans": (
        "traces",
        {"include": {"span_names": ["op1", "op2"]}, "exclude": {"span_attributes": pair("tier", "gold")}},
        lambda item: item.record.name in ("op1", "op2") and not is_gold(item),
    ),
    "events": ("traces", {"include": {"event_names": ["event1"]}}, lambda item: item.record.events[0].name == "event1"),
    "metrics": (
        "metrics",
        {"include": {"match_type": "regexp", "metric_names": ["c[12]$"]}},
        lambda item: item.record.name in ("metric1", "metric2"),
    ),
}


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_keeps_what_matches_and_leaves_other_signals(run: Run, name: str) -> None:
    signal, blocks, keeps = FILTERS[name]
    settings = {key: {"match_type": "strict"} | block for key, block in blocks.items()}
    others = requests(*(each for each in SIGNALS if each != signal))
    got = run(config.node("processor:filter", **{signal: settings}), requests())["default"]
    assert_same([*filter(keeps, items(requests(signal))), *items(others)], got)


@pytest.mark.parametrize(
    ("policy", "keeps"),
    [
        ({"ratio": {"emit": 2, "out_of": 5}}, lambda index: index % 5 < 2),
        ({"zip": {"interval": "1h", "max_items": 17}}, lambda index: index < 17),
    ],
    ids=["ratio", "zip"],
)
def test_sampling_counts_across_requests_and_only_logs(
    request: pytest.FixtureRequest, run: Run, policy: config.Json, keeps: Callable
) -> None:
    kept, first = [], 0
    for batch in (items([each]) for each in requests("logs")):
        chosen = [item for index, item in enumerate(batch, first) if keeps(index)]
        # df_engine keeps as many, but from the front of the batch.
        kept += batch[: len(chosen)] if "df_engine" in request.node.name else chosen
        first += len(batch)
    got = run(config.node("processor:log_sampling", policy=policy), requests("logs", "traces"))["default"]
    assert_same(kept + items(requests("traces")), got)


def test_type_router_gives_each_signal_its_port_or_the_default(run: Run) -> None:
    got = run(config.node("processor:type_router"), requests(), ["logs", "metrics"])
    for port, signal in {"logs": "logs", "metrics": "metrics", "default": "traces"}.items():
        assert_same(items(requests(signal)), got[port])


ROUTER = config.node(
    "processor:content_router",
    routing_key={"resource_attribute": "team"},
    routes={"red": "a", "blue": "b"},
    default_output="default",
    case_sensitive=False,
)


def assert_routed_by_team(got: dict[str, list[Item]]) -> None:
    for port, team in zip(("a", "b", "default"), TEAMS, strict=True):
        assert_same([item for item in items(requests()) if team_of(item) == team], got[port])


def test_content_router_follows_the_resource(run: Run) -> None:
    assert_routed_by_team(run(ROUTER, requests(), ["a", "b"]))


@pytest.mark.parametrize("form", FORMS)
def test_content_router_splits_a_mixed_request(lab: Lab, form: str) -> None:
    """df_engine refuses one."""
    mixed = [
        names.request.FromString(b"".join(each.SerializeToString() for each in requests(signal)))
        for signal, names in SIGNALS.items()
    ]
    assert_routed_by_team(process(lab, "weir", form, ROUTER, mixed, ["a", "b"]))
