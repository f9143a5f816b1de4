"""Real telemetry, read from WEIR_CORPUS or else ../shared/corpus. It is optional, and never copied into the project."""

import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa

from harness import otlp, tools

FOLDER = Path(os.environ.get("WEIR_CORPUS") or tools.ROOT.parent / "shared/corpus")
ARCHIVES = {"traces": "otlp/astronomy-oteltraces.pb.zst", "metrics": "otlp/hostandcollector-otelmetrics.pb.zst"}


def path(name: str) -> Path:
    if not (FOLDER / name).exists():
        raise tools.MissingExtraError(f"there is no corpus in {FOLDER}")
    return FOLDER / name


def file(signal: str) -> Path:
    """A signal's requests, length-prefixed. They are unpacked once, into the cache."""
    source = path(ARCHIVES.get(signal, "make_logs.py"))

    def unpack(target: Path) -> None:
        if signal in ARCHIVES:
            target.write_bytes(pa.input_stream(source, compression="zstd").read())
        else:
            subprocess.run([sys.executable, source, target], check=True, stdout=subprocess.DEVNULL)

    return tools.cached(f"corpus-{signal}", source, unpack)


def requests(signal: str, count: int | None = None) -> list[otlp.Request]:
    """The first `count` requests, or all."""
    messages = otlp.split_frames(file(signal).read_bytes())[:count]
    return [otlp.SIGNALS[signal].request.FromString(message) for message in messages]
