"""What bubblewrap mounts over a denied path: files that look the same to git, and cannot be opened.

A folder can still be listed, since test runners and build tools give up at one that cannot.
"""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MOST_UNTRACKED = 200


def stand_in(path: Path, tracked: Iterable[Path], props: Path) -> Path:
    """Made in `props`, unless an earlier command's is still true."""
    looks = {}
    for each in (path, *islice(_contents(path), _MOST_UNTRACKED), *tracked):
        with suppress(OSError):
            found = os.lstat(each)
            is_folder = stat.S_ISDIR(found.st_mode)
            name = str(each)[len(str(path)) :]
            looks[name] = (stat.S_IFDIR, 0, 0) if is_folder else (found.st_mode, found.st_size, found.st_mtime_ns)
    made = props / hashlib.sha256(ascii(looks).encode()).hexdigest()[:32]
    if not os.path.lexists(made):
        draft = props / os.urandom(8).hex()  # One that a full disk cut short would show files as deleted.
        for name, (mode, size, changed) in looks.items():
            _imitate(Path(f"{draft}{name}"), mode, size, changed)
        draft.rename(made)
    return made


def _imitate(path: Path, mode: int, size: int, changed: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISDIR(mode):
        path.mkdir(exist_ok=True)
    elif stat.S_ISLNK(mode):
        path.symlink_to(("?/" * size)[:size])
    else:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode & stat.S_IXUSR), "wb") as file:
            file.truncate(size)
    os.utime(path, ns=(changed, changed), follow_symlinks=False)


def _contents(path: Path) -> Iterator[Path]:
    """The nearest first."""
    waiting = [str(path)]
    for folder in waiting:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                yield Path(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
