"""Letting ripgrep rule out the files that cannot match, which it does far faster than Python."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress

# Syntax that both engines accept, and read differently.
_TWO_MEANINGS = re.compile(r"\\[<>AzZr]|\\b\{|\[[^\]]*(&&|--|~~|\[)|\{(?!\d+(,\d*)?\})|\(\?[a-zA-Z]*[-UxR]|[*+?}]\+")
# These cannot match a byte that is not text, so the files need no decoding, which is most of the work.
_ONLY_TEXT = re.compile(r"([\w ()|?*+=:,'\"/-]|\\[\Wswd])*")
_BATCH = 1000


def narrow(files: list[str], pattern: str, check: Callable[[], None]) -> Iterator[str]:
    """In order, every file that holds the pattern, and perhaps others. `check` may raise to end the search."""
    program = None if _TWO_MEANINGS.search(pattern.replace(r"\{", "")) else shutil.which("rg")
    flags = ["--no-config", "--null", "--no-messages", "--files-with-matches", "--text"]
    flags += ["--no-mmap"]  # Or a huge file that is named alone is held in memory whole.
    flags += [] if _ONLY_TEXT.fullmatch(pattern) else ["--encoding=utf-8"]
    flags += ["--crlf"] if "$" in pattern else []
    for at in range(0, len(files), _BATCH):
        batch = files[at : at + _BATCH]
        matching = _run([program, *flags, f"--regexp={pattern}", "--", *batch], check) if program else None
        yield from batch if matching is None else filter(matching.__contains__, batch)


def _run(argv: list[str], check: Callable[[], None]) -> set[str] | None:
    """None if ripgrep cannot tell, as with look-around, which it lacks."""
    try:
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    except (OSError, ValueError):
        return None
    with process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output, _ = process.communicate(timeout=0.1)
                    return set(os.fsdecode(output).split("\0")) if process.returncode in (0, 1) else None
                check()
        finally:
            process.kill()
