"""Whether a call may run, must be asked about, or is refused. Deny rules come first, and hold in every mode."""

from collections.abc import Iterable
from pathlib import Path

from bosal.core.messages import Mode
from bosal.dispatch.contract import Access, Reads, Runs, Searches, Writes
from bosal.dispatch.decision import ALLOW, Decision
from bosal.dispatch.path_policy import PathPolicy
from bosal.dispatch.rules import Rule
from bosal.workspace.paths import Workspace


class Policy:
    def __init__(self, workspace: Workspace, mode: Mode, allow: Iterable[str] = (), deny: Iterable[str] = ()) -> None:
        self.workspace = workspace
        self.mode = mode
        self._allow = [Rule.parse(text) for text in allow]
        self._deny = [Rule.parse(text) for text in deny]
        self._paths = PathPolicy(workspace, self._allow, self._deny)

    def decide(self, access: Access) -> Decision:
        match access:
            case Reads(path) | Searches(path):
                return self._paths.reading(path)
            case Writes(path):
                return self._paths.writing(path, self.mode)
            case Runs(command, folder) if self.mode != "full" or self._deny:
                from bosal.dispatch.command_policy import CommandPolicy

                return CommandPolicy(self._paths, self.mode, self._allow, self._deny).running(command, folder)
        return ALLOW

    def may_read(self, path: Path) -> bool:
        return self._paths.may_read(path)
