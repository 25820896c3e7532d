"""Where a buffer's text and cursor fall on screen. Only the lines near the cursor are laid out."""

from functools import lru_cache
from typing import NamedTuple

from bosal.core.text import printable
from bosal.tui.screen.buffer import FOLDED, Buffer, moved
from bosal.view.rows import TAB, Row, Span, breaks, cells, fitting, restyled

_STRETCH = 10_000
"""A longer line is laid out in stretches of this many characters, each of which starts a row."""


class Panel(NamedTuple):
    rows: list[Row]
    cursor: tuple[int, int] | None = None
    """Its cell and row."""


class _Piece(NamedTuple):
    """A row of a field, and where in the buffer it starts."""

    start: int
    text: str


def _shown(text: str) -> str:
    return printable(text).replace("\t", " " * TAB)


@lru_cache(maxsize=512)
def _line_starts(line: str, width: int) -> tuple[int, ...]:
    """Where each row of a line starts. One cell is kept free, for the cursor or a space at a break."""
    shown = _shown(line)
    starts = [start for start, _, _ in breaks(shown, max(1, width - 1))]
    if len(shown) == len(line):
        return tuple(starts)
    origins = [at for at, char in enumerate(line) for _ in range(TAB if char == "\t" else 1)] + [len(line)]
    return tuple(dict.fromkeys(origins[start] for start in starts))


def _pieces(buffer: Buffer, width: int, reach: int) -> tuple[list[_Piece], int]:
    """The rows of the lines within `reach` of the cursor, and which of them holds it."""
    text, start = buffer.text, buffer.line_start()
    for _ in range(reach):
        start = text.rfind("\n", 0, max(0, start - 1)) + 1
    pieces = []
    for _ in range(2 * reach + 1):
        end = len(text) if (found := text.find("\n", start)) < 0 else found
        for first in range(start, max(end, start + 1), _STRETCH):
            if end - start <= _STRETCH or abs(first - buffer.cursor) <= 2 * _STRETCH:
                line = text[first : min(end, first + _STRETCH)]
                starts = _line_starts(line, width)
                pieces += [_Piece(first + at, line[at:to]) for at, to in zip(starts, (*starts[1:], None), strict=True)]
        if found < 0:
            break
        start = end + 1
    return pieces, max(at for at, piece in enumerate(pieces) if piece.start <= buffer.cursor)


def _column(piece: _Piece, cursor: int) -> int:
    return cells(_shown(piece.text[: cursor - piece.start]))


def field(buffer: Buffer, width: int, most_rows: int) -> Panel:
    pieces, at = _pieces(buffer, width, most_rows)
    top = max(0, min(at - most_rows // 2, len(pieces) - most_rows))
    rows = []
    for piece in pieces[top : top + most_rows]:
        text = _shown(piece.text)
        row = Row((Span(text[: fitting(text, 0, width)]),))
        for fold in FOLDED.finditer(row.text):
            row = restyled(row, *fold.span(), "accent")
        rows.append(row)
    return Panel(rows, (min(_column(pieces[at], buffer.cursor), width - 1), at - top))


def moved_by_row(buffer: Buffer, width: int, by: int) -> Buffer | None:
    """The cursor one row up or down, or None if there is no such row."""
    pieces, at = _pieces(buffer, width, 1)
    if not 0 <= at + by < len(pieces):
        return None
    column, target = _column(pieces[at], buffer.cursor), pieces[at + by]
    end = target.start + len(target.text)
    wraps = any(piece.start == end for piece in pieces[at + by + 1 :])  # Then its end is the next row's start.
    reachable = [cursor for cursor in range(target.start, end + (not wraps)) if _column(target, cursor) <= column]
    return moved(buffer, max(reachable, default=target.start))


def prompt(marker: Span, buffer: Buffer, width: int, most_rows: int, placeholder: str = "") -> Panel:
    """A field behind a marker."""
    size = cells(marker.text) if width > cells(marker.text) + 3 else 0
    rows, cursor = field(buffer, width - size, most_rows)
    if not buffer.text:
        rows = [Row((Span(placeholder[: width - size], "dim"),))]
    markers = [marker if size else Span(""), *[Span(" " * size)] * (len(rows) - 1)]
    marked = [Row((each, *row.spans)) for each, row in zip(markers, rows, strict=True)]
    return Panel(marked, cursor and (cursor[0] + size, cursor[1]))
