"""Translate a model's indentation into the file's own."""

import math
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

_TAB = 4


class Style(NamedTuple):
    tabs: bool
    step: int
    """The width of one level."""


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB))


def style_of(text: str) -> Style:
    # The stars of a block comment are aligned, not indented.
    indents = re.findall(r"(?m)^[ \t]*(?=[^\s*])", text)
    starts = Counter(indent[:1] for indent in indents)
    steps = Counter(after - before for before, after in pairwise([0, *map(_width, indents)]) if after > before + 1)
    return Style(starts["\t"] > starts[" "], min(_TAB, max(steps, key=steps.__getitem__, default=_TAB)))


def reindent(new: list[str], old: list[str], actual: list[str], style: Style) -> list[str] | None:
    """Indent `new` as the file would, given that it has `actual` where the model wrote `old`.

    None means that the two differ in structure, not just in style, so any result would be a guess.
    """
    pairs = {(indent_of(sent), indent_of(has)) for sent, has in zip(old, actual, strict=True) if sent.strip()}
    known = dict(sorted(pairs, key=lambda pair: (_width(pair[0]), pair)))
    widths = [_width(indent) for indent in known.values()]
    if len(known) < len(pairs) or widths != sorted(set(widths)):
        return None
    if all(sent == has for sent, has in pairs):
        return new
    tabs = "\t" in "".join(known.values()) if any(known.values()) else style.tabs
    scale = _scale(known, [indent_of(line) for line in (*old, *new) if line.strip()], _TAB if tabs else style.step)

    def translate(indent: str) -> str:
        if indent in known:
            return known[indent]
        anchor = next((each for each in reversed(known) if _width(each) <= _width(indent)), next(iter(known)))
        width = max(0, _width(known[anchor]) + round((_width(indent) - _width(anchor)) * scale))
        return "\t" * (width // _TAB) + " " * (width % _TAB) if tabs else " " * width

    return [translate(indent_of(line)) + line.lstrip(" \t") if line.strip() else line for line in new]


def _scale(known: dict[str, str], sent: list[str], file_step: int) -> float:
    """How many of the file's columns one of the model's is worth."""
    (least, least_has), (most, most_has) = next(iter(known.items())), next(reversed(known.items()))
    if _width(most) > _width(least):
        return (_width(most_has) - _width(least_has)) / (_width(most) - _width(least))
    sent_step = math.gcd(*(_width(indent) - _width(least) for indent in sent))
    # Any other step lines text up with the line above, and must keep its width.
    return file_step / sent_step if sent_step in (2, _TAB) else 1
