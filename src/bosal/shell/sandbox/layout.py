"""What a command may do with each part of the disk, as a value that every mechanism enforces in its own way."""

from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

Access = Literal["read", "write", "hide", "deny", "scratch"]
"""`scratch` shows the real content, and takes writes that are dropped when the command ends.

`hide` may look empty or absent. `deny` must give "permission denied", or git would record a deletion.
"""


class Layout(Struct, frozen=True, dict=True):
    areas: dict[Path, Access]
    """The deepest entry above a path decides. With none, it can be read."""
    guarded: tuple[Path, ...] = ()
    """Must stay as they are, or stay absent, though they lie in a writable area."""
    network: bool = False
    frozen: tuple[Path, ...] = ()
    """More that exists in a writable area, and must stay as it is."""
    reasons: dict[Path, str] = {}
    """Why each one is frozen or denied."""
    movable: frozenset[Path] = frozenset()
    """Those that are known by their own name, so that the folders above them may be renamed."""
    tracked: tuple[Path, ...] = ()
    """Denied files that git must find unchanged."""

    @cached_property
    def _by_parts(self) -> dict[tuple[str, ...], Access]:
        return {path.parts: access for path, access in self.areas.items()}

    def access(self, path: Path) -> Access:
        parts, known = path.parts, self._by_parts  # Asked often for each command, and making each parent is slow.
        return next((known[parts[:size]] for size in range(len(parts), 0, -1) if parts[:size] in known), "read")

    def having(self, *accesses: Access) -> list[Path]:
        return [path for path, each in self.areas.items() if each in accesses]

    def whole(self) -> "Layout":
        """With what is guarded or frozen worked into the areas."""
        return Layout({**dict.fromkeys(self.guarded, "read"), **self.areas, **dict.fromkeys(self.frozen, "read")})

    def outermost_guards(self) -> list[Path]:
        """Those that no other guard already covers."""
        whole = self.whole()
        return [path for path in self.guarded if whole.access(path.parent) == "write"]

    def sealed(self) -> list[tuple[Path, Access]]:
        """The whole, outermost first.

        Each writable folder above an entry becomes an entry too. Entries cannot be renamed, and so
        nothing can be moved from under its rule.
        """
        whole = self.whole()
        above = {parent for path in whole.areas if path not in self.movable for parent in path.parents}
        pinned: dict[Path, Access] = {each: "write" for each in above if whole.access(each) == "write"}
        return sorted((pinned | whole.areas).items(), key=lambda entry: entry[0].parts)
