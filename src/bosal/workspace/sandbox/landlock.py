"""Confinement by Landlock, which needs no install. Its rules only grant, each for a whole tree."""

import marshal
import os
import sys
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER
from pathlib import Path

from bosal.workspace.sandbox.layout import Layout
from bosal.workspace.sandbox.mechanism import Mechanism, Unavailable

# Version 1 forbids moving a file to another folder, without which git and most builds fail.
_OLDEST_ABI = 2
_PYC_HEADER = 16
_MEMFD_CREATE = {"x86_64": 319, "aarch64": 279}
_CLOSE_ON_EXEC = 1
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


class Landlock(Mechanism):
    def __init__(self, temporary: Path) -> None:
        if sys.platform != "linux":
            raise Unavailable("it is part of Linux")
        from bosal.workspace.sandbox import landlock_launcher as launcher

        if os.uname().machine not in launcher.MACHINES:
            raise Unavailable(f"bosal has no system call filter for {os.uname().machine}")
        try:
            self.abi = launcher.call("syscall", launcher.CREATE_RULESET, None, 0, 1)
        except OSError as error:
            raise Unavailable(f"the kernel does not offer it ({error.strerror})") from error
        if self.abi < _OLDEST_ABI:
            raise Unavailable("it needs Linux 5.19 or later")
        self._temporary = temporary
        # Both are fixed now: bosal may be installed inside the workspace, where a command could replace them.
        self._python = os.path.realpath(sys.executable)
        self._code = marshal.dumps(compile(Path(launcher.__file__).read_text(), "launcher", "exec"))
        self._program: int | None = None

    def _launch(self) -> list[str]:
        """The launcher is kept compiled, in a file that is only in memory, where no confined command can reach it."""
        if self._program is None:
            self._program = _memory_file()
            os.write(self._program, MAGIC_NUMBER.ljust(_PYC_HEADER, b"\0") + self._code)
        return [self._python, "-IS", f"/proc/{os.getpid()}/fd/{self._program}"]

    def close(self) -> None:
        if self._program is not None:
            os.close(self._program)
            self._program = None

    def prefix(self, layout: Layout, folder: str) -> list[str]:
        hidden, writable = {*layout.having("hide"), Path("/dev")}, layout.having("write")
        above = {str(parent) for path in hidden for parent in path.parents}
        rules = ["l/", *(f"r{path}" for path in _around("/", {*map(str, (*hidden, *writable))}, above))]
        rules += [f"r{os.path.realpath(path)}" for path in layout.having("read")]
        rules += [f"w/dev/{name}" for name in _DEVICES]
        # Other programs keep their sockets in the temporary folder, so those in there cannot be called.
        rules += [f"{'w' if path == self._temporary else 's'}{path}" for path in writable]
        return [*self._launch(), str(self.abi), "network" if layout.network else "offline", *rules, "--"]

    def unenforced(self, layout: Layout) -> tuple[Path, ...]:
        return layout.guarded

    def gaps(self, layout: Layout) -> list[str]:
        from bosal.workspace.sandbox.landlock_launcher import SCOPES_ABI, SOCKET_FILES_ABI

        writable = layout.having("write")
        exposed = [
            str(path)
            for path in layout.having("hide")
            if any(map(path.is_relative_to, writable)) and layout.access(path.parent) != "hide"
            if not _holds_only_sockets(path)
        ]
        gaps = {
            "Commands can change .git/hooks, .git/config, hook scripts and project settings; you are told after.": True,
            f"These lie in a writable folder, so commands can read and change them: {', '.join(exposed)}.": exposed,
            "Your own servers on localhost, proxies included, can be reached.": not layout.network,
            "Commands cannot send UDP, even to localhost.": not layout.network,
            "Your other terminals and shared memory are within reach.": True,
            "Names in hidden folders can be listed, and the modes and times of your files can be changed.": True,
            "Daemons outlive bosal, and so does any command if bosal is killed.": True,
            "Files outside the workspace can be emptied.": self.abi < 3,
            "Commands can signal your other processes.": self.abi < SCOPES_ABI,
            "Commands cannot use Unix sockets, even their own.": self.abi < SOCKET_FILES_ABI,
        }
        return [gap for gap, applies in gaps.items() if applies]


def _memory_file() -> int:
    """A Python that was built for an old C library, as conda-forge's is, has no `os.memfd_create`."""
    from bosal.workspace.sandbox.landlock_launcher import call

    return call("syscall", _MEMFD_CREATE[os.uname().machine], b"launcher", _CLOSE_ON_EXEC)


def _holds_only_sockets(path: Path) -> bool:
    try:
        return path.is_socket() or all(each.is_socket() for each in path.iterdir())
    except OSError:
        return False


def _around(folder: str, left_out: set[str], above: set[str]) -> Iterator[str]:
    """The fewest trees that cover all but what is left out. `above` holds the folders that lead to that."""
    try:
        entries = [entry.path for entry in os.scandir(folder) if not entry.is_symlink()]
    except OSError:
        return
    for path in entries:
        if path not in left_out:
            yield from _around(path, left_out, above) if path in above else [path]
