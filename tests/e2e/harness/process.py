"""A child process whose log can be waited on."""

import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

# How long any wait may take before it fails. Nothing waits this long in a passing test.
PATIENCE_S = 60.0
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Ours with strict sanitizers, and without proxies or authorities, since everything is on loopback."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.lower().endswith(("_proxy", "_ca_bundle"))
    }
    sanitizers = {"UBSAN_OPTIONS": "print_stacktrace=1", "TSAN_OPTIONS": "halt_on_error=1"}
    return sanitizers | inherited | dict(extra or {})


class Process:
    """Standard error is kept in `log`, and standard output in the file `stdout`."""

    def __init__(self, argv: Sequence[object], stdout: Path, env: Mapping[str, str] | None = None) -> None:
        self.name = Path(str(argv[0])).name
        self.stdout = stdout
        self.log = ""
        self._log_ended = False
        self._log_grew = threading.Condition()
        self._accounted_for = False
        self.started_s = time.monotonic()
        with stdout.open("wb") as out:
            self._child = subprocess.Popen(
                [str(word) for word in argv],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=subprocess.PIPE,
                env=environment(env),
            )
        self.pid = self._child.pid
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def _read_log(self) -> None:
        assert self._child.stderr is not None
        with self._child.stderr as pipe:
            for line in pipe:
                with self._log_grew:
                    self.log += line.decode(errors="replace")
                    self._log_grew.notify_all()
        with self._log_grew:
            self._log_ended = True
            self._log_grew.notify_all()

    def wait_for_log(self, pattern: str, count: int = 1, timeout_s: float = PATIENCE_S) -> None:
        """Waits until a regular expression has matched `count` times since the start."""

        def seen() -> bool:
            return len(re.findall(pattern, self.log)) >= count

        with self._log_grew:
            self._log_grew.wait_for(lambda: seen() or self._log_ended, timeout_s)
            if not seen():
                raise AssertionError(f"{self.name} did not log {pattern!r}:\n{self.log}")

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait(self, timeout_s: float | None = PATIENCE_S) -> int:
        """Returns the exit status, which the caller now answers for. Fails on a hang or a sanitizer's report."""
        self._accounted_for = True
        try:
            status = self._child.wait(timeout_s)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
            raise AssertionError(f"{self.name} did not exit:\n{self.log}") from None
        self._reader.join()
        if SANITIZER_REPORT.search(self.log):
            raise AssertionError(f"a sanitizer reported on {self.name}:\n{self.log}")
        return status

    def stop(self) -> None:
        """Sends SIGTERM and expects a clean exit. Does nothing after `wait`, `kill` or `stop`."""
        if not self._accounted_for:
            self.send_signal(signal.SIGTERM)
            if (status := self.wait()) != 0:
                raise AssertionError(f"{self.name} exited with {status}:\n{self.log}")

    def kill(self) -> None:
        """Sends SIGKILL. Does nothing after `wait`, `kill` or `stop`."""
        if not self._accounted_for:
            self._child.kill()
            self.wait()

    def cpu_seconds(self) -> float:
        """User and system time so far, of all threads, from the process's CPU clock."""
        return time.clock_gettime((~self.pid << 3) | 2)  # The id that clock_getcpuclockid(3) gives on Linux.

    def peak_mib(self) -> float:
        """The most resident memory so far."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
