"""`weir components`, over every node type that is built in."""

import json
import subprocess

from harness.tools import weir


def components(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([weir(), "components", *arguments], capture_output=True, text=True, check=False)


def type_names() -> list[str]:
    return [line for line in components().stdout.splitlines() if not line.startswith(" ")]


def test_a_type_is_found_by_any_of_its_names():
    text = components("processor:retry").stdout
    assert "  max_interval (duration" in text
    assert components("retry").stdout == components("urn:otel:processor:retry").stdout == text


def test_a_mistyped_name_gets_the_nearest():
    result = components("processor:retri")
    assert (result.returncode, result.stdout) == (1, "")
    assert "did you mean 'processor:retry'" in result.stderr


def test_the_reference_covers_every_type_and_explains_every_key():
    lines = components("--markdown").stdout.splitlines()
    assert [line for line in lines if line.startswith("## ")] == [f"## `{name}`" for name in type_names()]
    assert [line for line in lines if line.endswith("|  |")] == []


def test_the_file_schema_ties_each_type_to_its_keys():
    block = json.loads(components("--schema").stdout)
    for key in ("groups", "pipelines"):
        block = block["properties"][key]["additionalProperties"]
    rules = [
        rule
        for key in ("nodes", "extensions")
        for rule in block["properties"][key]["additionalProperties"]["allOf"][1:]
    ]
    configs = {rule["if"]["properties"]["type"]["enum"][0]: rule["then"]["properties"]["config"] for rule in rules}
    assert list(configs) == type_names()
    assert configs["exporter:error"]["required"] == ["message"]
    assert configs["processor:retry"]["properties"] == json.loads(components("retry", "--schema").stdout)["properties"]
