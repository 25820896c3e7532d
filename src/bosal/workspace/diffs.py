"""Which lines two texts share, and the unified diff between them.

difflib takes cubic time at worst, so it sees only short stretches. Lines that occur once on each side
divide a long text into those, as in git's patience diff.

A file may have millions of short lines, so no object is kept for each line, pair or run. Numbers are held in arrays,
and the rest is made as it is needed.
"""

import re
from array import array
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from io import StringIO
from itertools import chain, pairwise, takewhile
from operator import eq
from typing import NamedTuple, overload

from bosal.core.text import LINE

_CONTEXT = 3
_MOST_PAIRS = 10_000
_GROUP_LINES = 2_000
_NONE = -1


class Run(NamedTuple):
    """The old lines `a:b` become the new lines `c:d`."""

    same: bool
    a: int
    b: int
    c: int
    d: int


def runs(old: Sequence[str], new: Sequence[str]) -> Iterator[Run]:
    """They cover both lists, and are by turns the same and changed."""
    a = b = c = d = 0  # The shared run that is still growing.
    for x, y, size in _shared(old, new):
        if size and (x, y) != (b, d):
            if a < b:
                yield Run(True, a, b, c, d)
            yield Run(False, b, x, d, y)
            a, c = x, y
        if size:
            b, d = x + size, y + size
    if a < b:
        yield Run(True, a, b, c, d)
    if (b, d) != (len(old), len(new)):
        yield Run(False, b, len(old), d, len(new))


def _shared(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Where each shared block starts on either side, and its size."""
    head = sum(takewhile(bool, map(eq, old, new)))
    old, new = old[head:], new[head:]
    tail = sum(takewhile(bool, map(eq, reversed(old), reversed(new))))
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    yield 0, 0, head
    a = c = 0
    for b, d, size in chain(((b, d, 1) for b, d in _anchors(old, new)), [(len(old), len(new), tail)]):
        if a < b and c < d:
            yield from ((head + a + x, head + c + y, length) for x, y, length in _between(old[a:b], new[c:d]))
        yield head + b, head + d, size
        a, c = b + 1, d + 1


def _anchors(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The most pairs of once-only lines that keep their order: a longest increasing subsequence."""
    partner = _partners(old, new)
    ends, their_partners, previous = array("i"), array("i"), array("i", [_NONE]) * len(new)
    for at, other in enumerate(partner):
        if other != _NONE:
            length = bisect(their_partners, other)
            previous[at] = ends[length - 1] if length else _NONE
            if length < len(ends):
                ends[length], their_partners[length] = at, other
            else:
                ends.append(at)
                their_partners.append(other)
    links, link = array("i"), ends[-1] if ends else _NONE
    while link != _NONE:
        links.append(link)
        link = previous[link]
    return ((partner[at], at) for at in reversed(links))


def _partners(old: Sequence[str], new: Sequence[str]) -> Sequence[int]:
    """For each new line that occurs once on each side, its place among the old."""
    partner = array("i", [_NONE]) * len(new)
    count = 1 + max(len(old), len(new)) // _GROUP_LINES
    for in_old, in_new in zip(_groups(old, count), _groups(new, count), strict=True):
        place = _places(old, in_old)
        for line, at in _places(new, in_new).items():
            if at != _NONE:
                partner[at] = place.get(line, _NONE)
    return partner


def _groups(lines: Sequence[str], count: int) -> Sequence[Sequence[int]]:
    """Equal lines fall in the same group, so the groups can be compared one at a time."""
    groups = [array("i") for _ in range(count)]
    for at, line in enumerate(lines):
        groups[hash(line) % count].append(at)
    return groups


def _places(lines: Sequence[str], group: Sequence[int]) -> dict[str, int]:
    """A line that is repeated has none."""
    places: dict[str, int] = {}
    for at in group:
        line = lines[at]
        places[line] = _NONE if line in places else at
    return places


def _between(old: Sequence[str], new: Sequence[str]) -> Iterable[tuple[int, int, int]]:
    if len(old) * len(new) <= _MOST_PAIRS:
        return SequenceMatcher(None, list(old), list(new)).get_matching_blocks()
    return ((at, at, 1) for at, same in enumerate(map(eq, old, new)) if same)


class LineView(Sequence[str]):
    """A text as a sequence of lines, at four bytes a line. A list of strings takes about 70.

    Each line has its ending. A slice is another view of the same text, and takes no step.
    """

    def __init__(self, whole: str, bounds: memoryview) -> None:
        self._whole = whole
        self._bounds = bounds
        """Where each line starts, and where the last one ends."""

    @classmethod
    def of(cls, text: str) -> "LineView":
        bounds = array("I", [0])
        bounds.extend(map(re.Match.end, LINE.finditer(text)))
        return cls(text, memoryview(bounds))

    def text(self, start: int, stop: int) -> str:
        """Those lines as one string."""
        return self._whole[self._bounds[start] : self._bounds[stop]]

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __iter__(self) -> Iterator[str]:
        whole = self._whole
        return (whole[start:end] for start, end in pairwise(self._bounds))

    def __reversed__(self) -> Iterator[str]:
        whole = self._whole
        return (whole[start:end] for end, start in pairwise(self._bounds[::-1]))

    @overload
    def __getitem__(self, at: int) -> str: ...

    @overload
    def __getitem__(self, at: slice) -> "LineView": ...

    def __getitem__(self, at: int | slice) -> "str | LineView":
        if isinstance(at, slice):
            start, stop, _ = at.indices(len(self))
            return LineView(self._whole, self._bounds[start : max(start, stop) + 1])
        if at < 0:
            at -= 1  # There is one more bound than there are lines.
        return self._whole[self._bounds[at] : self._bounds[at + 1]]


def unified(old: LineView, new: LineView) -> str:
    """The hunks."""
    diff, remaining = StringIO(), runs(old, new)
    for run in remaining:
        if not run.same:
            diff.write(_hunk(old, new, run, remaining))
    return diff.getvalue()


def _hunk(old: LineView, new: LineView, first: Run, following: Iterator[Run]) -> str:
    """It takes from `following` the runs that are near enough to belong to it."""
    lead = min(first.a, _CONTEXT)
    a, c = first.a - lead, first.c - lead
    rows = StringIO()
    for run in chain([Run(True, a, first.a, c, first.c), first], following):
        b, d = run.b, run.d
        if not run.same:
            rows.write(_marked("-", old, run.a, b))
            rows.write(_marked("+", new, run.c, d))
        elif b - run.a <= 2 * _CONTEXT and (b, d) != (len(old), len(new)):
            rows.write(_marked(" ", old, run.a, b))
        else:
            b, d = min(b, run.a + _CONTEXT), min(d, run.c + _CONTEXT)
            rows.write(_marked(" ", old, run.a, b))
            break
    return f"@@ -{a + (b > a)},{b - a} +{c + (d > c)},{d - c} @@\n{rows.getvalue()}"


def _marked(sign: str, lines: LineView, start: int, stop: int) -> str:
    if start == stop:
        return ""
    text = lines.text(start, stop).replace("\n", f"\n{sign}", stop - start - 1)
    return f"{sign}{text}" if text.endswith("\n") else f"{sign}{text}\n\\ No newline at end of file\n"
