"""The user's deny and ask rules on paths, as the sandbox needs them."""

import re
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

_TOKEN = re.compile(r"\\.|\*\*/|\*+|\[[!^]?\]?(?:\[:\w+:\]|[^]])*\]|.", re.DOTALL)
_ALL_BELOW = re.compile(r"(/\*+)*/?$")


class PathRule(Struct, frozen=True):
    text: str
    hides: bool
    """It is about reading. Otherwise it is about editing."""
    asks: bool
    folder: Path
    pattern: str
    """As a `.gitignore` in `folder` would have it. It only says where to look."""
    covers: Callable[[Path], bool]
    exceptions: tuple[Path, ...] = ()
    """Under these it may leave something out."""

    @property
    def _steps(self) -> list[str]:
        return self.pattern.strip("/").split("/") if "/" in self.pattern.rstrip("/") else ["**", self.pattern]

    @property
    def _fixed(self) -> list[str]:
        return list(takewhile(lambda step: not re.search(r"[*?[]", re.sub(r"\\.", "", step)), self._steps))

    @property
    def start(self) -> Path:
        """All that it covers is this, or lies under it."""
        return self.folder.joinpath(*(re.sub(r"\\(.)", r"\1", step) for step in self._fixed))

    @property
    def depth(self) -> int | None:
        """How many levels under `start` it tells paths apart. None for no end."""
        return None if "**" in self._steps else len(self._steps) - len(self._fixed)

    @property
    def name(self) -> str:
        """A regular expression that fits the name of whatever it covers, or of the folder that holds it."""
        return _expression(_ALL_BELOW.sub("", self.pattern, count=1).rpartition("/")[2] or "*")

    @property
    def goes_by_name(self) -> bool:
        """Whether it still covers a path after a folder above that is renamed."""
        return self._steps[0] == "**" and "/" not in _ALL_BELOW.sub("", "/".join(self._steps[1:]), count=1)

    @property
    def expression(self) -> str:
        """For `grep -E`. It fits each absolute path that the rule covers, and hardly more."""
        return f"^{escaped(str(self.folder).rstrip('/'))}/{_expression('/'.join(self._steps).rstrip('/'))}(/|$)"


def escaped(text: str) -> str:
    """For both Python and `grep -E`, which warns of the needless escapes that `re.escape` adds."""
    return re.sub(r"[.^$*+?()[{|\\]", r"\\\g<0>", text).replace("\n", ".")


def _expression(pattern: str) -> str:
    def part(token: str) -> str:
        if token.startswith("*"):
            return "(.*/)?" if token.endswith("/") else "[^/]*"
        return "[^/]" if token == "?" or (token[0] == "[" and len(token) > 1) else escaped(token[-1])

    return "".join(map(part, _TOKEN.findall(pattern)))
