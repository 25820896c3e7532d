"""Which servers' tools each request describes, and which are kept on demand.

Until the first request the choice is made afresh at every change, smallest server first, so it does not depend on
which started first. From then on, any change to what is described costs the cached prefix. So a tool that appears
later is kept on demand, and one that is withdrawn or reworded stays as it was described. Only two things are
worth a new prefix: arguments that have changed, and a late server when the finder would have to be added for it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bosal.core.messages import Json
from bosal.dispatch.contract import Tool
from bosal.dispatch.registry import ToolRegistry
from bosal.mcp.schemas import is_portable
from bosal.mcp.tools import tokens_of

MOST_DIRECT = 96
"""OpenAI takes 128 tools, and bosal has some of its own."""


class Group(NamedTuple):
    tools: list[Tool[Any]]
    tokens: int
    on_demand: bool | None = None
    """The user's choice, if they made one."""

    @classmethod
    def of(cls, tools: list[Tool[Any]], on_demand: bool | None = None) -> "Group":
        return cls(tools, sum(map(tokens_of, tools)), on_demand)


class Offer:
    def __init__(self, registry: ToolRegistry, room: int) -> None:
        self.room = room
        """In tokens."""
        self.in_use = False
        """A request may have described these tools."""
        self.direct: dict[str, list[Tool[Any]]] = {}
        self.on_demand: dict[str, list[Tool[Any]]] = {}
        self._registry = registry

    def update(self, groups: Mapping[str, Group]) -> None:
        finder_is_there = self.in_use and bool(self._registry.on_demand())
        earlier = self.direct if self.in_use else {}
        direct = {name: _kept(tools, groups[name]) for name, tools in earlier.items() if name in groups}
        for name in sorted(groups.keys() - direct.keys(), key=lambda name: (groups[name].tokens, name)):
            if (group := groups[name]).tools:
                taken = [tool for tools in direct.values() for tool in tools]
                fits = not finder_is_there and sum(map(tokens_of, taken)) + group.tokens <= self.room
                wanted = fits if group.on_demand is None else not group.on_demand
                chosen = wanted and len(taken) + len(group.tools) <= MOST_DIRECT
                direct[name] = [tool for tool in group.tools if is_portable(_schema(tool))] if chosen else []
        described = {tool.name for tools in direct.values() for tool in tools}
        on_demand = {name: [tool for tool in each.tools if tool.name not in described] for name, each in groups.items()}
        for name in {*self.on_demand, *groups}:
            self._registry.put(f"mcp {name}", direct.get(name, []))
            self._registry.put(f"mcp {name}, on demand", on_demand.get(name, []), on_demand=True)
        self.direct, self.on_demand = direct, on_demand


def _schema(tool: Tool[Any]) -> Json:
    return tool.spec().parameters


def _kept(described: list[Tool[Any]], group: Group) -> list[Tool[Any]]:
    current = {tool.name: tool for tool in group.tools}
    pairs = ((old, current.get(old.name, old)) for old in described)
    kept = (old if (_schema(old), old.read_only) == (_schema(new), new.read_only) else new for old, new in pairs)
    return [tool for tool in kept if is_portable(_schema(tool))]
