"""A checkpoint's files, read for use somewhere other than the project."""

import os
from collections.abc import Iterator
from pathlib import Path

from bosal.undo.checkpoints import Gone
from bosal.undo.records import REPOSITORY, Checkpoint, Node
from bosal.undo.store import Store

_NEVER_TAKEN = "none was taken on this machine. Undo was off, or the session was imported"


class Archive(Store):
    @classmethod
    def open(cls, folder: Path) -> "Archive":
        """Makes nothing. Raises CheckpointError."""
        if not (folder / "checkpoints.db").exists():
            raise _missing(_NEVER_TAKEN)
        return cls(folder)

    def start(self, mark: str, at: float) -> Checkpoint:
        """The one for the prompt that was sent `at` this time. Raises Gone, with the cause."""
        checkpoint = self.checkpoint(mark)
        if checkpoint is None:
            raise _missing("it was pruned, to stay within undo.max_total_mb" if self._pruned(at) else _NEVER_TAKEN)
        if not checkpoint.tree:
            raise _missing(f"{os.fsdecode(checkpoint.root)} is a home folder or bosal's own, and those are not copied")
        return checkpoint

    def _pruned(self, at: float) -> bool:
        oldest = self._db.execute("SELECT number, mark FROM checkpoints ORDER BY number LIMIT 1").fetchone()
        checkpoint = self.checkpoint(oldest[1]) if oldest and oldest[0] > 1 else None
        return checkpoint is not None and checkpoint.taken > at * 1e9

    def nodes(self, tree: bytes, above: str = "") -> Iterator[tuple[str, Node]]:
        """Each path below the root, with a folder before what it holds."""
        for name, node in self.listing(tree).items():
            path = above + os.fsdecode(name)
            # In a worktree or a submodule it is a file, which would lead git to the real repository.
            yield path, Node("skipped", REPOSITORY) if name == b".git" else node
            if node.kind == "folder" and name != b".git":
                yield from self.nodes(node.content, f"{path}/")


def _missing(cause: str) -> Gone:
    return Gone(f"There is no checkpoint of the files that this session started from: {cause}.")
