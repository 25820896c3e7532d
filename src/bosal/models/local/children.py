"""Programs that must not outlive bosal, even when bosal is killed and runs no clean-up.

Each leads a process group that also holds a watcher. The watcher reads a pipe whose other end only bosal
has, so the read ends when bosal does, and the watcher then kills the group.
"""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

import anyio
from anyio.abc import Process

from bosal.core.text import one_line, printable, strip_escapes

_WATCHED = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-'
_TAIL_BYTES = 64 << 10
_ERROR = re.compile(r"error|failed|couldn't|cannot|critical", re.IGNORECASE)
_WARNING = re.compile(r"^\S+ W |(?i:warn)")
_LOG_PREFIX = re.compile(r"^\d+(\.\d+){3} [A-Z] ")


class Child:
    def __init__(self, process: Process, output: IO[bytes]) -> None:
        self.process = process
        self._output = output

    def why_it_ended(self) -> str:
        """For a process that has."""
        size = os.fstat(self._output.fileno()).st_size
        tail = os.pread(self._output.fileno(), _TAIL_BYTES, max(0, size - _TAIL_BYTES))
        return reason(self.process.returncode or 0, tail.decode(errors="replace"))


def reason(status: int, output: str) -> str:
    """A program's failure in one line. Its first error is the cause, and the later ones follow from that."""
    lines = [line.strip() for line in strip_escapes(output).splitlines() if line.strip()]
    errors = [line for line in lines if _ERROR.search(line) and not _WARNING.search(line)]
    if status == -signal.SIGKILL:
        return "it was killed, most likely for lack of memory"
    if status < 0 and not errors:
        return f"it crashed ({signal.strsignal(-status)})"
    said = next(iter(errors or lines[-1:]), f"it exited with status {status}")
    return printable(one_line(_LOG_PREFIX.sub("", said), 300)).rstrip(".")


@asynccontextmanager
async def open_child(argv: Sequence[str | Path], environ: Mapping[str, str]) -> AsyncIterator[Child]:
    # A file, unlike a pipe, needs no reader to keep the program from blocking.
    with tempfile.TemporaryFile() as output:
        # In a session of its own, the Ctrl+C that interrupts a reply does not reach it.
        process = await anyio.open_process(
            ["/bin/sh", "-c", _WATCHED, "bosal", *argv],
            stdout=output,
            stderr=subprocess.STDOUT,
            env=environ,
            start_new_session=True,
        )
        try:
            yield Child(process, output)
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            with anyio.CancelScope(shield=True):
                await process.aclose()
