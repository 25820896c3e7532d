"""The `@path` imports in an instruction file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_NOT_PROSE = (
    r"^[ \t>]*(?P<fence>`{3,}(?![^\n]*`)|~{3,})(?s:.*?)(?:^[ \t>]*(?P=fence)[`~]*[ \t]*$|\Z)"
    r"|(?<!`)(?P<ticks>`+)(?!`)[^\n]*?(?<!`)(?P=ticks)(?!`)"
    r"|^[ \t]*<!--(?s:.*?)(?:-->|\Z)|<!--.{0,500}?-->"
)
_IMPORT = r"(?<![^\s(*_\[])@(?P<path>(?:\\ |[^\s`\0\]])+)"
# Anything else after an @, such as a decorator, a person or a package, is only text unless there is such a file.
_SURELY_A_PATH = re.compile(r"(~|\.\.?)/.+|.+\.(md|mdc|mdx|txt|rst)", re.IGNORECASE)


class Import(NamedTuple):
    written: str
    """With its @."""
    path: str

    @property
    def is_sure(self) -> bool:
        return bool(_SURELY_A_PATH.fullmatch(self.path))


def imports_in(text: str) -> Iterator[Import]:
    """Those outside code and comments."""
    for match in re.finditer(f"{_NOT_PROSE}|{_IMPORT}", text, re.MULTILINE) if "@" in text else ():
        if path := (match["path"] or "").partition("#")[0].rstrip(".,;:!?)*_\"'"):
            yield Import(match[0], path.replace("\\ ", " "))
