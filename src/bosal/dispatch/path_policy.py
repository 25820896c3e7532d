"""Which files may be read and written."""

from pathlib import Path

from bosal.core.messages import Mode
from bosal.dispatch.decision import ALLOW, NOT_IN_PLAN, Decision, by_rule
from bosal.dispatch.rules import Rule
from bosal.workspace.paths import Workspace, real, spellings


class PathPolicy:
    def __init__(self, workspace: Workspace, allow: list[Rule], deny: list[Rule]) -> None:
        self.workspace = workspace
        self._allow = allow
        self._deny = deny

    def denied(self, kind: str, path: Path) -> Decision | None:
        """A link is denied if either it or its target is."""
        for rule in self._deny:
            if rule.kind == kind and any(rule.covers_path(kind, each, self.workspace.root) for each in spellings(path)):
                return by_rule(rule)
        return None

    def may_read(self, path: Path) -> bool:
        return self.reading(path) == ALLOW

    def reading(self, path: Path) -> Decision:
        if self.workspace.is_credential(path):
            return Decision("deny", f"{path} holds credentials, which are never read. Do without them.")
        return self.denied("read", path) or ALLOW

    def writing(self, path: Path, mode: Mode) -> Decision:
        # An edit shows the lines around it, so what may not be read may not be written either.
        refusal = self.denied("edit", path) or self.reading(path)
        if refusal != ALLOW:
            return refusal
        if mode == "full":
            return ALLOW
        if mode == "plan":
            return NOT_IN_PLAN
        if not self.workspace.contains(path):
            return Decision(
                "deny",
                f"{real(path)} is outside the workspace, {self.workspace.root}. "
                "Write inside it, or ask the user to restart with --add-dir.",
            )
        if self.workspace.runs_later(path):
            return Decision("ask", "This file can make programs run later.", routine=False)
        return ALLOW if mode == "auto" or self._allowed(path) else Decision("ask", "Edits need approval in ask mode.")

    def _allowed(self, path: Path) -> bool:
        """A link is allowed only if both it and its target are."""
        return all(
            any(rule.covers_path("edit", each, self.workspace.root) for rule in self._allow) for each in spellings(path)
        )
