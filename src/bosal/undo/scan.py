"""A folder as a tree of listings, in which whatever has not changed is shared with the tree before.

A file is read again unless its size, inode and both timestamps are as they were, and it was already older
than the scan that saw them. Without that last rule, a second write within one clock tick would be missed.
"""

import os
import stat
import time
import zlib
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct, msgpack

from bosal.undo import clock, disk
from bosal.undo.records import CREDENTIAL, IGNORED, OVER_LIMIT, REPOSITORY, UNREADABLE, Listing, Node
from bosal.undo.store import Scan, Store
from bosal.workspace.listing import _ignored, _inherited, _Rules, _rules_in
from bosal.workspace.paths import Workspace, is_placeholder

_SMALL_BYTES = 1 << 20
_MOST_DEPTH = 100
_SAMPLED = 300
"""How many entries of an ignored folder, nearest first, are watched for a sign that it changed."""


class Scope(Struct, frozen=True):
    """What checkpoints may copy."""

    workspace: Workspace
    own: tuple[Path, ...]
    """bosal's folders."""
    file_bytes: int
    total_bytes: int
    entries: int = 150_000
    seconds: float = 10.0
    """For copying. Listing may take as long again."""

    def is_private(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.own) or self.workspace.is_credential(path)


class Scanner:
    def __init__(self, store: Store, scope: Scope) -> None:
        self.complete = True
        """The last scan stayed within its limits."""
        self.hurried = False
        """Set from any thread, so that no more is copied."""
        self._store = store
        self._scope = scope
        self._own = set(map(os.fsencode, scope.own))
        self._known: dict[bytes, Listing] = {}
        self._found: dict[bytes, Listing] = {}
        self._last = Scan()
        self._room = self._entries = self._size = 0
        self._deadline = 0.0

    def scan(self) -> Scan:
        scope, root = self._scope, self._scope.workspace.root
        taken, self._last = clock.file_time(), self._store.last_scan(bytes(root))
        self.complete, self._entries, self._size = True, 0, 0
        self._room, self._deadline = scope.total_bytes // 2 - self._last.size, time.monotonic() + scope.seconds
        guarded = scope.workspace.holds_credentials(root)
        tree = self._folder(bytes(root), self._last.tree, _inherited(root, root), guarded, 0)
        self._known, self._found = self._found, {}
        scan = Scan(tree, taken, self._size)
        self._store.save_scan(bytes(root), scan)
        return scan

    def listing(self, name: bytes) -> Listing:
        return self._known.get(name) or self._store.listing(name)

    def _folder(self, path: bytes, old_name: bytes, rules: _Rules, guarded: bool, depth: int) -> bytes:
        """`guarded` says that credentials lie somewhere below. Asking of every file would take seconds."""
        old = self.listing(old_name)
        new: Listing = {}
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            with os.scandir(path) as found:
                names = sorted([entry.name for entry in islice(found, self._scope.entries)])
            self.complete &= len(names) < self._scope.entries
            self._entries += len(names)
            if b".gitignore" in names or b".git" in names:
                rules = _rules_in(os.fsdecode(path), rules)
            for name, status in self._changed(folder, names, {} if guarded else old, new):
                if status.st_mode & stat.S_ISVTX and is_placeholder(Path(os.fsdecode(path + b"/" + name))):
                    continue
                new[name] = self._entry(folder, path, name, status, old.get(name), rules, guarded, depth)
        finally:
            os.close(folder)
        name = old_name if old_name and new == old else self._store.put(msgpack.encode(dict(sorted(new.items()))))
        self._found[name] = new
        return name

    def _changed(
        self, folder: int, names: list[bytes], old: Listing, new: Listing
    ) -> list[tuple[bytes, os.stat_result]]:
        """Carry over the files that are as they were, and give the rest. Nearly all of a scan's time goes here."""
        lstat, trusted, size, rest = os.lstat, self._last.taken, 0, []
        surely_trusted = trusted - clock.LONGEST_TICK
        for name in names:
            try:
                status = lstat(name, dir_fd=folder)
            except OSError:
                continue
            node = old.get(name)
            if (
                node is not None
                and node.ctime == status.st_ctime_ns
                and node.mtime == status.st_mtime_ns
                and node.size == status.st_size
                and node.inode == status.st_ino
                and node.kind == "file"
                and (node.ctime < surely_trusted or clock.latest(node.ctime) < trusted)
            ):
                new[name] = node
                size += node.size
            else:
                rest.append((name, status))
        self._size += size
        return sorted(rest, key=lambda each: stat.S_ISDIR(each[1].st_mode))

    def _entry(
        self,
        folder: int,
        parent: bytes,
        name: bytes,
        status: os.stat_result,
        old: Node | None,
        rules: _Rules,
        guarded: bool,
        depth: int,
    ) -> Node:
        path, is_folder = parent + b"/" + name, stat.S_ISDIR(status.st_mode)
        if path in self._own or (guarded and self._scope.is_private(Path(os.fsdecode(path)))):
            return Node("skipped", CREDENTIAL) if is_folder else Node.of("skipped", CREDENTIAL, status)
        if name == b".git" and is_folder:
            return Node("skipped", REPOSITORY)
        if is_folder and (self._is_spent() or depth >= _MOST_DEPTH):
            self.complete = False
            return Node("skipped", OVER_LIMIT)
        # As in git, a file that is covered stays so when a pattern comes to match it.
        covered = old is not None and old.kind == "file" and not is_folder
        if rules and not covered and _ignored(rules, os.fsdecode(path), is_folder):
            return self._sample(path) if is_folder else Node.of("skipped", IGNORED, status)
        if not is_folder:
            return self._file(folder, name, status, old.size if old and covered else 0)
        guarded = guarded and self._scope.workspace.holds_credentials(Path(os.fsdecode(path)))
        try:
            tree = self._folder(path, old.content if old and old.kind == "folder" else b"", rules, guarded, depth + 1)
        except OSError:
            return Node("skipped", UNREADABLE)
        return Node("folder", tree, stat.S_IMODE(status.st_mode))

    def _is_spent(self) -> bool:
        return self._entries >= self._scope.entries or time.monotonic() > self._deadline + self._scope.seconds

    def _file(self, folder: int, name: bytes, status: os.stat_result, old_size: int) -> Node:
        growth = status.st_size - old_size
        # Data files must leave room for the source files that come after them.
        reserve = self._scope.total_bytes // 8 if status.st_size > _SMALL_BYTES else 0
        late = self.hurried or time.monotonic() > self._deadline
        if status.st_size <= self._scope.file_bytes and (late or growth > max(0, self._room - reserve)):
            self.complete = False
            return Node.of("skipped", OVER_LIMIT, status)
        node = disk.capture(folder, name, status, self._scope.file_bytes, self._store.put)
        if node.kind == "file":
            self._room -= growth
            self._size += node.size
        return node

    def _sample(self, path: bytes) -> Node:
        """An ignored folder, with a sum of its first entries' stamps in place of a size."""
        folders, left, total = deque([path]), _SAMPLED, 0
        while folders and left:
            with suppress(OSError), os.scandir(folders.popleft()) as found:
                for entry in islice(found, left):
                    left -= 1
                    status = entry.stat(follow_symlinks=False)
                    total += zlib.crc32(b"%b %d %d" % (entry.name, status.st_size, status.st_ctime_ns))
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(entry.path)
        return Node("skipped", IGNORED, size=total)
