"""Asking the user: the model's question with its options, or one line of text, such as a key."""

from functools import lru_cache, partial
from typing import NamedTuple

from bosal.core.events import Inquiry
from bosal.tui.screen.buffer import Buffer
from bosal.tui.screen.field import Panel, prompt
from bosal.tui.screen.surfaces.base import CLOSING, Done, Priority, edit_line, footer, paged, scrolled, stacked, within
from bosal.view.keymap import Input
from bosal.view.markdown import Markdown
from bosal.view.rows import BLANK, Row, Span, hang, indent, paragraph, rule


class Asking(NamedTuple):
    inquiry: Inquiry
    at: int = 0
    words: Buffer = Buffer()
    offset: int = 0
    waiting: str = ""
    """While the keyboard is still elsewhere, how to bring it here."""

    @property
    def priority(self) -> Priority:
        return Priority.APPROVAL

    def after(self, key: Input, width: int, height: int) -> "Asking | Done":
        options = self.inquiry.options
        if key.action in CLOSING:
            return Done()
        if key.action == "submit":
            return self.after_line(
                self.words.text or (options[self.at] if options else ""), numbered=bool(self.words.text)
            )
        if key.action in ("up", "down") and options:
            return self._replace(at=(self.at + (1 if key.action == "down" else -1)) % len(options), words=Buffer())
        offset = scrolled(self.offset, key.action, len(self._body(width)), self._room(width, height))
        return self._replace(offset=offset, words=edit_line(self.words, key))

    def after_line(self, line: str, *, numbered: bool = True) -> "Asking | Done":
        numbers = {str(number): option for number, option in enumerate(self.inquiry.options, 1) if numbered}
        return Done(numbers.get(line.strip(), line.strip())) if line.strip() else self

    def _body(self, width: int) -> list[Row]:
        """The plan comes first, as Markdown, so that what is accepted can be read where it is accepted."""
        return indent(
            2, width, lambda room: [*_plan_rows(self.inquiry.plan, room), *paragraph(self.inquiry.text, room, "bold")]
        )

    def _options(self, width: int) -> list[Row]:
        typed, rows = self.words.text.strip(), []
        for at, option in enumerate(self.inquiry.options):
            chosen = not self.waiting and (typed == str(at + 1) if typed else at == self.at)
            mark = Span(f"{'›' if chosen else ' '} {at + 1}  ", "accent" if chosen else "dim")
            rows += hang(mark, None, width, partial(paragraph, option, style="accent bold" if chosen else ""))
        return rows

    def _controls(self, width: int) -> Panel:
        if self.waiting:
            return stacked([footer(self.waiting, width)])
        field = prompt(
            Span("  ", "accent"), self.words, width, 3, "Or your own words" if self.inquiry.options else "Your answer"
        )
        how = "↑↓ or a number, then enter" if self.inquiry.options else "enter answers"
        return stacked(self._options(width), field, [footer(f"{how} · esc stops the turn", width)])

    def _room(self, width: int, height: int) -> int:
        return max(1, height - 2 - len(self._controls(width).rows))

    def _title(self, width: int) -> Row:
        return rule(width, "The plan" if self.inquiry.plan else "A question", "accent")

    def panel(self, width: int, height: int) -> Panel:
        body = paged(self._body(width), self.offset, self._room(width, height), width)
        return within(stacked([self._title(width)], body, self._controls(width)), height)

    def listing(self, width: int) -> list[Row]:
        how = "Type a number, or your own words." if self.inquiry.options else "Type your answer."
        return [self._title(width), *self._body(width), *self._options(width), *paragraph(how, width)]


@lru_cache(maxsize=1)
def _plan_rows(plan: str, width: int) -> list[Row]:
    return [*Markdown(plan).rows(width), BLANK] if plan else []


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
