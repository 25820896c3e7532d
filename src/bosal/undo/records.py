"""What a checkpoint is made of. These types are the stored format: a field is only ever added, last, with a default.

Paths and names are bytes, since they need not be text. Times are nanoseconds.
"""

import os
from typing import Literal

from msgspec import Struct

Kind = Literal["file", "link", "folder", "skipped"]

IGNORED = b"ignored"
LARGE = b"too large"
CREDENTIAL = b"credential"
REPOSITORY = b"a repository"
GIT_SETTING = b"git's settings and hooks"
UNREADABLE = b"unreadable"
SPECIAL = b"not a regular file"
OUTSIDE = b"outside the workspace"
OVER_LIMIT = b"beyond the checkpoint's limits"


class Node(Struct, frozen=True, array_like=True, gc=False):
    """What is at one path. Where nothing is, None stands in its place."""

    kind: Kind
    content: bytes = b""
    """The digest of a file or of a folder's listing, a link's target, or why the thing was skipped."""
    mode: int = 0
    size: int = 0
    mtime: int = 0
    ctime: int = 0
    inode: int = 0
    ignored: bool = False
    """A pattern matches it, and it was copied only because it is small."""

    @classmethod
    def of(cls, kind: Kind, content: bytes, status: os.stat_result) -> "Node":
        mode = status.st_mode & 0o7777
        return cls(kind, content, mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


Listing = dict[bytes, Node]


def skipped(node: Node | None) -> bool:
    return node is not None and node.kind == "skipped"


def is_folder(node: Node | None) -> bool:
    return node is not None and node.kind == "folder"


def same(one: Node | None, other: Node | None) -> bool:
    """Content decides where both are known. What is inside a folder counts for itself."""
    if one is None or other is None:
        return one is other
    if is_folder(one) or is_folder(other):
        return one.kind == other.kind and one.mode == other.mode
    if skipped(one) or skipped(other):
        return (one.size, one.mtime, one.ctime) == (other.size, other.mtime, other.ctime)
    return (one.kind, one.content) == (other.kind, other.content) and (one.kind == "link" or one.mode == other.mode)


class Change(Struct, frozen=True, array_like=True):
    before: Node | None
    after: Node | None
    doubt: str = ""
    """Why it may not be the agent's, or not the agent's alone."""


Changes = dict[bytes, Change]


class Step(Struct, frozen=True, array_like=True):
    """A call that can change files: a command, or a write, which has a step for each of its paths."""

    path: bytes = b""
    started: int = 0
    """Zero until it is allowed to run."""
    ended: int = 0
    """The last moment at which it was known to be running."""
    before: Node | None = None
    after: Node | None = None
    """None if the write failed or was cut short."""
    new_folders: tuple[bytes, ...] = ()
    disturbed: bool = False
    """The file changed while the call waited for approval."""
    removed: bool = False
    """The call worked, and left nothing at the path."""


class Checkpoint(Struct, frozen=True, array_like=True):
    root: bytes
    tree: bytes = b""
    """The digest of the root's listing before the turn. Empty if the folder is not scanned."""
    taken: int = 0
    head: str = ""
    """The commit that was checked out."""
    changes: Changes | None = None
    """None until the turn has ended."""
    remarks: tuple[str, ...] = ()
    """What undoing it will not cover."""
    repository: bytes = b""
    """The folder that held git's objects. Empty if there was none in working order."""
    git_settings: dict[bytes, Node] = {}
    """The stamps of its settings and hooks, by path. Dropped once the turn has ended."""
