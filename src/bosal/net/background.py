"""Tasks that serve a connection for as long as it is in use."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio
from anyio.abc import TaskGroup

from bosal.core.errors import lone_error


@contextmanager
def ungrouped() -> Iterator[None]:
    """A task group wraps whatever passes through it, where a caller expects their own exception back."""
    try:
        yield
    except BaseExceptionGroup as group:
        error = lone_error(group)
        raise error from error.__cause__


@asynccontextmanager
async def background() -> AsyncIterator[TaskGroup]:
    """Leaving the block cancels them."""
    with ungrouped():
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
