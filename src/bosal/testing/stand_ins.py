"""Tools that keep their names, arguments and reach, while something else decides whether they run."""

from collections.abc import Callable, Coroutine
from copy import copy
from functools import partial
from typing import Any

from bosal.dispatch.contract import Freeform, Output, Progress, SchemaTool, Tool, Uses

Perform = Callable[[Tool[Any], Any, Progress], Coroutine[Any, Any, Output]]
"""Takes the real tool, the arguments and where to report progress."""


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
