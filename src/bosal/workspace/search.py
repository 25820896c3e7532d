"""Finding files by name and lines by pattern.

ripgrep, where it is installed, only rules files out, which it does far faster. Which lines match is decided
here either way. So the answers are the same with it and without it.
"""

import io
import math
import os
import re
import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import regex
from msgspec import Struct
from wcmatch import glob as wc

from bosal.core.encoding import SAMPLE_BYTES, Encoding, is_binary
from bosal.core.errors import ToolError
from bosal.workspace import listing
from bosal.workspace.paths import Workspace, bracket_readings, plain_form, real
from bosal.workspace.processes import run_checked

TIME_LIMIT = 60.0
MATCH_TIME_LIMIT = 3.0
_BLOCK_CHARS = 64 << 10
_MOST_LINE_CHARS = 16 << 20
_EXCERPT_CHARS = 300
# Patterns that neither look past a line's end nor run far beyond it, so that many lines can be tried at once.
_WITHIN_A_LINE = re.compile(r"(\(\?i\))?([^\\\[(]|\\[\WbwdsS_]|\((?!\?[^:])|\[[\w -]+\])*")
# Syntax that both engines accept, and read differently.
_TWO_MEANINGS = re.compile(r"\\[<>AzZr]|\\b\{|\[[^\]]*(&&|--|~~|\[)|\{(?!\d+(,\d*)?\})|\(\?[a-zA-Z]*[-UxR]|[*+?}]\+")
# These cannot match a byte that is not text, so the files need no decoding, which is most of the work.
_ONLY_TEXT = re.compile(r"([\w ()|?*+=:,'\"/-]|\\[\Wswd])*")
_BATCH = 1000
_MOST_REPEATS = 100_000


class Hit(Struct, frozen=True):
    file: str
    line: int
    excerpt: str
    matches: bool = True
    """Otherwise it is only near a line that does."""


class Search:
    """Blocks, so it belongs in a thread. `cancelled` raises when the caller has given up."""

    def __init__(self, start: Path, root: Path, cancelled: Callable[[], None]) -> None:
        self._start = start
        self._root = root
        self._cancelled = cancelled
        self._deadline = time.monotonic() + TIME_LIMIT
        self.skipped_links: list[str] = []
        """Those that lead away from where it searched, so that what is behind them was not looked at."""

    def files(self, glob: str, *, links: bool = True) -> list[str]:
        """Sorted absolute paths."""
        if not self._start.is_dir():
            return [str(self._start)] if self._start.is_file() else []
        wanted = _glob_matcher(glob, self._start, self._root)
        found = []
        folders = [(str(self._start), self._start, Counter(re.split(r"[/{,}]", plain_form(glob))))]
        while folders:
            shown, folder, spelled = folders.pop()
            for entry in listing.walk(folder, self._root, self.check):
                path = shown + entry.path.removeprefix(str(folder))
                target = self._through(entry.path, path, spelled, wanted) if entry.is_symlink() else None
                if target and os.path.isdir(target):  # Each name in the glob serves once, so a ring of links ends.
                    folders.append((path, target, spelled - Counter([plain_form(entry.name)])))
                if wanted(path) and (links or not entry.is_symlink() or (target and os.path.isfile(target))):
                    found.append(path)
        return sorted(found)

    def _through(self, link: str, shown: str, spelled: Counter[str], wanted: Callable[[str], bool]) -> Path | None:
        """Where a link leads, if the glob spells out its name. Permission was not asked for other places outside."""
        target = real(Path(link))
        is_near = target.is_relative_to(self._start)
        if plain_form(os.path.basename(link)) in spelled and (is_near or target.is_relative_to(self._root)):
            return target
        if not is_near and (os.path.isdir(target) or (wanted(shown) and os.path.isfile(target))):
            self.skipped_links.append(shown)
        return None

    def hits(
        self,
        pattern: str,
        glob: str,
        may_read: Callable[[Path], bool],
        workspace: Workspace | None = None,
        context: int = 0,
    ) -> Iterator[Hit]:
        """The `workspace` knows which files are not UTF-8. `context` lines before and after each match come too."""
        compiled = compile_pattern(pattern)
        if self._start.is_file() and not _is_text(self._start):
            raise ToolError("That file is binary or cannot be read, so it was not searched. Try grep -a in the shell.")
        by_block = bool(_WITHIN_A_LINE.fullmatch(pattern))
        files = self.files(glob, links=False)
        labels = (
            {each: workspace.encoding_of(Path(each)) for each in files} if workspace and workspace.encodings else {}
        )
        # ripgrep reads UTF-8, so it cannot rule out a file in another encoding.
        is_mixed = any(label != "utf-8" for label in labels.values())
        for file in files if is_mixed else _narrow(files, pattern, self.check):
            hits = self._hits_in(_blocks(file, labels.get(file, "utf-8")), file, compiled, by_block, context)
            # Asking costs more than searching a small file, so only the files with a hit are asked about.
            if (first := next(hits, None)) and may_read(Path(file)):
                yield first
                yield from hits

    def _hits_in(
        self, blocks: Iterator[str], file: str, pattern: "regex.Pattern[str]", by_block: bool, context: int
    ) -> Iterator[Hit]:
        first_line, shown_until = 1, 0
        before: deque[str] = deque(maxlen=context)
        for block in blocks:
            if not by_block or first_line <= shown_until or self._search(pattern, block):
                for number, line in enumerate(block.removesuffix("\n").split("\n"), first_line):
                    if match := self._search(pattern, line):
                        yield from (Hit(file, *each, False) for each in enumerate(before, number - len(before)))
                        yield Hit(file, number, _excerpt(line, match.start()))
                        before.clear()
                        shown_until = number + context
                    elif number <= shown_until:
                        yield Hit(file, number, _excerpt(line, 0), False)
                    elif context:
                        before.append(_excerpt(line, 0))
            elif context:
                before.extend(_excerpt(line, 0) for line in block.removesuffix("\n").rsplit("\n", context)[-context:])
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


def compile_pattern(pattern: str, *, ignore_case: bool = False) -> "regex.Pattern[str]":
    """Raises ToolError."""
    # The library writes out each repeat that must match, with no limit on time or memory. A group's may be nested.
    repeats = re.findall(r"(\)?)(?<!\\)\{0*([1-9]\d{0,17})\d*(?:,\d*)?\}", pattern)
    alone = max((int(least) for group, least in repeats if not group), default=1)
    if alone * math.prod(int(least) for group, least in repeats if group) > _MOST_REPEATS:
        raise ToolError(f"The pattern asks for over {_MOST_REPEATS:,} repeats. Use smaller counts, or + or *.")
    try:
        return regex.compile(pattern, regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0))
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
        matcher = wc.compile(bracket_readings(plain_form(glob)), flags=flags)
    except Exception as error:  # The library's limit on brace expansion has no public error class.
        raise ToolError(f"The glob is not valid: {error}. Use one such as src/**/*.py.") from error
    return lambda file: matcher.match(plain_form(file[len(folder) :]))


def _is_text(file: Path) -> bool:
    with suppress(OSError), open(file, "rb") as raw:
        return not is_binary(raw.read(SAMPLE_BYTES))
    return False


def _blocks(file: str, unmarked: str) -> Iterator[str]:
    """A text file in runs of whole lines, so that memory stays flat. A binary file gives none."""
    with suppress(OSError), open(file, "rb") as raw:
        if is_binary(start := raw.read(SAMPLE_BYTES)):
            return
        encoding = Encoding.of(start, unmarked)
        raw.seek(len(encoding.mark))
        text = io.TextIOWrapper(raw, encoding.codec, errors="replace", newline="\n")
        while block := text.read(_BLOCK_CHARS):
            yield (block + text.readline(_MOST_LINE_CHARS)).replace("\r\n", "\n")


def _excerpt(line: str, at: int) -> str:
    if len(line) <= _EXCERPT_CHARS:
        return line
    start = max(0, min(at - _EXCERPT_CHARS // 3, len(line) - _EXCERPT_CHARS))
    end = start + _EXCERPT_CHARS
    return f"{'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))} [cut from {len(line):,} characters]"


def _narrow(files: list[str], pattern: str, check: Callable[[], None]) -> Iterator[str]:
    """In order, every file that holds the pattern, and perhaps others. `check` may raise to end the search."""
    program = None if _TWO_MEANINGS.search(pattern.replace(r"\{", "")) else shutil.which("rg")
    flags = ["--no-config", "--null", "--no-messages", "--files-with-matches", "--text"]
    flags += ["--no-mmap"]  # Or a huge file that is named alone is held in memory whole.
    flags += [] if _ONLY_TEXT.fullmatch(pattern) else ["--encoding=utf-8"]
    flags += ["--crlf"] if "$" in pattern else []
    for at in range(0, len(files), _BATCH):
        batch = files[at : at + _BATCH]
        matching = _ripgrep([program, *flags, f"--regexp={pattern}", "--", *batch], check) if program else None
        yield from batch if matching is None else filter(matching.__contains__, batch)


def _ripgrep(argv: list[str], check: Callable[[], None]) -> set[str] | None:
    """None if ripgrep cannot tell, as with look-around, which it lacks."""
    try:
        process = run_checked(argv, check)
    except (OSError, ValueError):
        return None
    return set(os.fsdecode(process.stdout).split("\0")) if process.returncode in (0, 1) else None
