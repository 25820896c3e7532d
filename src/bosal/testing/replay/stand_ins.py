"""Tools that keep their names, arguments and reach, while something else decides whether they run."""

from collections.abc import Callable, Collection, Coroutine
from copy import copy
from functools import partial
from typing import Any

from bosal.dispatch.contract import Freeform, Output, Progress, Tool, Uses
from bosal.dispatch.roster import Roster
from bosal.testing.scenarios import results

Perform = Callable[[Tool[Any], Any, Progress], Coroutine[Any, Any, Output]]
"""Takes the real tool, the arguments and where to report progress."""
BROUGHT = ("mcp_", "web_search", "find_tools")
"""How the names start of the tools that a server or a key brings."""
_GROUP = "~stand-ins"
"""Sorts last, so that these take the place of all others."""


def _stand_in(tool: Tool[Any], perform: Perform, previews: Callable[[], bool]) -> Tool[Any]:
    async def preview(args: Any) -> str:
        return await tool.preview(args) if previews() else ""

    double = copy(tool)
    double.run, double.preview = partial(perform, tool), preview  # type: ignore[method-assign]
    return double


class Absent(results.Absent):
    """`asks` says whether it is one that needs approval, which only its server could tell now."""

    def __init__(self, name: str, asks: Callable[[], bool]) -> None:
        super().__init__(name)
        self._asks = asks

    def access(self, args: Freeform) -> Uses:
        return Uses(super().access(args).name, risk="changes" if self._asks() else "none")


def cast(roster: Roster, absent: Collection[Tool[Any]], perform: Perform, previews: Callable[[], bool]) -> None:
    """Put a stand-in in the place of every tool. Tools come and go, so do it before each reply."""
    groups = roster.groups()
    real = {tool.name: tool for name in sorted(groups) if name != _GROUP for tool in groups[name][0]}
    tools = {tool.name: tool for tool in absent} | real
    roster.put(_GROUP, [_stand_in(tool, perform, previews) for tool in tools.values()])
