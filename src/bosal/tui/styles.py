"""Rows as Rich segments, which carry text and style apart and never parse either."""

from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from bosal.view.rows import Row, cells
from bosal.view.theme import Theme


class Palette:
    def __init__(self, theme: Theme) -> None:
        self.theme = theme
        self.style = lru_cache(maxsize=None)(self._style)

    def _style(self, names: str) -> Style:
        return Style.chain(Style(), *(Style.parse(self.theme[name]) for name in names.split() if name in self.theme))

    def segments(self, row: Row, width: int) -> list[Segment]:
        """Padded to the width."""
        under = f"base {row.fill} "
        pieces = [Segment(text, self.style(under + style)) for text, style in row.spans if text]
        return [*pieces, Segment(" " * (width - cells(row.text)), self.style(under))]
