"""Finding files by name and lines by pattern.

ripgrep, where it is installed, only rules files out. Which files count, and which lines match, is decided
here either way. So the answers are the same with it and without it.
"""

import io
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import regex
from msgspec import Struct
from wcmatch import glob as wc

from bosal.core.errors import ToolError
from bosal.workspace import listing, ripgrep

TIME_LIMIT = 60.0
MATCH_TIME_LIMIT = 3.0
_BLOCK_CHARS = 64 << 10
_MOST_LINE_CHARS = 16 << 20
_EXCERPT_CHARS = 300
# Patterns that neither look past a line's end nor run far beyond it, so that many lines can be tried at once.
_WITHIN_A_LINE = re.compile(r"(\(\?i\))?([^\\\[(]|\\[\WbwdsS_]|\((?!\?[^:])|\[[\w -]+\])*")


class Hit(Struct, frozen=True):
    file: str
    line: int
    excerpt: str


class Search:
    """Blocks, so it belongs in a thread. `cancelled` raises when the caller has given up."""

    def __init__(self, start: Path, root: Path, cancelled: Callable[[], None]) -> None:
        self._start = start
        self._root = root
        self._cancelled = cancelled
        self._deadline = time.monotonic() + TIME_LIMIT

    def files(self, glob: str, *, links: bool = True) -> list[str]:
        """Sorted absolute paths."""
        if not self._start.is_dir():
            return [str(self._start)] if self._start.is_file() else []
        wanted = _glob_matcher(glob, self._start, self._root)
        entries = listing.walk(self._start, self._root, self.check)
        return sorted(entry.path for entry in entries if (links or not entry.is_symlink()) and wanted(entry.path))

    def hits(self, pattern: str, glob: str, may_read: Callable[[Path], bool]) -> Iterator[Hit]:
        compiled = _compile(pattern)
        by_block = bool(_WITHIN_A_LINE.fullmatch(pattern))
        for file in ripgrep.narrow(self.files(glob, links=False), pattern, self.check):
            hits = self._hits_in(file, compiled, by_block)
            # Asking costs more than searching a small file, so only the files with a hit are asked about.
            if (first := next(hits, None)) and may_read(Path(file)):
                yield first
                yield from hits

    def _hits_in(self, file: str, pattern: "regex.Pattern[str]", by_block: bool) -> Iterator[Hit]:
        first_line = 1
        for block in _blocks(file):
            if not by_block or self._search(pattern, block):
                for number, line in enumerate(block.removesuffix("\n").split("\n"), first_line):
                    if match := self._search(pattern, line):
                        yield Hit(file, number, _excerpt(line, match.start()))
            first_line += block.count("\n")

    def _search(self, pattern: "regex.Pattern[str]", text: str) -> "regex.Match[str] | None":
        self.check()
        try:
            # A thread cannot be cancelled, so a pattern that backtracks without end needs its own limit.
            return pattern.search(text, concurrent=len(text) > 1000, timeout=MATCH_TIME_LIMIT)
        except TimeoutError:
            raise ToolError("The pattern is too slow to match. Simplify it: avoid nested repetition.") from None

    def check(self) -> None:
        self._cancelled()
        if time.monotonic() > self._deadline:
            raise ToolError(f"The search took over {TIME_LIMIT:.0f} s. Narrow it with path or glob.")


def _compile(pattern: str) -> "regex.Pattern[str]":
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, ValueError, RecursionError, OverflowError) as error:
        raise ToolError(
            f"The pattern is not a valid regular expression: {error}. Put a backslash before a literal ( [ {{ or *."
        ) from error


def _glob_matcher(glob: str, start: Path, root: Path) -> Callable[[str], bool]:
    if not glob:
        return lambda _: True
    folder = os.path.join(start, "")
    # Models also write the glob from the workspace root, or from the top of the disk.
    for prefix in (folder, "./", folder.removeprefix(os.path.join(root, ""))):
        if prefix and glob.startswith(prefix):
            glob = "./" + glob.removeprefix(prefix)
            break
    flags = wc.GLOBSTAR | wc.BRACE | wc.DOTGLOB | wc.MATCHBASE | wc.NEGATE | wc.NEGATEALL
    glob = f"{glob}**" if glob.endswith("/") else glob
    if glob.startswith("./"):
        glob, flags = glob[2:], flags & ~wc.MATCHBASE
    try:
        matcher = wc.compile(glob, flags=flags)
    except Exception as error:  # The library's limit on brace expansion has no public error class.
        raise ToolError(f"The glob is not valid: {error}. Use one such as src/**/*.py.") from error
    return lambda file: matcher.match(file[len(folder) :])


def _blocks(file: str) -> Iterator[str]:
    """A text file in runs of whole lines, so that memory stays flat. A binary file gives none."""
    with suppress(OSError), open(file, "rb") as raw:
        start = raw.read(8192)
        codec = "utf-16" if start[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        if codec != "utf-16" and b"\0" in start:
            return
        raw.seek(0)
        text = io.TextIOWrapper(raw, codec, errors="replace", newline="\n")
        while block := text.read(_BLOCK_CHARS):
            yield (block + text.readline(_MOST_LINE_CHARS)).replace("\r\n", "\n")


def _excerpt(line: str, at: int) -> str:
    if len(line) <= _EXCERPT_CHARS:
        return line
    start = max(0, min(at - _EXCERPT_CHARS // 3, len(line) - _EXCERPT_CHARS))
    end = start + _EXCERPT_CHARS
    return f"{'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))} [cut from {len(line):,} characters]"
