"""What the slow steps share: saying how far they are, and taking turns with another bosal."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

Progress = Callable[[str, int, int | None], None]
"""Takes a label, the bytes done and the total. A step that has no measure reports 0 of None."""

POLL_SECONDS = 0.05


@asynccontextmanager
async def exclusive(target: Path, progress: Progress) -> AsyncIterator[None]:
    """Hold the right to make `target`. The system frees the lock if its holder dies."""
    from filelock import FileLock, Timeout

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{target}.lock")
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress(f"Waiting for another bosal to fetch {target.name}", 0, None)
            await anyio.sleep(POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()
