"""What every way of confining a command is given, a `Layout` of the disk, and what it must do with that."""

import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

from bosal.core.text import one_line
from bosal.shell.sandbox import Launch
from bosal.workspace.paths import above, path_of, real

_PROBE_SECONDS = 10
Access = Literal["read", "write", "hide", "deny", "scratch"]
"""`scratch` shows the real content, and takes writes that are dropped when the command ends.

`hide` may look empty or absent. `deny` must give "permission denied", or git would record a deletion.
"""


class Layout(Struct, frozen=True, dict=True):
    """What a command may do with each part of the disk."""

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
    opened: tuple[Path, ...] = ()
    """Would be guarded, but this command may write them. What it leaves running should not."""
    copies: dict[Path, Path] = {}
    """What to show in place of some hidden files, where that can be done."""
    supervisor: str = ""
    """What a supervisor needs in order to ask bosal about a port."""

    @cached_property
    def _by_parts(self) -> dict[tuple[str, ...], Access]:
        return {path.parts: access for path, access in self.areas.items()}

    def access(self, path: Path) -> Access:
        parts, known = path.parts, self._by_parts  # Asked often for each command, and making each parent is slow.
        while parts and parts not in known:
            parts = parts[:-1]
        return known.get(parts, "read")

    def having(self, *accesses: Access) -> list[Path]:
        return [path for path, each in self.areas.items() if each in accesses]

    def safe_path(self, search_path: str) -> str:
        """Without the folders in which a command could plant a program."""
        folders = [each for each in search_path.split(":") if each.startswith("/")]
        return ":".join(each for each in folders if self.access(real(path_of(each))) != "write")

    def whole(self) -> "Layout":
        """With what is guarded or frozen worked into the areas."""
        return Layout({**dict.fromkeys(self.guarded, "read"), **self.areas, **dict.fromkeys(self.frozen, "read")})

    def outermost_guards(self) -> list[Path]:
        """Those that no other guard already covers."""
        whole = self.whole()
        return [path for path in self.guarded if whole.access(above(path)[0]) == "write"]

    def entries(self) -> list[tuple[Path, Access]]:
        """The whole, outermost first.

        Each writable folder above an entry becomes an entry too. Entries cannot be renamed, and so
        nothing can be moved from under its rule.
        """
        whole = self.whole()
        holders = {parent for path in whole.areas if path not in self.movable for parent in above(path)}
        parents: dict[Path, Access] = {each: "write" for each in holders if whole.access(each) == "write"}
        return sorted((parents | whole.areas).items(), key=lambda entry: entry[0].parts)


class Unavailable(Exception):
    """The mechanism does not work here. The text says why."""


class Mechanism(ABC):
    scratch = False
    """Whether it can enforce `scratch` access."""
    forks = False
    """Whether the prefix stays, to wait for the command."""
    supervises = False
    """Whether it asks bosal about each port that a command connects to or listens on."""

    @abstractmethod
    def prefix(self, layout: Layout, folder: str) -> list[str]:
        """What to put before a command line that starts in `folder`."""

    @abstractmethod
    def gaps(self, layout: Layout) -> list[str]:
        """What it cannot enforce, a sentence each."""

    def start(self, launch: Launch) -> subprocess.Popen[bytes]:
        return launch.start()

    def own_network(self, layout: Layout) -> Callable[[int, int, int], socket.socket] | None:
        """What makes a socket on the commands' network, if that is not the user's."""
        return None

    def unheld(self, layout: Layout) -> tuple[Path, ...]:
        """The absent guarded paths that it does not keep from being made."""
        return ()

    def watched(self, layout: Layout) -> tuple[Path, ...]:
        """The guarded paths that a hostile program might change all the same."""
        return ()

    def probe(self, layout: Layout) -> None:
        """Confine a real command, or raise `Unavailable`."""
        attempt([*self.prefix(layout, "/"), "/bin/sh", "-c", ":"])

    def is_placeholder(self, path: Path) -> bool:
        """Whether it holds that name with a file of its own."""
        return False

    def rest(self) -> bool:
        """No command is running. Returns whether it also knows of no daemon that can write what was `opened`."""
        return True

    def close(self) -> None:  # noqa: B027 - some have nothing to end.
        """End whatever still runs inside. It can be used again."""


def attempt(argv: list[str]) -> None:
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, env={}, cwd="/", timeout=_PROBE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(one_line(str(error), 200)) from error
    if done.returncode:
        raise Unavailable(reason(done.stderr) or f"a trial command ended with status {done.returncode}")


def reason(stderr: bytes) -> str:
    return one_line(stderr.decode(errors="replace").strip().rpartition("\n")[2], 200).rstrip(".")
