"""Server-sent events, split from bytes.

Decoding first would go wrong twice: a chunk can end inside a character, and text line splitters also
break at U+2028, which is legal inside a JSON string.
"""

from bosal.core.errors import ProviderError

MAX_EVENT_BYTES = 32 << 20


class EventSplitter:
    """Yields each event's data. Names, ids and comments are skipped: dialects read the JSON's own type."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        self._size += len(chunk)
        if self._size > MAX_EVENT_BYTES:
            raise ProviderError("request", f"The server sent an event of over {MAX_EVENT_BYTES >> 20} MiB.")
        *lines, rest = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest
        events = []
        for line in lines:
            if not line:
                self._size = len(rest)
                if self._data:
                    events.append(b"\n".join(self._data))
                    self._data.clear()
            elif (field := line.removeprefix(b"\xef\xbb\xbf")).startswith(b"data:"):
                self._data.append(field[5:].removeprefix(b" "))
        return events

    def close(self) -> list[bytes]:
        """The last event, from a server that left off the blank line after it."""
        return self.feed(b"\n\n\n")
