"""The app on a pseudo-terminal. Each time runs from the input to the bytes that show its effect."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

_PATIENCE = 30


class App:
    def __init__(self, terminal: int, process: subprocess.Popen[bytes], launched: float) -> None:
        self.process = process
        self.launched = launched
        self._terminal = terminal

    def drawn(self, text: bytes, since: float) -> float:
        seen = b""
        while text not in seen:
            if not select.select([self._terminal], [], [], 1)[0]:
                if self.process.poll() is None and time.perf_counter() < since + _PATIENCE:
                    continue
                raise RuntimeError(f"The app never drew {text!r}. It ended with: {seen[-300:]!r}")
            seen += os.read(self._terminal, 1 << 16)
        return (time.perf_counter() - since) * 1e3

    def settle(self, quiet: float) -> None:
        while select.select([self._terminal], [], [], quiet)[0]:
            os.read(self._terminal, 1 << 16)

    def key_ms(self) -> float:
        self.settle(1)
        times = []
        for typed in range(1, 31):
            started = time.perf_counter()
            os.write(self._terminal, b"z")
            times.append(self.drawn(b"z" * typed, started))
            self.settle(0.08)
        return median(times)

    def resize_ms(self) -> float:
        times = []
        for columns in (60, 140, 80, 160):
            started = time.perf_counter()
            _resize(self._terminal, columns)
            self.process.send_signal(signal.SIGWINCH)
            times.append(self.drawn(b"m" + "─".encode() * columns + b"\x1b", started))
            self.settle(0.3)
        return median(times)


def _resize(terminal: int, columns: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))


@contextmanager
def resumed(project: Path, environ: dict[str, str]) -> Iterator[App]:
    """`bosal --continue`."""
    terminal, child = os.openpty()
    _resize(terminal, 160)
    environ = environ | {"TERM": "xterm-256color", "BOSAL_CONTEXT_WINDOW": "200000"}
    argv, launched = [sys.executable, "-m", "bosal", "--continue"], time.perf_counter()
    with subprocess.Popen(argv, stdin=child, stdout=child, stderr=child, cwd=project, env=environ) as process:
        try:
            yield App(terminal, process, launched)
        finally:
            process.kill()
            os.close(terminal)
            os.close(child)
