"""The command line, and what a mistake in a configuration looks like from there."""

import os
import re
import socket
from pathlib import Path

import pytest

from harness import config, generate, tools

CONFIG = """\
version: otel_dataflow/v1
groups:
  main:
    pipelines:
      main:
        nodes:
          in:
            type: receiver:otlp
            config:
              protocols:
                grpc:
                  listening_addr: 127.0.0.1:4317 # Not ${env:A_VARIABLE_IN_A_COMMENT}.
          split:
            type: processor:transform
            outputs: [default, errors]
            default_output: default
            config:
              opl_query: logs | if (severity_text == "ERROR") { route_to "errors" }
          out:
            type: exporter:noop
        connections:
          - {from: in, to: split}
          - {from: 'split["default"]', to: out}
          - {from: 'split["errors"]', to: out}
"""


def test_version_and_help(lab):
    version, usage = lab.run("--version"), lab.run("--help")
    assert (version.returncode, usage.returncode) == (0, 0)
    assert re.fullmatch(r"weir \d+\.\d+\.\d+\n", version.stdout)
    for word in ("--config", "--validate-and-exit", "--num-cores", "--core-id-range", "send", "query"):
        assert word in usage.stdout


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--confg", "x"], "--config"),
        (["sedn"], "send"),
        (["--config"], "--config"),
        (["--num-cores", "many"], "many"),
        (["--core-id-range", "3-1"], "3-1"),
        (["--num-cores", "1", "--core-id-range", "0"], "not both"),
        (["--config", "base.yaml", "-c", "extra.yaml"], "--config may be given only once"),
        (["send", "-f", "a.jsonl", "-f", "b.jsonl", "127.0.0.1:1"], "--file may be given only once"),
    ],
)
def test_a_mistake_in_the_arguments_is_explained(lab, arguments, advice):
    result = lab.run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert advice in result.stderr


def test_a_command_fails_if_its_result_cannot_be_written(lab):
    buffer = lab.path("buffer")
    buffer.mkdir()
    for arguments in [
        ["buffer", "inspect", buffer],
        ["components"],
        ["config", "convert", tools.ROOT / "tests/fuzz/corpus/collector/gateway.yaml"],
        ["query", "logs | where true", tools.ROOT / "docs/opl-sample.jsonl"],
        ["test", tools.ROOT / "examples/redact/cases.yaml"],
    ]:
        process = lab.spawn("sh", "-c", 'exec "$@" >/dev/full', "sh", lab.binary, *arguments)
        assert process.wait() == 1
        assert "cannot write to standard output: No space left" in process.log


def test_a_missing_file_is_named(lab):
    result = lab.run("-c", lab.folder / "absent.yaml")
    assert result.returncode == 1
    assert re.search(r"absent\.yaml.*No such file", result.stderr)


def test_validating_opens_no_port(lab):
    with socket.create_server(("127.0.0.1", lab.port())) as taken:
        file = lab.write(CONFIG.replace("4317", str(taken.getsockname()[1])))
        result = lab.run("--config", file, "--validate-and-exit")
    assert (result.returncode, result.stderr) == (0, "")


def test_a_port_in_use_is_named(lab):
    port = lab.port()
    with socket.create_server(("127.0.0.1", port)):
        settings = config.chain(config.receiver("grpc", port), config.node("exporter:noop"))
        result = lab.run("-c", lab.write(lab.with_admin_port(settings)))
    assert result.returncode == 1
    assert re.search(f"{port}.*in use", result.stderr)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "advice"),
    [
        ("listening_addr", "listening_adr", 12, "listening_addr"),
        ("127.0.0.1:4317", "127.0.0.1:99999", 12, "port"),
        ("127.0.0.1:4317", "${env:A_VARIABLE_THAT_IS_NOT_SET}", 12, "A_VARIABLE_THAT_IS_NOT_SET"),
        ("exporter:noop", "exporter:nop", 20, "noop"),
        ("severity_text", "severity_txt", 18, "severity_text"),
        ('route_to "errors"', 'route_to "erors"', 18, "errors"),
        ("== ", "=== ", 18, "expected"),
        ('split["errors"]', 'split["erors"]', 24, "errors"),
        ("to: split", "to: splitt", 22, '"split"'),
        ("dataflow/v1", "dataflow/v9", 1, "otel_dataflow/v1"),
    ],
)
def test_a_mistake_in_the_configuration_gets_its_place_and_advice(lab, right, wrong, line, advice):
    file = lab.write(CONFIG.replace(right, wrong))
    result = lab.run("-c", file, "--validate-and-exit")
    assert result.returncode == 1
    assert re.search(rf"{re.escape(str(file))}:{line}:\d+: ", result.stderr), result.stderr
    assert advice in result.stderr


def test_a_variable_is_substituted_once(lab):
    port = lab.port()
    settings = config.chain(
        config.receiver("grpc", "${env:PORT}"), config.node("exporter:error", message="${env:TEXT}")
    )
    lab.weir(settings, env={"PORT": str(port), "TEXT": "a: [${env:PORT}"})
    assert "a: [${env:PORT}" in lab.sender(port).send(generate.typical("logs", 1)[0]).message


def test_by_default_weir_runs_on_the_cores_that_it_is_allowed(lab):
    settings = lab.with_admin_port(config.chain(config.receiver("grpc", lab.port()), config.node("exporter:noop")))
    weir = lab.spawn("taskset", "--cpu-list", min(os.sched_getaffinity(0)), lab.binary, "-c", lab.write(settings))
    weir.wait_for_log(r"ready on 1 core\b")
    weir.stop()


def test_a_range_of_cores_pins_the_threads(lab):
    core = max(os.sched_getaffinity(0))
    settings = config.chain(config.receiver("grpc", lab.port()), config.node("exporter:noop"))
    weir = lab.weir(settings, "--core-id-range", core, cores=None)
    threads = Path(f"/proc/{weir.pid}/task").iterdir()
    assert {core} in [os.sched_getaffinity(int(thread.name)) for thread in threads]
