"""The body of a surface, however long. Only the parts that are scrolled to are laid out."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from bosal.tui.screen.surfaces.base import paged
from bosal.tui.screen.viewport import Place
from bosal.view.rows import LayOut, Row, indent, paragraph


class Scroll:
    def __init__(self, parts: Sequence[LayOut]) -> None:
        self._count = len(parts)
        self._rows = lru_cache(maxsize=8)(lambda at, width: indent(2, width, parts[at]))

    def whole(self, width: int) -> list[Row]:
        return [row for _, row in self._down_from(Place(0, 0), width)]

    def page(self, top: Place, width: int, room: int) -> list[Row]:
        """As much as fits, and then a row that says where that is."""
        if self._count == 1:
            return paged(self._rows(0, width), top.row, room, width)
        top = self._filling(top, width, room)
        where = f"part {top.block + 1:,} of {self._count:,}, row {top.row + 1:,} · pgup, pgdn to see all"
        rows = [row for _, row in islice(self._down_from(top, width), room)]
        return rows + paragraph(f"  {where}", width, "warn")[:1]

    def moved(self, top: Place, action: str, width: int, room: int) -> Place | None:
        """None if the action is not one that scrolls."""
        page = max(1, room - 1)
        if action in ("top", "bottom"):
            return Place(0, 0) if action == "top" else self._filling(Place(self._count, 0), width, room)
        if action in ("scroll_up", "page_up"):
            return self._above(self._filling(top, width, room), page if action == "page_up" else 1, width)
        if action in ("scroll_down", "page_down"):
            passed = islice(self._down_from(top, width), 1 + (page if action == "page_down" else 1))
            return self._filling(max((place for place, _ in passed), default=top), width, room)
        return None

    def _down_from(self, top: Place, width: int) -> Iterator[tuple[Place, Row]]:
        for at in range(top.block, self._count):
            rows = self._rows(at, width)
            for row in range(top.row if at == top.block else 0, len(rows)):
                yield Place(at, row), rows[row]

    def _above(self, place: Place, by: int, width: int) -> Place:
        at, row = place.block, place.row - by
        while row < 0 < at:
            at -= 1
            row += len(self._rows(at, width))
        return Place(at, max(0, row))

    def _filling(self, top: Place, width: int, room: int) -> Place:
        """`top`, or the last place from which the rows fill the room. A new width may have left it on no row."""
        shown = list(islice(self._down_from(top, width), room))
        return shown[0][0] if len(shown) == room else self._above(Place(self._count, 0), room, width)
