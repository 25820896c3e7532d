"""Calls that change several files at once, as hooks and effects see them: file by file."""

from abc import abstractmethod
from collections.abc import Sequence

from bosal.dispatch.contract import A, Output, Tool
from bosal.workspace.batch import FileChange


class ChangesFiles(Tool[A]):
    @abstractmethod
    async def changes(self, args: A) -> list[FileChange]:
        """What the call would do now. Raises ToolError."""

    async def preview(self, args: A) -> str:
        return joined_diff(await self.changes(args))


class Changed(Output, frozen=True):
    """The output of such a call."""

    files: tuple[FileChange, ...] = ()


def joined_diff(changes: Sequence[FileChange]) -> str:
    """Each file's hunks under a heading, which starts with no sign so that it is not counted as a changed line."""
    return "".join(f"File: {each.name}{_remark(each)}\n{each.diff}" for each in moves_once(changes))


def moves_once(changes: Sequence[FileChange]) -> list[FileChange]:
    """Without the deletion that is half of a move."""
    left = {each.origin.path for each in changes if each.origin}
    return [each for each in changes if each.after is not None or each.path not in left]


def _remark(change: FileChange) -> str:
    if change.origin:
        return f" (moved from {change.origin.name})"
    return " (new)" if change.before is None else " (deleted)" if change.after is None else ""
