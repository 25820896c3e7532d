"""Which sessions are in the middle of a turn right now.

A log that stops in mid-turn looks the same whether its writer was killed or is still at work. A file lock
tells them apart, since the system drops it when its holder dies. It is only a hint, so failures are ignored.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path


class FileActivity:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, int] = {}

    def begin(self, session: str) -> None:
        if session in self._held:
            return
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._held[session] = os.open(self._folder / session, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._held[session], fcntl.LOCK_SH)

    def end(self, session: str) -> None:
        if (descriptor := self._held.pop(session, None)) is not None:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Fails if another writer needs the file.
                (self._folder / session).unlink()
            os.close(descriptor)

    def is_busy(self, session: str) -> bool:
        try:
            with open(self._folder / session, "r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        for session in list(self._held):
            self.end(session)


class OwnActivity:
    """For a store that no other process can open."""

    def __init__(self) -> None:
        self._busy: set[str] = set()

    def begin(self, session: str) -> None:
        self._busy.add(session)

    def end(self, session: str) -> None:
        self._busy.discard(session)

    def is_busy(self, session: str) -> bool:
        return session in self._busy

    def close(self) -> None:
        self._busy.clear()
