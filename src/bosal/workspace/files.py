"""Reading and replacing the user's files without disturbing anything else about them."""

import errno
import hashlib
import os
import re
import stat
from collections import Counter
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from bosal.core import encoding
from bosal.core.encoding import STRAY_BYTE, Encoding
from bosal.core.errors import ToolError
from bosal.core.text import clean, nearest
from bosal.workspace.paths import real
from bosal.workspace.processes import is_alive

MAX_FILE_BYTES = 32 << 20
"""In a refusal that a replay cannot repeat, since it has no window."""
AS_TEXT = "as text"
"""Stands for the digest of a notebook or a PDF, of which the model has seen the text but not the bytes."""
_DRAFT = re.compile(rb"\.bosal-([0-9a-f]{6})[0-9a-f]{6}\.tmp")


class TextFile(Struct, frozen=True):
    text: str
    encoding: Encoding
    digest: str

    @property
    def data(self) -> bytes:
        return self.encoding.encode(self.text)

    def encode(self, text: str, shown: str) -> bytes:
        """`text` in this file's encoding."""
        if text.count("\ufffd") > self.text.count("\ufffd") and clean(self.text) != self.text:
            raise ToolError(
                f"In {shown}, \ufffd stands for a byte that is not text, and writing it back would destroy that byte. "
                "Nothing was written. Use edit, and quote only text before or after it."
            )
        if re.search(STRAY_BYTE, self.text) and (new := _foreign(text) - _foreign(self.text)):
            added = next((each for each in new if not re.match(STRAY_BYTE, each)), "")
            harm = f"{added!r} might be stored wrongly" if added else "the change might cut one of its characters"
            raise ToolError(
                f"{shown} has bytes that are not {self.encoding.codec}, so {harm}. Nothing was written. Use ASCII, "
                "away from those bytes. Or ask the user to convert the file, or to name its encoding in bosal's "
                f'settings, as in: [encodings] "{os.path.basename(shown)}" = "gbk"'
            )
        try:
            # Some codecs have two spellings for a character, and would change one into the other.
            if self.encoding.codec == "utf-8" or digest(self.data) == self.digest:
                return self.encoding.encode(text)
            problem = "would not keep all its other bytes"
        except UnicodeEncodeError as error:
            problem = f"has no {error.object[error.start]!r}"
        cure = "Nothing was written. Use ASCII, or ask whether to convert the file."
        raise ToolError(f"{shown} is encoded as {self.encoding.codec}, which {problem}. {cure}")


def _foreign(text: str) -> Counter[str]:
    """What is not ASCII. In GBK or Shift-JIS, what looks like a letter after a stray byte is half of its character."""
    return Counter(match[0] for match in re.finditer(rf"{STRAY_BYTE}[@-~]?|[^\0-\x7f]", text))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def current_digest(path: Path) -> str | None:
    try:
        return digest(read_bytes(path, str(path)))
    except ToolError:
        return None


def read_bytes(path: Path, shown: str) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{shown} is a folder. Use find to list its files.")
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
            raise ToolError(f"{shown} is a device, pipe or socket, not a file. Use a shell command on it.")
        if status.st_size > MAX_FILE_BYTES:
            raise ToolError(
                f"{shown} is {status.st_size >> 20:,} MiB, over the limit of {MAX_FILE_BYTES >> 20} MiB. "
                "Use grep, or shell commands such as head and sed, on the part that you need."
            )
        return path.read_bytes()
    except FileNotFoundError as error:
        raise missing(path, shown) from error
    except OSError as error:
        raise ToolError(f"Cannot read {shown}: {error.strerror}. Check the path and its permissions.") from error


def missing(path: Path, shown: str) -> ToolError:
    return ToolError(f"{shown} does not exist.{_similar(path) or ' Use find to look for it.'}")


def unknown(shown: str, *, was_read: bool) -> ToolError:
    """The refusal to replace content that the model has not seen."""
    state = "has changed since you read it" if was_read else "exists, and you have not read it"
    return ToolError(f"{shown} {state}. Nothing was written. Read it, and keep what should stay.")


def _similar(path: Path) -> str:
    if "\ufffd" in path.name:
        return " Its name may hold bytes that are not text. Reach it in the shell, with * in their place."
    try:
        return nearest(path.name, os.listdir(path.parent)[:2000])
    except OSError:
        return ""


def load(path: Path, shown: str, unmarked: str = "utf-8") -> TextFile:
    return decode(read_bytes(path, shown), shown, unmarked)


def decode(data: bytes, shown: str, unmarked: str = "utf-8") -> TextFile:
    """`unmarked` is the encoding of a file with no byte order mark, from `Workspace.encoding_of`."""
    text = encoding.decode(data, unmarked)
    if text is None:
        raise ToolError(f"{shown} is a binary file of {len(data):,} bytes. Use shell commands such as file or xxd.")
    return TextFile(text, Encoding.of(data, unmarked), digest(data))


def save(path: Path, data: bytes, *, new_mode: int = 0o666, like: Path | None = None) -> None:
    """Replace a file's content in one step, so that a crash or a full disk leaves the old content whole.

    A link stays a link, and the mode, owner and group stay as they were. A new file takes them from `like`, if
    that is given. Raises OSError.
    """
    target = real(path)
    try:
        old = target.stat()
    except FileNotFoundError:
        target.parent.mkdir(parents=True, exist_ok=True)
        _swap_in(target, data, 0o600 if like else new_mode, None)
        if like:
            _take_after(like, target)
        return
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    # A new file cannot take over other hard links, someone else's ownership or a mount point.
    if old.st_nlink == 1:
        try:
            _swap_in(target, data, 0o600, old)
            return
        except OSError as error:
            if not isinstance(error, PermissionError) and error.errno != errno.EBUSY:
                raise
    _overwrite(target, data)


def _take_after(model: Path, target: Path) -> None:
    """As far as that is allowed: not every file system has modes, and only root can give a file away."""
    with suppress(OSError):
        status = model.stat()
        with suppress(PermissionError):
            os.chown(target, status.st_uid, status.st_gid)
        _copy_attributes(model, target)
        target.chmod(stat.S_IMODE(status.st_mode))


def _swap_in(target: Path, data: bytes, mode: int, old: os.stat_result | None) -> None:
    draft = target.with_name(draft_name())
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            if old:
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                _copy_attributes(target, draft)
                os.fsync(file.fileno())  # Or a power cut could leave neither version.
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_attributes(source: Path, draft: Path) -> None:
    """Access control lists and security labels live in extended attributes."""
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            for name in os.listxattr(source):
                os.setxattr(draft, name, os.getxattr(source, name))


def _overwrite(target: Path, data: bytes) -> None:
    with target.open("r+b") as file:
        # Grow first: if the disk is full, that fails before any old byte is gone.
        old_size = file.seek(0, os.SEEK_END)
        try:
            file.write(data[old_size:])
            file.flush()
        except OSError:
            os.ftruncate(file.fileno(), old_size)
            raise
        file.seek(0)
        file.write(data)
        file.truncate()


def draft_name() -> str:
    """A write fills this file and then swaps it in. It is named after its process, in case that is killed."""
    return f".bosal-{os.getpid():06x}{os.urandom(3).hex()}.tmp"


def is_draft(name: bytes) -> bool:
    return bool(_DRAFT.fullmatch(name))


def is_abandoned(name: bytes) -> bool:
    return bool((draft := _DRAFT.fullmatch(name)) and not is_alive(int(draft[1], 16)))
