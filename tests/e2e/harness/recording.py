"""Recordings of df_engine's OTAP, so that tests cover its dialect where it is not installed.

Each is kept with its source, generated data. To make them again:

    WEIR_DF_ENGINE=PATH scripts/venv python -m harness.recording
"""

import tempfile
from pathlib import Path

from harness import config, generate, otlp, tools
from harness.lab import Lab

FOLDER = tools.ROOT / "tests/e2e/recordings"


def record(lab: Lab, requests: list[otlp.Request], df_engine: Path | None = None) -> bytes:
    """The OTAP stream that df_engine makes of requests of one signal, with a message for each."""
    destination, port = lab.destination("otap"), lab.port()
    source = config.receiver("grpc", port, max_decoding_message_size="64MiB")
    lab.df_engine(config.chain(source, config.exporter("otap", destination.port)), port, df_engine)
    lab.sender(port).send_all(requests, in_flight=1)
    return otlp.join_frames(arrival.body for arrival in destination.arrivals)


def _source(signal: str) -> list[otlp.Request]:
    return generate.typical(signal, 3, 24) + generate.varied(signal, 3, 12, portable=True)


def load(signal: str) -> tuple[list[otlp.Request], list[bytes]]:
    """The requests that df_engine was given, and the messages that it sent."""
    requests, stream = ((FOLDER / f"df_engine-{signal}.{kind}").read_bytes() for kind in ("otlp", "otap"))
    return otlp.load(signal, requests), otlp.split_frames(stream)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for signal in otlp.SIGNALS:
        requests = _source(signal)
        with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
            (FOLDER / f"df_engine-{signal}.otap").write_bytes(record(lab, requests))
        (FOLDER / f"df_engine-{signal}.otlp").write_bytes(otlp.dump(requests))


if __name__ == "__main__":
    main()
