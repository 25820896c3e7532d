"""Running another program in bosal's place: it gets the signals, and its exit status is bosal's."""

import signal
from collections.abc import Callable
from subprocess import Popen

from bosal.cli.status import STOP_SIGNALS, of_signal


def run_child(start: Callable[[], Popen[bytes]], gets_itself: Callable[[int], bool] = lambda number: False) -> int:
    """A signal that comes while it starts is kept for it, since bosal would otherwise end and leave it running."""
    child: Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        elif not gets_itself(number):
            child.send_signal(number)

    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        child = start()
        for each in early:
            child.send_signal(each)
        code = child.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return code if code >= 0 else of_signal(-code)
