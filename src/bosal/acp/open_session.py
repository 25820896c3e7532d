"""A session that stays open from one request to the next."""

from collections.abc import Callable, Coroutine
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus

from bosal.config.setup import Setup
from bosal.session.running import Session, open_session


class OpenSession:
    """Each request has a task of its own, and a session must be opened and closed in one task. This is that task."""

    session: Session

    def __init__(self) -> None:
        self._leaving, self._left = anyio.Event(), anyio.Event()

    @classmethod
    async def open(cls, group: TaskGroup, setup: Setup, resume: str | None, new_id: str = "") -> "OpenSession":
        held = cls()
        await group.start(held._hold, setup, resume, new_id)
        return held

    def beside(self, job: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run it until it ends, or the session does."""
        if not self._leaving.is_set():
            self._jobs.start_soon(job)

    async def aclose(self) -> None:
        """When it returns, every process that the session started has ended."""
        self._leaving.set()
        with anyio.CancelScope(shield=True):
            await self._left.wait()

    async def _hold(self, setup: Setup, resume: str | None, new_id: str, task_status: TaskStatus[None]) -> None:
        try:
            async with (
                open_session(setup, resume, new_id=new_id) as self.session,
                anyio.create_task_group() as self._jobs,
            ):
                task_status.started()
                await self._leaving.wait()
                self._jobs.cancel_scope.cancel()
        finally:
            self._left.set()
