"""Finds the programs that tests run, and says what it means when one is missing."""

import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weir"


class MissingToolError(Exception):
    """Skips a test, except in CI, where it fails."""


class MissingExtraError(Exception):
    """Skips a test everywhere: df_engine, its source and the corpus are optional."""


def require(program: str) -> Path:
    if (found := shutil.which(program)) is None:
        raise MissingToolError(f"{program} is not installed")
    return Path(found)


def cached(name: str, source: Path, make: Callable[[Path], object]) -> Path:
    """A file that `make` writes once for each content of `source`, however many processes ask at once."""
    file = CACHE / "data" / f"{name}-{hashlib.sha256(source.read_bytes()).hexdigest()[:16]}"
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not file.exists():
            make(file.with_suffix(".part"))
            file.with_suffix(".part").rename(file)
    return file


def weir() -> Path:
    return Path(os.environ.get("WEIR") or ROOT / "build/asan/weir").resolve()


@functools.cache
def optimised_weir() -> Path:
    """A build without sanitizers, for tests of memory use."""
    built = [path for path in (ROOT / "build/strict/weir", ROOT / "build/weir") if path.exists()]
    if not built:
        raise MissingToolError("there is no optimised weir; run make")
    return max(built, key=lambda path: path.stat().st_mtime)


def optimised_build() -> Path:
    """The folder of a whole build without sanitizers, which can be installed."""
    if not (optimised_weir().parent / "libweir.so").exists():
        raise MissingToolError("there is no libweir; run make")
    return optimised_weir().parent


def _cached_by(script: str, *arguments: str, needs: str) -> Path:
    require(needs)
    return Path(subprocess.check_output([ROOT / "scripts" / script, *arguments], text=True).strip())


def go_peer(name: str) -> Path:
    """A program of tests/peers, built on first use."""
    return _cached_by("build-peer", name, needs="go")


def df_engine() -> Path:
    if not (path := os.environ.get("WEIR_DF_ENGINE")):
        raise MissingExtraError("WEIR_DF_ENGINE does not give the path of df_engine")
    return Path(path).resolve()


def otel_arrow(folder: str) -> Path:
    """A folder of rust/otap-dataflow in a checkout of otel-arrow."""
    if not (path := os.environ.get("WEIR_OTEL_ARROW")):
        raise MissingExtraError("WEIR_OTEL_ARROW does not give a checkout of otel-arrow")
    return Path(path).resolve() / "rust/otap-dataflow" / folder


def node_modules() -> Path:
    """The packages of tests/peers/node, for NODE_PATH."""
    return _cached_by("node-modules", "tests/peers/node", needs="npm")


def syslog_ng() -> Path:
    """The root of an unpacked syslog-ng."""
    return _cached_by("unpack-packages", "syslog-ng-core", "syslog-ng-mod-http", needs="apt-get")


def promtool() -> Path:
    return _cached_by("unpack-packages", "prometheus", needs="apt-get") / "usr/bin/promtool"


def kafka_jars() -> Path:
    """The folder of Apache Kafka's jars."""
    require("java")
    return _cached_by("kafka-jars", needs="mvn")
