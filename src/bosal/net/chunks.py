"""Has h11 pass on together the HTTP chunks that arrived together.

Servers send a chunk per delta, and each would climb through h11, httpcore and httpx by itself, which is most of
what a burst costs. Where one chunk ends means nothing in HTTP, and h11 still does all the parsing. Its table of
readers is private, so if that changes, chunks come one by one again and a test says so.
"""

from contextlib import suppress
from functools import cache
from typing import Any

import h11


class _Joining:
    def __init__(self, reader: Any) -> None:
        self.read_eof = reader.read_eof
        self._read = reader
        self._next: h11.EndOfMessage | h11.ProtocolError | None = None
        """What followed the data that was last given out."""

    def __call__(self, buffer: Any) -> h11.Event | None:
        pieces = []
        try:
            while self._next is None and (event := self._read(buffer)):
                if type(event) is h11.Data:
                    pieces.append(event.data)
                else:
                    self._next = event
        except h11.ProtocolError as error:
            self._next = error
        if pieces:
            return h11.Data(b"".join(pieces))
        if isinstance(self._next, h11.ProtocolError):
            raise self._next
        return self._next


@cache
def join_chunks() -> None:
    with suppress(AttributeError, KeyError):
        readers: Any = h11._readers.READERS[h11.SEND_BODY]
        plain = readers["chunked"]
        readers["chunked"] = lambda: _Joining(plain())
