"""What all surfaces share."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from bosal.tui.screen.buffer import Buffer, edit
from bosal.tui.screen.field import Panel
from bosal.view.keymap import Input
from bosal.view.rows import Row, Span, clipped, paragraph

CLOSING = ("interrupt", "cancel")


class Priority(IntEnum):
    """When several want the screen, the highest gets it. The others wait, as they were."""

    SEARCH = 1
    PAGE = 2
    PICKER = 3
    SETUP = 4
    APPROVAL = 5


class Done(NamedTuple):
    value: Any = None
    """None if it was dismissed."""


class Stray(NamedTuple):
    """What was typed is no answer, so it was meant for the prompt."""

    text: str


class Surface(Protocol):
    @property
    def priority(self) -> Priority: ...

    def after(self, key: Input, width: int, height: int) -> "Surface | Done | Stray": ...

    def panel(self, width: int, height: int) -> Panel:
        """At most `height` rows."""

    def listing(self, width: int) -> list[Row]:
        """All of it, for a terminal that only prints."""

    def after_line(self, line: str) -> "Surface | Done | Stray":
        """For a terminal that only reads whole lines."""


def footer(text: str, width: int) -> Row:
    return clipped([Span(f"  {text}", "dim")], width)


def edit_line(buffer: Buffer, key: Input) -> Buffer:
    """Editing for a field of one line."""
    if key.action == "newline":
        return buffer
    return edit(buffer, key.action, " ".join(key.text.split()) if key.action == "paste" else key.text)


def stacked(*parts: Panel | Sequence[Row]) -> Panel:
    rows: list[Row] = []
    cursor = None
    for part in parts:
        if isinstance(part, Panel) and part.cursor:
            cursor = part.cursor[0], part.cursor[1] + len(rows)
        rows += part.rows if isinstance(part, Panel) else part
    return Panel(rows, cursor)


def within(panel: Panel, height: int) -> Panel:
    """Cut to a height, keeping the cursor's row, or else the last rows."""
    spare = max(0, len(panel.rows) - height)
    top = min(spare, panel.cursor[1]) if panel.cursor else spare
    cursor = (panel.cursor[0], panel.cursor[1] - top) if panel.cursor and height > 0 else None
    return Panel(panel.rows[top : top + max(0, height)], cursor)


def paged(body: list[Row], offset: int, room: int, width: int) -> list[Row]:
    """As much as fits, and then a row that says how much is out of sight."""
    if len(body) <= room:
        return body
    top = min(offset, len(body) - room)
    more = f"rows {top + 1}-{top + room} of {len(body)} · pgup, pgdn to see all"
    return [*body[top : top + room], *paragraph(f"  {more}", width, "warn")[:1]]


def scrolled(offset: int, action: str, total: int, room: int) -> int:
    page = max(1, room - 1)
    steps = {"scroll_up": -1, "scroll_down": 1, "page_up": -page, "page_down": page, "top": -total, "bottom": total}
    return max(0, min(offset + steps.get(action, 0), total - room))
