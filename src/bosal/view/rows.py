"""Styled rows that fit a width in terminal cells.

All outside text becomes a row here, as plain characters with control codes disarmed. There is no markup,
so nothing that a model, a command or a file name says can be taken for an instruction to the screen.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len, split_graphemes

from bosal.core.text import printable

TAB = 4
# Latin, Greek, Cyrillic, dashes and quotes: one cell each, so text in them needs no search for graphemes.
_NARROW = re.compile("[ -~\xa0-\xac\xae-\u02ff\u0370-\u0482\u2010-\u2027]*")


class Span(NamedTuple):
    text: str
    style: str = ""
    """Names from the theme, separated by spaces."""


class Row(NamedTuple):
    spans: tuple[Span, ...] = ()
    margin: int = 0
    """How many leading characters are decoration, which a copy leaves out."""
    joiner: str = "\n"
    """What stood between this row and the next in the source: a space or nothing, if it was wrapped."""
    fill: str = ""
    """The style of the whole row, to the right edge."""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


BLANK = Row()
LayOut = Callable[[int], list[Row]]
"""Gives the rows for a width."""


def cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def fitting(text: str, start: int, width: int) -> int:
    """Where the longest run from `start` that fits in `width` ends. It never splits a grapheme."""
    if (near := text[start : start + width + 1]).isascii() or _NARROW.fullmatch(near):
        return min(len(text), start + width)
    end = start
    for _, stop, size in split_graphemes(text[start : start + width * 4 + 32])[0]:
        width -= size
        if width < 0:
            break
        end = start + stop
    return end


def breaks(line: str, width: int, *, words: bool = True) -> Iterator[tuple[int, int, str]]:
    """Each row's start and end within one line, and its joiner."""
    start = 0
    while (end := max(fitting(line, start, width), start + 1)) < len(line):
        space = line.rfind(" ", start, end + 1) if words else -1
        if space > start and not line[start:space].isspace():
            yield start, space, " "
            start = space + 1
        else:
            yield start, end, ""
            start = end
    yield start, len(line), "\n"


def cut(spans: Sequence[Span], start: int, end: int) -> tuple[Span, ...]:
    """The characters from `start` to `end`, with their styles."""
    kept, at = [], 0
    for text, style in spans:
        if at >= end:
            break
        if piece := text[max(0, start - at) : end - at]:
            kept.append(Span(piece, style))
        at += len(text)
    return tuple(kept)


def split_lines(spans: Iterable[Span]) -> list[list[Span]]:
    """Printable lines, with tabs expanded."""
    lines: list[list[Span]] = [[]]
    column = 0
    for text, style in spans:
        for index, piece in enumerate(printable(text).split("\n")):
            if index:
                lines.append([])
                column = 0
            if "\t" in piece:
                piece = (" " * (column % TAB) + piece).expandtabs(TAB)[column % TAB :]
            lines[-1].append(Span(piece, style))
            column += len(piece)
    return lines


def wrap(spans: Iterable[Span], width: int, *, words: bool = True, fill: str = "") -> list[Row]:
    rows = []
    for line in split_lines(spans):
        starts = [0, *accumulate(len(span.text) for span in line)]
        for start, end, joiner in breaks("".join(span.text for span in line), width, words=words):
            first = bisect_right(starts, start) - 1
            within = line[first : bisect_left(starts, end)]
            rows.append(Row(cut(within, start - starts[first], end - starts[first]), 0, joiner, fill))
    return rows


def paragraph(text: str, width: int, style: str = "") -> list[Row]:
    return wrap([Span(text, style)], width)


def clipped(spans: Iterable[Span], width: int, fill: str = "") -> Row:
    """One row, ending in an ellipsis if there is more."""
    line = [span for each in split_lines(spans) for span in (*each, Span(" "))][:-1]
    text = "".join(span.text for span in line)
    if fitting(text, 0, width) == len(text):
        return Row(cut(line, 0, len(text)), fill=fill)
    return Row((*cut(line, 0, fitting(text, 0, max(0, width - 1))), Span("…"[:width], "dim")), fill=fill)


def spread(left: Sequence[Span], right: Sequence[Span], width: int, fill: str = "") -> Row:
    """One row with `right` at the edge, if there is room for it."""
    end = clipped(right, width)
    room = width - cells(end.text) - 2
    if room < 8:
        return clipped(left, width, fill)
    start = clipped(left, room)
    return Row((*start.spans, Span(" " * (room + 2 - cells(start.text))), *end.spans), fill=fill)


def hang(first: Span, rest: Span | None, width: int, lay_out: LayOut) -> list[Row]:
    """Lay rows out behind a marker, such as a bullet. With too little room the marker gets a row of its own."""
    size = cells(first.text)
    if width - size < 4:
        return ([clipped([first], width)] if first.text.strip() else []) + lay_out(width)
    rest = rest or Span(" " * size)
    return [
        Row((marker, *row.spans), row.margin + len(marker.text), row.joiner, row.fill)
        for index, row in enumerate(lay_out(width - size) or [BLANK])
        for marker in (rest if index else first,)
    ]


def indent(size: int, width: int, lay_out: LayOut) -> list[Row]:
    return hang(Span(" " * size), None, width, lay_out)


def restyled(row: Row, start: int, end: int, style: str) -> Row:
    """The row with one more style on a run of its characters."""
    middle = (Span(text, f"{own} {style}") for text, own in cut(row.spans, start, end))
    return row._replace(spans=(*cut(row.spans, 0, start), *middle, *cut(row.spans, end, len(row.text))))


def rule(width: int, title: str = "", style: str = "line") -> Row:
    label = clipped([Span("─ ", style), Span(title, f"{style} bold"), Span(" ")], width) if title else BLANK
    return Row((*label.spans, Span("─" * (width - cells(label.text)), style)))
