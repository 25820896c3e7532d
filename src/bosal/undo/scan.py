"""Folders as trees of listings, in which whatever has not changed is shared with the tree before.

A file is read again unless its size, inode and both timestamps are as they were, and it was already older
than the scan that saw them. Without that last rule, a second write within one clock tick would be missed.
By the same rule, a folder is not listed again, though each thing in it is still looked at.

A folder that is not copied may hold files that git tracks. Those are listed beside it, under names such as
`build/release.sh`, so the folder itself stays one skipped thing of which nothing else is known.
"""

import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from bosal.undo import clock, disk
from bosal.undo.records import (
    BULK,
    CREDENTIAL,
    LARGE,
    OVER_LIMIT,
    REGENERABLE,
    UNREADABLE,
    Change,
    Listing,
    Node,
    is_folder,
    same,
    skipped,
)
from bosal.undo.scope import SMALL_BYTES, Checkout, Scope, ignores_itself, is_made_again, sample, weigh
from bosal.undo.store import Scan, Store
from bosal.workspace import files
from bosal.workspace.listing import Rules, inherited_rules, is_ignored, rules_in
from bosal.workspace.paths import git_root, is_placeholder

_MOST_DEPTH = 100
_SLASH = ord("/")
_GIT_FILE_BYTES = 32 << 20
"""Git never changes a pack, so keeping a larger one read-only costs nothing, and a copy would cost much."""
_SPARE_BYTES = 16 << 20
"""Left free on the disk, for the database's log and for the records that an undo must write."""
_COULD_BE_LOST = (BULK, LARGE, OVER_LIMIT, UNREADABLE)


Read = Callable[[bytes], Listing]


class Found(Struct):
    trees: dict[bytes, bytes] = {}
    """The digest of each scanned folder's listing."""
    repositories: list[bytes] = []
    unsaved: list[bytes] = []
    """Files and folders of which there is no copy, and that no tool would make again."""


class _Place(NamedTuple):
    """What holds inside a folder."""

    rules: Rules
    guarded: bool
    """Credentials lie somewhere below. Asking that of every file would take seconds."""
    most: int
    """The bytes of the largest file to copy."""
    then: bytes
    """Its listing in the tree that this one will be compared with."""
    checkout: Checkout | None
    in_git: bool = False
    ignored: bool = False
    depth: int = 0


class Scanner:
    def __init__(self, store: Store, scope: Scope) -> None:
        self.hurried = False
        """Set from any thread, so that no more is copied."""
        self._store = store
        self._scope = scope
        self._own = set(map(os.fsencode, scope.own))
        self._known: dict[bytes, Listing] = {}
        self._listed: dict[bytes, Listing] = {}
        self._checkout = cache(Checkout)
        self._is_comparing = False
        self._found = Found()
        self._last = Scan()
        self._room = self._entries = self._size = 0
        self._deadline = 0.0

    def scan(self, since: Mapping[bytes, bytes]) -> Found:
        """`since` has the trees that these will be compared with. The folders in those stay covered."""
        scope = self._scope
        lasts = {bytes(folder): self._store.last_scan(bytes(folder)) for folder in scope.folders}
        room = scope.total_bytes // 2 - sum(last.size for last in lasts.values())
        self._room = min(room, (shutil.disk_usage(self._store.path).free - _SPARE_BYTES) // 2)
        self._found, self._entries, self._deadline = Found(), 0, time.monotonic() + scope.seconds
        self._is_comparing = bool(since)
        for folder in scope.folders:
            path, taken = bytes(folder), clock.file_time()
            self._last, self._size = lasts[path], 0
            guarded = scope.workspace.holds_credentials(folder)
            checkout = self._checkout(bytes(top)) if (top := git_root(folder)) else None
            place = _Place(inherited_rules(folder, folder), guarded, scope.file_bytes, since.get(path, b""), checkout)
            if not os.path.isdir(path):
                continue
            place = self._in_git(place) if folder in scope.git_folders else place
            self._found.trees[path] = tree = self._folder(path, self._last.tree, self._names(path), place)
            self._store.save_scan(path, Scan(tree, taken, self._size))
        self._known, self._listed = self._listed, {}
        return self._found

    def listing(self, name: bytes) -> Listing:
        if name not in self._known:
            self._known[name] = self._store.listing(name)
        return self._known[name]

    def _folder(self, path: bytes, old_name: bytes, names: Collection[bytes], place: _Place) -> bytes:
        old = self.listing(old_name)
        new: Listing = {}
        self._entries += len(names)
        if place.in_git and b"HEAD" in names and (b"objects" in names or b"commondir" in names):
            self._found.repositories.append(path)
        elif not place.ignored and (b".gitignore" in names or b".git" in names):
            place = place._replace(rules=rules_in(os.fsdecode(path), place.rules))
        if b".git" in names:
            place = place._replace(checkout=self._checkout(path))
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        trusted = {} if place.guarded else old
        skips: Listing = {}
        try:
            for name, status in self._changed(folder, names, trusted, new):
                inner = path + b"/" + name
                if not _is_bosals_own(inner, name, status):
                    new[name] = node = self._entry(folder, inner, name, status, old.get(name), place)
                    if skipped(node):
                        skips[name] = node
            if tracked := self._tracked_in(path, skips, place):
                for name, _ in self._changed(folder, tracked, trusted, new):
                    if found := self._tracked_file(path + b"/" + name, old.get(name), place):
                        new[name] = found
                skips |= {name: new[name] for name in tracked if skipped(new.get(name))}
        finally:
            os.close(folder)
        if skips:
            self._found.unsaved += (path + b"/" + name for name in skips if skips[name].content in _COULD_BE_LOST)
        name = old_name if old_name and new == old else self._store.put_listing(new)
        self._listed[name] = new
        return name

    def _tracked_in(self, path: bytes, skips: Listing, place: _Place) -> list[bytes]:
        """The files to copy from below these entries of the folder at `path`."""
        if self._is_comparing:  # One that was only added to git meanwhile must not pass for a new file.
            return [name for name in self.listing(place.then) if _SLASH in name]
        if not (skips and place.checkout) or place.in_git:
            return []
        left_out = (name for name, node in skips.items() if node.content in (REGENERABLE, BULK))
        return [name + inner for name in left_out for inner in place.checkout.tracked_in(path + b"/" + name)]

    def _tracked_file(self, path: bytes, old: Node | None, above: _Place) -> Node | None:
        """Nothing has looked at the folders on the way, which may be links, or private."""
        place = above._replace(rules=(), guarded=True, most=self._scope.file_bytes, ignored=False)
        with suppress(OSError), disk.parent(path) as (folder, name):
            if not stat.S_ISDIR((status := os.lstat(name, dir_fd=folder)).st_mode):
                return self._entry(folder, path, name, status, old, place)
        return None

    def _names(self, path: bytes) -> list[bytes]:
        with os.scandir(path) as found:
            return sorted([entry.name for entry in found])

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
        untracked = place.ignored or is_ignored(place.rules, os.fsdecode(path), is_dir)
        try:
            if is_dir:
                node = self._subfolder(path, name, status, old, place, untracked)
            else:
                node = self._file(folder, name, status, old, place, untracked)
        except OSError:
            node = Node("skipped", UNREADABLE)
        return structs.replace(node, ignored=True) if untracked else node

    def _subfolder(
        self, path: bytes, name: bytes, status: os.stat_result, old: Node | None, above: _Place, untracked: bool
    ) -> Node:
        scope = self._scope
        known = old.content if old and old.kind == "folder" else b""
        is_as_it_was = old and known and (old.ctime, old.inode) == (status.st_ctime_ns, status.st_ino)
        same_names = is_as_it_was and clock.latest(status.st_ctime_ns) < self._last.taken
        then = self.listing(above.then).get(name)
        guarded = above.guarded and scope.workspace.holds_credentials(Path(os.fsdecode(path)))
        place = _Place(
            above.rules, guarded, above.most, listed(then), above.checkout, above.in_git, untracked, above.depth + 1
        )
        may_have_rules = not same_names or b".gitignore" in self.listing(known)
        if name == b".git":
            place = self._in_git(place)
        elif untracked or (may_have_rules and ignores_itself(path)):
            most = self._most_in(path, above)
            if isinstance(most, bytes) and not is_folder(then):
                return sample(path, most, status)
            place = place._replace(ignored=True, most=SMALL_BYTES if isinstance(most, bytes) else most)
        names = [each for each in self.listing(known) if _SLASH not in each] if same_names else self._names(path)
        is_late = time.monotonic() > self._deadline + scope.seconds
        if is_late or self._entries + len(names) > scope.entries or place.depth > _MOST_DEPTH:
            return Node("skipped", OVER_LIMIT)
        return Node.of("folder", self._folder(path, known, names, place), status)

    def _most_in(self, path: bytes, above: _Place) -> int | bytes:
        """The bytes of the largest file to copy from a folder that git does not track, or why none is copied."""
        if not above.in_git and is_made_again(path):
            return REGENERABLE
        is_weighed = path.endswith((b"/lfs/objects", b"/annex/objects")) if above.in_git else not above.ignored
        return weigh(path, above.most, self._scope.total_bytes // 4) if is_weighed else above.most

    def _in_git(self, place: _Place) -> _Place:
        return place._replace(rules=(), in_git=True, ignored=True, most=min(self._scope.file_bytes, _GIT_FILE_BYTES))

    def _file(
        self, folder: int, name: bytes, status: os.stat_result, old: Node | None, place: _Place, untracked: bool
    ) -> Node:
        scope, size = self._scope, status.st_size
        old_size = old.size if old and old.kind == "file" else 0
        if size <= scope.file_bytes:
            if size > place.most and not old_size:
                return Node.of("skipped", LARGE if place.in_git else BULK, status)
            # Data must leave room for the source files that come after it.
            reserve = scope.total_bytes // 8 if untracked or size > SMALL_BYTES else 0
            if self.hurried or time.monotonic() > self._deadline or size - old_size > max(0, self._room - reserve):
                return Node.of("skipped", OVER_LIMIT, status)
        node = disk.capture(folder, name, status, scope.file_bytes, self._store.put_parts)
        if node.kind == "file":
            self._room -= size - old_size
            self._size += size
        return node


def _is_bosals_own(path: bytes, name: bytes, status: os.stat_result) -> bool:
    """A placeholder of the sandbox's, or a draft. One that a killed bosal left is removed."""
    if files.is_abandoned(name):
        with suppress(OSError):
            os.unlink(path)
    return files.is_draft(name) or bool(status.st_mode & stat.S_ISVTX and is_placeholder(Path(os.fsdecode(path))))


def differences(read: Read, path: bytes, old: bytes, new: bytes) -> Iterator[tuple[bytes, Change]]:
    """Each path that differs between two listings of the folder at `path`. Equal folders are never opened."""
    if old == new:
        return
    befores, afters = read(old), read(new)
    for name in befores.keys() | afters.keys():
        before, after = befores.get(name), afters.get(name)
        if before == after:
            continue
        inner = path + b"/" + name
        if not same(before, after):
            yield inner, Change(before, after)
        # What a skipped folder holds is unknown, which is not the same as gone or new.
        if not skipped(before) and not skipped(after):
            yield from differences(read, inner, listed(before), listed(after))


def find(read: Read, tree: bytes, relative: bytes) -> Node | None:
    """What a tree has at a path, or the skipped folder that it lies in."""
    node: Node | None = Node("folder", tree)
    while relative and not skipped(node):
        listing = read(listed(node))
        if relative in listing:
            return listing[relative]
        name, _, relative = relative.partition(b"/")
        node = listing.get(name)
    return node


def listed(node: Node | None) -> bytes:
    return node.content if node and is_folder(node) else b""
