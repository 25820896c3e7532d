"""Which commit is checked out, read without running git."""

from contextlib import suppress
from pathlib import Path

from bosal.workspace.paths import git_root


def head(folder: Path) -> str:
    """Empty outside a repository, and before the first commit."""
    with suppress(OSError, ValueError):
        if root := git_root(folder):
            store = root / ".git"
            if store.is_file():  # A worktree or a submodule.
                store = root / _text(store).removeprefix("gitdir: ")
            name = _text(store / "HEAD")
            return _resolve(store / _text(store / "commondir"), name[5:]) if name.startswith("ref: ") else name
    return ""


def _resolve(store: Path, ref: str) -> str:
    packed = (line.split()[0] for line in _text(store / "packed-refs").split("\n") if line.endswith(f" {ref}"))
    return _text(store / ref) or next(packed, "")


def _text(file: Path) -> str:
    return file.read_text().strip() if file.is_file() else ""
