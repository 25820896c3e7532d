"""Another agent's whole process in namespaces of its own, and the lines of JSON that go to it and come from it.

It sees the system's folders and the programs on PATH, and can write only in the scratch folders. Nothing else of the
machine is mounted, since a read-only mount would still let it connect to a socket there. Its network is a loopback of
its own. The first process inside listens on that, and hands the socket out to the fake provider.
"""

import json
import os
import shutil
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from bosal.config.paths import user_home
from bosal.core.errors import BosalError, UsageError
from bosal.core.messages import Json
from bosal.core.text import one_line, strip_escapes
from bosal.testing.scenarios.scratch import Scratch
from bosal.testing.server import Answerer, serve_on
from bosal.workspace.paths import real

_PORT = 28_417
URL = f"http://127.0.0.1:{_PORT}"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys", "/nix/store")
_MANAGED = ("/etc/claude-code", "/etc/codex", "/etc/opencode")
"""One machine's policy would guard in the project's place, and may hold a key."""
_BESIDE_BIN = ("lib", "lib64", "libexec", "pyvenv.cfg")
_NOT_ROOT = "1000"
"""Agents refuse some modes to root, whose user namespace also could not hold a sandbox of theirs."""
_LONGEST_LINE = 64 << 20
_LAUNCHER = f"""
import os, signal, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as out, socket.create_server(("127.0.0.1", {_PORT})) as listener:
    socket.send_fds(out, [b"."], [listener.fileno()])
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execv(sys.argv[2], sys.argv[2:])
"""


class Ended(BosalError):
    """The agent's output ended."""


class Channel:
    def __init__(self, process: Process, log: IO[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._process = process
        self._input, self._output = process.stdin, BufferedByteReceiveStream(process.stdout)
        self._log = log

    @property
    def log(self) -> str:
        """What it has written to stderr."""
        file = self._log.fileno()
        return strip_escapes(os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace"))

    async def send(self, message: Json) -> None:
        with suppress(anyio.BrokenResourceError, OSError):  # The next `receive` says why.
            await self._input.send(json.dumps(message).encode() + b"\n")

    async def line(self) -> str:
        """Raises Ended."""
        try:
            return (await self._output.receive_until(b"\n", _LONGEST_LINE)).decode(errors="replace")
        except (anyio.IncompleteRead, anyio.DelimiterNotFound) as error:
            raise Ended(f"It ended early: {one_line(self.log[-600:], 600) or 'it gave no reason.'}") from error

    async def receive(self) -> Json:
        """A plugin may print what it likes between the messages. Raises Ended."""
        while True:
            with suppress(ValueError):
                if isinstance(message := json.loads(await self.line()), dict):
                    return message


@asynccontextmanager
async def confined(
    argv: Sequence[str], environ: Mapping[str, str], scratch: Scratch, links: Iterable[Path], answer: Answerer
) -> AsyncIterator[Channel]:
    """All that it started has ended when this is left. `links` are readable too. Raises UsageError."""
    path = scratch.project.environ.get("PATH", os.defpath)
    bwrap = shutil.which("bwrap", path=path) or shutil.which("bwrap", path=os.defpath)
    if sys.platform != "linux" or not bwrap:
        raise UsageError("Another agent runs only where all of it can be confined, which takes Linux and bubblewrap.")
    folders = {"HOME": scratch.user, "TMPDIR": scratch.temporary, "GIT_CEILING_DIRECTORIES": scratch.folder}
    variables = {"PATH": path, "LANG": "C.UTF-8", "SHELL": shutil.which("bash", path=path) or "/bin/sh"}
    variables |= {**{name: str(each) for name, each in folders.items()}, **environ}
    command = [bwrap, "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    command += [] if os.getuid() else ["--uid", _NOT_ROOT, "--gid", _NOT_ROOT]
    command += _mounts(scratch, variables["PATH"], [Path(argv[0]), Path(sys.executable)], links)
    command += [word for name, value in variables.items() for word in ("--setenv", name, value)]
    near, far = socket.socketpair()
    command += ["--", str(real(Path(sys.executable))), "-I", "-S", "-c", _LAUNCHER, str(far.fileno()), *argv]
    with near, far, tempfile.TemporaryFile() as log, ExitStack() as serving:
        with anyio.CancelScope(shield=True):  # A process that has started must be known, to be stopped.
            process = await anyio.open_process(command, stderr=log, env={}, cwd="/", pass_fds=[far.fileno()])
        try:
            far.close()
            channel = Channel(process, log)
            await anyio.wait_readable(near)
            if not (listeners := socket.recv_fds(near, 1, 1)[1]):
                raise UsageError(f"Another agent cannot be confined here, so none runs: {one_line(channel.log, 300)}")
            serving.enter_context(serve_on(socket.socket(fileno=listeners[0]), answer))
            yield channel
        finally:
            with anyio.CancelScope(shield=True):
                with suppress(ProcessLookupError):
                    process.kill()
                await process.aclose()


def _mounts(scratch: Scratch, path: str, programs: list[Path], links: Iterable[Path]) -> list[str]:
    folders = [Path(each) for each in path.split(os.pathsep) if os.path.isabs(each) and os.path.isdir(each)]
    own = [each for each in folders if not _is_system(real(each))]
    wanted = {*links, *map(real, programs)}
    # Installers such as pipx and npm put only a link on PATH.
    programs = [*programs, *(each for folder in own for each in folder.iterdir() if each.is_symlink())]
    for folder in {*folders, *(real(each).parent for each in programs)}:
        wanted.update(_kept(folder))
    private = [real(user_home(scratch.project.environ)), scratch.folder, scratch.project.root or scratch.folder]
    mounts = ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    shown = [Path(each) for each in _SYSTEM]
    for each in sorted(wanted):
        if not any(map(each.is_relative_to, shown)) and not any(inner.is_relative_to(real(each)) for inner in private):
            shown.append(each)
    mounts += [word for each in shown for word in ("--ro-bind-try", str(each), str(each))]
    for name in _MANAGED:
        mounts += ["--tmpfs", name, "--remount-ro", name] if os.path.isdir(name) else []
    for each in (scratch.top.parent, scratch.user, scratch.temporary):
        mounts += ["--bind", str(each), str(each)]
    return [*mounts, "--remount-ro", "/", "--chdir", str(scratch.root)]


def _is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM))


def _kept(folder: Path) -> Iterator[Path]:
    """A folder of programs, and what they need to run. The folder above may be a home, or hold a tool's tokens."""
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name == "shims":
        yield folder.parent
    else:
        yield folder
        yield from (folder.parent / name for name in _BESIDE_BIN if folder.name == "bin")
