"""Changing several files, all or none. If one cannot be changed, those before it are put back.

A file to delete is only renamed until the rest is done, so that it can come back exactly as it was.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from bosal.core.errors import ToolError
from bosal.workspace import files
from bosal.workspace.files import draft_name
from bosal.workspace.paths import real, unfollowed


class FileChange(Struct, frozen=True):
    path: Path
    """As the call names it. Writing follows a link, and deleting removes the link itself."""
    name: str
    before: bytes | None
    """None for a new file."""
    after: bytes | None
    """None for one that is deleted or moved away."""
    diff: str = ""
    """The hunks, with secrets masked."""
    origin: "FileChange | None" = None
    """The deletion of the file that was moved here."""

    @property
    def basis(self) -> bytes | None:
        """What its content was made from."""
        return (self.origin or self).before


def commit(changes: Sequence[FileChange]) -> None:
    """Blocks. Raises ToolError."""
    undoing: list[tuple[str, Callable[[], None]]] = []
    set_aside: list[Path] = []
    # Deletions come last, since a moved file takes its mode from the one that it replaces.
    for change in sorted(changes, key=lambda each: each.after is None):
        try:
            if change.after is None:
                path = unfollowed(change.path)
                set_aside.append(spare := path.with_name(draft_name()))
                path.rename(spare)
                undoing.append((change.name, partial(os.rename, spare, path)))
            else:
                _write(change, change.after, undoing)
        except (OSError, ToolError) as error:
            problem = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            verb = "delete" if change.after is None else "write"
            raise ToolError(f"Cannot {verb} {change.name}: {problem}. {_roll_back(undoing)}") from error
    for spare in set_aside:
        with suppress(OSError):
            spare.unlink()


def _write(change: FileChange, data: bytes, undoing: list[tuple[str, Callable[[], None]]]) -> None:
    path = real(change.path)
    if (files.read_bytes(path, change.name) if os.path.lexists(path) else None) != change.before:
        raise ToolError("it changed while the call was being worked out")
    for folder in [each for each in reversed(path.parents) if not os.path.lexists(each)]:
        folder.mkdir()
        undoing.append((str(folder), folder.rmdir))
    files.save(path, data, like=change.origin.path if change.origin else None)
    undoing.append((change.name, path.unlink if change.before is None else partial(files.save, path, change.before)))


def _roll_back(undoing: list[tuple[str, Callable[[], None]]]) -> str:
    stuck = []
    for name, undo in reversed(undoing):
        try:
            undo()
        except OSError:
            stuck.append(name)
    if stuck:
        return f"These were changed already and could not be put back, so tell the user: {', '.join(stuck)}."
    return "No file was changed. Check the path, or tell the user."
