"""Reading a patch in Codex's format, and applying its hunks to a text. No I/O.

    *** Begin Patch
    *** Add File: PATH       then each line after a +
    *** Delete File: PATH
    *** Update File: PATH    then perhaps `*** Move to: PATH`, then hunks
    *** End Patch

A hunk opens with `@@`, which the first may leave out. Text after the `@@` is a line of the file that comes above the
hunk. Each line then starts with a space, - or +, and `*** End of File` ties the hunk to the file's end.

A hunk has no line numbers, so it is found by what it quotes: below the hunk before it, or else anywhere. As with an
edit, an exact match comes first, and a loose one only locates the lines. Where several places fit, Codex takes the
first. Here that is an error unless the patch says which, since a change in the wrong place passes for success.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from bosal.core.errors import ToolError
from bosal.core.text import one_line
from bosal.workspace import edits, lines
from bosal.workspace.edits import PLAIN, STYLE_SAMPLE, keep_final_newline
from bosal.workspace.indentation import reindent, style_of
from bosal.workspace.lines import flat

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_HEADER = re.compile(r"(?i)\*\*\* (add|delete|update) file:(.*)")
_MOVE = re.compile(r"(?i)\*\*\* move to:(.*)")
# Models that learnt this as a shell command send it in a heredoc, and others in a code fence.
_WRAPPED = re.compile(r"""(?s)(?:(?:apply_?patch\s*)?<<-?\s*['"]?(\w+)['"]?|(```)\w*)[ \t]*\n(.*)\n\s*(?:\1|\2)""")
_LINE_NUMBERS = re.compile(r"-\d+(,\d+)? \+\d+(,\d+)?( @@.*)?")
Line = tuple[int, str]
_READINGS: tuple[Callable[[str], str], ...] = (str, str.rstrip, lambda line: line.translate(PLAIN).strip())
"""Ways to compare lines, the strictest first."""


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


def apply(text: str, hunks: Sequence[Hunk]) -> str:
    """Raises ToolError, with what to try next."""
    draft = _Draft(text)
    for at, hunk in enumerate(hunks):
        follows_context = at > 0 and hunks[at - 1].old == hunks[at - 1].new
        try:
            draft.take(hunk, sum(later.old == hunk.old for later in hunks[at:]), pointed=follows_context)
        except ToolError as error:
            raise ToolError(f"hunk {at + 1}: {error}") from None
    return keep_final_newline(text, "".join(draft.rows)) if text else "".join(draft.rows)


class _Draft:
    def __init__(self, text: str) -> None:
        self.rows = lines.split(text)
        if self.rows and not text.endswith("\n"):
            self.rows[-1] += lines.ending_near(text, len(text))
        self._bare = [lines.bare(row) for row in self.rows]
        self._style = style_of(text[:STYLE_SAMPLE])
        self._cursor = 0

    def take(self, hunk: Hunk, twins: int, *, pointed: bool) -> None:
        """`twins` is how many hunks from here on quote these lines. `pointed` means that the cursor tells where."""
        for anchor in hunk.anchors:
            self._cursor = self._anchor(anchor)
        pointed = pointed or bool(hunk.anchors)
        if not hunk.old:
            start = self._cursor + bool(hunk.anchors) if pointed and not hunk.at_end else len(self.rows)
        else:
            hunk, starts = self._find(hunk)
            start = starts[0]
            if len(starts) not in (1, twins) and not (pointed and start >= self._cursor):
                numbers = ", ".join(str(each + 1) for each in starts[:10])
                raise ToolError(
                    f"It matches {len(starts)} places, at lines {numbers}. Add lines of context to single one out, "
                    "or put the line that opens its function after the @@."
                )
        self._splice(start, hunk)

    def _anchor(self, anchor: str) -> int:
        tests: list[Callable[[str], bool]] = [anchor.__eq__, lambda line: line.strip() == anchor.strip()]
        tests.append(lambda line: _READINGS[-1](anchor) in _READINGS[-1](line))
        for first in (self._cursor, 0):
            for fits in tests:
                for at in (at for at in range(first, len(self._bare)) if fits(self._bare[at])):
                    return at
        raise ToolError(f"No line is `{one_line(anchor, 200)}`. After @@, put a line of the file or nothing.")

    def _find(self, hunk: Hunk) -> tuple[Hunk, list[int]]:
        """The hunk as it fits, and the places where it does."""
        forms = [hunk]
        if hunk.lines[-1] == " " and len(hunk.old) > 1:  # Models take a final newline for a blank last line.
            forms.append(replace(hunk, lines=hunk.lines[:-1], at_end=True))
        # What lies above an anchor is not what the hunk means.
        for first in (self._cursor,) if hunk.anchors else (self._cursor, 0):
            for reading in _READINGS:
                have = [*map(reading, self._bare)]
                for form in forms:
                    if starts := _places(have, [*map(reading, form.old)], first, at_end=form.at_end):
                        return form, starts
        raise ToolError(self._miss(hunk))

    def _miss(self, hunk: Hunk) -> str:
        if starts := _places(self._bare, hunk.old, 0, at_end=False):
            wanted = "at the end of the file" if hunk.at_end else "below its @@ line"
            return f"Its lines are at line {starts[0] + 1}, which is not {wanted}."
        old, new = ("".join(f"{line}\n" for line in side) for side in (hunk.old, hunk.new))
        return edits.explain_miss("".join(self.rows), old, new, ("What it quotes", "What it would leave"))

    def _splice(self, start: int, hunk: Hunk) -> None:
        old, end = hunk.old, start + len(hunk.old)
        new = reindent(hunk.new, old, self._bare[start:end], self._style) if hunk.new != old else old
        if new is None:
            raise ToolError(
                "It matches but for its indentation, which differs in structure. "
                f"Copy it exactly. The file has {edits.visible(self.rows[start:end])}"
            )
        rows: list[str] = []
        at, changed, fresh = start, len(new), iter(new)
        for sign in (line[0] for line in hunk.lines):
            if sign != "-":
                text = next(fresh)
                rows.append(self.rows[at] if sign == " " else text + self._ending(max(start, at - 1)))
            at += sign != "+"
            changed = changed if sign == " " else len(rows)
        self.rows[start:end], self._bare[start:end] = rows, map(lines.bare, rows)
        # The context after a change may be quoted again by the next hunk.
        self._cursor = start + changed

    def _ending(self, at: int) -> str:
        return lines.ending_near(self.rows[min(at, len(self.rows) - 1)], 0) if self.rows else "\n"


def _places(have: list[str], wanted: list[str], first: int, *, at_end: bool) -> list[int]:
    last = len(have) - len(wanted)
    starts = range(max(first, last) if at_end else first, last + 1)
    return [at for at in starts if have[at] == wanted[0] and have[at : at + len(wanted)] == wanted]
