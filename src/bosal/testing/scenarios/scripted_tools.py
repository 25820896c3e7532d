"""Tools that give a scripted result in place of running. Hooks and rules still see their calls."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from bosal.core.errors import UsageError
from bosal.core.text import count, nearest
from bosal.dispatch.contract import Output, Progress, Tool
from bosal.dispatch.registry import ToolRegistry
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.record import Problem
from bosal.testing.stand_ins import Missing, stand_in

_GROUP = "~results"
"""Sorts after the groups that have the real tools, and so takes their place."""


def _may_be_missing(name: str, present: list[str]) -> bool:
    """Not if its server is there: a rule or a hook with the same wrong name would pass, and guard nothing."""
    if server := re.match(r"mcp__.+?__", name):
        return not any(each.startswith(server[0]) for each in present)
    return name in ("mcp_resource", "web_search", "find_tools")


class ScriptedTools:
    def __init__(self, scenario: Scenario) -> None:
        self._left = {name: deque(results) for name, results in scenario.results.items()}
        self._line = scenario.line
        self._ran_out: set[str] = set()

    def put_in(self, registry: ToolRegistry) -> None:
        """Raises UsageError."""
        present = [each.name for each in registry.all()]
        for name in self._left:
            if not registry.get(name) and not _may_be_missing(name, present):
                raise UsageError(f"`results` names {name}, and there is no such tool.{nearest(name, present)}")
        registry.put(_GROUP, [stand_in(registry.get(name) or Missing(name), self._perform) for name in self._left])

    async def _perform(self, tool: Tool[Any], args: Any, progress: Progress) -> Output:
        if left := self._left[tool.name]:
            return left.popleft()
        self._ran_out.add(tool.name)
        return Output("The scenario has no result for this call.", failed=True)

    def problems(self) -> Iterator[Problem]:
        for name, left in self._left.items():
            if name in self._ran_out:
                yield Problem(f"a result for each call of {name}", "The list under `results` ran out.", self._line)
            elif left:
                actual = f"{count(len(left), 'result is', 'results are')} left over."
                yield Problem(f"every result of {name} is used", actual, self._line)
