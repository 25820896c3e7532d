"""Stand-ins for guarded paths that do not exist, since a mount needs something to sit on.

They are empty folders, which git does not list, except where git itself would read them. Removing one lifts
its mount in every sandbox, so each user holds a shared lock, and only the last to leave removes it.
"""

import fcntl
import os
import stat
from contextlib import suppress
from pathlib import Path

from bosal.workspace.paths import is_placeholder

# Git fails on a folder with such a name. An empty config, or a pointer to the store itself, changes nothing.
_GIT_READS = ("commondir", "config", "config.worktree", ".inc")
_OWN_STORE = b"./\n"
# For after bosal is killed. It applies the test of `is_placeholder` to the paths on its input,
# and waits for each lock, because a dying process may close its pipes first.
SWEEP = r"""while IFS= read -r path; do
  [ -k "$path" ] && flock -w 1 "$path" find "$path" -maxdepth 0 \( -type d -o -size -4c \) -delete
done"""


class Placeholders:
    def __init__(self) -> None:
        self._locks: dict[Path, int] = {}

    def __contains__(self, path: Path) -> bool:
        return path in self._locks

    def hold(self, path: Path) -> Path | None:
        """What to mount on so that `path` cannot be made or changed. None if nothing could be made there anyway."""
        while not os.path.isdir(path.parent) or is_placeholder(path.parent):
            path = path.parent
        while not os.path.lexists(path) or (is_placeholder(path) and not self._holds(path)):
            try:
                _make(path)
                lock = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
            except FileNotFoundError:  # Its last user has just removed it.
                return self.hold(path)
            except OSError:
                # The owner of a read-only folder can make it writable again, so that is guarded instead.
                return path.parent if os.stat(path.parent).st_uid == os.getuid() else None
            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(lock, fcntl.LOCK_SH)
            if path in self._locks:
                os.close(self._locks[path])
            self._locks[path] = lock
        return path

    def _holds(self, path: Path) -> bool:
        try:
            return path in self._locks and os.path.samestat(os.fstat(self._locks[path]), os.lstat(path))
        except OSError:
            return False

    def release(self) -> None:
        for path, lock in self._locks.items():
            with suppress(OSError):
                if not _is_shared(lock):
                    _remove(path, lock)
            os.close(lock)
        self._locks.clear()


def _make(path: Path) -> None:
    with suppress(FileExistsError):
        if path.name.endswith(_GIT_READS) or "gitconfig" in path.name:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_ISVTX | 0o644), "wb") as file:
                file.write(_OWN_STORE if path.name == "commondir" else b"")
        else:
            path.mkdir(stat.S_ISVTX | 0o755)


def _is_shared(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _remove(path: Path, lock: int) -> None:
    if not is_placeholder(path):  # The user has put it to use, so it stays, as an ordinary one.
        os.fchmod(lock, stat.S_IMODE(os.fstat(lock).st_mode) & ~stat.S_ISVTX)
    elif path.is_dir():
        path.rmdir()
    else:
        path.unlink()
