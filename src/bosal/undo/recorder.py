"""Watches a session, and has a checkpoint taken for each prompt.

The scan starts once the request is out, and a call that can write waits for it. After that, a call costs a
record of its own: when it ran and, for a write, what the file held. One more scan, after the turn has ended,
finds what commands did. Whatever could not be taken back is marked as such, for the permission stage to ask about.
"""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
from msgspec import structs

from bosal.core.entries import Reply, Stage, ToolResult, TurnEnd, UserMessage, is_user_command, mark
from bosal.core.errors import BosalError
from bosal.core.events import Event, Notice, ReasoningDelta, TextDelta, ToolProgress, ToolStart
from bosal.dispatch.contract import Advice, Invocation, Output, Runs, Writes
from bosal.store.journal import Journal
from bosal.undo import clock
from bosal.undo.records import Step, skipped
from bosal.workspace.paths import Workspace, real, unfollowed

if TYPE_CHECKING:
    from bosal.undo.checkpoints import Checkpoints, Coverage

T = TypeVar("T")
_REQUEST_SECONDS = 0.25
"""By now a request is on its way, even if nothing has come back."""
NOT_STORED = "Undo could not take this back, since the session store would not take the prompt."
_GRACE_SECONDS = 1.0


class Worker:
    """The one thread on which checkpoints are kept. Jobs run in the order given, and always to their end."""

    def __init__(self, open_checkpoints: Callable[[], "Checkpoints"]) -> None:
        """`open_checkpoints` runs on the thread, at the first job, so neither it nor its imports slow the start."""
        self._open_checkpoints = open_checkpoints
        self._checkpoints: Checkpoints | None = None
        self._thread: ThreadPoolExecutor | None = None

    def start(self, job: Callable[["Checkpoints"], T]) -> "asyncio.Future[T]":
        self._thread = self._thread or ThreadPoolExecutor(1, "bosal-checkpoints")
        return asyncio.wrap_future(self._thread.submit(self._run, job))

    async def do(self, job: Callable[["Checkpoints"], T]) -> T:
        return await asyncio.shield(self.start(job))

    def _run(self, job: Callable[["Checkpoints"], T]) -> T:
        self._checkpoints = self._checkpoints or self._open_checkpoints()
        return job(self._checkpoints)

    async def close(self, *, hurry: bool) -> None:
        """With `hurry`, a scan that is still going after a moment stops copying."""
        if self._thread is None:
            return
        closed: Future[None] = self._thread.submit(
            lambda: self._checkpoints.store.close() if self._checkpoints else None
        )
        self._thread.shutdown(wait=False)
        waiting = asyncio.wrap_future(closed)
        with anyio.CancelScope(shield=True):
            await asyncio.wait([waiting], timeout=_GRACE_SECONDS)
            if hurry and self._checkpoints:
                self._checkpoints.scanner.hurried = True
            await waiting


class Recorder:
    def __init__(self, worker: Worker, journal: Journal, workspace: Workspace, last: str) -> None:
        """`last` marks a resumed session's last prompt, whose turn may have been killed."""
        self.running = ""
        """The mark of the prompt that is being answered."""
        self.acted = False
        """The latest prompt has led to a call that can write."""
        self.has_jobs: Callable[[], bool] = lambda: False
        self._worker = worker
        self._journal = journal
        self._workspace = workspace
        self._coverage: asyncio.Future[Coverage] | None = None
        self._last = last
        self._answered = True
        self._due: asyncio.TimerHandle | None = None
        self._calls: dict[str, tuple[int, list[Step]]] = {}
        self._count = 0
        self._warned = False

    def hear(self, event: Event) -> None:
        match event:
            case TextDelta() | ReasoningDelta():
                self._take()
            case Reply():
                self._answered = True
                self._take()
            case UserMessage() if self._answered:
                self._open(mark(event))
                self._answered = False
            case ToolStart() if is_user_command(event.call_id, event.name):
                self._open(event.call_id)
            case Stage(name="cache") if event.call_id in self._calls:  # The wait for approval is over.
                number, steps = self._calls[event.call_id]
                self._calls[event.call_id] = (
                    number,
                    [structs.replace(each, disturbed=_has_moved(each)) for each in steps],
                )
                self._revise(event.call_id, started=clock.file_time(), ended=time.time_ns(), running=True)
            case ToolProgress() | ToolResult() if event.call_id in self._calls:
                self._revise(event.call_id, ended=time.time_ns(), running=isinstance(event, ToolProgress))
                if isinstance(event, ToolResult):
                    del self._calls[event.call_id]
            case TurnEnd():
                self.end()

    async def before_call(self, invocation: Invocation) -> Advice | None:
        """The hook."""
        if invocation.tool.read_only or not self.running:
            return None
        self._take()
        named = invocation.access.paths if isinstance(invocation.access, Writes) else ()
        # A write follows a link, and a deletion does not.
        written = list(dict.fromkeys(each for path in named for each in (real(path), unfollowed(path))))
        turn, number = self.running, self._count + 1
        self.acted, self._count = True, self._count + max(1, len(written))
        # Known before the wait, so that a call that is interrupted in it is recorded as one that never ran.
        self._calls[invocation.call_id] = number, [Step()] * max(1, len(written))
        access = invocation.access
        only_reads = isinstance(access, Runs) and not access.typed and _only_reads(access.command)
        try:
            steps = await asyncio.shield(
                self._start(lambda checkpoints: checkpoints.before_call(turn, number, written, only_reads))
            )
            self._calls[invocation.call_id] = number, steps
            assert self._coverage
            return Advice(irreversible=self._gap(steps, await self._coverage))
        except Exception as error:
            return Advice(irreversible=f"Undo could not take this back. {_explained(error)}")

    def _gap(self, steps: list[Step], coverage: "Coverage") -> str:
        """Why a call with these steps could not be taken back, if it could not."""
        self._workspace.unsaved = coverage.unsaved
        if any(mark(entry) == self.running for entry in self._journal.unsaved):
            return NOT_STORED
        for step in (each for each in steps if each.before and skipped(each.before)):
            return f"Undo has no copy of {os.fsdecode(step.path)} ({step.before and step.before.content.decode()})."
        return "" if steps[0].path else coverage.gap

    async def after_call(self, invocation: Invocation, output: Output) -> Output:
        """The effect. It comes last, so it sees a file as the formatter left it."""
        if invocation.call_id in self._calls and isinstance(invocation.access, Writes):
            turn, (number, steps) = self.running, self._calls[invocation.call_id]
            with suppress(Exception):
                steps = await asyncio.shield(
                    self._start(lambda checkpoints: checkpoints.after_write(turn, number, steps))
                )
                self._calls[invocation.call_id] = number, steps
        return output

    def end(self) -> None:
        self._take()
        # What a job does between turns must be in some plan too, so its turn stays open until the next.
        if self.running:
            self._last = self.running
            if not self.has_jobs():
                self._settle()
        self.running, self._answered = "", True

    def close(self) -> None:
        self.end()
        if self._coverage:
            self._settle()

    def _open(self, turn: str) -> None:
        self.end()
        self.running, self.acted = turn, False
        self._due = asyncio.get_running_loop().call_later(_REQUEST_SECONDS, self._take)

    def _take(self) -> None:
        if self._due:
            self._due.cancel()
            self._settle()
            self._due, turn = None, self.running
            self._coverage = self._start(lambda checkpoints: checkpoints.begin(turn))
            if self.has_jobs():  # They count as a command that ran at no known time.
                self._start(lambda checkpoints: checkpoints.note(turn, 0, [Step()]))

    def _settle(self) -> None:
        turn, self._last = self._last, ""
        if turn:
            self._start(lambda checkpoints: checkpoints.settle(turn))

    def _revise(self, call_id: str, **changes: Any) -> None:
        turn, (number, steps) = self.running, self._calls[call_id]
        steps = [structs.replace(step, **changes) for step in steps]
        self._calls[call_id] = number, steps
        self._start(lambda checkpoints: checkpoints.note(turn, number, steps))

    def _start(self, job: Callable[["Checkpoints"], T]) -> "asyncio.Future[T]":
        future = self._worker.start(job)
        future.add_done_callback(self._report)
        return future

    def _report(self, future: "asyncio.Future[Any]") -> None:
        if (error := future.exception()) and not self._warned:
            self._warned = True
            self._journal.emit(Notice(f"{_explained(error)} Until then, changes cannot be undone."))


def _explained(error: BaseException) -> str:
    return str(error) if isinstance(error, BosalError) else f"A checkpoint failed inside bosal: {error!r}."


def _only_reads(command: str) -> bool:
    from bosal.shell.programs import line_only_reads

    return line_only_reads(command)


def _has_moved(step: Step) -> bool:
    if not step.path:
        return False
    try:
        status = os.lstat(step.path)
    except OSError:
        return step.before is not None
    return step.before is None or (step.before.ctime, step.before.size) != (status.st_ctime_ns, status.st_size)


if TYPE_CHECKING:
    from bosal.undo.checkpoints import Checkpoints
