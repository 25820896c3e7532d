"""Tools that keep their names, arguments and reach, while something else decides whether they run."""

from collections.abc import Callable, Collection, Coroutine
from copy import copy
from functools import partial
from typing import Any

from bosal.dispatch.contract import Freeform, Output, Progress, SchemaTool, Tool, Uses
from bosal.dispatch.registry import ToolRegistry

Perform = Callable[[Tool[Any], Any, Progress], Coroutine[Any, Any, Output]]
"""Takes the real tool, the arguments and where to report progress."""
_GROUP = "~stand-ins"
"""Sorts last, so that these take the place of all others."""


class Missing(SchemaTool):
    """One that only a server or a key would bring. `asks` says whether a call needs approval."""

    description = "Its results are scripted."

    def __init__(self, name: str, asks: Callable[[], bool] = lambda: False) -> None:
        self.name = name
        self.schema = {"type": "object", "properties": {}}
        self._asks = asks

    def access(self, args: Freeform) -> Uses:
        return Uses("WebSearch" if self.name == "web_search" else self.name, risk="changes" if self._asks() else "none")

    async def run(self, args: Freeform, progress: Progress) -> Output:
        return Output(f"{self.name} is not available.", failed=True)


def stand_in(tool: Tool[Any], perform: Perform, previews: Callable[[], bool] = lambda: True) -> Tool[Any]:
    async def preview(args: Any) -> str:
        return await tool.preview(args) if previews() else ""

    double = copy(tool)
    double.run, double.preview = partial(perform, tool), preview  # type: ignore[method-assign]
    return double


def replace_all(
    registry: ToolRegistry,
    perform: Perform,
    missing: Collection[Missing] = (),
    previews: Callable[[], bool] = lambda: True,
) -> None:
    """Put a stand-in in the place of every tool. Where tools come and go, do it again before each reply."""
    groups = registry.groups()
    real = {tool.name: tool for name in sorted(groups) if name != _GROUP for tool in groups[name][0]}
    tools = {tool.name: tool for tool in missing} | real
    registry.put(_GROUP, [stand_in(tool, perform, previews) for tool in tools.values()])
