"""What the tools that change several files share. They work out every change before they make any."""

from abc import abstractmethod

import anyio

from bosal.core.text import count
from bosal.dispatch.changes import Changed, ChangesFiles, joined_diff, moves_once
from bosal.dispatch.contract import A, Output, Progress
from bosal.secrets.values import Secrets
from bosal.tools.seen import Seen
from bosal.workspace.batch import FileChange, commit
from bosal.workspace.paths import Workspace, real


class SeveralFiles(ChangesFiles[A]):
    def __init__(self, workspace: Workspace, seen: Seen, secrets: Secrets) -> None:
        self._workspace = workspace
        self._seen = seen
        self._secrets = secrets

    @abstractmethod
    def _plan(self, args: A) -> list[FileChange]:
        """Blocks. Raises ToolError."""

    async def changes(self, args: A) -> list[FileChange]:
        return await anyio.to_thread.run_sync(self._plan, args)

    async def run(self, args: A, progress: Progress) -> Output:
        # A thread that has started is waited for, so an interrupt never leaves the work half done or unreported.
        return await anyio.to_thread.run_sync(self._apply, args)

    def _apply(self, args: A) -> Output:
        changes = self._plan(args)
        commit(changes)
        seen: dict[str, str] = {}
        for each in changes:
            if each.after is not None:
                source = real((each.origin or each).path)
                seen |= self._seen.after_change(source, each.basis, real(each.path), each.after)
        text = "\n".join(map(summary, moves_once(changes))) or "The files already have this content."
        return Changed(text, diff=joined_diff(changes), seen=seen, files=tuple(changes))


def summary(change: FileChange) -> str:
    added, removed = (change.diff.count(f"\n{sign}") for sign in "+-")  # The first line is a hunk's header.
    tally = f"(+{added} -{removed})"
    if change.after is None:
        return f"Deleted {change.name}."
    if change.origin:
        return f"Moved {change.origin.name} to {change.name} {tally}."
    if change.before is None:
        return f"Created {change.name} ({count(added, 'line')})."
    return f"Changed {change.name} {tally}."
