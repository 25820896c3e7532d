"""Keeping git at work beside files that a `Read` rule denies it."""

import os
import shutil
import subprocess
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from bosal.workspace.guards import git_folders
from bosal.workspace.paths import Workspace, git_root, real

_SECONDS = 10


class DeniedInGit:
    """Git is only asked to list, with no way to start a program that a repository's config names."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._indexes: dict[Path, tuple[object, list[str]]] = {}

    @cached_property
    def program(self) -> str | None:
        """Not one that a command could have planted."""
        folders = [each for each in os.get_exec_path() if os.path.isabs(each)]
        return shutil.which("git", path=":".join(each for each in folders if not self._workspace.contains(Path(each))))

    def by_tree(self, paths: Iterable[Path]) -> dict[Path, list[Path]]:
        trees: dict[Path, list[Path]] = {}
        for path in paths:
            if tree := git_root(path.parent):
                trees.setdefault(tree, []).append(path)
        return trees

    def tracked(self, tree: Path, paths: Iterable[Path]) -> list[Path]:
        """The files in the index that are these paths, or lie under them."""
        if self._indexes.get(tree, (None,))[0] != (state := index_state(tree)):
            self._indexes[tree] = state, sorted(self._ask(tree, "ls-files", "-z"))
        names, found = self._indexes[tree][1], []
        for name in (str(path.relative_to(tree)) for path in paths):
            for first, after in ((name, f"{name}\0"), (f"{name}/", f"{name}0")):  # "0" follows "/".
                found += names[bisect_left(names, first) : bisect_left(names, after)]
        return [tree / name for name in found]

    def any_staged(self, tree: Path, paths: Iterable[Path]) -> bool:
        staged = self._ask(tree, "diff", "--cached", "--name-only", "--no-renames", "-z")
        return any((tree / name).is_relative_to(path) for path in paths for name in staged)

    @cached_property
    def users_excludes(self) -> bytes:
        """What the user has git ignore everywhere."""
        named = self._ask(self._workspace.root, "config", "-z", "--path", "core.excludesFile")
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")
        path = real(self._workspace.root / (named[0] if named else usual))
        with suppress(OSError):
            return b"" if self._workspace.is_credential(path) else path.read_bytes()
        return b""

    def _ask(self, folder: Path, *arguments: str) -> list[str]:
        if not self.program:
            return []
        environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            said = subprocess.run(
                [self.program, "-C", folder, "-c", "core.fsmonitor=false", "--no-optional-locks", *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=environ | {"GIT_ALLOW_PROTOCOL": "none"},
                timeout=_SECONDS,
            ).stdout
        except subprocess.TimeoutExpired as error:
            raise TimeoutError(f"git did not answer in {folder}") from error
        return os.fsdecode(said).split("\0")[:-1]


def index_state(tree: Path) -> object:
    return [state_of(store / "index") for store in git_folders(tree)[:1]]


def state_of(path: Path) -> tuple[int, ...]:
    try:
        found = os.lstat(path)
    except OSError:
        return ()
    return found.st_ctime_ns, found.st_ino, found.st_size
