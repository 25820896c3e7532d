"""What a command may do with each part of the disk, as a value that every mechanism enforces in its own way."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

Access = Literal["read", "write", "hide", "scratch"]
"""`scratch` shows the real content, and takes writes that are dropped when the command ends."""


class Layout(Struct, frozen=True):
    areas: dict[Path, Access]
    """The deepest entry above a path decides. With none, it can be read."""
    guarded: tuple[Path, ...] = ()
    """Must stay as they are, or stay absent, though they lie in a writable area."""
    network: bool = False
    frozen: dict[Path, str] = {}
    """More that exists in a writable area and must stay as it is, each with why."""

    def access(self, path: Path) -> Access:
        parts = path.parts  # Asked often for each command, and making a Path of each parent is slow.
        above = [each for each in self.areas if parts[: len(each.parts)] == each.parts]
        return self.areas[max(above, key=lambda each: len(each.parts))] if above else "read"

    def having(self, access: Access) -> list[Path]:
        return [path for path, each in self.areas.items() if each == access]

    def outermost_guards(self) -> list[Path]:
        """Those that no other guard already covers."""
        whole = Layout({**dict.fromkeys(self.guarded, "read"), **self.areas})
        return [path for path in self.guarded if whole.access(path.parent) == "write"]

    def sealed(self) -> list[tuple[Path, Access]]:
        """The areas with the guards worked in, outermost first.

        Each writable folder above an entry becomes an entry too. Entries cannot be renamed, and so
        nothing can be moved from under its rule.
        """
        areas: dict[Path, Access] = {**dict.fromkeys((*self.guarded, *self.frozen), "read"), **self.areas}
        whole = Layout(areas)
        above = {parent for path in areas for parent in path.parents}
        pinned: dict[Path, Access] = {each: "write" for each in above if whole.access(each) == "write"}
        return sorted((pinned | areas).items(), key=lambda entry: entry[0].parts)
