"""The lines in the middle of long output that are unlike the rest, found in one pass and in constant memory.

Output is judged a block at a time. A line's kind is the set of the block's usual words, and of the words for trouble,
that it holds. It stands out if its kind is rare, or if it speaks of trouble in a word that most lines lack.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, compress, islice, takewhile
from typing import NamedTuple

from bosal.core.text import join_ends

_BLOCK = 1 << 16
_SAMPLE = 100
_USUAL, _MOST, _RARE = 0.2, 0.7, 0.01
"""Shares of a block's lines."""
_SHARE = 5
"""They may take this fraction of the bytes that the two ends had."""
_MOST_KEPT = 60
_LINE_BYTES = 240
_MOST_INDENTED = 2
_TROUBLE = frozenset(
    b"error errors err fail fails failed failure failures fatal panic panicked exception traceback assert assertion "
    b"aborted segmentation killed undefined denied refused timeout critical".split()
)
_SIGNS = [each.encode() for each in ("Error", "Exception", "not ok", "✖", "✕", "✗")]
"""Trouble that is no word of its own."""
_WORDS = bytes(ord(each.lower()) if re.fullmatch("[A-Za-z_\n]", each) else 32 for each in map(chr, range(256)))
_OPENING, _CLOSING = "[Of those, these lines stand out:]", "[The output ends:]"


class _Line(NamedTuple):
    """The smallest is the first to be kept."""

    rank: int
    alike: int
    number: int
    text: bytes


class Standouts:
    def __init__(self, end_bytes: int, row_chars: int = 0, *, numbered: bool = True) -> None:
        """`end_bytes` is the size of each end. With `row_chars`, a long line takes several numbers, as in `recall`."""
        self._room = 2 * end_bytes // _SHARE
        self._end = end_bytes - self._room // 2
        self._row_chars = row_chars
        self._numbered = numbered
        self._waiting = bytearray()
        self._judged = 0
        """Bytes since the last `take`."""
        self._number, self._column = 1, 0
        self._kept: list[_Line] = []

    def add(self, data: bytes) -> None:
        self._waiting += data
        while len(self._waiting) > 2 * _BLOCK + self._end:  # What may turn out to be the tail must not be chosen.
            size = self._waiting.rfind(b"\n", 0, _BLOCK) + 1 or _BLOCK
            self._judge(bytes(self._waiting[:size]), size)
            del self._waiting[:size]

    def take(self, head: bytes, tail: bytes, left_out: int) -> str:
        """The two ends of what was added since the last time, which give up room for what stands out between them."""
        self._judge(bytes(self._waiting), len(self._waiting) - self._end if left_out else 0)
        kept, self._kept, self._judged, self._waiting = self._kept, [], 0, bytearray()
        if not left_out:
            return (head + tail).decode(errors="replace")
        rows: dict[int, bytes] = {}
        room = self._room - len(_OPENING + _CLOSING) - 2
        for line in kept:
            row = b"%d\t%s\n" % (line.number, line.text) if self._numbered else line.text + b"\n"
            if len(row) <= room and line.number not in rows:
                rows[line.number], room = row, room - len(row)
        if not rows:
            return join_ends(head, tail, left_out)
        between = b"".join(rows[number] for number in sorted(rows)).decode(errors="ignore")
        end = self._end + room // 2
        left_out += len(head) + len(tail) - 2 * end
        return join_ends(head[:end], tail[-end:], left_out, f"{_OPENING}\n{between}{_CLOSING}\n")

    def _judge(self, block: bytes, until: int) -> None:
        """Only lines that lie after the head, and start before `until`, can be chosen."""
        first, self._judged = block.count(b"\n", 0, max(0, self._end - self._judged)), self._judged + len(block)
        width = block.find(b"\n") + 1
        if 0 < width < _LINE_BYTES and not self._column and block == block[:width] * (len(block) // width):
            self._number += len(block) // width  # A flood of one line, which would be slow to split.
            return
        lines = block.split(b"\n")
        numbers = self._numbers(lines)
        if until <= 0:
            return
        for rank, alike, at in _unlike(block, range(first, block.count(b"\n", 0, until - 1) + 1)):
            # A compiler names the place, and a traceback its frames, in indented lines below.
            below = takewhile(lambda each: lines[each][:1].isspace(), range(at + 1, len(lines)))
            for each in (at, *islice(below, 0 if rank == _ODD else _MOST_INDENTED)):
                text = lines[each].rstrip().rpartition(b"\r")[2]
                text = text if len(text) <= _LINE_BYTES else text[:_LINE_BYTES] + "…".encode()
                self._kept.append(_Line(rank, alike, numbers[each], text))
        self._kept = sorted(self._kept)[:_MOST_KEPT]

    def _numbers(self, lines: list[bytes]) -> list[int] | range:
        """The last line is unfinished, and goes on in the next block."""
        start, width = self._number, self._row_chars
        if not width or self._column + max(map(len, lines)) <= width:
            self._column = len(lines[-1].decode(errors="replace")) + (self._column if len(lines) == 1 else 0)
            self._number += len(lines) - 1
            return range(start, self._number + 1)
        numbers = []
        for line in lines:
            numbers.append(start)
            chars, self._column = self._column + len(line.decode(errors="replace")), 0
            start += -(-(chars or 1) // width)
        self._number, self._column = numbers[-1], chars
        return numbers


_ODD_TROUBLE, _PLAIN_TROUBLE, _ODD = range(3)


def _unlike(block: bytes, among: range) -> Iterator[tuple[int, int, int]]:
    """For the lines that stand out most: a rank, how many are of that kind, and the line's place in the block."""
    for sign in _SIGNS:
        block = block.replace(sign, b" error ")
    words = block.translate(_WORDS, b"0123456789")
    if not words.strip():
        return
    shapes = words.split(b"\n")
    counts = Counter(shapes)
    sample = [each for each in shapes[:: len(shapes) // _SAMPLE | 1] if each]
    shares = Counter(chain.from_iterable(map(set, map(bytes.split, sample))))
    everywhere = {word for word, lines in shares.items() if lines > len(sample) * _MOST}
    telling = _TROUBLE.union(word for word, lines in shares.items() if lines > len(sample) * _USUAL)
    kind_of = {shape: telling.intersection(shape.split()) for shape in counts if shape.strip()}
    kinds = Counter[frozenset[bytes]]()
    for shape, kind in kind_of.items():
        kinds[kind] += counts[shape]
    ranks = {}
    for kind, alike in kinds.items():
        if (kind & _TROUBLE) - everywhere:
            ranks[kind] = _PLAIN_TROUBLE if everywhere and everywhere <= kind else _ODD_TROUBLE, alike
        elif alike <= max(2, len(shapes) * _RARE) and not everywhere <= kind:
            ranks[kind] = _ODD, alike
    if chosen := {shape: ranks[kind] for shape, kind in kind_of.items() if kind in ranks}:
        places = compress(among, map(chosen.__contains__, shapes[among.start :]))
        yield from sorted((*chosen[shapes[at]], at) for at in places)[:_MOST_KEPT]


def clip_output(text: str, limit: int) -> str:
    """Keep about `limit` bytes. The lines get no numbers, since some may have theirs from an earlier cut."""
    data, end = text.encode(errors="replace"), limit // 2
    if len(data) <= limit:
        return text
    standouts = Standouts(end, numbered=False)
    standouts.add(data)
    return standouts.take(data[:end], data[-end:], len(data) - 2 * end)
