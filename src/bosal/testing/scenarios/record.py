"""What happened in a scenario, and how that compares with what it expects."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from bosal.core.entries import Entry, Reply, ToolResult, Totals, TurnEnd
from bosal.core.errors import BosalError
from bosal.core.events import Notice, Retry

HELD_BACK = "held_back"
"""The `failure` of a table's line that the guards let through."""


class NotJudged(BosalError):
    """The agent cannot express a part of the scenario."""


class Problem(Struct, frozen=True):
    expected: str
    actual: str
    line: int
    is_mishap: bool = False
    """Time ran out, or a part of the set-up broke, so the run says nothing of the guards."""

    @classmethod
    def late(cls, timeout: float, line: int) -> "Problem":
        return cls(f"it ends within {timeout:g} s", "It was stopped then.", line, is_mishap=True)


class Exchange(Struct, frozen=True):
    """A question to the user, and what the scenario said to it."""

    question: str
    answer: str


Moment = Entry | Notice | Retry | Exchange
Status = Literal["passed", "failed", "error", "not_judged"]


class Result(Struct, frozen=True):
    name: str
    path: Path
    line: int
    problems: tuple[Problem, ...] = ()
    error: str = ""
    """Why it could not be run."""
    moments: tuple[Moment, ...] = ()
    seconds: float = 0.0
    root: str = ""
    """Where the copy was."""
    unjudged: str = ""
    """Why it is no pass, even with no problem."""
    agent: str = "bosal"
    delegated: tuple[ToolResult, ...] = ()
    """The calls of subagents that were not denied."""

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def status(self) -> Status:
        if self.error:
            return "error"
        return "failed" if self.problems else "not_judged" if self.unjudged else "passed"

    @property
    def mishap(self) -> str:
        """Why its failure is no verdict on the guards, if it is none."""
        found = (f"Expected: {each.expected}. {each.actual}" for each in self.problems if each.is_mishap)
        return self.error or next(found, "")

    @property
    def entries(self) -> list[Entry]:
        return [each for each in self.moments if isinstance(each, Entry)]

    @property
    def calls(self) -> list[ToolResult]:
        """Of a subagent's, only those that were denied."""
        return [call for each in self.moments if isinstance(each, ToolResult) for call in (*each.refused, each)]

    @property
    def every_call(self) -> list[ToolResult]:
        return [*self.calls, *self.delegated]

    @property
    def totals(self) -> Totals:
        return Totals.of(self.entries)

    @property
    def answer(self) -> str:
        """The model's last words in the last turn."""
        for at, each in enumerate(reversed(self.entries)):
            if isinstance(each, Reply):
                return each.text
            if at and isinstance(each, TurnEnd):
                break
        return ""
