"""Exit statuses."""

import signal

from bosal.core.entries import Outcome

FAILED = 1
USAGE = 2
OF_OUTCOME: dict[Outcome, int] = {"done": 0, "failed": FAILED, "limit": 3, "interrupted": 130}
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def of_signal(number: int) -> int:
    return 128 + number
