"""Finding files by name and lines by pattern.

ripgrep, where it is installed, only narrows down the files. Which of them count, and which lines match,
is decided here either way. So the answers are the same with it and without it.
"""

import io
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import regex
from msgspec import Struct

from bosal.core.errors import ToolError
from bosal.workspace.listing import Listing

TIME_LIMIT = 60.0
_BLOCK_CHARS = 4 << 20
_EXCERPT_CHARS = 300
# Syntax that both engines accept, and read differently.
_TWO_MEANINGS = re.compile(r"\\[<>AzZ]|\\b\{|\[[^\]]*(&&|--|~~|\[(?!:))|\{,|\(\?[a-zA-Z]*[-UxR]|[*+?}]\+")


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

    def files(self, glob: str | None, containing: str | None = None) -> list[str]:
        """Sorted absolute paths. Some of them may turn out not to hold `containing`."""
        if not self._start.is_dir():
            return [str(self._start)] if self._start.is_file() else []
        listing = Listing(self._start, self._root)
        wanted = _glob_matcher(glob, self._start)
        narrowed = self._ripgrep(listing, containing)
        if narrowed is None:
            return sorted(filter(wanted, listing.walk(self._check)))
        return sorted(file for file in narrowed if wanted(file) and listing.shows(file))

    def hits(self, pattern: "regex.Pattern[str]", file: str) -> Iterator[Hit]:
        number = 1
        for block in _blocks(file):
            self._check()
            counted = position = 0
            while position < len(block) and (match := self._search(pattern, block, position)):
                start = block.rfind("\n", 0, match.start()) + 1
                end = block.find("\n", match.start())
                end = len(block) if end < 0 else end
                # Scanning the block is what makes this quick, but a match must lie within one line.
                if start < len(block) and (found := self._search(pattern, block[start:end], 0)):
                    number += block.count("\n", counted, start)
                    counted = start
                    yield Hit(file, number, _excerpt(block[start:end], found.start()))
                position = end + 1
            number += block.count("\n", counted)

    def _search(self, pattern: "regex.Pattern[str]", text: str, position: int) -> "regex.Match[str] | None":
        try:
            # A thread cannot be cancelled, so a pattern that backtracks without end needs its own limit.
            return pattern.search(text, position, concurrent=True, timeout=3)
        except TimeoutError:
            raise ToolError("The pattern is too slow to match. Simplify it: avoid nested repetition.") from None

    def _check(self) -> None:
        self._cancelled()
        if time.monotonic() > self._deadline:
            raise ToolError(f"The search took over {TIME_LIMIT:.0f} s. Narrow it with path or glob.")

    def _ripgrep(self, listing: Listing, pattern: str | None) -> list[str] | None:
        program = shutil.which("rg")
        if program is None:
            return None
        flags = ["--no-config", "--null", "--hidden", "--no-messages", "--glob=!.git", "--no-ignore-dot"]
        flags += ["--no-ignore-global", "--no-ignore-exclude", "--no-ignore-messages"]
        if not listing.follows_repository:
            flags += ["--no-require-git", "--no-ignore-parent"]
        if pattern is None or _TWO_MEANINGS.search(pattern):
            flags.append("--files")
        else:
            flags += ["--files-with-matches", "--text", "--crlf", "--encoding=utf-8", f"--regexp={pattern}"]
        try:
            status, output, complaint = self._run([program, *flags, "."])
        except (OSError, ValueError):
            return None
        if complaint or status < 0:  # Such as look-around, which it lacks.
            return None if "--files" in flags else self._ripgrep(listing, None)
        folder = os.path.join(self._start, "")
        return [folder + os.fsdecode(name).removeprefix("./") for name in output.split(b"\0") if name]

    def _run(self, argv: list[str]) -> tuple[int, bytes, bytes]:
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, cwd=self._start, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as process:
            try:
                while True:
                    with suppress(subprocess.TimeoutExpired):
                        output, complaint = process.communicate(timeout=0.1)
                        return process.returncode, output, complaint
                    self._check()
            finally:
                process.kill()


def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, ValueError, RecursionError, OverflowError) as error:
        raise ToolError(
            f"The pattern is not a valid regular expression: {error}. Put a backslash before a literal ( [ {{ or *."
        ) from error


def _glob_matcher(glob: str | None, start: Path) -> Callable[[str], bool]:
    if not glob:
        return lambda _: True
    from wcmatch import glob as wc

    folder = os.path.join(start, "")
    glob = glob.removeprefix(folder).removeprefix("./")
    flags = wc.GLOBSTAR | wc.BRACE | wc.DOTGLOB | wc.MATCHBASE | wc.NEGATE | wc.NEGATEALL
    try:
        matcher = wc.compile(f"{glob}**" if glob.endswith("/") else glob, flags=flags)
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
            yield (block + text.readline(_BLOCK_CHARS)).replace("\r\n", "\n")


def _excerpt(line: str, at: int) -> str:
    if len(line) <= _EXCERPT_CHARS:
        return line
    start = max(0, min(at - _EXCERPT_CHARS // 3, len(line) - _EXCERPT_CHARS))
    end = start + _EXCERPT_CHARS
    return f"{'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))} [cut from {len(line):,} characters]"
