"""Choosing one thing from a list, by typing to narrow it."""

from collections.abc import Sequence
from typing import NamedTuple

from bosal.tui.screen.buffer import Buffer
from bosal.tui.screen.field import Panel, prompt
from bosal.tui.screen.menu import Choice, Index, Menu
from bosal.tui.screen.surfaces.base import CLOSING, Done, Priority, Stray, edit_line, footer, stacked, within
from bosal.view.keymap import Input
from bosal.view.rows import BLANK, Row, Span, clipped, indent, paragraph, rule

_MOST_SHOWN, _MOST_MATCHES, _MOST_LISTED = 10, 500, 30
_PREVIEW_ROWS = 6


class Picker(NamedTuple):
    title: str
    choices: Sequence[Choice]
    names: Index
    menu: Menu
    query: Buffer = Buffer()
    intro: str = ""
    """A picker with an introduction is a short question, and has no search."""
    preview: str = ""
    takes_any: bool = False
    """What is typed is the answer, if nothing matches it."""
    priority: Priority = Priority.PICKER

    @classmethod
    def of(cls, title: str, choices: Sequence[Choice], at: int = 0) -> "Picker":
        return cls(title, choices, Index([choice.label for choice in choices]), Menu(choices, at))

    def offering(self, choices: Sequence[Choice]) -> "Picker":
        """With other choices, such as ones that have only now arrived. The cursor stays on what it was on."""
        picker = self._replace(choices=choices, names=Index([each.label for each in choices]))._searched(self.query)
        labels = [each.label for each in picker.menu.choices]
        was = self.menu.chosen
        return picker._replace(
            menu=picker.menu._replace(at=labels.index(was.label) if was and was.label in labels else 0)
        )

    def _searched(self, query: Buffer) -> "Picker":
        matches = [self.choices[at] for at in self.names.search(query.text, _MOST_MATCHES)]
        if self.takes_any and (typed := query.text.strip()) and all(each.label != typed for each in matches):
            matches.append(Choice(typed, "as typed", typed))
        return self._replace(query=query, menu=Menu(matches))

    def after(self, key: Input, width: int, height: int) -> "Picker | Done | Stray":
        if self.intro and key.text:
            return Stray(key.text)
        if key.action in CLOSING:
            return Done()
        if key.action == "submit":
            return Done(self.menu.chosen.value) if self.menu.chosen else self
        query = self.query if self.intro else edit_line(self.query, key)
        if query.text != self.query.text:
            return self._searched(query)
        return self._replace(query=query, menu=self.menu.after("down" if key.action == "history" else key.action))

    def after_line(self, line: str) -> "Picker | Done":
        if not line.strip():
            return Done()
        if line.strip().isdecimal() and 0 < int(line) <= len(self.menu.choices):
            return Done(self.menu.choices[int(line) - 1].value)
        return self._searched(Buffer.of(line.strip()))

    def _introduction(self, width: int) -> list[Row]:
        return [*indent(2, width, lambda room: paragraph(self.intro, room)), BLANK] if self.intro else []

    def panel(self, width: int, height: int) -> Panel:
        search = prompt(Span("  ", "accent"), self.query, width, 1, "Type to search")
        head = stacked([rule(width, self.title, "accent")], self._introduction(width) if self.intro else search)
        preview = [footer(line, width) for line in self.preview.split("\n")[-_PREVIEW_ROWS:]]
        preview = (
            [rule(width), *preview, *[BLANK] * (_PREVIEW_ROWS - len(preview))] if self.preview and height > 15 else []
        )
        # A steady height keeps the list still while it is narrowed.
        room = max(1, min(height - len(head.rows) - len(preview) - 1, _MOST_SHOWN, len(self.choices) + self.takes_any))
        rows = self.menu.rows(width, room) or [footer("Nothing matches.", width)]
        place = f"{self.menu.at + 1} of {len(self.menu.choices):,} · " if len(self.menu.choices) > room else ""
        keys = footer(f"{place}↑↓ moves · enter chooses · esc closes", width)
        return within(stacked(head, rows, [BLANK] * (room - len(rows)), preview, [keys] if height > 4 else []), height)

    def listing(self, width: int) -> list[Row]:
        shown = enumerate(self.menu.choices[:_MOST_LISTED], 1)
        rows = [clipped([Span(f"{at}. {each.label}  "), Span(each.note, "dim")], width) for at, each in shown]
        how = paragraph("Type a number, words to search for, or nothing to close.", width, "dim")
        return [rule(width, self.title, "accent"), *self._introduction(width), *rows, *how]
