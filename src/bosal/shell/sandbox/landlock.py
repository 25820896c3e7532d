"""Confinement by Landlock, which needs no install. Its rules only grant, each for a whole tree."""

import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from types import ModuleType

from bosal.shell.sandbox import Launch, landlock_files, landlock_sockets
from bosal.shell.sandbox import landlock_launcher as launcher
from bosal.shell.sandbox.mechanism import Layout, Mechanism, Unavailable, attempt
from bosal.workspace.paths import above

# Version 1 forbids moving a file to another folder, without which git and most builds fail.
_OLDEST_ABI = 2
_PYC_HEADER = 16
_MEMFD_CREATE = {"x86_64": 319, "aarch64": 279}
_CLOSE_ON_EXEC = 1
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
_FOR_SUPERVISOR = {"write": "W", "hide": "H", "deny": "H"}
_TRIAL = '{ true >/dev/null; } 2>&- || { echo "a parent may not read the memory of its child" >&2; exit 1; }'


class _Waiting:
    """A launcher that is started ahead of its command, since Python takes longer to start than all the rest."""

    def __init__(self, argv: list[str]) -> None:
        self._line, theirs = socket.socketpair()
        self._line.settimeout(10)
        self._skipped, quiet = len(argv), subprocess.DEVNULL
        with theirs:
            self._process = subprocess.Popen(
                argv, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, cwd="/", env={}, start_new_session=True
            )

    def take(self, launch: Launch) -> subprocess.Popen[bytes] | None:
        """None if it was killed while it waited."""
        arguments = [*map(os.fsencode, launch.argv[self._skipped :])]
        environ = {os.fsencode(name): os.fsencode(value) for name, value in launch.environ.items()}
        with self._line, suppress(OSError):
            socket.send_fds(self._line, [b"."], [launch.stdin, launch.output, launch.report])
            self._line.sendall(marshal.dumps((arguments, environ, bytes(launch.folder), launch.report)))
            return self._process
        self.close()
        return None

    def close(self) -> None:
        self._line.close()
        self._process.kill()
        self._process.wait()


class Landlock(Mechanism):
    forks = True
    supervises = True

    def __init__(self, temporary: Path) -> None:
        if sys.platform != "linux":
            raise Unavailable("it is part of Linux")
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
        self._code = _compiled((landlock_files, landlock_sockets), launcher)
        self._program: int | None = None
        self._waiting: _Waiting | None = None

    def _launch(self) -> list[str]:
        """The launcher is kept compiled, in a file that is only in memory, where no confined command can reach it."""
        if self._program is None:
            self._program = _memory_file()
            os.write(self._program, MAGIC_NUMBER.ljust(_PYC_HEADER, b"\0") + self._code)
        return [self._python, "-IS", f"/proc/{os.getpid()}/fd/{self._program}"]

    def start(self, launch: Launch) -> subprocess.Popen[bytes]:
        ready, self._waiting = self._waiting, None
        process = (ready and ready.take(launch)) or launch.start()
        with suppress(OSError):
            self._waiting = _Waiting(self._launch())
        return process

    def close(self) -> None:
        if self._waiting:
            self._waiting.close()
            self._waiting = None
        if self._program is not None:
            os.close(self._program)
            self._program = None

    def probe(self, layout: Layout) -> None:
        attempt([*self.prefix(layout, "/"), "/bin/sh", "-c", _TRIAL])

    def prefix(self, layout: Layout, folder: str) -> list[str]:
        hidden, writable = {*layout.having("hide", "deny"), Path("/dev")}, layout.having("write")
        holders = {str(parent) for path in hidden for parent in above(path)}
        rules = ["l/", *(f"r{path}" for path in _around("/", {*map(str, (*hidden, *writable))}, holders))]
        for path in map(os.path.realpath, layout.having("read")):
            rules += [
                f"r{each}" for each in (_around(path, {*map(str, hidden)}, holders) if path in holders else [path])
            ]
        rules += [f"w/dev/{name}" for name in _DEVICES]
        # Other programs keep their sockets in the temporary folder, so those in there cannot be called.
        rules += [f"{'w' if path == self._temporary else 's'}{path}" for path in writable]
        inside = {path: access for path, access in layout.whole().areas.items() if _under(path, writable)}
        rules += [_FOR_SUPERVISOR.get(access, "R") + str(path) for path, access in inside.items()]
        # With no mount to travel along, nothing is movable.
        rules += {f"P{each}" for path in inside for each in (path, *above(path))}
        rules += [f"O{path}" for path in layout.opened]
        secret = any(path in hidden and not _holds_only_sockets(path) for path in inside)
        modes = [str(self.abi), "network" if layout.network else layout.supervisor, "reads" if secret else "writes"]
        return [*self._launch(), *modes, *rules, "--"]

    def watched(self, layout: Layout) -> tuple[Path, ...]:
        return layout.guarded

    def gaps(self, layout: Layout) -> list[str]:
        gaps = {
            "A hostile program can reach your servers on localhost.": self.abi < launcher.PORTS_ABI
            and not layout.network,
            "Commands cannot send UDP, even to localhost.": not layout.network,
            "Your other terminals and shared memory are within reach.": True,
            "Names in hidden folders can be listed.": True,
            "Daemons outlive bosal, and so does any command if bosal is killed.": True,
            "Commands can signal your other processes.": self.abi < launcher.SCOPES_ABI,
            "Commands cannot use Unix sockets, even their own.": self.abi < launcher.SOCKET_FILES_ABI,
        }
        return [gap for gap, applies in gaps.items() if applies]


def _compiled(libraries: tuple[ModuleType, ...], program: ModuleType) -> bytes:
    """One piece of code, in which the program finds the libraries already imported."""

    def code(module: ModuleType) -> bytes:
        return marshal.dumps(compile(Path(str(module.__file__)).read_text(), "launcher", "exec"))

    source = f"""import marshal, sys
for name, code in {[(each.__name__, code(each)) for each in libraries]!r}:
    sys.modules[name] = type(sys)(name)
    exec(marshal.loads(code), vars(sys.modules[name]))
exec(marshal.loads({code(program)!r}))"""
    return marshal.dumps(compile(source, "launcher", "exec"))


def _under(path: Path, folders: list[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)


def _memory_file() -> int:
    """A Python that was built for an old C library, as conda-forge's is, has no `os.memfd_create`."""
    return launcher.call("syscall", _MEMFD_CREATE[os.uname().machine], b"launcher", _CLOSE_ON_EXEC)


def _holds_only_sockets(path: Path) -> bool:
    try:
        return path.is_socket() or all(each.is_socket() for each in path.iterdir())
    except OSError:
        return False


def _around(folder: str, left_out: set[str], holders: set[str]) -> Iterator[str]:
    """The fewest trees that cover all but what is left out. `holders` are the folders that lead to that."""
    try:
        entries = [entry.path for entry in os.scandir(folder) if not entry.is_symlink()]
    except OSError:
        return
    for path in entries:
        if path not in left_out:
            yield from _around(path, left_out, holders) if path in holders else [path]
