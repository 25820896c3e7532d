"""Exports as files, and the size of folders."""

import codecs
import io
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from bosal.core.errors import BosalError, UsageError


def write_privately(path: Path, pieces: Iterable[bytes]) -> None:
    """Owner-only, and whole or not at all."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            with path.open("wb") as stream:
                stream.writelines(pieces)
            return
        real = path.resolve()
        descriptor, draft = tempfile.mkstemp(prefix=".bosal-", dir=real.parent)
        try:
            with open(descriptor, "wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, real)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise BosalError(f"Cannot write {path}: {error.strerror}.") from error


def lines_of(name: str) -> Iterator[bytes]:
    """A file's lines in UTF-8, or stdin's for `-`. PowerShell's `>` writes UTF-16."""
    try:
        with open(sys.stdin.fileno() if name == "-" else os.path.expanduser(name), "rb", closefd=name != "-") as file:
            wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            with io.TextIOWrapper(
                file, "utf-16" if wide else "utf-8", "replace" if wide else "surrogateescape"
            ) as text:
                yield from (line.encode(errors="surrogateescape") for line in text)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.") from error


def disk_use(folder: Path) -> int:
    """Links are not followed, and a file with several names counts once."""
    blocks = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                found = os.lstat(os.path.join(parent, name))
                blocks[found.st_dev, found.st_ino] = found.st_blocks
    return sum(blocks.values()) * 512
