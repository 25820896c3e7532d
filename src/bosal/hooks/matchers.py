"""Which calls a hook is for: its matcher and its `if`. Both err towards fitting, or a guard would pass everything."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from bosal.config.rule_readings import plain, unquoted
from bosal.config.rules import Rule, kind_of, likely_meant
from bosal.dispatch.contract import Access, Reads, Runs, Searches, Uses, Writes
from bosal.hooks.tools import NAMES, names_of
from bosal.shell import parsing
from bosal.shell.programs import everything_run
from bosal.workspace.paths import spellings

_LIST = r"[\w\- ,|]+"
_MEANT = {name.lower(): name for name in NAMES.values()} | {
    own: name for own, name in NAMES.items() if own not in names_of(own)
}


def parse(text: str) -> re.Pattern[str] | None:
    """None fits everything. Raises ValueError."""
    if (text := unquoted(plain(text).strip())) in ("", "*"):
        return None
    if re.fullmatch(_LIST, text):
        return re.compile(f"^(?i:{'|'.join(name.strip() for name in re.split('[,|]', text))})$")
    try:
        return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", text))  # JavaScript names a group without the P.
    except (re.error, OverflowError) as error:
        raise ValueError(f"Not a regular expression: {error}") from error


def for_tools(text: str) -> tuple[re.Pattern[str] | None, str]:
    """Also gives the permission rule, if it is written as one. Raises ValueError."""
    text = unquoted(plain(text).strip())
    if re.fullmatch(_LIST, text):
        return re.compile(f"^(?i:{'|'.join(map(_named, re.split('[ ,|]+', text)))})$"), ""
    if (rule := re.fullmatch(r"(\w+)\([^()]+\)", text)) and rule[1] in NAMES.values() and "|" not in text:
        return parse(rule[1]), "" if text.endswith("(.*)") else text
    if (matcher := parse(text := re.sub(r"\s*\|\s*", "|", text))) is None:
        return None, ""
    for name in re.findall(r"\b(\w+)\(", text):
        if name in NAMES.values() and not matcher.search(name):
            raise ValueError("It takes the names of tools. Give each rule a hook of its own, as its `if`")
    if any(map(matcher.search, NAMES.values())):
        return matcher, ""
    meant = [f"|^{name}$" for each, name in _MEANT.items() if re.fullmatch(matcher.pattern, each, re.IGNORECASE)]
    return re.compile(matcher.pattern + "".join(meant)), ""


def _named(name: str) -> str:
    if name.lower() in _MEANT:
        return f"{name}|{_MEANT[name.lower()]}"
    if name.startswith("mcp__") and name.count("__") == 1:
        return f"{name}__.*"
    # A name in lower case may be a program's own tool, or one of bosal's that has no other name.
    if name[:1].isupper() and not kind_of(name):
        raise ValueError(f"There is no tool {name}.{likely_meant(name)}".removesuffix("."))
    return name


class Condition(Struct, frozen=True):
    """A handler's `if`: one permission rule."""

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
