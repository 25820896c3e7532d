"""Noticing changes to guarded files that a mechanism could not prevent."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MOST_WATCHED = 1_000  # For each guard, twice a command.


class Tripwire:
    def __init__(self, guarded: Iterable[Path], watched: Iterable[Path]) -> None:
        """Of `guarded`, only the links are watched: no mechanism is relied on to hold those."""
        self._links = {path: os.readlink(path) for path in guarded if os.path.islink(path)}
        self._states = {path: _state(path) for path in watched if path not in self._links}

    def check(self) -> list[str]:
        """Puts links back, and says what happened."""
        changed = [path for path, state in self._states.items() if _state(path) != state]
        news = [f"{path} changed while a command ran. Check it: it can make programs run later." for path in changed]
        for link, target in self._links.items():
            if os.path.islink(link) and os.readlink(link) == target:
                continue
            aside = aside_of(link)
            try:
                with suppress(FileNotFoundError):
                    link.rename(aside)
                link.symlink_to(target)
            except OSError as error:
                news.append(f"The guarded link {link} was changed, and could not be put back: {error.strerror}.")
            else:
                kept = f" What took its place is now {aside.name}." if os.path.lexists(aside) else ""
                news.append(f"The guarded link {link} was changed while a command ran, and was put back.{kept}")
        return news


def aside_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.refused-{os.urandom(3).hex()}")


def _state(guard: Path) -> dict[Path, tuple[int, int, int]]:
    state = {}
    for path in islice(_contents(guard), _MOST_WATCHED):
        with suppress(OSError):
            found = path.lstat()
            state[path] = (found.st_ino, found.st_size, found.st_ctime_ns)
    return state


def _contents(guard: Path) -> Iterator[Path]:
    """The nearest first, which is where hooks and settings are, and in the same order each time."""
    if not os.path.isdir(guard):
        yield guard
        return
    waiting = [guard]
    for folder in waiting:
        with suppress(OSError):
            for path in sorted(folder.iterdir()):
                if path.parts[-2:] == (".claude", "worktrees"):  # Whole checkouts, where other sessions work.
                    continue
                yield path
                if stat.S_ISDIR(path.lstat().st_mode):
                    waiting.append(path)
