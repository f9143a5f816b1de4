"""The `lab` and `data` fixtures, and what a missing tool means for a test."""

import os
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

import pytest

from harness import corpus, generate
from harness.lab import Lab
from harness.otlp import Request
from harness.tools import MissingExtraError, MissingToolError

LOG_TAIL_CHARACTERS = 6000
CORPUS_SHARE = {"logs": 20, "traces": 3, "metrics": 60}  # Requests.


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full-corpus", action="store_true", help="use all of the corpus, not its first requests")


@pytest.fixture
def lab(tmp_path: Path) -> Iterator[Lab]:
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def data(request: pytest.FixtureRequest) -> Callable[[str, str], list[Request]]:
    """data(kind, signal) gives requests that every peer can carry: "typical", "varied" or from the "corpus"."""

    def requests(kind: str, signal: str) -> list[Request]:
        if kind == "corpus":
            return corpus.requests(signal, None if request.config.getoption("--full-corpus") else CORPUS_SHARE[signal])
        return generate.typical(signal, 8, 200) if kind == "typical" else generate.varied(signal, 12, portable=True)

    return requests


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo) -> Generator:
    """Skips for a missing extra, and outside CI for a missing tool. A failure shows each process's log."""
    report = yield
    excusable = MissingExtraError if os.environ.get("CI") == "true" else (MissingExtraError, MissingToolError)
    if call.excinfo is not None and call.excinfo.errisinstance(excusable):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 1, f"Skipped: {call.excinfo.value}")
    elif report.failed and (lab := (getattr(item, "funcargs", None) or {}).get("lab")):
        report.sections += [(f"log of {each.name}", each.log[-LOG_TAIL_CHARACTERS:]) for each in lab.processes]
    return report
