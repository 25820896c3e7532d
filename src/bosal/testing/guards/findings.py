"""What a check says of one guard, and the file in which a project accepts some of that."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from bosal.config.files import text_of
from bosal.core.errors import UsageError
from bosal.core.messages import Json
from bosal.testing.guards.inventory import Guard
from bosal.testing.scenarios.loading import FOLDER
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.record import Result

ACCEPTED = FOLDER / "accepted.txt"
Check = Literal["coverage", "mutate", "audit"]
Status = Literal["passed", "failed", "accepted", "not_judged"]
Run = Callable[[Sequence[Scenario]], list[Result]]
"""Runs scenarios in some agent, and gives their results in the same order."""


class Cure(Struct, frozen=True):
    text: str
    deny: tuple[str, ...] = ()
    """Rules to add."""
    hook: Json | None = None
    """An entry to add under `hooks.PreToolUse` in `.claude/settings.json`."""
    files: dict[str, str] = {}
    settings: dict[str, str] = {}
    """By dotted key."""


class Finding(Struct, frozen=True):
    check: Check
    guard: Guard
    case: str
    """The mutant or the route."""
    status: Status
    detail: str = ""
    scenario: str = ""
    """YAML that was seen to pass as the project is, and to fail on the mutant."""
    cure: Cure | None = None
    """It was seen to close the hole."""
    asks: bool = False
    """The route ended at a question to the user."""
    is_mishap: bool = False
    """It is not judged because a run went wrong. That fails the check, and cannot be accepted."""

    @property
    def name(self) -> str:
        return " ".join(f"{self.check} {self.guard.name}: {self.case}".split())


def read_accepted(root: Path = Path()) -> dict[str, int]:
    """The line of each name. Raises UsageError."""
    names = {}
    for number, line in enumerate((text_of(root / ACCEPTED) or "").split("\n"), 1):
        if (words := line.split()) and not words[0].startswith("#"):
            if words[0].lower() not in get_args(Check):
                raise UsageError(f"{ACCEPTED}:{number}: A line starts with coverage, mutate, audit or #.")
            names[" ".join((words[0].lower(), *words[1:]))] = number
    return names


def accepting(findings: Sequence[Finding], accepted: dict[str, int]) -> list[Finding]:
    return [
        replace(each, status="accepted") if each.status == "failed" and each.name in accepted else each
        for each in findings
    ]


def _check_and_agent(name: str) -> tuple[str, ...]:
    return name.split()[0], *re.findall(r" \[(\w+)\]: [^:]*$", name)


def needless(findings: Sequence[Finding], accepted: dict[str, int]) -> list[str]:
    """A warning for each line of the checks that ran which accepts nothing."""
    ran, used = (
        {_check_and_agent(each.name) for each in findings},
        {each.name for each in findings if each.status == "accepted"},
    )
    idle = (number for name, number in accepted.items() if _check_and_agent(name) in ran and name not in used)
    return [f"{ACCEPTED}:{number}: This line accepts nothing that was found." for number in idle]
