"""Putting what someone typed into a command line that someone else wrote, so that it stays text."""

import re
import shlex
from collections.abc import Sequence

# After any of these, quotes may mean something else, or the text may be read as code a second time.
_READ_AGAIN = re.compile(
    r"<<|`|\$['\[]|\(\(|\[\[|\$\{[^}]*\Z|\$\Z|(?<!\S)#|\b(eval|ssh|su|watch|trap|let|case|xargs|awk)\s"
    r"|\b(\w*sh|python[\d.]*|node|perl|ruby|php)\s+(-\S+\s+)*-\w*[cepr]\b"
)
_PLAIN = re.compile(r"[\w@%+=:,./-]*")
_TOKEN = re.compile(r"\\.|\$\(|.", re.DOTALL)


def as_text(words: Sequence[str], before: str, joined: str) -> str:
    """What to write after `before`: a word each, or inside quotes `joined`. Raises ValueError."""
    quote = _open_quote(before)
    if not all(map(_PLAIN.fullmatch, [joined] if quote else words)) and _READ_AGAIN.search(before):
        raise ValueError(f"{joined!r} could run as code there")
    if quote == '"':
        return re.sub(r'[\\"$`]', r"\\\g<0>", joined)
    return joined.replace("'", "'\\''") if quote else shlex.join(words)


def in_awk_program(before: str) -> bool:
    """Where `$1` is a field."""
    return _open_quote(before) == "'" and bool(re.search(r"awk\s[^|]*\Z", before[: before.rindex("'")]))


def _open_quote(text: str) -> str:
    """The quote that is open at its end, if any."""
    nesting = [""]
    for token in _TOKEN.findall(text):
        if nesting[-1] == "'":
            if token.endswith("'"):  # A backslash escapes nothing here.
                nesting.pop()
        elif token == "$(" or (nesting[-1] != '"' and token in ("(", "'", '"')):
            nesting.append(token[-1])
        elif nesting[-1] + token in ('""', "()"):
            nesting.pop()
    return nesting[-1].strip("(")
