"""`weir components`, over every node type that is built in."""

import json
import re
import subprocess

import jsonschema
import pytest
import yaml

from harness import config
from harness.tools import ROOT, weir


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


def test_the_keys_of_a_client_are_explained_once_at_an_exporter():
    sections = components("--markdown").stdout.split("\n## ")
    assert [each.split()[0] for each in sections if "The User-Agent header." in each] == ["`exporter:otap`"]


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


@pytest.mark.parametrize(("flag", "file"), [("--markdown", "reference.md"), ("--schema", "weir.schema.json")])
def test_the_generated_docs_are_current(flag, file):
    is_current = (ROOT / "docs" / file).read_text() == components(flag).stdout
    assert is_current, f"docs/{file} is stale; run `make docs`"


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(components("--schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def native_configs():
    """Those in the repository's files, and the whole ones in its docs."""
    texts = {
        file: [file.read_text()] for folder in ("examples", "packaging") for file in (ROOT / folder).rglob("*.yaml")
    }
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        texts[page] = re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(file, text) for file in texts for text in texts[file] if "otel_dataflow/v1" in text]


def test_a_validator_accepts_every_example(validator):
    examples = native_configs()
    assert len(examples) >= 6
    errors = [
        f"{file}: {error.json_path}: {error.message}"
        for file, text in examples
        for error in validator.iter_errors(yaml.safe_load(text))
    ]
    assert errors == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("listening_addr", "listening_adr"),
        ("connections", "conections"),
        ("processor:retry", "processor:retri"),
        ('"10ms"', "10"),
        ("true", '"maybe"'),
    ],
)
def test_the_validator_and_weir_refuse_the_same_mistakes(lab, validator, right, wrong):
    retry = config.node("processor:retry", initial_interval="10ms")
    text = json.dumps(config.chain(config.receiver("grpc", lab.port()), retry, config.exporter("grpc", lab.port())))
    for each, is_valid in [(text, True), (text.replace(right, wrong), False)]:
        assert validator.is_valid(json.loads(each)) == is_valid
        assert (lab.run("-c", lab.write(each), "--validate-and-exit").returncode == 0) == is_valid
