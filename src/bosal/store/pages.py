"""Reading rows straight from the pages of an SQLite file, for when SQLite itself refuses it.

A table's rows are on its leaf pages, each of which can be read alone. So a cut, a run of NULs or a lost header
costs only the rows that it touches. The layout is that of https://www.sqlite.org/fileformat.html.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

from bosal.store.sqlite import PAGE_SIZE

Value = int | float | str | bytes | None
_TABLE_LEAF = 13
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_LOG_HEADER, _FRAME_HEADER = 32, 24
_DAMAGE = (ValueError, IndexError, struct.error)


class Content(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, where: slice, /) -> bytes: ...


class Pages:
    def __init__(self, file: Content, log: Content) -> None:
        self._file = file
        self._log = log
        self._newer: dict[int, int] = {}
        """Where the write-ahead log has a committed copy of a page."""
        self._count = -(-len(file) // PAGE_SIZE)
        waiting, size = {}, self._count
        for at in range(_LOG_HEADER, len(log) - _FRAME_HEADER - PAGE_SIZE + 1, _FRAME_HEADER + PAGE_SIZE):
            number, committed_size, salt = struct.unpack(">II8s", log[at : at + 16])
            if salt != log[16:24]:  # Damaged, or left from before the log was last reset.
                continue
            waiting[number] = at + _FRAME_HEADER
            if committed_size:
                self._newer |= waiting
                waiting.clear()
                size = committed_size
        # Past the last commit's size, the file has only pages that were given up.
        self._numbers = sorted(each for each in {*range(2, self._count + 1), *self._newer} if 1 < each <= size)

    def _page(self, number: int) -> bytes:
        if number in self._newer:
            return self._log[self._newer[number] : self._newer[number] + PAGE_SIZE]
        if not 0 < number <= self._count:
            raise IndexError(number)
        return self._file[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]

    def rows(self) -> Iterator[tuple[Value, ...]]:
        """Of every table. The first page holds only the schema."""
        for number in self._numbers:
            page = self._page(number)
            for cell in range(int.from_bytes(page[3:5]) if page[0] == _TABLE_LEAF else 0):
                with suppress(*_DAMAGE):
                    yield _record(self._payload(page, struct.unpack_from(">H", page, 8 + 2 * cell)[0]))

    def _payload(self, page: bytes, at: int) -> bytes:
        size, at = _varint(page, at)
        _, at = _varint(page, at)
        most, least = PAGE_SIZE - 35, (PAGE_SIZE - 12) * 32 // 255 - 23
        if size <= most:
            return page[at : at + size]
        local = least + (size - least) % (PAGE_SIZE - 4)
        local = local if local <= most else least
        payload, following, seen = bytearray(page[at : at + local]), page[at + local : at + local + 4], set()
        while len(payload) < size and following not in seen:
            seen.add(following)
            overflow = self._page(int.from_bytes(following))
            payload += overflow[4:]
            following = overflow[:4]
        return bytes(payload[:size])


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for position in range(at, at + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    return value << 8 | data[at + 8], at + 9


def _record(payload: bytes) -> tuple[Value, ...]:
    header_end, at = _varint(payload, 0)
    values: list[Value] = []
    start = header_end
    while at < header_end:
        kind, at = _varint(payload, at)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else _INTEGER_SIZES.get(kind, 0)
        data, start = payload[start : start + size], start + size
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind == 7:
            values.append(struct.unpack(">d", data)[0])
        else:
            values.append(int.from_bytes(data, signed=True) if size else {8: 0, 9: 1}.get(kind))
    if start != len(payload):
        raise ValueError("The record is not as long as its header says.")
    return tuple(values)
