"""Git's folders are scanned as files, but go back by what they mean. Git is not run, since it obeys its config.

- A ref is one value, whether it lies in a file of its own or in `packed-refs`.
- The index is what it stages, not the timestamps that `git status` refreshes.
- An object is never removed, since a later commit may need it. Nor is a reflog cut back.
- What is checked out goes back whole or not at all.
"""

import hashlib
import os
import re
import struct
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from bosal.undo import disk
from bosal.undo.blame import UNEXPLAINED
from bosal.undo.plan import Item
from bosal.undo.records import REPOSITORY, Change, Changes, Node, is_folder, same
from bosal.undo.store import Store
from bosal.workspace.guards import git_folders

ELSEWHERE = "belongs to another worktree"
CHECKOUT_MOVED = "goes with a branch or index that is in doubt"
_SCRATCH = re.compile(rb".*\.lock|objects/(.*/)?tmp_.*|FETCH_HEAD|COMMIT_EDITMSG|gc\.(log|pid)|fsmonitor.*|info/refs")
_OBJECTS = re.compile(rb"((lfs|annex)/)?objects(/.*)?|sharedindex\..*")
_CHECKOUT = re.compile(rb"HEAD|index|refs/heads/.*|reftable/.*")
_TOLD = (b"refs/", b"hooks/", b"config")
_SHARED = re.compile(rb"(refs|logs/refs|hooks|info)(/.*)?|config|packed-refs")
_PACKED = re.compile(rb"^([0-9a-f]+) (refs/.*)\n(?:\^.*\n)?", re.MULTILINE)
_MODE, _OBJECT, _FLAGS, _EXTENDED = 24, 40, 60, 0x40
"""Where things lie in an entry of the index, and the flag that makes it two bytes longer."""


def head(folder: Path) -> str:
    """The commit that is checked out. Empty outside a repository, and before the first commit."""
    if not (stores := git_folders(folder)):
        return ""
    value, shared = _read(bytes(stores[0] / "HEAD")), bytes(stores[-1])
    if (ref := value.removeprefix(b"ref: ")) != value:
        value = _read(shared + b"/" + ref) or _packed_now(shared).get(ref, b"")
    return value.decode(errors="replace")


def shared_folder(folder: Path) -> bytes:
    """The one with the objects, which all worktrees share. Empty outside a repository."""
    return bytes(stores[-1]) if (stores := git_folders(folder)) else b""


def interpret(changes: Changes, before: Collection[bytes], after: Collection[bytes], store: Store) -> Changes:
    """`before` and `after` are the git folders that the two scans met."""
    nearest_first = sorted({*before, *after}, key=len, reverse=True)
    # A worktree holds no objects, so its record goes when its files do.
    covered = {*before, *(each for each in after if _read(each + b"/gitdir") in changes)}
    found: Changes = {}
    for path, change in changes.items():
        folder = next((each for each in nearest_first if (path + b"/").startswith(each + b"/")), b"")
        if not folder:
            found[path] = change
        elif folder not in covered:  # Whatever was committed there since would go with it.
            found[folder] = Change(None, Node("skipped", REPOSITORY))
        else:
            found[path] = replace(change, repository=folder)
    for folder in before:
        _unpack_refs(found, folder, store)
        if index := found.get(folder + b"/index"):
            old, new = (node and _as_index(node, store.get) for node in (index.before, index.after))
            # Its cache of trees may now name some that no checkpoint holds.
            lost_objects = any(path.startswith(folder + b"/objects/") and not found[path].after for path in found)
            found[folder + b"/index"] = replace(index, before=index.before if lost_objects else old, after=new)
    return {path: change for path, change in found.items() if not change.repository or _counts(path, change)}


def _counts(path: bytes, change: Change) -> bool:
    name = _inside(path, change.repository)
    is_new_object = change.before is None and _OBJECTS.fullmatch(name)
    return not (same(change.before, change.after) or _SCRATCH.fullmatch(name) or is_new_object)


def _unpack_refs(changes: Changes, folder: bytes, store: Store) -> None:
    """Replace the changes to refs' files with changes to their values."""
    loose = {_inside(path, folder) for path, each in changes.items() if each.repository == folder}
    loose = {name for name in loose if name.startswith(b"refs/")}
    old = new = _packed_now(folder) if loose else {}
    if packed := changes.pop(folder + b"/packed-refs", None):
        sides = (packed.before, packed.after)
        old, new = (_unpacked(store.get(each.content)) if each and each.kind == "file" else {} for each in sides)
    for name in loose | {name for name, _ in old.items() ^ new.items()}:
        path = folder + b"/" + name
        if name in loose or not os.path.isfile(path):  # A file of its own hides the packed value.
            change = changes.get(path, Change(None, None))
            before = _as_ref(change.before, old.get(name), store.put_parts)
            changes[path] = Change(before, _as_ref(change.after, new.get(name), store.put_parts), repository=folder)


def with_doubts(changes: Changes, others: Collection[bytes]) -> Changes:
    """`others` are the git folders of checkouts that the session does not work in."""
    theirs = {_read(folder + b"/HEAD").removeprefix(b"ref: ") for folder in others}
    explained = {each.repository for each in changes.values() if not each.doubt}
    revised = {}
    for path, change in ((path, each) for path, each in changes.items() if each.repository and each.after):
        name = _inside(path, change.repository)
        if name.removeprefix(b"logs/") in theirs or (change.repository in others and not _is_shared(name)):
            revised[path] = replace(change, doubt=ELSEWHERE)
        elif name == b"index" and change.doubt == UNEXPLAINED and change.repository in explained:
            revised[path] = replace(change, doubt="")  # An editor's `git status` has stamped it since.
    return changes | revised


def _is_shared(name: bytes) -> bool:
    return bool(_SHARED.fullmatch(name) or _OBJECTS.fullmatch(name))


def consistent(items: list[Item]) -> list[Item]:
    """Without what would remove an object or cut a reflog, and with no branch apart from its index."""
    names = {item.path: _inside(item.path, item.repository) for item in items if item.repository}
    untold = {path for path, name in names.items() if not (_CHECKOUT.fullmatch(name) or name.startswith(_TOLD))}
    items = [replace(item, is_bookkeeping=item.path in untold) for item in items]
    items = [item for item in items if item.target or not _OBJECTS.fullmatch(names.get(item.path, b""))]
    # Where objects were lost, a reflog's new entries may name some that no checkpoint holds.
    if not any(_OBJECTS.fullmatch(names.get(item.path, b"")) for item in items):
        items = [item for item in items if not _is_longer_log(item, names.get(item.path, b""))]
    if not any(item.doubt not in ("", ELSEWHERE) and _CHECKOUT.fullmatch(names.get(item.path, b"")) for item in items):
        return items

    def is_safe(item: Item) -> bool:
        return not item.repository or (item.current is None and _is_shared(names[item.path]))

    return [item if item.doubt or is_safe(item) else replace(item, doubt=CHECKOUT_MOVED) for item in items]


def _is_longer_log(item: Item, name: bytes) -> bool:
    is_log = name.startswith(b"logs/") and name != b"logs/refs/stash"
    return is_log and item.current is not None and item.target is not None and item.current.size > item.target.size


def look(path: bytes, folder: bytes, most: int, keep: disk.Keep) -> Node | None:
    """What is at a path, which lies in this git folder if one is given."""
    node = disk.look(path, most, keep)
    if _is_ref(path, folder):
        return _as_ref(node, _packed_now(folder).get(_inside(path, folder)), keep)
    return _as_index(node, lambda _: _read(path)) if node and folder and path == folder + b"/index" else node


def remove(path: bytes, folder: bytes, node: Node) -> None:
    """Raises OSError."""
    name = _inside(path, folder)
    if _is_ref(path, folder) and name in _packed_now(folder):
        packed = Path(os.fsdecode(folder), "packed-refs")
        rest = _PACKED.sub(lambda line: b"" if line[2] == name else line[0], packed.read_bytes())
        disk.put(bytes(packed), Node("file", mode=packed.stat().st_mode & 0o777), [rest])
        if not os.path.isfile(path):
            return
    disk.remove(path, node)


def make_way(path: bytes, folder: bytes) -> None:
    """The branch `a/b` leaves a folder where the branch `a` belongs."""
    if _is_ref(path, folder):
        for empty, _, _ in os.walk(path, topdown=False):
            disk.remove(empty, Node("folder"))


def _inside(path: bytes, folder: bytes) -> bytes:
    return path[len(folder) + 1 :]


def _is_ref(path: bytes, folder: bytes) -> bool:
    return bool(folder) and path.startswith(folder + b"/refs/")


def _as_ref(node: Node | None, packed: bytes | None, keep: disk.Keep) -> Node | None:
    if node is None or is_folder(node):
        node = Node("file", keep([packed + b"\n"]), 0o644, len(packed) + 1) if packed else None
    return replace(node, meaning=node.content) if node and node.kind == "file" else node


def _as_index(node: Node, read: Callable[[bytes], bytes]) -> Node:
    """One that cannot be understood goes by its bytes."""
    with suppress(ValueError, IndexError, struct.error):
        return replace(node, meaning=_staged(read(node.content))) if node.kind == "file" else node
    return node


def _staged(index: bytes) -> bytes:
    """A digest of the entries without their timestamps, as gitformat-index(5) lays them out."""
    version, count = struct.unpack_from(">4xII", index)
    staged, at = hashlib.sha256(), 12
    for _ in range(count):
        name = at + _FLAGS + (4 if index[at + _FLAGS] & _EXTENDED else 2)
        # Version 4 starts a name with a number, which may be a zero byte, and does not pad.
        end = index.index(0, name + (version == 4))
        staged.update(index[at + _MODE : at + _MODE + 4] + index[at + _OBJECT : end + 1])
        at = end + 1 if version == 4 else at + (end - at) // 8 * 8 + 8
    return staged.digest()


def _packed_now(folder: bytes) -> dict[bytes, bytes]:
    try:
        status = os.stat(path := folder + b"/packed-refs")
    except OSError:
        return {}
    return _packed_in(path, status.st_ino, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=4)
def _packed_in(path: bytes, *stamps: int) -> dict[bytes, bytes]:
    return _unpacked(_read(path) + b"\n")


def _unpacked(text: bytes) -> dict[bytes, bytes]:
    return {name: value for value, name in _PACKED.findall(text)}


def _read(path: bytes) -> bytes:
    with suppress(OSError):
        if os.path.isfile(path):  # Opening a pipe would block.
            return Path(os.fsdecode(path)).read_bytes().strip()
    return b""
