"""A handler's `if`: one permission rule. Where it is unclear whether the rule fits, the hook runs."""

from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from bosal.config.rules import Rule
from bosal.dispatch.contract import Access, Reads, Runs, Searches, Uses, Writes
from bosal.hooks.tools import NAMES
from bosal.shell import parsing
from bosal.shell.wrappers import everything_run
from bosal.workspace.paths import spellings


class Condition(Struct, frozen=True):
    tool: str
    rule: Rule

    @classmethod
    def parse(cls, text: str, folder: Path | None = None) -> "Condition":
        """Raises UsageError."""
        tool = text.partition("(")[0].strip()
        rule = Rule.parse(text, "ask", folder=folder)  # Read as a guard is, which errs towards fitting.
        return cls(NAMES.get(tool.lower(), tool), rule)

    def holds(self, tool: str, access: Access, root: Path) -> bool:
        match access:
            case Uses(name, subject) if self.rule.covers_use(name, subject):
                return True
            case Uses() if self.rule.pattern:
                return False
            case _ if self.rule.kind in ("other", "unknown"):
                return fnmatchcase(tool, self.tool) or tool.startswith(f"{self.tool}__")
            case _ if self.tool not in ("Bash", "Read", "Edit") and self.tool.casefold() != tool.casefold():
                return False  # Only a rule for Read or Edit reaches beyond its own tool.
            case Runs(command):
                return self.rule.kind == "bash" and _might_run(self.rule, command)
            case Reads(path) | Searches(path):
                return any(self.rule.covers_path("read", each, root) for each in spellings(path))
            case Writes():
                return any(
                    self.rule.covers_path("edit", each, root) for path in access.paths for each in spellings(path)
                )
        return False


def _might_run(rule: Rule, source: str) -> bool:
    if rule.covers_line(source) or (script := parsing.parse(source)) is None:
        return True
    for command in everything_run(script):
        if command is None or rule.covers_command(command.argv):
            return True
        unknown = [at for at, word in enumerate(command.words) if word.glob or not word.literal]
        if unknown and rule.might_cover(command.argv[: unknown[0]]):
            return True
    return False
