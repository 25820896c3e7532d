"""Running a job that must clean up after itself, even when a signal ends it."""

import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from bosal.cli import status
from bosal.cli.signals import Stops

T = TypeVar("T")


def until_stopped(job: Callable[[], Awaitable[T]]) -> T:
    """A signal cancels the job. Once that has unwound, the signal is raised again for `main` to report."""
    stops = Stops()

    async def run() -> list[T]:
        with stops.caught(), anyio.CancelScope() as scope:
            stops.action = scope.cancel
            return [await job()]
        return []

    results = anyio.run(run)
    for number in (each for each in status.STOP_SIGNALS if status.of_signal(each) == stops.status):
        signal.raise_signal(number)
    if not results:
        raise KeyboardInterrupt
    return results[0]
