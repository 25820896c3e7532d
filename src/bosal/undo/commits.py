"""The state of the repository, read without running git."""

import os
from contextlib import suppress
from pathlib import Path

from bosal.undo.records import GIT_SETTING, Node
from bosal.workspace.paths import git_root, is_placeholder, real

_SETTINGS = ("config", "config.worktree", "info/exclude", "info/attributes")


def head(folder: Path) -> str:
    """Empty outside a repository, and before the first commit."""
    with suppress(OSError, ValueError):
        if store := _store(folder):
            name = _text(store / "HEAD")
            return _resolve(store / _text(store / "commondir"), name[5:]) if name.startswith("ref: ") else name
    return ""


def repository(folder: Path) -> bytes:
    """The folder with the objects, which all worktrees share. Empty if there is none in working order."""
    with suppress(OSError, ValueError):
        if store := _store(folder):
            shared = bytes(real(store / _text(store / "commondir")))
            return shared if is_intact(shared, head(folder)) else b""
    return b""


def is_intact(shared: bytes, commit: str) -> bool:
    """Whether git would open it, and it may hold this commit. Packs are not looked into."""
    store = Path(os.fsdecode(shared))
    objects = store / "objects"
    with suppress(OSError, ValueError):
        if _text(store / "HEAD") and (store / "refs").is_dir() and objects.is_dir():
            places = (objects / commit[:2] / commit[2:], objects / "info/alternates")
            return not commit or any(each.exists() for each in places) or any(objects.glob("pack/*.pack"))
    return False


def settings(shared: bytes) -> dict[bytes, Node]:
    """Stamps of the files that decide what git runs and ignores."""
    store = Path(os.fsdecode(shared))
    paths = [store / name for name in _SETTINGS]
    with suppress(OSError):
        paths += (store / "hooks").iterdir()
    found = {}
    for path in paths:
        with suppress(OSError):
            if not is_placeholder(path):
                found[bytes(path)] = Node.of("skipped", GIT_SETTING, path.lstat())
    return found


def _store(folder: Path) -> Path | None:
    if (root := git_root(folder)) is None:
        return None
    store = root / ".git"
    # In a worktree or a submodule, it is a file that says where to look.
    return root / _text(store).removeprefix("gitdir: ") if store.is_file() else store


def _resolve(store: Path, ref: str) -> str:
    packed = (line.split()[0] for line in _text(store / "packed-refs").split("\n") if line.endswith(f" {ref}"))
    return _text(store / ref) or next(packed, "")


def _text(file: Path) -> str:
    return file.read_text().strip() if file.is_file() else ""
