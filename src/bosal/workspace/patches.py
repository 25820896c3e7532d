"""Reading a patch in Codex's format. No I/O.

    *** Begin Patch
    *** Add File: PATH       then each line after a +
    *** Delete File: PATH
    *** Update File: PATH    then perhaps `*** Move to: PATH`, then hunks
    *** End Patch

A hunk opens with `@@`, which the first may leave out. Text after the `@@` is a line of the file that comes above the
hunk. Each line then starts with a space, - or +, and `*** End of File` ties the hunk to the file's end.
"""

import re
from typing import Literal

from msgspec import Struct

from bosal.core.errors import ToolError
from bosal.core.text import one_line
from bosal.workspace.lines import flat

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_HEADER = re.compile(r"(?i)\*\*\* (add|delete|update) file:(.*)")
_MOVE = re.compile(r"(?i)\*\*\* move to:(.*)")
# Models that learnt this as a shell command send it in a heredoc, and others in a code fence.
_WRAPPED = re.compile(r"""(?s)(?:(?:apply_?patch\s*)?<<-?\s*['"]?(\w+)['"]?|(```)\w*)[ \t]*\n(.*)\n\s*(?:\1|\2)""")
_LINE_NUMBERS = re.compile(r"-\d+(,\d+)? \+\d+(,\d+)?( @@.*)?")

Line = tuple[int, str]


class Hunk(Struct, frozen=True):
    lines: tuple[str, ...]
    """Each starts with a space, - or +, and has no ending."""
    anchors: tuple[str, ...] = ()
    at_end: bool = False

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]


class Section(Struct, frozen=True):
    """What a patch does to one file."""

    action: Literal["add", "delete", "update"]
    path: str
    content: str = ""
    hunks: tuple[Hunk, ...] = ()
    move_to: str = ""


def parse(patch: str) -> list[Section]:
    """Raises ToolError."""
    groups: list[tuple[re.Match[str], list[Line]]] = []
    for number, line in _body(patch):
        if header := _HEADER.fullmatch(line):
            groups.append((header, []))
        elif groups:
            groups[-1][1].append((number, line))
        elif line.strip():
            raise _wrong(number, line, "should be *** Add File: PATH, *** Update File: PATH or *** Delete File: PATH")
    if not groups:
        raise ToolError("The patch names no file, so there is nothing to change.")
    return [_section(header[1].lower(), header[2].strip(), _trimmed(body)) for header, body in groups]


def _body(patch: str) -> list[Line]:
    text = flat(patch).strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[3].strip()
    rows = text.split("\n")
    if rows[0].strip() != _BEGIN:
        raise ToolError(f"The patch must start with the line {_BEGIN}, then name a file with *** Update File: PATH.")
    if rows[-1].strip() != _END:
        raise ToolError(f"The patch must end with the line {_END}. Nothing was written.")
    return [(number, row) for number, row in enumerate(rows[:-1], 1) if row.rstrip() not in (_BEGIN, _END)]


def _trimmed(body: list[Line]) -> list[Line]:
    """Empty lines around a part only set it off. One inside it is a blank line that has lost its sign."""
    filled = [at for at, (_, line) in enumerate(body) if line]
    return body[filled[0] : filled[-1] + 1] if filled else []


def _section(action: str, path: str, body: list[Line]) -> Section:
    if action == "add":
        body = [(number, line) for number, line in body if line.rstrip() != _END_OF_FILE]
        for number, line in (each for each in body if each[1][:1] not in ("+", "")):
            raise _wrong(number, line, "should start with +, as every line of an added file does")
        return Section("add", path, "".join(f"{line[1:]}\n" for _, line in body))
    if action == "delete":
        for number, line in (each for each in body if each[1].strip()):
            raise _wrong(number, line, "follows *** Delete File, which takes no lines")
        return Section("delete", path)
    move = _MOVE.fullmatch(body[0][1]) if body else None
    if move and not move[1].strip():
        raise _wrong(*body[0], "names no path")
    hunks = _hunks(body[1:] if move else body)
    if not move and all(hunk.old == hunk.new for hunk in hunks):
        raise ToolError(f"The patch changes nothing in {path}. Start removed lines with - and added lines with +.")
    return Section("update", path, hunks=tuple(hunks), move_to=move[1].strip() if move else "")


def _hunks(body: list[Line]) -> list[Hunk]:
    hunks: list[Hunk] = []
    anchors: list[str] = []
    held: list[Line] = []

    def close(*, at_end: bool = False) -> None:
        if rows := _trimmed(held):
            hunks.append(Hunk(tuple(line or " " for _, line in rows), tuple(anchors), at_end))
            anchors.clear()
        held.clear()

    for number, line in body:
        if line.startswith("@@"):
            close()
            anchor = line[2:].strip()
            if not _LINE_NUMBERS.fullmatch(anchor) and anchor.removesuffix("@@"):
                anchors.append(line[2:].removeprefix(" ").rstrip().removesuffix(" @@"))
        elif line.rstrip() == _END_OF_FILE:
            close(at_end=True)
        elif line[:1] in (" ", "-", "+", ""):
            held.append((number, line))
        elif not line.startswith("\\ No newline"):
            raise _wrong(number, line, "should start with a space if it stays, - if it goes or + if it is new")
    close()
    return hunks


def _wrong(number: int, line: str, problem: str) -> ToolError:
    return ToolError(f"Line {number} of the patch, `{one_line(line, 80)}`, {problem}. Nothing was written.")
