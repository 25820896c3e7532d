"""Noticing changes to guarded files that a mechanism could not prevent."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


class Tripwire:
    def __init__(self, guarded: Iterable[Path], unenforced: Iterable[Path]) -> None:
        """Of `guarded`, only the links are watched: no mechanism is relied on to hold those."""
        self._links = {path: os.readlink(path) for path in guarded if os.path.islink(path)}
        self._states = {path: _state(path) for path in unenforced if path not in self._links}

    def check(self) -> list[str]:
        """Puts links back, and says what happened."""
        changed = [path for path, state in self._states.items() if _state(path) != state]
        news = [f"{path} changed while a command ran. Check it: it can make programs run later." for path in changed]
        for link, target in self._links.items():
            if os.path.islink(link) and os.readlink(link) == target:
                continue
            aside = link.with_name(f"{link.name}.refused-{os.urandom(3).hex()}")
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


def _state(path: Path) -> dict[str, tuple[int, int, int]]:
    """Goes one level down, which is where hooks and settings are."""
    state = {}
    with suppress(OSError):
        for each in path.iterdir() if path.is_dir() else [path]:
            found = each.lstat()
            state[each.name] = (found.st_ino, found.st_size, found.st_ctime_ns)
    return state
