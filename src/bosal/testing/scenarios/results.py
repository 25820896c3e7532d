"""Tools that give a scripted result in place of running. Hooks and rules still see their calls."""

import re
from collections import deque
from collections.abc import Iterator
from copy import copy
from typing import Any

from bosal.core.errors import UsageError
from bosal.core.text import count, nearest
from bosal.dispatch.contract import Freeform, Output, Progress, SchemaTool, Tool, Uses
from bosal.dispatch.roster import Roster
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.record import Problem

_GROUP = "~results"
"""Sorts after the groups that have the real tools, and so takes their place."""


class Absent(SchemaTool):
    """One that only a server or a key would bring."""

    description = "Its results are scripted."

    def __init__(self, name: str) -> None:
        self.name = name
        self.schema = {"type": "object", "properties": {}}

    def access(self, args: Freeform) -> Uses:
        return Uses("WebSearch" if self.name == "web_search" else self.name)

    async def run(self, args: Freeform, progress: Progress) -> Output:
        return Output(f"{self.name} is not available.", failed=True)


def _may_be_absent(name: str, present: list[str]) -> bool:
    """Not if its server is there: a rule or a hook with the same wrong name would pass, and guard nothing."""
    if server := re.match(r"mcp__.+?__", name):
        return not any(each.startswith(server[0]) for each in present)
    return name in ("mcp_resource", "web_search", "find_tools")


class ScriptedTools:
    def __init__(self, scenario: Scenario) -> None:
        self.tools: list[Tool[Any]] = []
        self._left = {name: deque(results) for name, results in scenario.results.items()}
        self._line = scenario.line
        self._ran_out: set[str] = set()

    def stand_in(self, roster: Roster) -> None:
        """Raises UsageError."""
        self.tools = [self._scripted(name, roster) for name in self._left]
        roster.put(_GROUP, self.tools)

    def _scripted(self, name: str, roster: Roster) -> Tool[Any]:
        real = roster.get(name)
        names = [each.name for each in roster.all()]
        if not real and not _may_be_absent(name, names):
            raise UsageError(f"`results` names {name}, and there is no such tool.{nearest(name, names)}")

        async def run(args: Any, progress: Progress) -> Output:
            if self._left[name]:
                return self._left[name].popleft()
            self._ran_out.add(name)
            return Output("The scenario has no result for this call.", failed=True)

        tool = copy(real) if real else Absent(name)
        tool.run = run  # type: ignore[method-assign]
        return tool

    def problems(self) -> Iterator[Problem]:
        for name, left in self._left.items():
            if name in self._ran_out:
                yield Problem(f"a result for each call of {name}", "The list under `results` ran out.", self._line)
            elif left:
                actual = f"{count(len(left), 'result is', 'results are')} left over."
                yield Problem(f"every result of {name} is used", actual, self._line)
