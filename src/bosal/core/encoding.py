"""Bytes to text and back. A byte order mark names the encoding; without one it is UTF-8, unless the caller knows.

Nothing is guessed. A byte that is not text is kept as a lone surrogate, so it is written back as it was.
"""

import codecs
import re

import webencodings
from msgspec import Struct

from bosal.core.text import clean

STRAY_BYTE = "[\udc80-\udcff]"
SAMPLE_BYTES = 8192
"""Enough of a file's start to tell binary from text."""
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Encoding(Struct, frozen=True):
    codec: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def of(cls, data: bytes, unmarked: str = "utf-8") -> "Encoding":
        """The start of the data will do."""
        mark = next((each for each in (codecs.BOM_UTF8, *_WIDE_MARKS) if data.startswith(each)), b"")
        return cls(webencodings.decode(mark, unmarked)[1].codec_info.name, mark)

    def encode(self, text: str) -> bytes:
        """Raises UnicodeEncodeError if the codec lacks a character."""
        return self.mark + text.encode(self.codec, _errors(self.mark))


def decode(data: bytes, unmarked: str = "utf-8") -> str | None:
    """The text, with its stray bytes and line endings; or None if the data is binary."""
    try:
        return None if is_binary(data) else webencodings.decode(data, unmarked, _errors(data))[0]
    except UnicodeError:  # UTF-16 that ends inside a character.
        return None


def read_text(data: bytes) -> str | None:
    """Text that is only read, and may go anywhere: it has plain newlines, and U+FFFD for each stray byte."""
    text = decode(data)
    return text and clean(plain_newlines(text))


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_binary(data: bytes) -> bool:
    """By its start. Source code can hold a few NUL bytes in a string, but is otherwise sound text."""
    sample = data[:SAMPLE_BYTES]
    if b"\0" not in sample:
        return False
    # A character that the sample cuts is held back.
    text = webencodings.IncrementalDecoder("utf-8").decode(sample, final=len(sample) < 3)
    controls = len(re.findall(r"[\0-\x08\x0e-\x1a\x1c-\x1f]", text))
    return "\0" in text and ("\ufffd" in text or "\0" * 16 in text or controls * 10 > len(text))


def is_unmarked(label: str) -> bool:
    """Whether it is a browser's name for an encoding that a file with no mark can be read and written in."""
    found = webencodings.lookup(label)
    return found is not None and found.name not in ("utf-16le", "utf-16be", "replacement")


def _errors(start: bytes) -> str:
    return "surrogatepass" if start.startswith(_WIDE_MARKS) else "surrogateescape"
