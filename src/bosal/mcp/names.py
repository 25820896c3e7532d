"""Names that every provider takes, for tools that can be called anything. No I/O."""

import hashlib
import re
from collections.abc import Iterable

LONGEST = 64
_DIGEST = 8


def plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def full_name(server: str, name: str) -> str:
    """As Claude Code has it, which is how rules name it."""
    return f"mcp__{plain(server)}__{plain(name)}"


def shortened(server: str, name: str) -> str:
    """The digest depends on nothing but the two names, so it is the same in every session."""
    digest = hashlib.sha256(f"{server}\0{name}".encode()).hexdigest()[:_DIGEST]
    room = LONGEST - len(full_name("", "")) - _DIGEST - 1
    # The server's part stays whole where it can, for matchers such as `mcp__db__.*`.
    kept = server[: room - min(len(name), 16)]
    return f"{full_name(kept, name[: room - len(kept)])}_{digest}"


class Names:
    """Once given, a name keeps its meaning for the session."""

    def __init__(self) -> None:
        self._owners: dict[str, tuple[str, str]] = {}

    def give(self, server: str, names: Iterable[str]) -> dict[str, str]:
        given = {}
        for name in sorted(names, key=lambda name: (plain(name) != name, name)):  # `a_b` has the claim, not `a.b`.
            full = full_name(server, name)
            free = len(full) <= LONGEST and self._owners.setdefault(full, (server, name)) == (server, name)
            given[name] = full if free else shortened(server, name)
        return given
