"""Which files may be read and written."""

import os.path
from collections.abc import Sequence
from pathlib import Path

from bosal.config.rules import Rule, for_path
from bosal.core.messages import Mode
from bosal.permissions.decision import ALLOW, NOT_IN_PLAN, Decision, by_rule
from bosal.secrets.files import format_of
from bosal.workspace.guards import runs_later
from bosal.workspace.paths import Workspace, real, spellings
from bosal.workspace.secret_files import is_secret_file

RUNS_LATER = Decision("ask", "This file can make programs run later.", routine=False)


class PathPolicy:
    def __init__(self, workspace: Workspace, mode: Mode, rules: Sequence[Rule]) -> None:
        self.workspace = workspace
        self._mode = mode
        self.rules = rules

    def guard(self, kind: str, path: Path) -> Decision | None:
        """What a deny rule, or else an ask rule, says. It binds a link if it covers either that or its target."""
        for verdict in ("deny", "ask"):
            for rule in (rule for rule in self.rules if rule.kind == kind and rule.verdict == verdict):
                if any(rule.covers_path(kind, each, self.workspace.root) for each in spellings(path)):
                    return by_rule(rule)
        return None

    def reading(self, path: Path) -> Decision:
        if self.workspace.is_credential(path):
            return Decision("deny", f"{path} holds credentials, which are never read. Do without them.")
        return self.guard("read", path) or self.secrecy(path) or ALLOW

    def secrecy(self, path: Path) -> Decision | None:
        if self._mode == "full" or not (format_of(str(path)) or os.path.islink(path)):
            return None
        if not any(map(is_secret_file, spellings(path))) or self._allowed("read", path):
            return None
        reason = f"{self.workspace.show(path)} may hold secrets, which the model would see."
        return Decision("ask", reason, routine=False, cures=(self._rules_for("Read", path),))

    def writing(self, *paths: Path) -> Decision:
        # An edit shows the lines around it, so what may not be read may not be written either.
        objections = dict.fromkeys(
            each
            for path in paths
            for each in (self.guard("edit", path) or ALLOW, self.reading(path), self._by_mode(path))
        )
        open_points = sorted((each for each in objections if each != ALLOW), key=lambda each: each.verdict != "deny")
        if not open_points or open_points[0].verdict == "deny":
            return next(iter(open_points), ALLOW)
        return Decision(
            "ask",
            " ".join(dict.fromkeys(each.reason for each in open_points)),
            tuple(rule for each in open_points for rule in each.rules),
            all(each.routine for each in open_points),
            (tuple(rule for each in open_points for cure in each.cures for rule in cure),),
        )

    def _by_mode(self, path: Path) -> Decision:
        if self._mode == "full":
            return ALLOW
        if self._mode == "plan":
            return NOT_IN_PLAN
        if not self.workspace.contains(path):
            return Decision(
                "deny",
                f"{real(path)} is outside the workspace, {self.workspace.root}. "
                "Write inside it, or ask the user to restart with --add-dir.",
            )
        if runs_later(self.workspace, path):
            return RUNS_LATER
        if self._mode == "auto" or self._allowed("edit", path):
            return ALLOW
        return Decision("ask", "Edits need approval in ask mode.", cures=(self._rules_for("Edit", path),))

    def _allowed(self, kind: str, path: Path) -> bool:
        """A link is allowed only if both it and its target are."""
        allow = [rule for rule in self.rules if rule.verdict == "allow"]
        return all(any(rule.covers_path(kind, each, self.workspace.root) for rule in allow) for each in spellings(path))

    def _rules_for(self, tool: str, path: Path) -> tuple[str, ...]:
        return tuple(for_path(tool, each, self.workspace.root) for each in sorted(spellings(path)))
