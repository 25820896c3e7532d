"""Looking at one path and putting it back, without ever following a link.

A path here is real when it is recorded. If a link has since taken the place of one of its folders, the path
counts as gone, and nothing is read or written through the link.
"""

import errno
import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from bosal.undo.records import LARGE, SPECIAL, UNREADABLE, Node
from bosal.workspace.files import draft_name

Keep = Callable[[Iterable[bytes]], bytes]
"""Takes a file's content in parts, and gives its digest."""
_PART_BYTES = 1 << 20

_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW | os.O_RDONLY
_ON_THE_WAY = _FOLDER | getattr(os, "O_PATH", 0)  # Passing through a folder needs no right to list it.
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


@contextmanager
def parent(path: bytes, *, making: bool = False) -> Iterator[tuple[int, bytes]]:
    """The folder that holds a path, and its name in there."""
    *names, last = path.split(b"/")[1:]
    folder = os.open("/", _ON_THE_WAY)
    try:
        for name in names:
            try:
                inner = os.open(name, _ON_THE_WAY, dir_fd=folder)
            except FileNotFoundError:
                if not making:
                    raise
                os.mkdir(name, dir_fd=folder)
                inner = os.open(name, _ON_THE_WAY, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder, last
    finally:
        os.close(folder)


def capture(folder: int, name: bytes, status: os.stat_result, most: int, keep: Keep) -> Node:
    """What `status` describes. A file is read only if it has at most `most` bytes."""
    if stat.S_ISDIR(status.st_mode):
        return Node.of("folder", b"", status)
    try:
        if stat.S_ISLNK(status.st_mode):
            return Node.of("link", os.readlink(name, dir_fd=folder), status)
        if not stat.S_ISREG(status.st_mode):
            return Node.of("skipped", SPECIAL, status)
        if status.st_size > most:
            return Node.of("skipped", LARGE, status)
        return Node.of("file", keep(_parts(folder, name, status.st_size, most)), status)
    except OSError as error:
        return Node.of("skipped", LARGE if error.errno == errno.EFBIG else UNREADABLE, status)


def _parts(folder: int, name: bytes, size: int, most: int) -> Iterator[bytes]:
    """It may have grown, or become a pipe, since it was measured."""
    file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        while part := os.read(file, min(size + io.DEFAULT_BUFFER_SIZE, _PART_BYTES)):
            if (most := most - len(part)) < 0:
                raise OSError(errno.EFBIG, LARGE.decode())
            yield part
    finally:
        os.close(file)


def look(path: bytes, most: int, keep: Keep) -> Node | None:
    try:
        with parent(path) as (folder, name):
            return capture(folder, name, os.lstat(name, dir_fd=folder), most, keep)
    except OSError as error:
        return None if error.errno in _GONE else Node("skipped", UNREADABLE)


def changed_at(path: bytes) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0


def remove(path: bytes, node: Node) -> None:
    """A folder must be empty. Raises OSError."""
    with parent(path) as (folder, name), _writable(folder):
        (os.rmdir if node.kind == "folder" else os.unlink)(name, dir_fd=folder)


def put(path: bytes, node: Node, parts: Iterable[bytes]) -> None:
    """A file or link takes the place of another in one step. A folder gets its mode later. Raises OSError."""
    with parent(path, making=True) as (folder, name), _writable(folder):
        if node.kind == "folder":
            os.mkdir(name, node.mode | 0o700, dir_fd=folder)
            _hand_over(folder, name, name=b".")
            return
        draft = draft_name().encode()
        try:
            if node.kind == "link":
                os.symlink(node.content, draft, dir_fd=folder)
                _hand_over(folder, draft, name)
            else:
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
                    file.writelines(parts)
                    file.flush()
                    _hand_over(folder, draft, name)
                    os.fchmod(file.fileno(), node.mode)
            if not _copied_in_place(folder, draft, name, node):
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(OSError):
                os.unlink(draft, dir_fd=folder)


def _copied_in_place(folder: int, draft: bytes, name: bytes, node: Node) -> bool:
    """A file that was changed under all its names must come back under them all."""
    try:
        found = os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return False
    if node.kind != "file" or not stat.S_ISREG(found.st_mode) or found.st_ino != node.inode or found.st_nlink == 1:
        return False
    with open(os.open(name, os.O_WRONLY | os.O_NOFOLLOW, dir_fd=folder), "wb") as file:
        file.writelines(_parts(folder, draft, node.size, node.size))
        file.truncate()
        os.fchmod(file.fileno(), node.mode)
    return True


def set_folder_mode(path: bytes, mode: int) -> None:
    with parent(path) as (folder, name):
        inner = os.open(name, _FOLDER, dir_fd=folder)
        try:
            os.fchmod(inner, mode)
        finally:
            os.close(inner)


def _hand_over(folder: int, made: bytes, name: bytes) -> None:
    """Where it is allowed, what was made gets the owner of what it replaces, or else of its folder."""
    with suppress(OSError):
        try:
            model = os.lstat(name, dir_fd=folder)
        except FileNotFoundError:
            model = os.fstat(folder)
        os.chown(made, model.st_uid, model.st_gid, dir_fd=folder, follow_symlinks=False)


@contextmanager
def _writable(folder: int) -> Iterator[None]:
    """A read-only folder is opened for the moment, as the command that changed it must have done."""
    mode = stat.S_IMODE(os.fstat(folder).st_mode)
    if mode & stat.S_IWUSR:
        yield
        return
    os.chmod(".", mode | stat.S_IWUSR, dir_fd=folder)
    try:
        yield
    finally:
        os.chmod(".", mode, dir_fd=folder)
