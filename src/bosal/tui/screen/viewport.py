"""Which rows of the transcript are on screen.

A place is a block and a row within it, never a row counted from the top. So nothing is laid out but what is
shown, and neither new output nor a new width moves the text that the user is reading.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bosal.view.rows import Row, fitting, restyled
from bosal.view.transcript import Transcript


class Place(NamedTuple):
    block: int
    row: int


class Point(NamedTuple):
    place: Place
    character: int


Selection = tuple[Point, Point]
Placed = tuple[Place, Row]


class Viewport(NamedTuple):
    transcript: Transcript
    width: int
    height: int

    def down_from(self, start: Place) -> Iterator[Placed]:
        for block in range(start.block, len(self.transcript.blocks)):
            rows = self.transcript.rows(block, self.width)
            for row in range(start.row if block == start.block else 0, len(rows)):
                yield Place(block, row), rows[row]

    def _up_from(self, end: Place) -> Iterator[Placed]:
        """The rows before `end`, nearest first."""
        for block in range(min(end.block, len(self.transcript.blocks) - 1), -1, -1):
            rows = self.transcript.rows(block, self.width)
            for row in reversed(range(min(end.row, len(rows)) if block == end.block else len(rows))):
                yield Place(block, row), rows[row]

    def visible(self, top: Place | None) -> list[Placed]:
        """With no `top`, the view follows the end."""
        if top and len(shown := list(islice(self.down_from(top), self.height))) == self.height:
            return shown
        return list(islice(self._up_from(Place(len(self.transcript.blocks), 0)), self.height))[::-1]

    def scrolled(self, top: Place | None, by: int) -> Place | None:
        shown = self.visible(top)
        if not shown:
            return None
        start = shown[0][0]
        passed = islice(self._up_from(start), -by) if by < 0 else islice(self.down_from(start), by + 1)
        *_, last = start, *(place for place, _ in passed)
        return self.anchored(last)

    def showing(self, place: Place, above: int) -> Place | None:
        """The top from which `place` is in view, with some rows before it."""
        *_, top = place, *(each for each, _ in islice(self._up_from(place), min(above, self.height // 2)))
        return self.anchored(top)

    def anchored(self, top: Place) -> Place | None:
        """`top`, unless the end is in view from there."""
        return top if next(islice(self.down_from(top), self.height, None), None) else None

    def resized(self, top: Place | None, width: int) -> Place | None:
        """The place that holds the same text at another width."""
        if top is None or top.block >= len(self.transcript.blocks):
            return None
        passed = sum(map(_letters, self.transcript.rows(top.block, self.width)[: top.row]))
        rows = self.transcript.rows(top.block, width)
        for index, row in enumerate(rows if top.row else ()):
            passed -= _letters(row)
            if passed < 0:
                return Place(top.block, index)
        return Place(top.block, len(rows) - 1 if top.row else 0)

    def selected_text(self, selection: Selection) -> str:
        """As it was written: no margins, and no breaks that only wrapping made."""
        pieces = []
        for place, row in self.down_from(min(selection).place):
            if (span := _span(selection, place, row)) is None:
                break
            pieces += [row.text[span[0] : span[1]], row.joiner]
        return "".join(pieces[:-1])


def _letters(row: Row) -> int:
    return len(row.text[row.margin :].replace(" ", ""))


def point_at(placed: Placed, cell: int) -> Point:
    place, row = placed
    return Point(place, fitting(row.text, 0, max(0, cell)))


def _span(selection: Selection, place: Place, row: Row) -> tuple[int, int] | None:
    first, last = sorted(selection)
    if not first.place <= place <= last.place:
        return None
    start = first.character if place == first.place else 0
    return max(start, row.margin), last.character + 1 if place == last.place else len(row.text)


def with_selection(placed: Placed, selection: Selection | None) -> Row:
    span = _span(selection, *placed) if selection else None
    return restyled(placed[1], *span, "selected") if span and span[0] < span[1] else placed[1]
