"""`shell`, and `job` for what it leaves running."""

import signal
from typing import Annotated, Literal

import anyio
from msgspec import Meta

from bosal.core.errors import ToolError
from bosal.core.text import one_line
from bosal.dispatch.contract import Arguments, Output, Progress, Runs, Tool
from bosal.shell.jobs import TOO_LONG, Job, Shell

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 3600
MAX_COMMAND_CHARS = 1_000_000
"""No system starts a longer one, and it would take seconds to judge and to show."""
_PROGRESS_SECONDS = 0.2
# Long enough to catch a server that fails on starting.
_START_SECONDS = 0.3


class ShellArguments(Arguments, frozen=True):
    command: str
    timeout: Annotated[float, Meta(gt=0, description=f"Seconds. Default {DEFAULT_TIMEOUT}")] = DEFAULT_TIMEOUT
    background: Annotated[bool, Meta(description="For servers and watchers: returns a job id at once")] = False
    outside_sandbox: Annotated[bool, Meta(description="Asks the user. Only if the sandbox blocks it")] = False


class JobArguments(Arguments, frozen=True):
    id: int
    action: Literal["read", "stop"] = "read"
    wait: Annotated[float, Meta(ge=0, description="Seconds to wait for it to end before reading")] = 0


class RunCommand(Tool[ShellArguments]):
    name = "shell"
    description = (
        "Run a bash command, with no stdin or terminal. cd lasts between calls; variables do not. "
        "Long output keeps its head and tail. Prefer read, grep, find and edit to cat, grep, ls and sed."
    )
    arguments = ShellArguments

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def access(self, args: ShellArguments) -> Runs:
        if len(args.command) > MAX_COMMAND_CHARS:
            raise ToolError(TOO_LONG)
        return Runs(args.command, self._shell.folder, args.outside_sandbox)

    async def run(self, args: ShellArguments, progress: Progress) -> Output:
        if not args.command.strip():
            raise ToolError("The command is empty. Give a bash command line.")
        job = await self._shell.start(args.command, outside=args.outside_sandbox)
        timeout = _START_SECONDS if args.background else min(args.timeout, MAX_TIMEOUT)
        try:
            with anyio.move_on_after(timeout), self._shell.foreground() as wait:
                await _watch(job, progress)
        except anyio.get_cancelled_exc_class():
            await job.stop()
            progress(job.capture.take().rstrip("\n"))
            raise
        if args.background:
            return _report(job, f"Started job {self._shell.keep(job)}. {_state(job)}", failed=bool(job.status))
        if wait.cancel_called and not job.exited.is_set():
            return _report(
                job, f"The user sent this to the background, where it runs on as job {self._shell.keep(job)}."
            )
        if not job.exited.is_set():
            await job.stop()
            advice = "Raise timeout, or set background for a server."
            return _report(job, f"Timed out after {timeout:g} s and was stopped. {advice}", failed=True)
        return _report(job, *self._remarks(job), failed=bool(job.status))

    def _remarks(self, job: Job) -> list[str]:
        remarks = [_ending(job.status)] if job.status else []
        if job.last_folder and job.last_folder != self._shell.folder:
            self._shell.move(job.last_folder)
            remarks.append(f"The shell is now in {job.last_folder}. Other tools still start at the workspace root.")
        if not job.gone.is_set():
            remarks.append(f"It left processes running, as job {self._shell.keep(job)}.")
        return remarks


class ManageJob(Tool[JobArguments]):
    name = "job"
    description = "Read the new output of a background job, or stop it. Jobs end with the session."
    arguments = JobArguments

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def access(self, args: JobArguments) -> None:
        return None

    async def run(self, args: JobArguments, progress: Progress) -> Output:
        jobs = self._shell.jobs
        if args.id not in jobs:
            known = "; ".join(f"{number}: {one_line(job.command, 40)}" for number, job in jobs.items())
            raise ToolError(f"There is no job {args.id}. Jobs: {known or 'none; they do not outlive bosal'}.")
        job = jobs[args.id]
        if args.action == "stop" and not job.gone.is_set():
            await job.stop()
            return _report(job, "Stopped.")
        with anyio.move_on_after(min(args.wait, MAX_TIMEOUT)):
            await job.gone.wait()
        return _report(job, _state(job))


async def _watch(job: Job, progress: Progress) -> None:
    shown = ""
    while not job.exited.is_set():
        if (latest := job.capture.latest(2000)) != shown:
            progress(shown := latest)
        with anyio.move_on_after(_PROGRESS_SECONDS):
            await job.exited.wait()


def _state(job: Job) -> str:
    return _ending(job.status or 0) if job.gone.is_set() else "Still running."


def _ending(status: int) -> str:
    return f"Exit code {status}." if status >= 0 else f"Ended by signal {-status} ({signal.strsignal(-status)})."


def _report(job: Job, *remarks: str, failed: bool = False) -> Output:
    output = job.capture.take().rstrip("\n")
    if obstacle := job.obstacle(output):
        advice = "If the task needs that, run it again with outside_sandbox, which asks the user."
        remarks += (f"The sandbox may have stopped this: {obstacle}. {advice}",)
    if news := job.take_news():
        remarks += (
            *news,
            "If the task needs such a file, make it with write or outside_sandbox, so that the user is asked.",
        )
    rows = [output, *(f"[{remark}]" for remark in remarks)]
    return Output("\n".join(filter(None, rows)) or "[No output. Exit code 0.]", failed)
