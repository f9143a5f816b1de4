"""Waits for what nothing announces, such as an offset, a metric or a HEC ack, by asking again."""

import time
from collections.abc import Callable

from harness.process import PATIENCE_S


def eventually(
    observe: Callable[[], object], expected: object, timeout_s: float = PATIENCE_S, pause_s: float = 0.05
) -> None:
    """Waits until it observes what is expected, or fails with what it last did."""
    deadline = time.monotonic() + timeout_s
    while (found := observe()) != expected:
        if time.monotonic() > deadline:
            raise AssertionError(f"still {found}, and not {expected}")
        time.sleep(pause_s)


def poll_until(condition: Callable[[], object]) -> None:
    """For a condition that is cheap to test."""
    eventually(lambda: bool(condition()), True, pause_s=0.005)
