"""Having the worker parse some texts."""

import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from bosal.core.errors import ToolError
from bosal.core.text import one_line
from bosal.workspace.syntax.templates import Match

_WORKER = Path(__file__).with_name("worker.py")


class Parsed(msgspec.Struct, frozen=True):
    matches: list[Match] = []
    """In the order of their starts, and the outer of two first."""
    broken: bool = False
    """The text has a syntax error."""
    error: str = ""
    """Why the pattern cannot be used."""


def parse(pattern: str | None, sources: Sequence[tuple[str, str]], check: Callable[[], None]) -> list[Parsed]:
    """Each source is a grammar and a text. Blocks until done, or until `check` raises. Raises ToolError."""
    # One character for each stray byte, so that positions hold for the true text.
    sendable = [(grammar, re.sub("[\ud800-\udfff]", "\ufffd", text)) for grammar, text in sources]
    with TemporaryFile() as jobs:
        jobs.write(msgspec.json.encode([pattern, sendable]))
        jobs.seek(0)
        argv = [sys.executable, "-P", str(_WORKER)]
        with subprocess.Popen(argv, stdin=jobs, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                answers, complaint = _outputs(process, check)
            finally:
                process.kill()
    if process.returncode:
        cause = one_line(complaint.decode(errors="replace").strip().rpartition("\n")[2], 200)
        raise ToolError(f"ast-grep failed ({cause or f'status {process.returncode}'}). Narrow the path, or use grep.")
    return msgspec.json.decode(answers, type=list[Parsed])


def _outputs(process: "subprocess.Popen[bytes]", check: Callable[[], None]) -> tuple[bytes, bytes]:
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=0.1)
        check()
