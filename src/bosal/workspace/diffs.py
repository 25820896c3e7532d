"""Which lines two texts share, and the unified diff between them.

difflib takes cubic time at worst, so it sees only short stretches. Lines that occur once on each side
divide a long text into those, as in git's patience diff.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

_CONTEXT = 3
_MOST_PAIRS = 10_000


class Run(NamedTuple):
    """The old lines `a:b` become the new lines `c:d`."""

    same: bool
    a: int
    b: int
    c: int
    d: int


def runs(old: list[str], new: list[str]) -> list[Run]:
    """They cover both lists, and are by turns the same and changed."""
    found: list[Run] = []
    a = c = 0
    for b, d, size in [*(block for block in _shared(old, new) if block[2]), (len(old), len(new), 0)]:
        if (a, c) != (b, d):
            found.append(Run(False, a, b, c, d))
        a, c = b + size, d + size
        if size and found and found[-1].same:
            found[-1] = Run(True, found[-1].a, a, found[-1].c, c)
        elif size:
            found.append(Run(True, b, a, d, c))
    return found


def _shared(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Where each shared block starts on either side, and its size."""
    most = min(len(old), len(new))
    head = next((at for at in range(most) if old[at] != new[at]), most)
    tail = next((at for at in range(most - head) if old[-1 - at] != new[-1 - at]), most - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    yield 0, 0, head
    a = c = 0
    for b, d, size in [*((b, d, 1) for b, d in _anchors(old, new)), (len(old), len(new), tail)]:
        if a < b and c < d:
            yield from ((head + a + x, head + c + y, length) for x, y, length in _between(old[a:b], new[c:d]))
        yield head + b, head + d, size
        a, c = b + 1, d + 1


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The most pairs of once-only lines that keep their order: a longest increasing subsequence."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: at for at, line in enumerate(old) if in_old[line] == 1 == in_new[line]}
    ends: list[int] = []
    previous: dict[int, int | None] = {}
    partner = {place[line]: at for at, line in enumerate(new) if line in place}
    for at in partner:
        length = bisect(ends, at)
        previous[at] = ends[length - 1] if length else None
        ends[length : length + 1] = [at]
    chain, link = [], ends[-1] if ends else None
    while link is not None:
        chain.append((link, partner[link]))
        link = previous[link]
    return chain[::-1]


def _between(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    if len(old) * len(new) <= _MOST_PAIRS:
        return list(SequenceMatcher(None, old, new).get_matching_blocks())
    return [(at, at, 1) for at in range(min(len(old), len(new))) if old[at] == new[at]]


def unified(old: list[str], new: list[str]) -> str:
    """The hunks, given lines with their endings."""
    rows = []
    for hunk in _hunks(runs(old, new)):
        a, b, c, d = hunk[0].a, hunk[-1].b, hunk[0].c, hunk[-1].d
        rows.append(f"@@ -{a + (b > a)},{b - a} +{c + (d > c)},{d - c} @@\n")
        for same, a, b, c, d in hunk:
            if same:
                rows += [f" {line}" for line in old[a:b]]
            else:
                rows += [f"-{line}" for line in old[a:b]] + [f"+{line}" for line in new[c:d]]
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def _hunks(all_runs: list[Run]) -> Iterator[list[Run]]:
    hunk: list[Run] = []
    for run in all_runs:
        same, a, b, c, d = run
        last = run is all_runs[-1]
        if not same or (hunk and not last and b - a <= 2 * _CONTEXT):
            hunk.append(run)
            continue
        kept = min(b - a, _CONTEXT)
        if hunk:
            yield [*hunk, Run(True, a, a + kept, c, c + kept)]
        hunk = [] if last else [Run(True, b - kept, b, d - kept, d)]
    if hunk:
        yield hunk
