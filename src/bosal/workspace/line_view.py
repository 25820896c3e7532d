"""A text as a sequence of lines, at four bytes a line. A list of strings takes about 70."""

import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import overload

LINE = re.compile(r"[^\n]*\n|[^\n]+")


class LineView(Sequence[str]):
    """Each line has its ending. A slice is another view of the same text, and takes no step."""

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
