"""Text files as people really save them.

Decoding is lossless: encoding the text again gives the same bytes. So whatever an edit does not touch
stays as it was, even when the encoding is only a guess.
"""

import codecs
import re

from msgspec import Struct

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # Before UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_LEGACY = ("gbk", "cp932", "cp949", "big5", "cp1251", "cp1252")
_SAMPLE_BYTES = 8192
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


class Encoding(Struct, frozen=True):
    codec: str = "utf-8"
    mark: bytes = b""
    doubtful: bool = False
    """Several codecs fit, so a new non-ASCII character might be written in the wrong one."""

    def decode(self, data: bytes) -> str:
        return data[len(self.mark) :].decode(self.codec, self.errors)

    def encode(self, text: str) -> bytes:
        """Raises UnicodeEncodeError if the codec lacks a character."""
        return self.mark + text.encode(self.codec, self.errors)

    @property
    def errors(self) -> str:
        return "surrogatepass" if self.is_wide else "surrogateescape"

    @property
    def is_wide(self) -> bool:
        return self.codec.startswith(("utf-16", "utf-32"))


def detect(data: bytes) -> Encoding | None:
    """The encoding of a file's bytes, or None if they are not text."""
    if declared := _wide_or_marked(data):
        return declared if _round_trips(declared, data) else None
    if b"\0" in data[:_SAMPLE_BYTES]:
        return None
    text = Encoding().decode(data)
    strays = 0 if text.isascii() else len(_STRAY_BYTE.findall(text))
    if not strays or len(re.findall("[^\x00-\x7f]", text)) >= 3 * strays:
        return Encoding()
    return _guess(data)


def read_text(data: bytes) -> str | None:
    """A settings or instruction file's text, with plain newlines however it was saved."""
    encoding = detect(data)
    if encoding is None:
        return None
    return encoding.decode(data).replace("\r\n", "\n").replace("\r", "\n")


def _wide_or_marked(data: bytes) -> Encoding | None:
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return Encoding(codec, mark)
    # UTF-16 with no mark shows as mostly ASCII with a zero beside each letter.
    sample = data[:_SAMPLE_BYTES]
    for codec, letters, zeros in (("utf-16-le", sample[::2], sample[1::2]), ("utf-16-be", sample[1::2], sample[::2])):
        if len(zeros) > 1 and zeros.count(0) > 0.7 * len(zeros) and not re.search(b"[\0-\x08]", letters):
            return Encoding(codec)
    return None


def _guess(data: bytes) -> Encoding:
    candidates = [Encoding("cp1252")]
    if re.search(rb"[\x80-\xff]{3}", data):  # Western accents come alone or in pairs.
        from charset_normalizer import from_bytes

        fits = [match.encoding for match in from_bytes(data, cp_isolation=list(_LEGACY))]
        # The ranking is noise on a short sample, where the most common encoding is the better bet.
        ranked = fits if len(re.findall(rb"[\x80-\xff]", data[:_SAMPLE_BYTES])) > 200 else _LEGACY
        if fits[:1] == ["cp932"]:
            ranked = fits
        candidates = [Encoding(codec, doubtful=len(fits) > 1) for codec in ranked if codec in fits]
    return next((each for each in candidates if _round_trips(each, data)), Encoding("latin-1", doubtful=True))


def _round_trips(encoding: Encoding, data: bytes) -> bool:
    try:
        return encoding.encode(encoding.decode(data)) == data
    except UnicodeError:
        return False
