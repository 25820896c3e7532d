"""Finding the files on disk that hold secrets, as they appear and change."""

import os
import stat
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bosal.secrets.files import MOST_BYTES, format_of, holds_secrets
from bosal.workspace.paths import above, git_root, is_regenerable, real

MOST_FOLDERS = 20_000
MOST_ENTRIES = 300_000
_MOST_IN_A_FOLDER = 20_000
_HISTORY = (".git", ".hg", ".svn", ".jj")
_CLOCK_STEP_NS = 2_000_000_000
"""The coarsest that file systems have. What changed less long ago can change again and keep its time."""

Version = tuple[int, int] | None


def is_secret_file(name: Path) -> bool:
    """By its name, and by its content, which may lie behind a link."""
    if not format_of(str(name)):
        return False
    try:
        status = os.stat(name)
        return stat.S_ISREG(status.st_mode) and (
            status.st_size > MOST_BYTES or holds_secrets(str(name), name.read_bytes())
        )
    except (OSError, ValueError):
        return os.path.isfile(name)


def _version(status: os.stat_result) -> Version:
    is_settled = abs(time.time_ns() - status.st_ctime_ns) > _CLOCK_STEP_NS
    return (status.st_ctime_ns, status.st_size) if is_settled else None


class _Listing(NamedTuple):
    version: Version
    size: int
    folders: list[str]


class SecretFiles:
    """Hands each new version of such a file to `learn`. A folder is listed again only once it has changed."""

    def __init__(self, root: Path, added: Sequence[str], learn: Callable[[str, bytes], None]) -> None:
        self._root = root
        self._added = added
        self._learn = learn
        self._files: dict[str, Version] = {}
        self._listings: dict[str, _Listing] = {}
        self._lock = threading.Lock()

    def look_near(self, named: Iterable[str] = ()) -> None:
        """At the files found so far, those `named`, and those right in the workspace's folders or above them."""
        with self._lock:
            self._files |= {path: None for path in named if path not in self._files and format_of(path)}
            for folder in self._starts():
                self._list(folder)
            self._read_changed()

    def look_everywhere(self) -> None:
        """The workspace and then the repository around it, each from the top down, for as far as the limits allow."""
        with self._lock:
            seen: set[str] = set()
            entries = 0
            for start in self._starts():
                waiting = deque([start])
                while waiting and len(seen) < MOST_FOLDERS and entries < MOST_ENTRIES:
                    if (folder := waiting.popleft()) not in seen and (listing := self._list(folder)):
                        seen.add(folder)
                        entries += listing.size
                        waiting += listing.folders
            self._read_changed()

    def _starts(self) -> list[str]:
        top = git_root(self._root) or self._root
        added = (real(self._root / os.path.expanduser(each)) for each in self._added)
        around = above(self._root)[: len(self._root.parts) - len(top.parts)]
        return [*map(str, (self._root, *added, *around))]

    def _list(self, folder: str) -> _Listing | None:
        try:
            status, known = os.stat(folder), self._listings.get(folder)
            if known and known.version == (status.st_ctime_ns, status.st_size):
                return known
            version = _version(status)
            with os.scandir(folder) as scan:
                entries = {entry.name: entry for entry in islice(scan, _MOST_IN_A_FOLDER)}
            folders = []
            for name, entry in entries.items():
                if not entry.is_dir(follow_symlinks=False):
                    if format_of(entry.path):
                        self._files.setdefault(entry.path, None)
                elif name not in _HISTORY:
                    folders.append(entry.path)
        except OSError:
            return None
        # The keys in installed packages are published samples, but a virtual environment has its `pip.conf` on top.
        is_installed = is_regenerable(folder, entries) and folder != str(self._root)
        self._listings[folder] = _Listing(version, len(entries), [] if is_installed else folders)
        return self._listings[folder]

    def _read_changed(self) -> None:
        for path, known in list(self._files.items()):
            try:
                status = os.stat(path)
                version = _version(status)
                # Password managers serve `.env` as a pipe, which would wait for the user.
                if stat.S_ISREG(status.st_mode) and status.st_size <= MOST_BYTES and not (known and known == version):
                    self._learn(path, Path(path).read_bytes())
                    self._files[path] = version
            except FileNotFoundError:
                if not os.path.islink(path):  # A link's target can come back with no change to the link's folder.
                    del self._files[path]
            except (OSError, ValueError):
                continue
