"""The one thread on which checkpoints are kept. Jobs run in the order given, and always to their end."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

import anyio

if TYPE_CHECKING:
    from bosal.undo.checkpoints import Checkpoints

T = TypeVar("T")
_GRACE_SECONDS = 1.0


class Worker:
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
