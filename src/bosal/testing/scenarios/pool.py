"""Running many scenarios side by side. Each worker is a process with one copy of the project."""

import asyncio
import gc
import multiprocessing
import signal
import sys
import traceback
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import cast

import anyio
from msgspec.structs import replace

# Loaded here, so that workers that are forked have it already.
import bosal.providers.transport  # noqa: F401
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.record import Result
from bosal.testing.scenarios.runner import Agent, run_scenario
from bosal.testing.scenarios.scratch import Scratch, remove, temporary_folder
from bosal.testing.scenarios.table_runner import run_lines, share_a_session

Batch = Sequence[Scenario]
"""One scenario, or lines of a table that share a session."""
Run = Callable[[Batch, Scratch], Awaitable[list[Result]]]
_MOST_LINES = 25  # Each request of a session carries all the lines before it.
_GRACE_SECONDS = 10
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Worker:
    def __init__(self, project: Project, folder: Path, run: Run, elders: Sequence["_Worker"]) -> None:
        # A fork spares the imports. On macOS, system libraries are not safe after one.
        forks = sys.platform == "linux"
        context = multiprocessing.get_context("fork") if forks else multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        inherited = [each.pipe for each in (*elders, self)] if forks else []
        self._process = context.Process(target=_work, args=(far_end, inherited, project, folder, run))
        self._process.start()
        far_end.close()

    def join(self) -> None:
        self._process.join(_GRACE_SECONDS)
        self._process.kill()
        self._process.join()


class _Pool:
    """Workers are started as they are needed, and one that dies is replaced."""

    def __init__(self, project: Project, folder: Path, run: Run) -> None:
        self.busy: dict[Connection, tuple[int, Batch]] = {}
        self._project, self._folder, self._run = project, folder, run
        self._workers: list[_Worker] = []
        self._idle: list[Connection] = []

    def give(self, number: int, batch: Batch) -> None:
        if not self._idle:
            folder = self._folder / str(len(self._workers))
            self._workers.append(_Worker(self._project, folder, self._run, self._workers))
            self._idle.append(self._workers[-1].pipe)
        pipe = self._idle.pop()
        self.busy[pipe] = number, batch
        with suppress(OSError):  # A worker that has died is found out by `collect`.
            pipe.send(batch)

    def collect(self) -> dict[int, list[Result]]:
        """Waits for at least one."""
        done = {}
        for pipe in cast(list[Connection], wait(self.busy)):
            number, batch = self.busy.pop(pipe)
            try:
                done[number] = pipe.recv()
                self._idle.append(pipe)
            except (EOFError, OSError):
                done[number] = _errors(batch, "The process that ran it died.")
        return done

    def close(self) -> None:
        """A second Ctrl+C waits, or it would leave processes behind."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            for worker in self._workers:
                worker.pipe.close()
            for worker in self._workers:
                worker.join()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def run_all(
    scenarios: Sequence[Scenario], project: Project, jobs: int, timeout: float, agent: Agent | None = None
) -> Generator[Result, None, None]:
    """Yields results in the scenarios' order. Closing it stops the workers and removes the copies.

    With an `agent`, they run in that one and not in bosal.
    """
    run = partial(_run, timeout=timeout, agent=agent)
    batches = [[each] for each in scenarios] if agent else _batches(scenarios)
    waiting = deque(enumerate(batches))
    done: dict[int, list[Result]] = {}
    with temporary_folder() as folder, closing(_Pool(project, folder, run)) as pool:
        for number in range(len(batches)):
            while number not in done:
                while waiting and len(pool.busy) < jobs:
                    pool.give(*waiting.popleft())
                done |= pool.collect()
            yield from (replace(each, agent=agent.name if agent else "bosal") for each in done.pop(number))


def _batches(scenarios: Sequence[Scenario]) -> list[list[Scenario]]:
    batches: list[list[Scenario]] = []
    for each in scenarios:
        if not (batches and len(batches[-1]) < _MOST_LINES and share_a_session(batches[-1][0], each)):
            batches.append([])
        batches[-1].append(each)
    return batches


async def _run(batch: Batch, scratch: Scratch, *, timeout: float, agent: Agent | None) -> list[Result]:
    if batch[1:]:
        return await run_lines(batch, scratch, timeout)
    return [await run_scenario(batch[0], scratch, timeout=timeout, agent=agent)]


def _errors(batch: Batch, text: str) -> list[Result]:
    return [Result(each.name, each.path, each.line, error=text) for each in batch]


def _work(pipe: Connection, inherited: Sequence[Connection], project: Project, folder: Path, run: Run) -> None:
    """A worker stops when its pipe closes, and so also if its parent is killed."""
    for number in _STOPS:
        signal.signal(number, lambda *_: None)  # Not SIG_IGN, which commands and hooks would inherit.
    for each in inherited:
        each.close()
    gc.freeze()  # Or each collection would go through all that was imported.
    scratch = Scratch(project, folder)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(anyio.run(_run_until_closed, pipe, pipe.recv(), scratch, run))
    with suppress(OSError):
        remove(folder)
        folder.parent.rmdir()  # It works for the last to leave.


async def _run_until_closed(pipe: Connection, batch: Batch, scratch: Scratch, run: Run) -> list[Result]:
    loop = asyncio.get_running_loop()

    def stop() -> None:
        loop.remove_reader(pipe)
        scope.cancel()

    with anyio.CancelScope() as scope:
        loop.add_reader(pipe, stop)
        try:
            return await run(batch, scratch)
        except Exception:  # One scenario's crash must not cost the results of the rest.
            return _errors(batch, f"Internal error. Please report it.\n{traceback.format_exc()}")
    return _errors(batch, "Interrupted.")
