"""Markdown tables, within a width."""

from collections.abc import Sequence
from itertools import zip_longest

from bosal.view.rows import BLANK, Row, Span, cells, wrap

Cell = list[Span]
_GAP = Span(" │ ", "line")
_NARROWEST = 8


def table_rows(table: Sequence[Sequence[Cell]], aligns: Sequence[str], width: int) -> list[Row]:
    head, *body = table
    natural = [max(2, *map(_size, column)) for column in zip(*table, strict=True)]
    room = width - len(_GAP.text) * (len(head) - 1)
    if sum(min(each, _NARROWEST) for each in natural) > room:
        return _records(head, body, width)
    widths = _shrunk(natural, room)
    rows = _line([[Span(text, f"{style} bold") for text, style in cell] for cell in head], widths, aligns)
    rows.append(Row((Span("─┼─".join("─" * each for each in widths), "line"),)))
    return rows + [row for line in body for row in _line(line, widths, aligns)]


def _size(cell: Cell) -> int:
    return max(cells(row.text) for row in wrap(cell, 10_000))


def _shrunk(natural: list[int], room: int) -> list[int]:
    """Narrow columns get what they need, and the wide ones share the rest."""
    widths = natural.copy()
    for done, column in enumerate(sorted(range(len(natural)), key=natural.__getitem__)):
        widths[column] = min(natural[column], room // (len(natural) - done))
        room -= widths[column]
    return widths


def _line(line: Sequence[Cell], widths: list[int], aligns: Sequence[str]) -> list[Row]:
    rows = []
    for pieces in zip_longest(*map(wrap, line, widths), fillvalue=BLANK):
        spans: list[Span] = []
        for piece, size, align in zip(pieces, widths, aligns, strict=True):
            spare = size - cells(piece.text)
            before = {"right": spare, "center": spare // 2}.get(align, 0)
            spans += [_GAP, Span(" " * before), *piece.spans, Span(" " * (spare - before))]
        rows.append(Row(tuple(spans[1:-1])))
    return rows


def _records(head: Sequence[Cell], body: Sequence[Sequence[Cell]], width: int) -> list[Row]:
    """Too narrow for columns, so each row becomes a list of "heading: value" lines."""
    rows: list[Row] = []
    for line in body or [[[] for _ in head]]:
        rows += [BLANK] if rows else []
        for name, cell in zip(head, line, strict=True):
            rows += wrap([*(Span(span.text, "dim") for span in name), Span(": ", "dim"), *cell], width)
    return rows
