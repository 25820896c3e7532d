"""Waiting for a command, and ending everything that it started.

Each command leads a session of its own. That is wider than its process group, which `timeout`, `make`
and job control all leave. Only a process that starts another session, as a daemon does, is let go;
under bubblewrap, that ends with the sandbox.
"""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import anyio

GRACE_SECONDS = 1.0


async def exit_status(process: subprocess.Popen[bytes]) -> int:
    try:
        descriptor = os.pidfd_open(process.pid)
    except (AttributeError, OSError):  # Not every system, container or build of Python has it.
        return await anyio.to_thread.run_sync(process.wait, limiter=anyio.CapacityLimiter(1))
    try:
        await anyio.wait_readable(descriptor)
    finally:
        os.close(descriptor)
    return process.wait()


def run_checked(
    argv: list[str], check: Callable[[], None], stdin: IO[bytes] | int = subprocess.DEVNULL
) -> subprocess.CompletedProcess[bytes]:
    """Blocks until the program is done, or until `check` raises, which kills it."""
    with subprocess.Popen(argv, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(timeout=0.1)
                    return subprocess.CompletedProcess(argv, process.returncode, output, errors)
                check()
        finally:
            process.kill()


def members(session: int) -> list[int]:
    found = []
    for pid in _pids():
        try:
            if os.getsid(pid) == session and not is_zombie(pid):
                found.append(pid)
        except OSError:
            continue
    return found


def _pids() -> list[int]:
    if os.path.exists("/proc/self"):
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [int(pid) for pid in subprocess.run(["ps", "-axo", "pid="], capture_output=True).stdout.split()]


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return not is_zombie(pid)


def is_zombie(pid: int, table: str = "/proc") -> bool:
    """In a container with no init, nothing ever clears these away."""
    try:
        return Path(f"{table}/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    except FileNotFoundError:
        return False


async def end_session(session: int, *, leader_follows: bool = False) -> None:
    """Ask, and then insist. Runs to its end even while the caller is being cancelled.

    `leader_follows` says that the leader only waits for its child, and should live to reap it.
    """
    with anyio.CancelScope(shield=True):
        _signal(session, signal.SIGTERM, leader_follows)
        with anyio.move_on_after(GRACE_SECONDS):
            while members(session):  # noqa: ASYNC110 - they are not our children, so nothing tells of their exit.
                await anyio.sleep(0.01)
        with anyio.move_on_after(GRACE_SECONDS):
            while _signal(session, signal.SIGKILL):  # noqa: ASYNC110
                await anyio.sleep(0.01)


def _signal(session: int, number: signal.Signals, spare_leader: bool = False) -> bool:
    pids = members(session)
    if spare_leader:
        pids = [pid for pid in pids if pid != session] or pids
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)
    return bool(pids)
