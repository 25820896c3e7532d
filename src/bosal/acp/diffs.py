"""The log keeps a change as a unified diff, and an editor wants the old text and the new.

Where the file on disk is one side of the change, the diff gives the whole of the other. Otherwise, as in a replay or
after a formatter has run, each hunk is shown by itself.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bosal.core.messages import Json
from bosal.workspace.lines import split

Read = Callable[[Path], str | None]
"""A file's text with its secrets masked, as in a diff. None if it is missing, binary or too long to send."""
_HUNK = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@")
_HEADING = re.compile(r"^File: (.+?)( \((?:new|deleted|moved from .*)\))?$", re.MULTILINE)


class Side(NamedTuple):
    start: int
    """How many lines come before it."""
    lines: list[str]


class Hunk(NamedTuple):
    old: Side
    new: Side

    @property
    def line(self) -> int:
        """The first that it changes."""
        pairs = list(zip(self.old.lines, self.new.lines, strict=False))
        return 1 + self.new.start + next((at for at, (old, new) in enumerate(pairs) if old != new), len(pairs))


def moves_and_the_like(diff: str) -> str:
    """A line for each file that is new, deleted or moved, which its old and new text alone would not show."""
    return "\n".join(name + remark for name, remark in _HEADING.findall(diff) if remark)


def hunks_by_file(diff: str, path: str) -> dict[str, list[Hunk]]:
    """`path` is the file of a diff with no headings. Empty if the diff was cut short, or names no file."""
    files: dict[str, list[Hunk]] = {}
    rows = split(re.sub(r"\n\\ No newline at end of file\n", "\0\n", diff))[::-1]
    while rows:
        row = rows.pop()
        if heading := _HEADING.match(row):
            path = heading[1]
        elif header := _HUNK.match(row):
            if not path or not (hunk := _hunk(rows, *map(int, header.groups()))):
                return {}
            files.setdefault(path, []).append(hunk)
    return files


def _hunk(rows: list[str], old_first: int, old_size: int, new_first: int, new_size: int) -> Hunk | None:
    """Takes its rows off the end of the list."""
    old, new = Side(old_first - bool(old_size), []), Side(new_first - bool(new_size), [])
    while len(old.lines) < old_size or len(new.lines) < new_size:
        if not rows or (row := rows.pop())[0] not in " -+":
            return None
        for side in {" ": (old, new), "-": (old,), "+": (new,)}[row[0]]:
            side.lines.append(row[1:].removesuffix("\0\n"))
    return Hunk(old, new)


def as_content(path: Path, hunks: list[Hunk], read: Read, *, applied: bool) -> list[Json]:
    if (now := read(path)) is not None:
        steps = [(hunk.new, hunk.old) if applied else hunk for hunk in hunks]
        if (other := _patched(now, steps)) is not None:
            return [_diff(path, other, now) if applied else _diff(path, now, other)]
    return [_diff(path, "".join(hunk.old.lines), "".join(hunk.new.lines)) for hunk in hunks]


def _patched(text: str, steps: list[tuple[Side, Side]]) -> str | None:
    lines = split(text)
    for source, target in reversed(steps):
        place = slice(source.start, source.start + len(source.lines))
        # Hunks have context, so a side with no lines is a file with none.
        if lines[place] != source.lines or (lines and not source.lines):
            return None
        lines[place] = target.lines
    return "".join(lines)


def _diff(path: Path, old: str, new: str) -> Json:
    return {"type": "diff", "path": str(path), "oldText": old or None, "newText": new}
