"""What the three ways of confining a command have in common."""

import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from bosal.core.text import one_line
from bosal.shell.sandbox.layout import Layout

PROBE_SECONDS = 10


class Unavailable(Exception):
    """The mechanism does not work here. The text says why."""


class Mechanism(ABC):
    scratch = False
    """Whether it can enforce `scratch` access."""
    forks = False
    """Whether the prefix stays, to wait for the command."""

    @abstractmethod
    def prefix(self, layout: Layout, folder: str) -> list[str]:
        """What to put before a command line that starts in `folder`."""

    @abstractmethod
    def gaps(self, layout: Layout) -> list[str]:
        """What it cannot enforce, a sentence each."""

    def unheld(self, layout: Layout) -> tuple[Path, ...]:
        """The absent guarded paths that it does not keep from being made."""
        return ()

    def watched(self, layout: Layout) -> tuple[Path, ...]:
        """The guarded paths that a hostile program might change all the same."""
        return ()

    def probe(self, layout: Layout) -> None:
        """Confine a real command, or raise `Unavailable`."""
        attempt([*self.prefix(layout, "/"), "/bin/sh", "-c", ":"])

    def rest(self) -> None:  # noqa: B027 - most have nothing to tidy.
        """No command is running, though daemons may be."""

    def close(self) -> None:  # noqa: B027
        """End whatever still runs inside. It can be used again."""


def attempt(argv: list[str]) -> None:
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, env={}, cwd="/", timeout=PROBE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(one_line(str(error), 200)) from error
    if done.returncode:
        raise Unavailable(reason(done.stderr) or f"a trial command ended with status {done.returncode}")


def reason(stderr: bytes) -> str:
    return one_line(stderr.decode(errors="replace").strip().rpartition("\n")[2], 200).rstrip(".")
