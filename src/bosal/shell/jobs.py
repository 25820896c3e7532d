"""Running commands: each in a fresh shell, starting in the folder and with the variables that the last one left."""

import fcntl
import os
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from bosal.core.errors import ToolError
from bosal.core.events import Emit, Notice
from bosal.core.text import one_line
from bosal.shell.capture import Capture
from bosal.shell.network import Activity
from bosal.shell.sandbox import Confinement, HiddenFolder, Launch
from bosal.shell.terminal import BYTES_PER_SECOND, FOREGROUND, Terminal, take_control
from bosal.shell.variables import UNATTENDED, Exported, Inherit, Variables
from bosal.workspace.processes import end_session, exit_status, members

# The command comes on stdin. As an argument it would be found by its own `pgrep -f`, and be shown to every user.
_SCRIPT = 'IFS= read -rd "" bosal_0 && IFS= read -rd "" bosal_1 || exit; eval "$bosal_0"; eval "$bosal_1"'
_OPENING = r"""exec {stdin}
trap '{{ {{ pwd; printf "\0"; export -p && printf "\0."; }} >/dev/fd/{report} || :; }} 2>/dev/null' EXIT
"""
# A confined command begins only after saying so, and so one that has not said so is safe to start again.
_ANNOUNCE = "printf . >/dev/fd/{report} || exit; "
# Setting up fails if something that was to be hidden, such as another program's socket, has just gone.
_ATTEMPTS = 3
_SETUP_SECONDS = 5
# Scripts open low and round numbers for themselves, as in `exec 9>lock`, and the trap would overwrite that file.
_REPORT_DESCRIPTOR = 213
_CHUNK = 1 << 16
_LONGEST_REPORT = 1 << 22
_LAST_LINES, _LAST_BYTES = 10, 1500

Confine = Callable[[str | None, Path, Mapping[str, str], bool], Confinement | None]
"""From a command (None for bosal's own), its folder, its environment and whether the workspace is read-only:
how to confine it, or None to run it as it is."""


class _NotBegun(Exception):
    """The sandbox failed before the command began. The text is what it printed."""


class Job:
    """A command, and whatever it leaves running."""

    def __init__(
        self,
        command: str,
        folder: Path,
        process: subprocess.Popen[bytes],
        output: int,
        report: int,
        capture: Capture,
        confined: Confinement | None,
        terminal: Terminal | None,
        variables: Variables,
    ) -> None:
        self.command = command
        self.folder = folder
        self.terminal = terminal
        self.is_confined = confined is not None
        self.printed = 0
        """How many bytes, so far."""
        self.on_end: Callable[[], None] = lambda: None
        self.was_stopped = False
        self.end_is_told = False
        """The model knows that it has ended."""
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
        self._variables = variables
        self._reported = bytearray()
        self._listing = ""
        self._was_outlived = False

    @property
    def outcome(self) -> int | None:
        """Its status, unless it was stopped or is only what a command left running, whose status nobody learns."""
        return None if self.was_stopped or self._was_outlived else self.status

    def ending(self, number: int) -> str:
        """How it ended, and the last of what the model has not read."""
        how = "was stopped." if self.was_stopped else f"has ended. {describe_status(self.outcome)}"
        lines = [] if self.was_stopped else self.capture.latest(_LAST_BYTES).strip().splitlines()[-_LAST_LINES:]
        return "\n| ".join((f"Job {number} ({one_line(self.command, 60)}) {how}".strip(), *lines))

    def keep_variables(self) -> str:
        """Lets what it exported last. Returns what the model must know of that, if anything."""
        return self._variables.keep(self._listing) if self._listing else ""

    def obstacle(self, output: str) -> str:
        """The limit of the sandbox that this output of the job's points to, or ""."""
        return self._confined.obstacle(self.command, output, bool(self.status)) if self._confined else ""

    def activity(self, output: str) -> Activity:
        return self._confined.activity(self.command, output) if self._confined else Activity()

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
            if self.is_kept:
                self.capture.close()  # It holds back what might be the start of a secret.
                self.on_end()

    async def stop(self) -> None:
        if not self.gone.is_set():
            self.was_stopped = True
            await end_session(self._process.pid, leader_follows=bool(self._confined and self._confined.forks))
            with anyio.move_on_after(1, shield=True):
                await self.exited.wait()
            self._finish()

    async def attend(self, orders: int, script: bytes) -> None:
        """Lasts for as long as anything holds the output open, so that no child blocks or dies writing to it."""
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._pump)
                async with anyio.create_task_group() as with_shell:
                    with_shell.start_soon(_send, orders, script)
                    with_shell.start_soon(self._hear_report)
                    await self._await_exit()
                    with_shell.cancel_scope.cancel()
        finally:
            await self.stop()
            if self.terminal:
                self.terminal.is_open = False
            os.close(self._output)
            os.close(self._report)
            self.capture.close()

    async def _await_exit(self) -> None:
        with anyio.CancelScope(shield=True):  # Whoever cancels this task has stopped the job first.
            self.status = await exit_status(self._process)
        # The pipe may never close, so take only what is in it. A child that prints on cannot hold this up.
        for _ in range(32):
            if self._read() in (None, b""):
                break
        for _ in range(16):
            self._read_report()
        # The first dot is an announcement that came late, and the last says that the list is whole.
        folder, _, listing = os.fsdecode(bytes(self._reported)).removeprefix(".").partition("\0")
        self.last_folder = Path(folder.removesuffix("\n")) if folder else None
        self._listing = listing.removesuffix("\0.") if listing.endswith("\0.") else ""
        while not self.gone.is_set() and members(self._process.pid):
            if not self.exited.is_set():
                self._was_outlived = True
                self._review()
            self.exited.set()
            with anyio.move_on_after(0.5):
                await self.gone.wait()
        self._finish()
        self.exited.set()

    async def _pump(self) -> None:
        while True:
            await anyio.wait_readable(self._output)
            if (data := self._read()) == b"":
                return
            if data and self.terminal:
                await anyio.sleep(len(data) / BYTES_PER_SECOND)

    def _read(self) -> bytes | None:
        try:
            data = os.read(self._output, _CHUNK)
        except BlockingIOError:
            return None
        except OSError:  # A terminal says so when its last user has gone.
            data = b""
        self.printed += len(data)
        if (text := self.terminal.plain(data) if self.terminal else data) or not data:
            self.capture.add(text)
        return data

    async def _hear_report(self) -> None:
        """An environment may be larger than a pipe."""
        while self._read_report():
            await anyio.wait_readable(self._report)

    def _read_report(self) -> bool:
        """Whether more may come."""
        with suppress(BlockingIOError):
            data = os.read(self._report, _CHUNK)
            self._reported += data[: _LONGEST_REPORT - len(self._reported)]
            return bool(data)
        return True


def describe_status(status: int | None) -> str:
    if status is None:
        return ""
    return f"Exit code {status}." if status >= 0 else f"Ended by signal {-status} ({signal.strsignal(-status)})."


async def _send(pipe: int, data: bytes) -> None:
    try:
        with suppress(BrokenPipeError):
            while data := data[os.write(pipe, data) :]:
                await anyio.wait_writable(pipe)
    finally:
        os.close(pipe)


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
        self.read_only = False
        """Its commands cannot change the workspace, or leave the sandbox."""
        self.jobs: dict[int, Job] = {}
        self.tell: Emit = lambda event: None
        """Hears of each job's end."""
        self._environ = {**environ, **UNATTENDED, "OLDPWD": str(root)}
        self._exported: dict[bool, Exported] = {True: {}, False: {}}
        """By whether it was in the sandbox. Nothing passes from one side to the other."""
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

    @property
    def has_variables(self) -> bool:
        return any(self._exported.values())

    def withheld(self, job: Job, inherit: Inherit) -> list[str]:
        """The names that earlier commands exported, and that this one did not get."""
        own = self._exported[job.is_confined] if inherit == "all" else {}
        return sorted({name for side in self._exported.values() for name in side if name not in own})

    async def start(
        self,
        command: str,
        *,
        outside: bool = False,
        folder: Path | None = None,
        tty: bool = False,
        inherit: Inherit = "none",
    ) -> Job:
        """`folder` is for bosal's own commands, which do not follow the model's `cd`.

        What it inherits from earlier commands can make its words run anything at all.
        """
        if "\0" in command:
            raise ToolError("The command could not start: it holds a null byte.")
        if folder is None and not os.path.isdir(self.folder):
            lost, self.folder = self.folder, self.root
            raise ToolError(
                f"The shell's folder, {lost}, is gone, so nothing ran. Try again: it is now in {self.root}."
            )
        for _ in range(_ATTEMPTS):
            try:
                return await self._launch(command, folder or self.folder, outside, bool(folder), tty, inherit)
            except _NotBegun as error:
                reason = str(error)
        raise ToolError(f"The sandbox could not be set up, so nothing ran: {reason}")

    async def _launch(
        self, command: str, folder: Path, outside: bool, is_own: bool, tty: bool, inherit: Inherit
    ) -> Job:
        usual = {**self._environ, "PWD": str(folder)}
        try:
            leaves = outside and not self.read_only
            confined = None if leaves else self._confine(None if is_own else command, folder, usual, self.read_only)
        except HiddenFolder as error:  # Not even a `cd` could start there.
            self.folder = self.root
            raise ToolError(f"{error} Try again: the shell is now in {self.root}.") from error
        prefix, environ = (confined.prefix, confined.environ) if confined else ([], usual)
        variables = Variables({} if is_own else self._exported[bool(confined)], usual, environ, inherit)
        try:
            terminal = Terminal() if tty else None
        except OSError as error:
            if confined:
                confined.finish()
            raise ToolError(f"There is no terminal to be had: {error}.") from error
        output, output_end = (terminal.ours, terminal.theirs) if terminal else os.pipe()
        (orders_end, orders), (report, report_end) = os.pipe(), _report_pipe()
        script = _ANNOUNCE.format(report=report_end) + _SCRIPT if confined else _SCRIPT
        opening = _OPENING.format(stdin="<&1" if tty else "</dev/null", report=report_end) + variables.script()
        try:
            whole = os.fsencode(f"{opening}\0{command}\0")
            argv = [*prefix, *(FOREGROUND if tty and confined else ()), self._program, "-c", script, "bash"]
            launch = Launch(argv, environ, folder, orders_end, output_end, report_end)
            process = launch.start(take_control) if tty else confined.start(launch) if confined else launch.start()
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            for each in (orders, output, report):
                os.close(each)
            if confined:
                confined.finish()
            raise ToolError(f"The command could not start: {error}.") from error
        finally:
            for each in (orders_end, output_end, report_end):
                os.close(each)
        for each in (orders, output, report):
            os.set_blocking(each, False)
        job = Job(command, folder, process, output, report, self._new_capture(), confined, terminal, variables)
        begun = not confined or await _announcement(report)
        self._live = [*(each for each in self._live if not each.gone.is_set()), job]
        self._group.start_soon(job.attend, orders, whole)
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
        job.on_end = lambda: self.tell(Notice(job.ending(number), job=number, exit_code=job.outcome))
        return number

    def take_endings(self) -> list[str]:
        """For the model: how each job has ended that it does not yet know to be over."""
        ended = {number: job for number, job in self.jobs.items() if job.gone.is_set() and not job.end_is_told}
        for job in ended.values():
            job.end_is_told = True
        # What a job prints must not pass for the end of the note, and so for the user's own words.
        return [job.ending(number).replace("bosal-note", "bosal note") for number, job in ended.items()]

    async def stop_all(self) -> None:
        self.tell = lambda event: None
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
