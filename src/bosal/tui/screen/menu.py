"""A list to choose from, and the completions that the prompt offers in one."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from bosal.tui.screen.buffer import Buffer
from bosal.view.rows import Row, Span, cells, clipped


class Choice(NamedTuple):
    label: str
    note: str = ""
    value: Any = None


class Menu(NamedTuple):
    choices: Sequence[Choice] = ()
    at: int = 0

    @property
    def chosen(self) -> Choice | None:
        return self.choices[self.at] if self.choices else None

    def after(self, action: str) -> "Menu":
        if action in ("up", "down"):
            return self._replace(at=(self.at + (1 if action == "down" else -1)) % max(1, len(self.choices)))
        by = {"page_up": -8, "page_down": 8, "scroll_up": -1, "scroll_down": 1}.get(action, 0)
        return self._replace(at=max(0, min(self.at + by, len(self.choices) - 1)))

    def rows(self, width: int, height: int, *, active: bool = True) -> list[Row]:
        top = max(0, min(self.at - height // 2, len(self.choices) - height))
        shown = self.choices[top : top + height]
        notes = max((cells(each.note) for each in shown), default=0)
        column = min(max((cells(each.label) for each in shown), default=0), max(width // 2, width - notes - 5))
        rows = []
        for at, choice in enumerate(shown, top):
            current = active and at == self.at
            label = clipped(
                [Span(choice.label, "accent bold" if current else "" if active else "dim")], column if notes else width
            )
            gap = Span(" " * (column - cells(label.text) + 2) if choice.note else "")
            rows.append(
                clipped([Span("› " if current else "  ", "accent"), *label.spans, gap, Span(choice.note, "dim")], width)
            )
        return rows


class Trigger(NamedTuple):
    """A word at the cursor that can be completed."""

    sign: str
    query: str
    start: int


def trigger(buffer: Buffer) -> Trigger | None:
    start = max(0, buffer.cursor - 300)
    match = re.compile(r"(?<!\S)(@)(\S*)\Z|\A(/)([\w.:-]*)\Z").search(buffer.text, start, buffer.cursor)
    if match is None:
        return None
    return Trigger(match[1] or match[3], match[2] or match[4] or "", match.start())


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def completed(buffer: Buffer, label: str) -> Buffer:
    found = trigger(buffer)
    if found is None:
        return buffer
    word = mention(label) if found.sign == "@" else label
    return buffer.replaced(found.start, buffer.cursor, word if word.endswith("/") else f"{word} ")
