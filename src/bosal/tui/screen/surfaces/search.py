"""Searching the conversation. It looks through source text, so only a block that matches is laid out."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bosal.tui.screen.buffer import Buffer
from bosal.tui.screen.field import Panel, prompt
from bosal.tui.screen.surfaces.base import CLOSING, Done, Priority, edit_line, footer, stacked, within
from bosal.view.blocks import Block
from bosal.view.keymap import Input
from bosal.view.rows import Row, Span, restyled, rule


class Search(NamedTuple):
    sources: Sequence[str]
    """Each block's text, in lower case."""
    query: Buffer = Buffer()
    hit: tuple[int, int] | None = None
    """The block, and which of the matches in it."""

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> "Search":
        return cls([block.source().lower() for block in blocks])

    @property
    def priority(self) -> Priority:
        return Priority.SEARCH

    def after(self, key: Input, width: int, height: int) -> "Search | Done":
        if key.action in CLOSING:
            return Done()
        if key.action in ("submit", "up", "search", "down"):
            return self._replace(hit=self._next(self.hit, 1 if key.action == "down" else -1))
        search = self._replace(query=edit_line(self.query, key))
        return search if search.query.text == self.query.text else search._replace(hit=search._next(None, -1))

    def _next(self, hit: tuple[int, int] | None, by: int) -> tuple[int, int] | None:
        """The match before or after `hit`, going round at the ends. With none, the latest."""
        wanted, total = self.query.text.lower(), len(self.sources)
        if hit and 0 <= hit[1] + by < self.sources[hit[0]].count(wanted):
            return hit[0], hit[1] + by
        start = hit[0] if hit else total
        for block in ((start + by * step) % total for step in range(1, total + 1)) if wanted else ():
            if found := self.sources[block].count(wanted):
                return block, found - 1 if by < 0 else 0
        return None

    def count_in(self, block: int) -> int:
        return self.sources[block].count(self.query.text.lower())

    def after_line(self, line: str) -> Done:
        return Done()

    def listing(self, width: int) -> list[Row]:
        return [footer("Use your terminal's own search, or /pager.", width)]

    def panel(self, width: int, height: int) -> Panel:
        state = "no match · " if self.query.text and self.hit is None else ""
        field = prompt(Span("/ ", "accent"), self.query, width, 1)
        keys = footer(f"{state}enter or ↑ earlier · ↓ later · esc closes", width)
        return within(stacked([rule(width, "Search", "accent")], field, [keys]), height)

    def rows_with_matches(self, rows: Sequence[Row]) -> list[int]:
        """For each match in a block's rows, the row that it starts on. A match may span a wrap."""
        owners = [at for at, row in enumerate(rows) for _ in range(len(row.text) - row.margin + len(row.joiner))]
        text = "".join(row.text[row.margin :] + row.joiner for row in rows)
        return [owners[match.start()] for match in self._matches(text)]

    def marked(self, row: Row) -> Row:
        for match in self._matches(row.text):
            row = restyled(row, *match.span(), "match")
        return row

    def _matches(self, text: str) -> list[re.Match[str]]:
        return list(re.finditer(re.escape(self.query.text), text, re.IGNORECASE)) if self.query.text else []
