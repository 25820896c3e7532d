"""Confinement by namespaces.

An init holds one set of network, process and IPC namespaces for the whole session, so that a command can
call or kill a server that an earlier one started. The init is process 1 there, and waits on a pipe from
bosal: however bosal ends, the pipe closes and the kernel ends everything inside.

Each command joins the init through nsenter, and then gets mounts of its own from bubblewrap. It also gets
a user namespace of its own, which is what keeps it out of the init's unconfined view in /proc/1/root.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from bosal.shell.sandbox.mechanism import Layout, Mechanism, Unavailable, attempt, reason
from bosal.shell.sandbox.mount_files import SWEEP, Placeholders, unreadable_copy
from bosal.workspace.paths import SELF_RUNNING, above, is_placeholder
from bosal.workspace.processes import is_zombie

# Ends the list of placeholders when bosal lives to remove them itself. No path ends so.
_END_OF_LIST = "//"
# While it waits for `cat`, the shell also reaps orphans, as process 1 must.
_INIT_SCRIPT = f"""echo ready; exec >/dev/null 2>&1
paths=$(exec cat) || exit
case $paths in *{_END_OF_LIST}) exit; esac
[ $$ = 1 ] && kill -9 -1
printf '%s\\n' "$paths" | {SWEEP}"""
_INITS_OWN_PROCESSES = 2
# A socket stays on the network where it was made, whoever holds it. bosal cannot go there, since it has threads.
_SOCKET_MAKER = """import _socket
bosal = _socket.socket(fileno=0)
while order := bosal.recv(3):
    try:
        made = _socket.socket(*order)
    except OSError:
        bosal.send(b".")
    else:
        bosal.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, made.fileno().to_bytes(4, "%s"))])
        made.close()"""
_NO_PLACEHOLDER = SELF_RUNNING - {".git", ".bosal", ".claude"}


class _Init:
    def __init__(self, bwrap: str, path: str, network: bool) -> None:
        argv = [bwrap, "--unshare-user", "--unshare-pid", "--unshare-ipc", *([] if network else ["--unshare-net"])]
        argv += ["--dev-bind", "/", "/", "--proc", "/proc", "--as-pid-1", "--info-fd"]
        info, info_end = os.pipe()
        with open(info, "rb") as described:
            try:
                self._process = subprocess.Popen(
                    [*argv, str(info_end), "/bin/sh", "-c", _INIT_SCRIPT],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    cwd="/",
                    env={"PATH": path},
                    pass_fds=[info_end],
                    start_new_session=True,
                )
            except OSError as error:
                raise Unavailable(str(error)) from error
            finally:
                os.close(info_end)
            assert self._process.stdout
            if (said := self._process.stdout.readline()) != b"ready\n":
                self.close()
                raise Unavailable(reason(said) or "it ended without a word")
            self.pid: int = json.load(described)["child-pid"]
        self._told: set[Path] = set()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def busy(self) -> bool:
        try:
            inside = f"/proc/{self.pid}/root/proc"
            pids = [int(name) for name in os.listdir(inside) if name.isdigit()]
            return sum(not is_zombie(pid, inside) for pid in pids) > _INITS_OWN_PROCESSES
        except OSError:
            return self.alive

    def sweep_later(self, path: Path) -> None:
        if path not in self._told and self._process.stdin and "\n" not in str(path):
            self._told.add(path)
            self._process.stdin.write(os.fsencode(path) + b"\n")

    def close(self) -> None:
        assert self._process.stdin
        assert self._process.stdout
        with self._process.stdin as orders, self._process.stdout, suppress(BrokenPipeError):
            orders.write(_END_OF_LIST.encode())
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)


class _SocketMaker:
    def __init__(self, join: list[str], python: str) -> None:
        self._line, theirs = socket.socketpair()
        self._line.settimeout(10)
        with theirs:
            argv = [*join, python, "-ISc", _SOCKET_MAKER % sys.byteorder]
            quiet = subprocess.DEVNULL
            self._process = subprocess.Popen(
                argv, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, cwd="/", env={}, start_new_session=True
            )

    def __call__(self, family: int, kind: int, protocol: int) -> socket.socket:
        self._line.send(bytes((family, kind, protocol)))
        if not (given := socket.recv_fds(self._line, 1, 1)[1]):
            raise OSError("no socket could be made on the sandbox's network")
        os.set_inheritable(given[0], False)
        return socket.socket(fileno=given[0])

    def close(self) -> None:
        self._line.close()
        self._process.kill()
        self._process.wait()


def _by_area(files: tuple[Path, ...], areas: set[Path]) -> dict[Path, list[Path]]:
    found: dict[Path, list[Path]] = {}
    for file in files:
        for area in areas.intersection((file, *file.parents)):
            found.setdefault(area, []).append(file)
    return found


class Bubblewrap(Mechanism):
    forks = True

    def __init__(self, layout: Layout, path: str, blanks: Path, session_folder: Callable[[], Path]) -> None:
        """Both folders are for what is mounted in place of other things. `blanks` is shared by all sessions."""
        # These run unconfined, so they must not be ones that a command could have planted.
        self._path = layout.safe_path(f"{path}:/usr/bin:/bin")
        self._bwrap, self._nsenter = self._find("bwrap"), self._find("nsenter")
        self._blank, self._ignored = blanks / "blank", blanks / "ignored"
        self._session_folder = session_folder
        self._python = os.path.realpath(sys.executable)
        self._init: _Init | None = None
        self._sockets: _SocketMaker | None = None
        self._placeholders = Placeholders()

    def _find(self, name: str) -> str:
        if found := shutil.which(name, path=self._path):
            return found
        raise Unavailable(f"{name} is not installed")

    def probe(self, layout: Layout) -> None:
        # Root has no power over other users' files in a user namespace, which may leave it unable to work.
        folder = str(layout.having("write")[0])
        check = ["/bin/sh", "-c", 'test -w "$0" || { echo "it cannot write to $0" >&2; exit 1; }', folder]
        if not os.access(folder, os.W_OK):
            check = ["/bin/sh", "-c", ":"]
        layout = replace(layout, guarded=())
        # With no overlay to try, it cannot be known that a later one would work.
        self.scratch = bool(layout.having("scratch"))
        try:
            attempt([*self.prefix(layout, "/"), *check])
        except Unavailable:  # Overlays need bubblewrap 0.10, and a file system that can lie under one.
            self.scratch = False
            attempt([*self.prefix(layout, "/"), *check])

    def gaps(self, layout: Layout) -> list[str]:
        return []

    def unheld(self, layout: Layout) -> tuple[Path, ...]:
        # A folder named `*.json` would trip whatever reads those, and one for each other agent would be clutter.
        return tuple(each for each in layout.guarded if each.name in _NO_PLACEHOLDER and not os.path.lexists(each))

    def _started(self, layout: Layout) -> _Init:
        if not (self._init and self._init.alive):
            self.close()
            self._init = _Init(self._bwrap, self._path, layout.network)
        return self._init

    def _joining(self, init: _Init, *namespaces: str) -> list[str]:
        return [self._nsenter, f"--target={init.pid}", "--preserve-credentials", "--user", *namespaces]

    def own_network(self, layout: Layout) -> _SocketMaker:
        init = self._started(layout)
        self._sockets = self._sockets or _SocketMaker(self._joining(init, "--net"), self._python)
        return self._sockets

    def prefix(self, layout: Layout, folder: str) -> list[str]:
        init = self._started(layout)
        self._make_blanks()
        # Nothing can be mounted on a link. The sandbox puts one back that was changed.
        guards = [each for each in layout.outermost_guards() if not os.path.islink(each)]
        unheld = self.unheld(layout)
        held = [self._placeholders.hold(each) for each in guards if each not in unheld]
        frozen = tuple(each for each in layout.frozen if not os.path.islink(each))
        layout = replace(layout, guarded=tuple(filter(None, held)), frozen=frozen)
        for path in layout.guarded:
            if path in self._placeholders:
                init.sweep_later(path)
        join = self._joining(init, "--mount", "--pid", "--ipc", *([] if layout.network else ["--net"]))
        confine = [self._bwrap, "--unshare-user", "--cap-drop", "ALL", *self._mounts(layout), "--chdir", folder, "--"]
        return [*join, *confine]

    def _make_blanks(self) -> None:
        if not os.path.exists(self._blank):
            self._ignored.mkdir(parents=True, exist_ok=True)
            # Or `git clean` and `git stash -u` would try to remove a placeholder, and fail.
            (self._ignored / ".gitignore").write_text("*\n")
            self._blank.touch()

    def _mounts(self, layout: Layout) -> list[str]:
        mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        emptied = []
        tracked = _by_area(layout.tracked, {*layout.having("deny")})
        holders = {parent for path in layout.areas for parent in above(path)}
        for path, access in layout.entries():
            name = str(path)
            if access == "write":
                mounts += ["--bind-try", name, name]
            elif access == "deny":
                in_project = path in tracked or not layout.areas.keys().isdisjoint(path.parents)
                if path in holders or (os.path.isdir(path) and not in_project):
                    mounts += ["--perms", "0100" if path in holders else "0000", "--tmpfs", name]
                    emptied += ["--remount-ro", name]
                else:
                    mounts += [
                        "--ro-bind",
                        str(unreadable_copy(path, tracked.get(path, ()), self._session_folder())),
                        name,
                    ]
            elif access == "hide" and os.path.isdir(path):
                mounts += ["--tmpfs", name]
                emptied += ["--remount-ro", name]
            elif access == "hide":
                mounts += ["--ro-bind", str(layout.copies.get(path, self._blank)), name] if os.path.exists(path) else []
            elif access == "scratch" and self.scratch:
                mounts += ["--overlay-src", name, "--tmp-overlay", name]
            elif os.path.isdir(path) and is_placeholder(path):
                mounts += ["--ro-bind", str(self._ignored), name]
            else:
                mounts += ["--ro-bind", name, name]
        return [*mounts, *emptied]

    def is_placeholder(self, path: Path) -> bool:
        return path in self._placeholders

    def rest(self) -> bool:
        if self._init and self._init.busy:
            return False
        self._placeholders.release()
        return True

    def close(self) -> None:
        if self._sockets:
            self._sockets.close()
            self._sockets = None
        if self._init:
            self._init.close()
            self._init = None
        self._placeholders.release()
