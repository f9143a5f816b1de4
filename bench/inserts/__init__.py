"""Bare inserts into one sketch, by weir and by Apache DataSketches' C++ library."""

import math
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from harness import tools

HERE = Path(__file__).parent
COUNT = 1 << 22


def _build_datasketches(target: Path) -> None:
    compiler = tools.require("g++")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
        wanted = ["--no-binary=datasketches", f"--requirement={HERE / 'requirements.txt'}", f"--dest={folder}"]
        subprocess.run([*download, *wanted], check=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder)
        includes = [f"-isystem{path}" for path in folder.glob("*/*/include")]
        subprocess.run([compiler, "-O2", "-DNDEBUG", *includes, HERE / "datasketches.cpp", "-o", target], check=True)


def datasketches() -> Path:
    """Built on first use."""
    return tools.cached("datasketches", HERE / "datasketches.cpp", _build_datasketches)


def measure(program: Path, runs: int) -> dict[str, float]:
    """The median CPU nanoseconds for an insert of a log-normal whole number. Fails on a wrong estimate."""
    values = np.ceil(np.random.default_rng(1).lognormal(6, 2, COUNT))
    values[0] = 7  # The commonest.
    median, repeats = float(np.median(values)), int(np.count_nonzero(values == values[0]))
    exact = {"DDSketch": median, "KLLSketch": median, "HLLSketch": len(np.unique(values))}
    costs_ns = defaultdict(list)
    for _ in range(runs):
        for line in subprocess.check_output([program], input=values.tobytes()).decode().splitlines():
            name, seconds, estimate = line.split()
            wanted = exact.get(name, repeats)
            slack = 0.1 * wanted if name in exact else math.e * COUNT / 2048
            if abs(float(estimate) - wanted) > slack:
                raise AssertionError(f"{program.name}'s {name} estimates {estimate}, not {wanted}")
            costs_ns[name].append(float(seconds) * 1e9 / COUNT)
    return {name: statistics.median(each) for name, each in costs_ns.items()}
