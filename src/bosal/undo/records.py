"""What a checkpoint is made of. These types are the stored format: a field is only ever added, last, with a default.

Paths and names are bytes, since they need not be text. Times are nanoseconds.
"""

import os
from typing import Literal

from msgspec import Struct

Kind = Literal["file", "link", "folder", "skipped"]

REGENERABLE = b"a tool makes it again"
BULK = b"ignored, and too much to copy"
LARGE = b"too large"
CREDENTIAL = b"credential"
REPOSITORY = b"a repository"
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
    """Git does not track it."""
    meaning: bytes = b""
    """A digest of what counts in it, where git can store one thing in several ways."""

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
    if one.meaning and other.meaning:
        return one.meaning == other.meaning
    return (one.kind, one.content) == (other.kind, other.content) and (one.kind == "link" or one.mode == other.mode)


class Change(Struct, frozen=True, array_like=True):
    before: Node | None
    after: Node | None
    doubt: str = ""
    """Why it may not be the agent's, or not the agent's alone."""
    repository: bytes = b""
    """The folder of git's that it lies in, if any."""

    @property
    def is_ignored(self) -> bool:
        return all(node.ignored for node in (self.before, self.after) if node)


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
    running: bool = False
    """It has started and not ended. If that is still so later, bosal was killed."""
    only_reads: bool = False
    """A command that cannot have changed anything."""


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
    """Only version 1 filled this in."""
    other_trees: dict[bytes, bytes] = {}
    """Like `tree`, for each added folder, and for a git folder that lies outside them all."""
    repositories: tuple[bytes, ...] = ()
    """All the folders of git's in those trees."""
    begun: int = 0
    """Unlike `taken`, by the exact clock."""
    torn: tuple[bytes, ...] = ()
    """Files that were being written when bosal was killed."""

    @property
    def trees(self) -> dict[bytes, bytes]:
        return ({self.root: self.tree} if self.tree else {}) | self.other_trees


class Call(Struct, frozen=True):
    """A step as other sessions see it."""

    path: bytes
    """The file that it wrote, or a folder in which it could write."""
    is_command: bool
    started: int
    ended: int
