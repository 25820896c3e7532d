"""What can be known of a repository without running git."""

from contextlib import suppress
from pathlib import Path

from bosal.workspace.paths import git_root


def branch(folder: Path) -> str:
    """The branch, the short commit if there is none, or "" outside a repository."""
    with suppress(OSError, ValueError):
        if root := git_root(folder):
            store = root / ".git"
            if store.is_file():  # A worktree or a submodule.
                store = root / store.read_text().removeprefix("gitdir:").strip()
            head = (store / "HEAD").read_text().strip()
            return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]
    return ""
