"""Comparing two scans. Folders with one digest are never opened, so the cost follows what changed."""

from collections.abc import Callable, Iterator

from bosal.undo.records import Change, Listing, Node, is_folder, same, skipped

Read = Callable[[bytes], Listing]


def differences(read: Read, path: bytes, old: bytes, new: bytes) -> Iterator[tuple[bytes, Change]]:
    """Each path that differs between two listings of the folder at `path`."""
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
    for name in relative.split(b"/"):
        if skipped(node):
            break
        node = read(listed(node)).get(name)
    return node


def listed(node: Node | None) -> bytes:
    return node.content if node and is_folder(node) else b""
