"""Filling a rewrite's template with what a pattern captured. No I/O.

ast-grep's Python binding finds matches but does not expand `$NAME`. Text outside the matches is copied as it is.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from bosal.workspace import lines
from bosal.workspace.indentation import indent_of

Span = tuple[int, int]
_VARIABLE = re.compile(r"\${1,3}([A-Z][A-Z0-9_]*)|\$\$\$")


class Match(Struct, frozen=True):
    span: Span
    parts: dict[str, Span]
    """What each variable stands for."""


def unbound(pattern: str, template: str) -> list[str]:
    """The template's variables that the pattern does not capture."""
    known = {found[1] for found in _VARIABLE.finditer(pattern) if found[1]}
    return [found[0] for found in _VARIABLE.finditer(template) if found[1] not in known]


def rewritten(text: str, matches: Sequence[Match], template: str) -> str:
    """A match inside what another has captured is rewritten too."""
    return _within(text, (0, len(text)), matches, lines.flat(template).strip("\n"))


def _within(text: str, span: Span, matches: Sequence[Match], template: str) -> str:
    pieces, (position, limit) = [], span
    for at, match in enumerate(matches):
        start, end = match.span
        if position <= start and end <= limit:
            stop = next((later for later in range(at + 1, len(matches)) if matches[later].span[0] >= end), None)
            filled = _filled(text, match, matches[at + 1 : stop], template)
            start, end = (start, end) if template else _with_its_line(text, start, end, position, limit)
            pieces += [text[position:start], filled]
            position = end
    return "".join(pieces) + text[position:limit]


def _with_its_line(text: str, start: int, end: int, least: int, most: int) -> Span:
    """Code that is removed leaves no empty line behind."""
    first, last = text.rfind("\n", 0, start) + 1, text.find("\n", end) + 1
    alone = least <= first and end < last <= most and not (text[first:start] + text[end:last]).strip()
    return (first, last) if alone else (start, end)


def _filled(text: str, match: Match, inner: Sequence[Match], template: str) -> str:
    """The template's later lines are indented as the match is, and a capture's lines move with its first."""
    margin, ending = _margin(text, match.span[0]), lines.ending_near(text, match.span[0])
    first, *later = template.split("\n")
    laid_out = ending.join([first, *(margin + row if row else "" for row in later)])

    def capture(variable: re.Match[str]) -> str:
        span = match.parts[variable[1]]
        piece, was = _within(text, span, inner, template), _margin(text, span[0])
        wanted = _margin(laid_out, variable.start()) if "\n" in laid_out[: variable.start()] else margin
        # One that loses its line of its own, as a first argument may, leaves the lines after it where they are.
        had_line, has_line = _starts_line(text, span[0]), _starts_line(laid_out, variable.start())
        return piece if had_line and not has_line else re.sub(rf"\n{was}(?![\r\n])", f"\n{wanted}", piece)

    return _VARIABLE.sub(capture, laid_out)


def _lead(text: str, at: int) -> str:
    return text[text.rfind("\n", 0, at) + 1 : at]


def _margin(text: str, at: int) -> str:
    return indent_of(_lead(text, at))


def _starts_line(text: str, at: int) -> bool:
    return not _lead(text, at).strip()
