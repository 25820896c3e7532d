"""How much to copy of a folder that git ignores, which may hold a cache, a build or the only copy of some data."""

import os
import re
import stat
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from bosal.undo.records import BULK, REGENERABLE, Node
from bosal.workspace.paths import MARKERS, is_regenerable

SMALL_BYTES = 1 << 20
_MOST_ENTRIES = 10_000
_MOST_LEFT_OUT = 100
_SAMPLED = 300
_BUILD = re.compile(rb".*/([._]?build([._-].*)?|cmake-build-.*|dist|target|obj)")
_BUILD_BYTES = 32 << 20
"""People keep things of their own in folders with those names too, so a small one is copied."""
_ENVIRONMENT = {"pyvenv.cfg", "bin", "etc", "include", "lib", "lib64", "share", "CACHEDIR.TAG", ".gitignore", ".lock"}


def by_itself(folder: bytes) -> bool:
    """As the caches of pytest, mypy and ruff do, and virtual environments."""
    path = folder + b"/.gitignore"
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= SMALL_BYTES:
            with open(path, "rb") as file:
                return {line.strip() for line in file if not line.startswith(b"#")} - {b""} == {b"*"}
    return False


def is_made_again(folder: bytes) -> bool:
    """Where an environment was made among other things, as by `python -m venv .`, only its packages count."""
    path, (above, name) = os.fsdecode(folder), os.path.split(folder)
    if name == b"lib" and os.path.lexists(above + b"/pyvenv.cfg"):
        return True
    if os.path.lexists(folder + b"/pyvenv.cfg"):
        with suppress(OSError):
            return _ENVIRONMENT.issuperset(os.listdir(path))
    return is_regenerable(path, [each for each in MARKERS if os.path.lexists(f"{path}/{each}")])


def weigh(folder: bytes, most: int, room: int) -> int | bytes:
    """The bytes of the largest file to copy, so that the folder fits in `room`; or why none of it is copied."""
    is_build = _BUILD.fullmatch(folder)
    small = large = left_out = 0
    for number, (_, status) in enumerate(_below(folder)):
        if status.st_size <= SMALL_BYTES:
            small += status.st_size
        else:
            large += status.st_size if status.st_size <= most or is_build else 0
            left_out += 1
        if is_build and (number >= _MOST_ENTRIES or small + large > min(room, _BUILD_BYTES)):
            return REGENERABLE
        if number >= _MOST_ENTRIES or small > room or (small + large > room and left_out > _MOST_LEFT_OUT):
            return BULK
    return most if small + large <= room else min(most, SMALL_BYTES)


def sample(folder: bytes, reason: bytes, own: os.stat_result) -> Node:
    """A folder that is not copied, with a sum of its first entries' stamps in place of a size, to show a change."""
    found = islice(_below(folder), _SAMPLED)
    total = sum(zlib.crc32(b"%b %d %d" % (name, each.st_size, each.st_ctime_ns)) for name, each in found)
    return Node("skipped", reason, size=total, mtime=own.st_mtime_ns, inode=own.st_ino)


def _below(folder: bytes) -> Iterator[tuple[bytes, os.stat_result]]:
    """The nearest first, and nothing from inside the folders that a tool makes again."""
    folders = deque([folder])
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as found:
            for entry in found:
                status = entry.stat(follow_symlinks=False)
                yield entry.name, status
                if stat.S_ISDIR(status.st_mode) and not is_made_again(entry.path):
                    folders.append(entry.path)
