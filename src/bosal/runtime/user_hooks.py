"""The user's hooks, at each point where they run."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from bosal.core.events import Emit
from bosal.dispatch.contract import Effect, Hook
from bosal.dispatch.permission import Gate
from bosal.runtime.setup import Setup
from bosal.store.journal import Journal


class UserHooks:
    """SEAM: to be replaced."""

    before: tuple[Hook, ...] = ()
    after: tuple[Effect, ...] = ()


@asynccontextmanager
async def open_hooks(
    setup: Setup, gate: Gate, environ: Mapping[str, str], journal: Journal | None, emit: Emit
) -> AsyncIterator[UserHooks]:
    """SEAM: to be replaced."""
    yield UserHooks()
