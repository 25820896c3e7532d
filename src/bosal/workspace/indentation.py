"""Translate a model's indentation into the file's own."""

import math
import re
from collections.abc import Iterable

_TAB = 4


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB))


def _step(indents: Iterable[str]) -> int:
    """The width of one level."""
    step = math.gcd(*map(_width, indents))
    return step if 2 <= step <= _TAB else _TAB


def reindent(new: list[str], old: list[str], actual: list[str], file_text: str) -> list[str] | None:
    """Indent `new` as the file would, given that it has `actual` where the model wrote `old`.

    None means that the two differ in structure, not just in style, so any result would be a guess.
    """
    pairs = {(indent_of(sent), indent_of(has)) for sent, has in zip(old, actual, strict=False) if sent.strip()}
    known = dict(sorted(pairs, key=lambda pair: _width(pair[0])))
    widths = [_width(indent) for indent in known.values()]
    if len(known) < len(pairs) or widths != sorted(set(widths)):
        return None
    if all(sent == has for sent, has in pairs):
        return new
    in_file = re.findall(r"(?m)^[ \t]+(?=[^\s*])", file_text)
    tabs = "\t" in ("".join(known.values()) or "".join(in_file[:1]))
    scale = _scale(known, [indent_of(line) for line in (*old, *new) if line.strip()], in_file, tabs)

    def translate(indent: str) -> str:
        if indent in known:
            return known[indent]
        anchor = next((each for each in reversed(known) if _width(each) <= _width(indent)), next(iter(known)))
        width = max(0, _width(known[anchor]) + round((_width(indent) - _width(anchor)) * scale))
        return "\t" * (width // _TAB) + " " * (width % _TAB) if tabs else " " * width

    return [translate(indent_of(line)) + line.lstrip(" \t") if line.strip() else line for line in new]


def _scale(known: dict[str, str], sent: list[str], in_file: list[str], tabs: bool) -> float:
    """How many of the file's columns one of the model's is worth."""
    (least, least_has), (most, most_has) = next(iter(known.items())), next(reversed(known.items()))
    if _width(most) > _width(least):
        return (_width(most_has) - _width(least_has)) / (_width(most) - _width(least))
    if ("\t" in "".join(sent)) == tabs:
        return 1
    return (_TAB if tabs else _step(in_file)) / _step(sent)
