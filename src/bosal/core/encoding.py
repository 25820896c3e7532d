"""Text files as people really save them.

Decoding is lossless: encoding the text again gives the same bytes. So whatever an edit does not touch
stays as it was, even when the encoding is only a guess.
"""

import codecs
import re
from itertools import islice

from msgspec import Struct

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # Before UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Text decodes in many codecs, but only in its own is it made of everyday characters. These are the
# bytes of punctuation, kana and the most used ideographs or syllables. The likelier codecs come first.
_EVERYDAY = {
    "cp932": rb"[\x81-\x83\x88-\x98].",
    "gbk": rb"[\xa1\xa3\xb0-\xd7][\xa1-\xfe]",
    "cp949": rb"[\xa1\xb0-\xc8][\xa1-\xfe]",
    "big5": rb"[\xa1\xa4-\xc6].",
    "cp1251": rb"[\xa8\xb2\xb3\xb8\xba\xbf-\xff]",
}
# Western accents come alone, or two or three beside a letter. Shift-JIS and Big5 begin with bytes that are rare there.
_NOT_WESTERN = (
    rb"[\xa0-\xff]{4}|(?<![A-Za-z\x80-\xff])[\xb0-\xff]{2,3}(?![A-Za-z\x80-\xff])|[\x81-\x83\x88-\x90\xa4\xa6\xa8\xaf]"
)
_SAMPLE_BYTES = 8192
_STRAY_BYTE = "[\udc80-\udcff]"
_NON_ASCII = "[^\x00-\x7f]+"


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
    if is_binary(data):
        return None
    text = Encoding().decode(data)
    if text.isascii() or not re.search(_STRAY_BYTE, text) or _is_damaged_utf8(text):
        return Encoding()
    return _guess(data)


def is_binary(data: bytes) -> bool:
    """By its start. Source code can hold a few NUL bytes in a string, but is otherwise plain UTF-8."""
    sample = data[:_SAMPLE_BYTES]
    if b"\0" not in sample:
        return False
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)  # It holds back a character that was cut.
    controls = len(re.findall(r"[\0-\x08\x0e-\x1a\x1c-\x1f]", text))
    return "\ufffd" in text or "\0" * 16 in text or controls * 10 > len(text)


def _is_damaged_utf8(text: str) -> bool:
    """Other encodings form valid UTF-8 here and there by chance, but seldom for a whole word."""
    sound = damaged = 0
    for word in re.findall(_NON_ASCII, text):
        strays = len(re.findall(_STRAY_BYTE, word))
        # One stray in a long word is a character that was cut in two.
        sound += len(word) - strays if strays * 4 <= len(word) else 0
        damaged += strays
    return sound >= damaged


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
    sample = b"\n".join(islice((line for line in data.split(b"\n") if not line.isascii()), 200))
    if not re.search(_NOT_WESTERN, sample):
        return Encoding("cp1252")
    scores = {codec: _everyday_share(sample, codec) for codec in _EVERYDAY if _round_trips(Encoding(codec), data)}
    best = [codec for codec, score in scores.items() if score >= max(0.7, max(scores.values()) - 0.03)]
    if not best:
        return Encoding("cp1252", doubtful=True)
    evidence = sum(map(len, re.findall(_NON_ASCII, Encoding(best[0]).decode(sample))))
    if len(best) > 1 and evidence > 50:
        from charset_normalizer import from_bytes

        # It knows each language's letter frequencies, which are noise on a shorter sample.
        best = [match.encoding for match in from_bytes(sample, cp_isolation=best)][:1] or best
    elif "cp949" in best and evidence > 7:  # Korean passes for everyday Chinese, but seldom the reverse.
        best.sort(key=lambda codec: codec != "cp949")
    return Encoding(best[0], doubtful=len(best) > 1 or evidence < 3)


def _everyday_share(sample: bytes, codec: str) -> float:
    encoding = Encoding(codec)
    text = encoding.decode(sample)[:_SAMPLE_BYTES]
    words = re.findall(_NON_ASCII, text)
    if codec == "cp1251":  # Any bytes can be read as Cyrillic letters, but seldom as whole words with proper capitals.
        words = [word for word in re.findall(r"\b[Ѐ-ӿ]{2,}\b", text) if word[1:].islower() or word.isupper()]
    everyday = sum(bool(re.fullmatch(_EVERYDAY[codec], encoding.encode(char))) for char in "".join(words))
    return everyday / max(1, sum(map(len, re.findall(_NON_ASCII, text))))


def _round_trips(encoding: Encoding, data: bytes) -> bool:
    try:
        return encoding.encode(encoding.decode(data)) == data
    except UnicodeError:
        return False
