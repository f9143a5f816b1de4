"""The benchmark's workloads, on a little data: weir's output is right, and wrong output is noticed."""

import dataclasses
import functools
import sys
from xml.etree import ElementTree

import pytest

from bench import engines, inputs, measure
from bench.scaling import SCALING
from bench.sketching import SKETCHING
from bench.workloads import FORWARD, WORKLOADS
from harness import generate, otlp, tools


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(tools, "CACHE", tmp_path)


def little(lab, signal):
    return inputs.Input(signal, lab.write(otlp.dump(generate.typical(signal, 3))), "a test", None)


@pytest.mark.parametrize("name", WORKLOADS | SKETCHING | SCALING)
def test_weir_does_each_workload_correctly(lab, name):
    weir = functools.partial(engines.start_weir, lab.binary)
    workload = (WORKLOADS | SKETCHING | SCALING)[name]
    assert measure.check(weir, workload, workload.reshape(little(lab, workload.signal))) == ""


def test_a_pipeline_that_skips_the_work_is_caught(lab):
    rename = WORKLOADS["rename-otlp"]
    idle = dataclasses.replace(rename, job=dataclasses.replace(FORWARD, check=rename.job.check))
    assert "300 are missing or changed" in measure.check(engines.start_collector, idle, little(lab, "logs"))


def test_the_tables_and_the_chart_have_figures_for_weir_and_the_collector(lab):
    tools.require("go")
    arguments = ["--weir", lab.binary, "--input", little(lab, "logs").file, "--runs=1", "--seconds=0", "main"]
    chart = lab.path("chart.svg")
    bench = lab.spawn(sys.executable, "-m", "bench", "--scaling", "--chart", chart, *arguments)
    assert bench.wait(timeout_s=None) == 0, bench.log
    rows = {line.split()[1]: line for line in bench.stdout.read_text().splitlines() if line.startswith("| ")}
    assert rows["`main`"].count(" / ") == 4
    assert all(float(cell.replace(",", "")) > 0 for cell in rows["weir"].split("|")[2:-1])
    texts = list(ElementTree.parse(chart).getroot().itertext())
    assert rows["`main`"].split()[3] in texts
