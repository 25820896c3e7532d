"""What checkpoints may copy."""

import os
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from bosal.workspace.guards import git_folders
from bosal.workspace.paths import Workspace, real

NOT_SCANNED = "Undo cannot take back a command here: a home folder is too much to copy. Start bosal in a project."


class Scope(Struct, frozen=True, dict=True):
    workspace: Workspace
    own: tuple[Path, ...]
    """bosal's folders."""
    file_bytes: int
    total_bytes: int
    entries: int = 500_000
    seconds: float = 30.0
    """For copying. Listing may take as long again."""

    def is_private(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.own) or self.workspace.is_credential(path)

    @property
    def gap(self) -> str:
        """Why no checkpoint here can cover a command, if none can."""
        return NOT_SCANNED if self._unscanned else ""

    @cached_property
    def _unscanned(self) -> list[Path]:
        """The workspace's folders that are too much, or too private, to copy."""
        home = real(Path(os.path.expanduser("~")))
        return [each for each in self._named if home.is_relative_to(each) or self.is_private(each)]

    @cached_property
    def folders(self) -> list[Path]:
        """Those to scan: all in which a command can write, but the temporary ones."""
        return _outermost([each for each in (*self._named, *self.git_folders) if each not in self._unscanned])

    @property
    def git_folders(self) -> list[Path]:
        """They may lie above the workspace, or in another worktree."""
        return [stores[-1] for stores in self._checkouts]

    @cached_property
    def _checkouts(self) -> list[list[Path]]:
        """Found once, since a command may damage them past recognition."""
        return [stores for each in self._named if each not in self._unscanned and (stores := git_folders(each))]

    def other_checkouts(self, repositories: tuple[bytes, ...]) -> list[bytes]:
        """Of these git folders, those of the worktrees that the session does not work in."""
        mine = {bytes(stores[0]) for stores in self._checkouts}
        shared = set(map(bytes, self.git_folders))
        return [each for each in repositories if each not in mine and each.rsplit(b"/worktrees/", 1)[0] in shared]

    @property
    def _named(self) -> tuple[Path, ...]:
        return (self.workspace.root, *self.workspace.add_dirs)


def _outermost(folders: list[Path]) -> list[Path]:
    return [each for at, each in enumerate(folders) if not any(map(each.is_relative_to, folders[:at]))]
