"""A folder as a tree of listings, in which whatever has not changed is shared with the tree before.

A file is read again unless its size, inode and both timestamps are as they were, and it was already older
than the scan that saw them. Without that last rule, a second write within one clock tick would be missed.
By the same rule, a folder is not listed again, though each thing in it is still looked at.
"""

import os
import stat
import time
import zlib
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from bosal.core.secret_files import format_of
from bosal.undo import clock, disk, trees
from bosal.undo.records import CREDENTIAL, IGNORED, OVER_LIMIT, REPOSITORY, UNREADABLE, Listing, Node, is_folder
from bosal.undo.store import Scan, Store
from bosal.workspace.listing import Rules, inherited_rules, is_ignored, rules_in
from bosal.workspace.paths import Workspace, is_placeholder

_SMALL_BYTES = 1 << 20
_MOST_DEPTH = 100
_SAMPLED = 300
"""How many entries of an ignored folder, nearest first, are watched for a sign that it changed."""
_IGNORED_FILE_BYTES = 256 << 10
_IGNORED_BYTES = 32 << 20
_IGNORED_FILES = 1_000
_IGNORED_IN_A_FOLDER = 50
"""So that one folder of object files does not use up what local settings elsewhere need."""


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


class _Place(NamedTuple):
    """What holds inside a folder."""

    rules: Rules
    guarded: bool
    """Credentials lie somewhere below. Asking that of every file would take seconds."""
    depth: int = 0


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
        self._since = b""
        self._ignored: Counter[bytes] = Counter()
        self._ignored_files = self._ignored_room = 0

    def scan(self, since: bytes = b"") -> Scan:
        """`since` is the tree that this one will be compared with. Its folders stay covered, even if now ignored."""
        scope, root = self._scope, self._scope.workspace.root
        taken, self._last = clock.file_time(), self._store.last_scan(bytes(root))
        self.complete, self._entries, self._size = True, 0, 0
        self._room, self._deadline = scope.total_bytes // 2 - self._last.size, time.monotonic() + scope.seconds
        self._since, self._ignored, self._ignored_files = since, Counter(), 0
        self._ignored_room = min(_IGNORED_BYTES, scope.total_bytes // 16)
        guarded = scope.workspace.holds_credentials(root)
        tree = self._folder(bytes(root), self._last.tree, _Place(inherited_rules(root, root), guarded))
        self._known, self._found = self._found, {}
        scan = Scan(tree, taken, self._size)
        self._store.save_scan(bytes(root), scan)
        return scan

    def listing(self, name: bytes) -> Listing:
        return self._known.get(name) or self._store.listing(name)

    def _folder(self, path: bytes, old_name: bytes, place: _Place, *, same_names: bool = False) -> bytes:
        old = self.listing(old_name)
        new: Listing = {}
        names = old if same_names else self._names(path)
        self.complete &= len(names) < self._scope.entries
        self._entries += len(names)
        if b".gitignore" in names or b".git" in names:
            place = place._replace(rules=rules_in(os.fsdecode(path), place.rules))
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            for name, status in self._changed(folder, names, {} if place.guarded else old, new):
                inner = path + b"/" + name
                if not (status.st_mode & stat.S_ISVTX and is_placeholder(Path(os.fsdecode(inner)))):
                    new[name] = self._entry(folder, inner, name, status, old.get(name), place)
        finally:
            os.close(folder)
        name = old_name if old_name and new == old else self._store.put_listing(new)
        self._found[name] = new
        return name

    def _names(self, path: bytes) -> list[bytes]:
        with os.scandir(path) as found:
            return sorted([entry.name for entry in islice(found, self._scope.entries)])

    def _changed(
        self, folder: int, names: Iterable[bytes], old: Listing, new: Listing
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
                and not node.ignored  # These are counted anew.
                and (node.ctime < surely_trusted or clock.latest(node.ctime) < trusted)
            ):
                new[name] = node
                size += node.size
            else:
                rest.append((name, status))
        self._size += size
        return sorted(rest, key=lambda each: stat.S_ISDIR(each[1].st_mode))

    def _entry(
        self, folder: int, path: bytes, name: bytes, status: os.stat_result, old: Node | None, place: _Place
    ) -> Node:
        is_dir = stat.S_ISDIR(status.st_mode)
        if path in self._own or (place.guarded and self._scope.is_private(Path(os.fsdecode(path)))):
            return Node("skipped", CREDENTIAL) if is_dir else Node.of("skipped", CREDENTIAL, status)
        if is_dir:
            return Node("skipped", REPOSITORY) if name == b".git" else self._subfolder(path, status, old, place)
        # As in git, a file that is covered stays so when a pattern comes to match it.
        if old and old.kind == "file" and not old.ignored:
            return self._file(folder, name, status, old.size)
        if is_ignored(place.rules, os.fsdecode(path), False):
            return self._ignored_file(folder, path, status, old)
        return self._file(folder, name, status, 0)

    def _ignored_file(self, folder: int, path: bytes, status: os.stat_result, old: Node | None) -> Node:
        """Small ones are copied, since `.env` and local settings are what no repository can give back."""
        above, name = os.path.split(path)
        plain = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        has_room = (
            self._ignored[above] < _IGNORED_IN_A_FOLDER
            and self._ignored_files < _IGNORED_FILES
            and status.st_size <= self._ignored_room
        )
        if not (
            plain and status.st_size <= _IGNORED_FILE_BYTES and (has_room or format_of(os.fsdecode(name)) == "env")
        ):
            return Node.of("skipped", IGNORED, status)
        self._ignored[above] += 1
        self._ignored_files += 1
        self._ignored_room -= status.st_size
        if old is None or old.kind != "file":
            return structs.replace(self._file(folder, name, status, 0), ignored=True)
        as_it_was = structs.replace(Node.of("file", old.content, status), ignored=True) == old
        if as_it_was and clock.latest(old.ctime) < self._last.taken:
            self._size += old.size
            return old
        return structs.replace(self._file(folder, name, status, old.size), ignored=True)

    def _subfolder(self, path: bytes, status: os.stat_result, old: Node | None, place: _Place) -> Node:
        if self._is_spent() or place.depth >= _MOST_DEPTH:
            self.complete = False
            return Node("skipped", OVER_LIMIT)
        if (is_ignored(place.rules, os.fsdecode(path), True) or _ignores_itself(path)) and not self._was_covered(path):
            return self._sample(path, status)
        guarded = place.guarded and self._scope.workspace.holds_credentials(Path(os.fsdecode(path)))
        known = old.content if old and old.kind == "folder" else b""
        same_names = old == Node.of("folder", known, status) and clock.latest(status.st_ctime_ns) < self._last.taken
        try:
            tree = self._folder(path, known, _Place(place.rules, guarded, place.depth + 1), same_names=same_names)
        except OSError:
            return Node("skipped", UNREADABLE)
        return Node.of("folder", tree, status)

    def _was_covered(self, folder: bytes) -> bool:
        relative = folder.removeprefix(bytes(self._scope.workspace.root) + b"/")
        return is_folder(trees.find(self._listing_since, self._since, relative))

    def _listing_since(self, name: bytes) -> Listing:
        """Remembered, since each ignored folder asks for all that lie above it."""
        if name not in self._known:
            self._known[name] = self._store.listing(name)
        return self._known[name]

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

    def _sample(self, path: bytes, own: os.stat_result) -> Node:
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
        return Node("skipped", IGNORED, size=total, mtime=own.st_mtime_ns, inode=own.st_ino)


def _ignores_itself(folder: bytes) -> bool:
    """As the caches of pytest, mypy and ruff do, and virtual environments."""
    path = folder + b"/.gitignore"
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _IGNORED_FILE_BYTES:
            with open(path, "rb") as file:
                return {line.strip() for line in file if not line.startswith(b"#")} - {b""} == {b"*"}
    return False
