"""A server that is a child process, with a message on each line."""

import os.path
import signal
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import Process

from bosal.config.settings import ServerSettings
from bosal.config.setup import Launcher
from bosal.core.messages import Json
from bosal.mcp.link import Link
from bosal.net.background import background
from bosal.net.jsonrpc import Disconnected, Peer, decoded, framed, lines
from bosal.workspace.processes import end_session

PARTING_SECONDS = 0.3
_BROKEN = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class StdioLink(Link):
    def __init__(
        self,
        settings: ServerSettings,
        root: Path,
        environ: Mapping[str, str],
        log: Callable[[bytes], None],
        launcher: Launcher,
    ) -> None:
        """`log` gets all that the server prints besides messages."""
        super().__init__()
        self._settings = settings
        self._folder = root / os.path.expanduser(settings.cwd)
        self._environ = {**environ, "CLAUDE_PROJECT_DIR": str(root), **settings.env}
        self._log = log
        self._launcher = launcher
        self._silent = anyio.Event()

    @asynccontextmanager
    async def opened(self, peer: Peer) -> AsyncIterator[None]:
        with anyio.CancelScope(shield=True):  # Or a process could start with nobody left to end it.
            self._process = await self._start()
        try:
            async with background() as tasks:
                tasks.start_soon(self._read_errors)
                tasks.start_soon(self._read, peer)
                yield
        finally:
            await self._stop()

    async def send(self, message: Json) -> None:
        assert self._process.stdin
        with suppress(*_BROKEN):  # The reader is about to fail every request, and knows the reason.
            await self._process.stdin.send(framed(message))

    async def _start(self) -> Process:
        command = os.path.expanduser(self._settings.command)
        try:
            return await anyio.open_process(
                [*self._launcher(self._folder), command, *self._settings.args],
                cwd=self._folder,
                env=self._environ,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            if not self._folder.is_dir():
                raise Disconnected(f"Its folder, {self._folder}, is not there.") from error
            problem = f"Cannot run {command}: {getattr(error, 'strerror', error)}."
            if isinstance(error, FileNotFoundError):
                problem += " Its arguments belong in args." if " " in command else " Is it installed, and in PATH?"
            raise Disconnected(problem) from error

    async def _read(self, peer: Peer) -> None:
        assert self._process.stdout
        try:
            async for line in lines(self._process.stdout):
                if message := _message(line):
                    peer.receive(message)
                else:  # Many servers print a banner or a log here by mistake.
                    self._log(line + b"\n")
            raise Disconnected(await self._ending())
        except Disconnected as error:
            peer.end(str(error))
            raise

    async def _read_errors(self) -> None:
        assert self._process.stderr
        async for chunk in self._process.stderr:
            self._log(chunk)
        self._silent.set()

    async def _ending(self) -> str:
        with anyio.move_on_after(1):
            await self._silent.wait()
            await self._process.wait()
        status = self._process.returncode
        if status is None:
            return "It closed its output."
        return f"It exited with status {status}." if status >= 0 else f"It was ended: {signal.strsignal(-status)}."

    async def _stop(self) -> None:
        """The end of its input is a server's cue to leave. Whatever a wrapper script started goes with it."""
        assert self._process.stdin
        with anyio.move_on_after(PARTING_SECONDS, shield=True), suppress(*_BROKEN):
            await self._process.stdin.aclose()
            await self._process.wait()
        await end_session(self._process.pid)
        with anyio.move_on_after(1, shield=True), suppress(*_BROKEN):
            await self._process.aclose()


def _message(line: bytes) -> object:
    with suppress(ValueError, RecursionError):
        match value := decoded(line):
            case {"jsonrpc": _} | [{"jsonrpc": _}, *_]:
                return value
    return None
