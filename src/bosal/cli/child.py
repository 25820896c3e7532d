"""Running another program in bosal's place: it gets the signals, and its exit status is bosal's.

`bosal acp` runs itself so, to end in good order after the SIGKILL that an editor may send to its agent's process group.
The child has a session of its own, learns of its parent's death from a pipe, and then stops as it would at any signal.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from subprocess import Popen

from bosal.cli.status import STOP_SIGNALS, of_signal

_VARIABLE = "BOSAL_TETHER"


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


def tether() -> int | None:
    """This end of the pipe, if this process is the child. No command of its own inherits the variable."""
    descriptor = os.environ.pop(_VARIABLE, "")
    return int(descriptor) if descriptor.isdecimal() else None


def run_tethered() -> int:
    """This same command line. Signals are passed on."""
    theirs, _ours = os.pipe()
    # Not a bare fork, after which macOS's keychain and proxy look-ups are unsafe. -P keeps the project off sys.path.
    argv = [sys.executable, "-P", "-m", "bosal", *sys.argv[1:]]
    environ = os.environ | {_VARIABLE: str(theirs)}
    return run_child(lambda: subprocess.Popen(argv, env=environ, pass_fds=[theirs], start_new_session=True))


def when_cut(descriptor: int, action: Callable[[], None]) -> None:
    import asyncio

    loop = asyncio.get_running_loop()

    def cut() -> None:
        loop.remove_reader(descriptor)
        action()

    loop.add_reader(descriptor, cut)
