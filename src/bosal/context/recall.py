"""Paging and searching what is no longer in the window."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from bosal.context.tokens import count_tokens
from bosal.core.errors import ToolError

MOST_HITS = 40
_PAGE_BYTES = 24_000
ROW_CHARS = 400
"""A token can be one character, and the smallest window must have room for a row."""
_EXCERPT_CHARS = 240
_FOOTER_TOKENS = 30
_PATTERN_SIGNS = r"\\.|[^\s|]\|[^\s|]|[.)\]][*+?]|\w[*+?][\w ]|^\^|\$$|\{\d+,?\d*\}|\[\^|\[\w*\w-\w|\(\?"

Numbered = tuple[int, str]


def numbered(lines: Iterable[str]) -> Iterator[Numbered]:
    """Each line with the offset of its first row. A long one takes several, so that paging reaches all of it."""
    number = 1
    for line in lines:
        yield number, line
        number += -(-(len(line) or 1) // ROW_CHARS)


def _rows(lines: Iterable[str], offset: int) -> Iterator[Numbered]:
    """From `offset` on. A plus marks a row that goes on from the one before."""
    for first, line in numbered(lines):
        for at in range(max(0, offset - first) * ROW_CHARS, len(line) or 1, ROW_CHARS):
            number = first + at // ROW_CHARS
            yield number, f"{number}{'+' * bool(at)}\t{line[at : at + ROW_CHARS]}"


def _within(rows: Iterable[Numbered], limit: int, room: int | None) -> str:
    """A page that had to be shortened later would hide its middle, so it ends in time."""
    shown: list[str] = []
    size, tokens = 0, _FOOTER_TOKENS
    for number, row in rows:
        size, tokens = size + len(row.encode(errors="replace")) + 1, tokens + count_tokens(row) + 1
        if shown and (len(shown) == limit or size > _PAGE_BYTES or (room and tokens > room)):
            return "\n".join([*shown, f"[For more, use offset={number}.]"])
        shown.append(row)
    return "\n".join(shown)


def page(lines: Iterable[str], offset: int, limit: int, room: int | None) -> str:
    """`room` is in tokens."""
    if text := _within(_rows(lines, offset), limit, room):
        return text
    raise ToolError(f"It has fewer than {offset} lines. Use a smaller offset.")


def may_be_pattern(query: str) -> bool:
    """Words such as `[ERROR]`, `a.py` or `C++` are valid patterns too, and as such would match far too much."""
    return bool(re.search(_PATTERN_SIGNS, query))


def hits(lines: Iterable[Numbered], query: str, find: Callable[[str], int | None] | None = None) -> Iterator[Numbered]:
    """The lines that hold every word, in any letter case, each with the offset at which `page` shows it.

    `find` adds more: it gives the place in a line where a pattern matches.
    """
    words = query.lower().split()
    for number, line in lines:
        folded = line.lower()
        if all(word in folded for word in words):
            found = re.search(re.escape(words[0]), line, re.IGNORECASE)
            at: int | None = found.start() if found else 0
        else:
            at = find(line) if find else None
        if at is not None:
            start = max(0, min(at - _EXCERPT_CHARS // 3, len(line) - _EXCERPT_CHARS))
            yield number + at // ROW_CHARS, line[start : start + _EXCERPT_CHARS]


def listing(found: Sequence[str], offset: int, limit: int, room: int | None) -> str:
    if not found:
        return "No line holds all of those words. Try fewer."
    if offset > len(found):
        raise ToolError(f"With a query, offset counts matches, and the last is {len(found)}. Use a smaller one.")
    return _within(islice(enumerate(found, 1), offset - 1, None), min(limit, MOST_HITS), room)
