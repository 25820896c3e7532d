"""Asking for one line of text, such as a key."""

from typing import NamedTuple

from bosal.tui.screen.buffer import Buffer
from bosal.tui.screen.field import Panel, prompt
from bosal.tui.screen.surfaces.base import CLOSING, Done, Priority, edit_line, footer, stacked, within
from bosal.view.keymap import Input
from bosal.view.rows import BLANK, Row, Span, indent, paragraph, rule


class Entry(NamedTuple):
    title: str
    intro: str
    secret: bool = False
    buffer: Buffer = Buffer()
    priority: Priority = Priority.SETUP

    def __repr__(self) -> str:
        return f"Entry({self.title!r})"

    def after(self, key: Input, width: int, height: int) -> "Entry | Done":
        if key.action in CLOSING:
            return Done()
        if key.action == "submit":
            return self.after_line(self.buffer.text) if self.buffer.text.strip() else self
        return self._replace(buffer=edit_line(self.buffer, key))

    def after_line(self, line: str) -> Done:
        return Done(line.strip() or None)

    def listing(self, width: int) -> list[Row]:
        return [rule(width, self.title, "accent"), *indent(2, width, lambda room: paragraph(self.intro, room))]

    def panel(self, width: int, height: int) -> Panel:
        shown = Buffer("•" * len(self.buffer.text), self.buffer.cursor) if self.secret else self.buffer
        field = prompt(Span("› ", "accent"), shown, width, 2)
        return within(
            stacked(self.listing(width), [BLANK], field, [footer("enter accepts · esc goes back", width)]), height
        )
