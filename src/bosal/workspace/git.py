"""What a repository says of itself: its branch, and the files that it tracks."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from bosal.workspace.paths import git_root

_PATIENCE = 20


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


def tracked(folder: str) -> list[bytes]:
    """The sorted paths below `folder`, relative to it. None are known if git is missing or refuses."""
    # This runs outside the sandbox, so the repository's config must start nothing: no monitor, and no fetch.
    argv = ["git", "-C", folder, "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached"]
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environ["GIT_ALLOW_PROTOCOL"] = ""
    try:
        done = subprocess.run(argv, env=environ, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return sorted(done.stdout.split(b"\0")[:-1])
