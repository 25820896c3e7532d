"""Keys as people paste them."""

import re

from bosal.core.errors import UsageError

MAX_LENGTH = 8192
# Web pages and editors add the invisible ones.
_WRAPPING = " \t\r\n\u00a0\u200b\ufeff\"'`“”‘’"
_PASTE_MARKS = re.compile(r"\x1b\[20[01]~")


def tidy_key(text: str, what: str = "The key") -> str:
    """The key without what was copied along with it, or "" if that leaves nothing."""
    key = _PASTE_MARKS.sub("", text).strip(_WRAPPING)
    if len(key) > MAX_LENGTH:
        raise UsageError(f"{what} is too long to be a key. Copy it again.")
    if odd := re.search("[^ -~]", key):
        kind = "a line break" if odd[0] in "\r\n" else "a character that no key has"
        raise UsageError(f"{what} holds {kind}, at position {odd.start() + 1}. Copy it again.")
    return key
