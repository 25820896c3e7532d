"""Text with a cursor, and what each editing action does to it. An action with nothing to do returns it as is."""

import re
from collections.abc import Callable
from typing import NamedTuple

from rich.cells import split_graphemes

FOLDED = re.compile(r"\[paste #(\d+): [\d,]+ (?:lines|characters)\]")
"""Stands for a long paste, and is edited as if it were one character."""
_NEARBY = 64


class Buffer(NamedTuple):
    text: str = ""
    cursor: int = 0
    killed: str = ""

    @classmethod
    def of(cls, text: str) -> "Buffer":
        return cls(text, len(text))

    def replaced(self, start: int, end: int, new: str = "") -> "Buffer":
        return Buffer(self.text[:start] + new + self.text[end:], start + len(new), self.killed)

    def inserted(self, new: str) -> "Buffer":
        return self.replaced(self.cursor, self.cursor, new)

    def folded_at(self, position: int) -> re.Match[str] | None:
        """The folded paste that holds the character at `position`."""
        nearby = FOLDED.finditer(self.text, max(0, position - _NEARBY), position + _NEARBY)
        return next((match for match in nearby if match.start() <= position < match.end()), None)

    def line_start(self) -> int:
        return self.text.rfind("\n", 0, self.cursor) + 1

    def line_end(self) -> int:
        end = self.text.find("\n", self.cursor)
        return len(self.text) if end < 0 else end


def _left(buffer: Buffer) -> int:
    start = max(buffer.line_start(), buffer.cursor - _NEARBY)
    if start == buffer.cursor:
        return max(0, start - 1)
    return start + split_graphemes(buffer.text[start : buffer.cursor].replace("\t", " "))[0][-1][0]


def _right(buffer: Buffer) -> int:
    ahead = buffer.text[buffer.cursor : min(buffer.line_end(), buffer.cursor + _NEARBY)].replace("\t", " ")
    return buffer.cursor + split_graphemes(ahead)[0][0][1] if ahead else min(len(buffer.text), buffer.cursor + 1)


def _back_over(pattern: str) -> Callable[[Buffer], int]:
    def target(buffer: Buffer) -> int:
        match = re.match(pattern, buffer.text[: buffer.cursor][::-1])
        return buffer.cursor - (match.end() if match else 0)

    return target


def _word_right(buffer: Buffer) -> int:
    match = re.compile(r"\W*\w*").match(buffer.text, buffer.cursor)
    return match.end() if match else buffer.cursor


_MOVES: dict[str, Callable[[Buffer], int]] = {
    "left": _left,
    "right": _right,
    "word_left": _back_over(r"\W*\w*"),
    "word_right": _word_right,
    "line_start": Buffer.line_start,
    "line_end": Buffer.line_end,
}
_DELETES = {"backspace": _left, "delete": _right, "delete_or_quit": _right}
# At a line's edge, these take the line break, as in a shell.
_KILLS: dict[str, Callable[[Buffer], int]] = {
    "kill_word_left": _back_over(r"\s*\S*"),
    "kill_word_right": _word_right,
    "kill_to_start": lambda buffer: min(buffer.line_start(), _left(buffer)),
    "kill_to_end": lambda buffer: max(buffer.line_end(), _right(buffer)),
}


def _outside_folds(buffer: Buffer, target: int) -> int:
    fold = buffer.folded_at(target)
    if fold is None or target == fold.start():
        return target
    return fold.start() if target < buffer.cursor else fold.end()


def moved(buffer: Buffer, target: int) -> Buffer:
    return buffer._replace(cursor=_outside_folds(buffer, target))


def edit(buffer: Buffer, action: str, text: str = "") -> Buffer:
    if action in _MOVES:
        return moved(buffer, _MOVES[action](buffer))
    if find := _DELETES.get(action) or _KILLS.get(action):
        start, end = sorted((buffer.cursor, _outside_folds(buffer, find(buffer))))
        killed = buffer.text[start:end] if action in _KILLS and start < end else buffer.killed
        return buffer.replaced(start, end)._replace(killed=killed)
    if action == "transpose":
        return _transposed(buffer)
    return buffer.inserted({"type": text, "paste": text, "newline": "\n", "yank": buffer.killed}.get(action, ""))


def _transposed(buffer: Buffer) -> Buffer:
    """Swap the characters around the cursor, or the last two at the end of a line."""
    middle = edit(buffer, "left") if buffer.cursor == buffer.line_end() else buffer
    start, end = edit(middle, "left").cursor, edit(middle, "right").cursor
    if start < buffer.line_start() or start == middle.cursor:
        return buffer
    return buffer.replaced(start, end, buffer.text[middle.cursor : end] + buffer.text[start : middle.cursor])
