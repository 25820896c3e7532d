"""Running commands: each in a fresh shell with no terminal, starting where the last one ended."""

import errno
import fcntl
import os
import shutil
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from bosal.core.errors import ToolError
from bosal.shell.capture import Capture
from bosal.shell.sandbox import Confinement, HiddenFolder
from bosal.workspace.processes import end_session, exit_status, members

# Nobody is there to page, edit or type a password.
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",  # Or a script that times out would seem to have printed nothing.
}
# The command is an argument, never part of this script, so its own quoting cannot break the trap.
_SCRIPT = 'trap "{{ pwd >/dev/fd/{report}; }} 2>/dev/null" EXIT; bosal_command=$1; shift; eval "$bosal_command"'
# A confined command begins only after saying so, and so one that has not said so is safe to start again.
_ANNOUNCE = "printf . >/dev/fd/{report} || exit; "
# Setting up fails if something that was to be hidden, such as another program's socket, has just gone.
_ATTEMPTS = 3
_SETUP_SECONDS = 5
# Scripts open low and round numbers for themselves, as in `exec 9>lock`, and the trap would overwrite that file.
_REPORT_DESCRIPTOR = 213
_CHUNK = 1 << 16
TOO_LONG = "The command is too long. Save it as a script with write, and run that."

Confine = Callable[[str | None, Path, Mapping[str, str]], Confinement | None]
"""From a command (None for bosal's own), its folder and environment: how to confine it, or None to run it as it is."""


class _NotBegun(Exception):
    """The sandbox failed before the command began. The text is what it printed."""


class Job:
    """A command, and whatever it leaves running."""

    def __init__(
        self,
        command: str,
        process: subprocess.Popen[bytes],
        output: int,
        report: int,
        capture: Capture,
        confined: Confinement | None,
    ) -> None:
        self.command = command
        self.capture = capture
        self.status: int | None = None
        self.last_folder: Path | None = None
        self.exited = anyio.Event()
        """The shell has exited, and all that it printed has been captured."""
        self.gone = anyio.Event()
        """So has everything that it started."""
        self.is_kept = False
        """It runs on beside later commands."""
        self._process = process
        self._output = output
        self._report = report
        self._confined = confined
        self._news: list[str] = []

    def obstacle(self, output: str) -> str:
        """The limit of the sandbox that this output of the job's points to, or ""."""
        return self._confined.obstacle(self.command, output, bool(self.status)) if self._confined else ""

    def take_news(self) -> list[str]:
        """What the sandbox has set aside since the last time."""
        news, self._news = self._news, []
        return news

    def _review(self) -> None:
        self._news += self._confined.review(self.is_kept) if self._confined else []

    def _finish(self) -> None:
        if not self.gone.is_set():
            self.gone.set()
            self._review()
            if self._confined:
                self._confined.finish()

    async def stop(self) -> None:
        if not self.gone.is_set():
            await end_session(self._process.pid, leader_follows=bool(self._confined and self._confined.forks))
            with anyio.move_on_after(1, shield=True):
                await self.exited.wait()
            self._finish()

    async def attend(self) -> None:
        """Lasts for as long as anything holds the output open, so that no child blocks or dies writing to it."""
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._pump)
                await self._await_exit()
        finally:
            await self.stop()
            os.close(self._output)
            os.close(self._report)
            self.capture.close()

    async def _await_exit(self) -> None:
        with anyio.CancelScope(shield=True):  # Whoever cancels this task has stopped the job first.
            self.status = await exit_status(self._process)
        # The pipe may never close, so take only what is in it. A child that prints on cannot hold this up.
        for _ in range(16):
            if not self._read():
                break
        with suppress(BlockingIOError):
            report = os.read(self._report, _CHUNK).removeprefix(b".")  # An announcement that came late.
            folder = os.fsdecode(report.removesuffix(b"\n"))
            self.last_folder = Path(folder) if folder else None
        while not self.gone.is_set() and members(self._process.pid):
            if not self.exited.is_set():
                self._review()
            self.exited.set()
            with anyio.move_on_after(0.5):
                await self.gone.wait()
        self._finish()
        self.exited.set()

    async def _pump(self) -> None:
        while True:
            await anyio.wait_readable(self._output)
            if self._read() == b"":
                return

    def _read(self) -> bytes | None:
        try:
            data = os.read(self._output, _CHUNK)
        except BlockingIOError:
            return None
        self.capture.add(data)
        return data


async def _announcement(report: int) -> bool:
    with anyio.move_on_after(_SETUP_SECONDS, shield=True):
        await anyio.wait_readable(report)
        return bool(os.read(report, 1))
    return True  # It may yet begin, so it must not be started again.


def _report_pipe() -> tuple[int, int]:
    reader, writer = os.pipe()
    try:
        return reader, fcntl.fcntl(writer, fcntl.F_DUPFD_CLOEXEC, _REPORT_DESCRIPTOR)
    finally:
        os.close(writer)


class Shell:
    def __init__(
        self,
        root: Path,
        environ: Mapping[str, str],
        new_capture: Callable[[], Capture],
        confine: Confine,
        group: TaskGroup,
    ) -> None:
        self.root = root
        self.folder = root
        self.jobs: dict[int, Job] = {}
        self._environ = {**environ, **_UNATTENDED, "OLDPWD": str(root)}
        # Models write bash, whatever the user's login shell is.
        self._program = (
            shutil.which("bash", path=environ.get("PATH")) or shutil.which("bash", path=os.defpath) or "/bin/sh"
        )
        self._new_capture = new_capture
        self._confine = confine
        self._group = group
        self._live: list[Job] = []
        self._wait: anyio.CancelScope | None = None

    def foreground(self) -> anyio.CancelScope:
        """The scope in which to wait for a command, which `detach` ends."""
        self._wait = anyio.CancelScope()
        return self._wait

    def detach(self) -> None:
        if self._wait:
            self._wait.cancel()

    async def start(self, command: str, *, outside: bool = False, folder: Path | None = None) -> Job:
        """`folder` is for bosal's own commands, which do not follow the model's `cd`."""
        if folder is None and not os.path.isdir(self.folder):
            lost, self.folder = self.folder, self.root
            raise ToolError(
                f"The shell's folder, {lost}, is gone, so nothing ran. Try again: it is now in {self.root}."
            )
        for _ in range(_ATTEMPTS):
            try:
                return await self._launch(command, folder or self.folder, outside, is_own=bool(folder))
            except _NotBegun as error:
                reason = str(error)
        raise ToolError(f"The sandbox could not be set up, so nothing ran: {reason}")

    async def _launch(self, command: str, folder: Path, outside: bool, *, is_own: bool) -> Job:
        environ = {**self._environ, "PWD": str(folder)}
        try:
            confined = None if outside else self._confine(None if is_own else command, folder, environ)
        except HiddenFolder as error:  # Not even a `cd` could start there.
            self.folder = self.root
            raise ToolError(f"{error} Try again: the shell is now in {self.root}.") from error
        prefix, environ = (confined.prefix, confined.environ) if confined else ([], environ)
        script = _ANNOUNCE + _SCRIPT if confined else _SCRIPT
        (output, output_end), (report, report_end) = os.pipe(), _report_pipe()
        try:
            process = subprocess.Popen(  # noqa: ASYNC220 - asyncio's own blocks as long, and then starts a thread.
                [*prefix, self._program, "-c", script.format(report=report_end), "bash", command],
                stdin=subprocess.DEVNULL,
                stdout=output_end,
                stderr=output_end,
                cwd=folder,
                env=environ,
                pass_fds=[report_end],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            os.close(output)
            os.close(report)
            if confined:
                confined.finish()
            if isinstance(error, OSError) and error.errno == errno.E2BIG:
                raise ToolError(TOO_LONG) from error
            raise ToolError(f"The command could not start: {error}.") from error
        finally:
            os.close(output_end)
            os.close(report_end)
        os.set_blocking(output, False)
        os.set_blocking(report, False)
        job = Job(command, process, output, report, self._new_capture(), confined)
        begun = not confined or await _announcement(report)
        self._live = [*(each for each in self._live if not each.gone.is_set()), job]
        self._group.start_soon(job.attend)
        if not begun:
            await job.stop()
            raise _NotBegun(job.capture.take().strip())
        return job

    def twin(self) -> AbstractAsyncContextManager["Shell"]:
        """Under the same terms, with a folder and jobs of its own."""
        return open_shell(self.root, self._environ, self._new_capture, self._confine)

    def move(self, folder: Path) -> None:
        self._environ["OLDPWD"], self.folder = str(self.folder), folder

    def keep(self, job: Job) -> int:
        """Give a job a number by which it can be read and stopped."""
        number = len(self.jobs) + 1
        self.jobs[number], job.is_kept = job, True
        return number

    async def stop_all(self) -> None:
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as group:
                for job in self._live:
                    group.start_soon(job.stop)


@asynccontextmanager
async def open_shell(
    root: Path, environ: Mapping[str, str], new_capture: Callable[[], Capture], confine: Confine
) -> AsyncIterator[Shell]:
    """No command outlives the block."""
    failure: Exception | None = None
    async with anyio.create_task_group() as group:
        shell = Shell(root, environ, new_capture, confine, group)
        try:
            yield shell
        except Exception as error:
            failure = error  # Raised outside the task group, which would wrap it in a group of its own.
        finally:
            await shell.stop_all()
            group.cancel_scope.cancel()
    if failure:
        raise failure
