"""Paging and searching what is no longer in the window."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from bosal.core.errors import ToolError

PAGE_LINES = 200
MOST_HITS = 40
_ROW_CHARS = 1_000
_EXCERPT_CHARS = 240


def rows(lines: Iterable[str]) -> Iterator[str]:
    """A long line is split into several, so that paging reaches all of it."""
    for line in lines:
        yield from (line[at : at + _ROW_CHARS] for at in range(0, len(line) or 1, _ROW_CHARS))


def page(lines: Iterable[str], offset: int, limit: int, most_chars: int) -> str:
    shown: list[str] = []
    for number, row in islice(enumerate(rows(lines), 1), offset - 1, None):
        most_chars -= len(row) + 8
        if shown and (len(shown) == limit or most_chars < 0):
            return "\n".join([*shown, f"[For more, use offset={number}.]"])
        shown.append(f"{number}\t{row}")
    if not shown:
        raise ToolError(f"It has fewer than {offset} lines. Use a smaller offset.")
    return "\n".join(shown)


def hits(lines: Iterable[str], query: str) -> Iterator[tuple[int, str]]:
    """The lines that hold every word, in any letter case, each with the offset at which `page` shows it."""
    words, number = query.lower().split(), 1
    for line in lines:
        folded = line.lower()
        if all(word in folded for word in words):
            found = re.search(re.escape(words[0]), line, re.IGNORECASE)
            at = found.start() if found else 0
            start = max(0, min(at - _EXCERPT_CHARS // 3, len(line) - _EXCERPT_CHARS))
            yield number + at // _ROW_CHARS, line[start : start + _EXCERPT_CHARS]
        number += -(-(len(line) or 1) // _ROW_CHARS)


def listing(found: Iterable[str], offset: int, limit: int, most_chars: int) -> str:
    shown: list[str] = []
    for number, row in islice(enumerate(found, 1), offset - 1, None):
        most_chars -= len(row)
        if shown and (len(shown) == min(limit, MOST_HITS) or most_chars < 0):
            return "\n".join([*shown, f"[For more matches, use offset={number}.]"])
        shown.append(row)
    return "\n".join(shown) or "No line holds all of those words. Try fewer."
