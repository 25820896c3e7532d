"""Ending in good order when told to."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bosal.cli.status import STOP_SIGNALS, of_signal


class Stops:
    """Calls `action` on SIGINT, SIGTERM or a hang-up, and remembers the first."""

    def __init__(self) -> None:
        self.action: Callable[[], None] = lambda: None
        self.status: int | None = None

    def _received(self, number: int) -> None:
        self.status = self.status or of_signal(number)
        self.action()

    @contextmanager
    def caught(self) -> Iterator["Stops"]:
        loop = asyncio.get_running_loop()
        # `nohup` asks for a hang-up to be ignored, and that stands.
        numbers = [each for each in STOP_SIGNALS if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]
        for number in numbers:
            loop.add_signal_handler(number, self._received, number)
        try:
            yield self
        finally:
            for number in numbers:
                loop.remove_signal_handler(number)
