"""Filling a rewrite's template with what a pattern captured. No I/O.

ast-grep's Python binding finds matches but does not expand `$NAME`. Text outside the matches is copied as it is.
"""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from bosal.workspace import lines
from bosal.workspace.indentation import indent_of

Span = tuple[int, int]
_VARIABLE = re.compile(r"\${1,3}([A-Z][A-Z0-9_]*)|\$\$\$")
_COMMENT_THEN_BLOCK = re.compile(r"(?:#|//|--).*\n(?:\s*\n)?([ \t]*)")
_WIDEST_GAP = 200


class Match(Struct, frozen=True):
    span: Span
    parts: dict[str, Span]
    """What each variable stands for."""


def unbound(pattern: str, template: str) -> list[str]:
    """The template's variables that the pattern does not capture."""
    known = {found[1] for found in _VARIABLE.finditer(pattern) if found[1]}
    return [found[0] for found in _VARIABLE.finditer(template) if found[1] not in known]


def overlooked(text: str, match: Match, pattern: str) -> list[str]:
    """The words of a match that the pattern neither has nor captures, as of a comment. A rewrite would lose them."""
    if re.search(r"\$_|\$\$\$(?![A-Z])", pattern):  # What has no name is meant to go.
        return []
    spelt = _VARIABLE.sub(lambda found: text[slice(*match.parts[found[1]])], pattern)
    there, kept = (Counter(re.findall(r"\w+", each.lower())) for each in (text[slice(*match.span)], spelt))
    return list(there - kept)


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
            pieces += [text[position:start], filled.removesuffix(";") if text.startswith(";", end) else filled]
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

    def capture(found: re.Match[str]) -> str:
        gap, place, span = found[1], (found.end(1), found.end()), match.parts[found[2]]
        piece, was = _within(text, span, inner, template), _margin(text, span[0])
        wanted = _margin(laid_out, place[0]) if "\n" in laid_out[: place[0]] else margin
        had_line, has_line = _starts_line(text, span[0]), "\n" in gap
        if _is_set_out(text, span) and _is_bracketed(laid_out, place):
            return _moved(f"{_gap_before(text, span[0])}{piece}{_gap_after(text, span[1])}", margin, wanted)
        if has_line and not had_line and (remark := _COMMENT_THEN_BLOCK.match(piece)):
            return _gap_before(text, span[0]) + _moved(
                piece, remark[1], wanted
            )  # It stays on the line that it is about.
        # One that loses its line of its own, as a first argument may, leaves the lines after it where they are.
        return gap + (piece if had_line and not has_line else _moved(piece, was, wanted))

    return re.sub(rf"(\s*){_VARIABLE.pattern}", capture, laid_out)


def _moved(piece: str, was: str, wanted: str) -> str:
    return re.sub(rf"\n{was}(?![\r\n])", f"\n{wanted}", piece)


def _is_bracketed(text: str, span: Span) -> bool:
    return text[max(0, span[0] - 1) : span[0]] + text[span[1] : span[1] + 1] in ("()", "[]", "{}")


def _is_set_out(text: str, span: Span) -> bool:
    """Whether it has lines of its own between two brackets, as a long list of arguments does."""
    before, after = _gap_before(text, span[0]), _gap_after(text, span[1])
    return "\n" in before + after and _is_bracketed(text, (span[0] - len(before), span[1] + len(after)))


def _gap_before(text: str, at: int) -> str:
    near = text[max(0, at - _WIDEST_GAP) : at]
    return near[len(near.rstrip()) :]


def _gap_after(text: str, at: int) -> str:
    near = text[at : at + _WIDEST_GAP]
    return near.removesuffix(near.lstrip())


def _lead(text: str, at: int) -> str:
    return text[text.rfind("\n", 0, at) + 1 : at]


def _margin(text: str, at: int) -> str:
    return indent_of(_lead(text, at))


def _starts_line(text: str, at: int) -> bool:
    return not _lead(text, at).strip()
