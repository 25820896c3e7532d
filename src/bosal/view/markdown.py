"""Markdown as rows, at a cost per delta that does not grow with the message.

Top-level blocks are laid out apart from each other, so one that later text cannot change is kept. A block
is safe once two whole lines of a later one exist: one line can still turn out to continue a list, and two
are needed to know a table. Reference links are off, as a late definition would change earlier blocks.
So a message has the same rows whether it was streamed or given whole.

The parser takes seconds for a megabyte, and an open block is parsed again at each frame. So only the start of a
message is read as Markdown. The rest is plain text, in pieces that are each laid out once.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import zip_longest
from typing import TYPE_CHECKING

from bosal.view.code import code_rows
from bosal.view.rows import BLANK, Row, Span, cells, hang, paragraph, rule, wrap

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MOST_CHARS = 100_000
_PIECE_CHARS = 20_000
_MOST_NESTING = 40
_INLINE = {"strong": "bold", "em": "italic", "s": "strike", "link": "link"}
Node = Sequence["Token"]
"""A block's tokens, from its opening one to its closing one."""


@cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    options = {"html": False, "maxNesting": _MOST_NESTING}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("reference")


class Markdown:
    def __init__(self, text: str = "") -> None:
        self._pieces = [text]
        self._width = 0
        self._kept: list[Row] = []
        self._kept_chars = 0

    @property
    def text(self) -> str:
        self._pieces = ["".join(self._pieces)]
        return self._pieces[0]

    @property
    def settled_rows(self) -> int:
        """How many of the rows last given can no longer change."""
        return len(self._kept)

    def append(self, delta: str) -> None:
        self._pieces.append(delta)

    def rows(self, width: int) -> list[Row]:
        if width != self._width:
            self._width, self._kept, self._kept_chars = width, [], 0
        if len(text := self.text) <= MOST_CHARS:
            open_rows = self._parse(text, width)
            return self._kept + open_rows
        if self._kept_chars < (end := _piece_end(text, 0, MOST_CHARS)):
            open_rows = self._parse(text[:end], width)
            self._kept, self._kept_chars = self._kept + open_rows, end
        while len(text) - self._kept_chars > _PIECE_CHARS:
            end = _piece_end(text, self._kept_chars, _PIECE_CHARS)
            self._kept += paragraph(text[self._kept_chars : end].removesuffix("\n").removesuffix("\r"), width)
            self._kept_chars = end
        return self._kept + paragraph(text[self._kept_chars :].rstrip(), width)

    def _parse(self, text: str, width: int) -> list[Row]:
        """Keeps the blocks that are safe, and gives the rows of the others."""
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text[self._kept_chars :])
        whole_lines = len(lines) - (not lines or not lines[-1].endswith("\n"))
        nodes = list(_nodes(parser().parse("".join(lines))))
        starts = [_first_line(node) for node in nodes] + [len(lines)]
        safe = max((at for at in range(len(nodes)) if starts[at] + 2 <= whole_lines), default=0)
        open_rows: list[Row] = []
        for at, node in enumerate(nodes):
            source = lines[starts[at] : starts[at + 1]]
            rows = paragraph("".join(source).strip(), width) if _loses_text(node, lines) else _block(node, width)
            (self._kept if at < safe else open_rows).extend([BLANK] * bool(self._kept or open_rows) + rows)
        self._kept_chars += sum(map(len, lines[: starts[safe]])) if safe else 0
        return open_rows


def _piece_end(text: str, start: int, most: int) -> int:
    """After the last whole line, or failing that the last whole word."""
    return text.rfind("\n", start, start + most) + 1 or text.rfind(" ", start, start + most) + 1 or start + most


def code_blocks(text: str) -> list[tuple[str, str]]:
    """Each code block's language and source."""
    blocks = (token for token in parser().parse(text) if token.type in ("fence", "code_block"))
    return [(_language(token), token.content.removesuffix("\n")) for token in blocks]


def _language(token: "Token") -> str:
    return next(iter(token.info.split()), "")


def _first_line(node: Node) -> int:
    return (node[0].map or [0])[0]


def _nodes(tokens: Node) -> Iterator[Node]:
    start = depth = 0
    for at, token in enumerate(tokens):
        depth += token.nesting
        if depth == 0:
            yield tokens[start : at + 1]
            start = at + 1


def _loses_text(node: Node, lines: list[str]) -> bool:
    """The parser drops what is nested too deeply, and the cells that a row has beyond its heading."""
    if any(token.level >= _MOST_NESTING - 2 for token in node):
        return True
    if node[0].type != "table_open":
        return False
    counts = [len(re.split(r"(?<!\\)\|", line.strip().strip("|"))) for line in lines[slice(*node[0].map or ())]]
    return max(counts) > sum(token.type == "th_open" for token in node)


def _block(node: Node, width: int) -> list[Row]:
    first = node[0]
    match first.type:
        case "heading_open":
            return wrap(_inline(node[1], "heading" if first.tag in ("h1", "h2") else "bold"), width)
        case "fence" | "code_block":
            lay_out = partial(code_rows, first.content.removesuffix("\n"), _language(first))
            return hang(Span("▏ ", "line"), Span("▏ ", "line"), width, lay_out)
        case "blockquote_open":
            return hang(Span("┃ ", "dim"), Span("┃ ", "dim"), width, partial(_blocks, node[1:-1], True))
        case "bullet_list_open" | "ordered_list_open":
            return _list(node, width)
        case "table_open":
            return _table(node, width)
        case "hr":
            return [rule(min(width, 40))]
    return wrap(_inline(node[1]), width)


def _blocks(tokens: Node, spaced: bool, width: int) -> list[Row]:
    rows: list[Row] = []
    for node in _nodes(tokens):
        rows += [BLANK] * (spaced and bool(rows)) + _block(node, width)
    return rows


def _list(node: Node, width: int) -> list[Row]:
    items = list(_nodes(node[1:-1]))
    loose = any(each.type == "paragraph_open" and each.level == node[0].level + 2 and not each.hidden for each in node)
    start = int(node[0].attrs.get("start", 1))
    # A list that is numbered all alike counts up. Any other keeps the numbers that its author refers to.
    alike = len({item[0].info for item in items}) == 1
    numbers = [f"{start + at if alike else item[0].info}. " for at, item in enumerate(items)]
    widest = max(map(len, numbers))
    rows: list[Row] = []
    for item, number in zip(items, numbers, strict=True):
        marker = "• " if node[0].tag == "ul" else number.rjust(widest)
        body = hang(Span(marker, "dim"), None, width, partial(_blocks, item[1:-1], loose))
        # The marker is content, which a copy should keep.
        rows += [*[BLANK] * (loose and bool(rows)), body[0]._replace(margin=0), *body[1:]]
    return rows


def _table(node: Node, width: int) -> list[Row]:
    table: list[list[list[Span]]] = []
    for token in node:
        if token.type == "tr_open":
            table.append([])
        elif token.type == "inline":
            table[-1].append(_inline(token))
    aligns = [str(each.attrs.get("style", "")).removeprefix("text-align:") for each in node if each.type == "th_open"]
    return _table_rows(table, aligns, width)


def _inline(token: "Token", style: str = "") -> list[Span]:
    spans: list[Span] = []
    styles = [style]
    """At each level, all that apply. None is named twice, so deep emphasis costs no more than shallow."""
    address = ""
    for child in token.children or ():
        kind = child.type.rpartition("_")[0]
        if child.nesting > 0:
            styles.append(" ".join(dict.fromkeys([*styles[-1].split(), _INLINE[kind]])))
            address = str(child.attrs.get("href", address))
        elif child.nesting < 0:
            styles.pop()
            if kind == "link" and child.markup != "autolink" and not (spans and spans[-1].text == address):
                spans.append(Span(f" ({address})", "dim"))
        elif child.type == "image":
            spans.append(Span(f"{child.content} ({child.attrs.get('src')})", "dim"))
        else:
            text = "\n" if child.type.endswith("break") else child.content
            spans.append(Span(text, f"{styles[-1]} code".lstrip() if child.type == "code_inline" else styles[-1]))
    return spans


Cell = list[Span]
_GAP = Span(" │ ", "line")
_NARROWEST = 8


def _table_rows(table: Sequence[Sequence[Cell]], aligns: Sequence[str], width: int) -> list[Row]:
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
