"""The deny and ask rules on paths, handed to the sandbox so that they bind commands too."""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from bosal.config.rules import Rule
from bosal.shell.sandbox.scanner import PathRule


def for_sandbox(rules: Iterable[Rule], root: Path) -> list[PathRule]:
    """A bare `Edit` under `ask` is about each use of a tool. It would send every build out of the sandbox."""
    binding = (rule for rule in rules if rule.verdict == "deny" or (rule.verdict == "ask" and rule.pattern))
    return [each for rule in binding if rule.kind in ("read", "edit") for each in _converted(rule, root)]


@cache
def _converted(rule: Rule, root: Path) -> tuple[PathRule, ...]:
    covers = partial(rule.covers_path, rule.kind, root=root)
    exceptions = tuple(each.start for other in rule.unless for each in _converted(other, root))
    return tuple(
        PathRule(rule.text, rule.kind == "read", rule.verdict == "ask", folder, pattern, covers, exceptions)
        for folder, pattern in rule.anchors(root)
    )
