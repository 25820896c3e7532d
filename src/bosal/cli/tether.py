"""Ending in good order after SIGKILL, which an editor may send to its agent's whole process group.

The process that was started only waits. The work is done by a child in a session of its own, which learns of its
parent's death from a pipe, and then ends its commands and servers as it would at any other stop.
"""

import os
import subprocess
import sys
from collections.abc import Callable

from bosal.cli.child import run_child

_VARIABLE = "BOSAL_TETHER"


def taken() -> int | None:
    """This end of the pipe, if this process is the child. No command of its own inherits the variable."""
    descriptor = os.environ.pop(_VARIABLE, "")
    return int(descriptor) if descriptor.isdecimal() else None


def run_as_child() -> int:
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
