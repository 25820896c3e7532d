"""All of a session's servers, and what the model and the user are told of them."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import anyio
from anyio.abc import TaskGroup
from msgspec import Struct

from bosal.core.commands import PromptCommand
from bosal.core.text import clip, count, one_line
from bosal.dispatch.contract import Tool
from bosal.dispatch.roster import FIND, Roster
from bosal.mcp import prompts
from bosal.mcp.definitions import Definition
from bosal.mcp.names import Names, full_name
from bosal.mcp.offer import Group, Offer
from bosal.mcp.server import Server, Surroundings
from bosal.mcp.tools import Desk, Resources, ServerTool, tokens_of

BRIEF_SECONDS = 3.0
"""How long after start-up a prompt may be held in the app."""
LEAN_TOKENS = 500
WINDOW_SHARE = 20
MOST_INSTRUCTIONS = 2_000
_RESOURCES = ""
"""The group of the one tool that belongs to no server."""


class Report(Struct, frozen=True):
    name: str
    status: str
    source: str
    type: str = ""
    target: str = ""
    error: str = ""
    tools: tuple[str, ...] = ()
    tokens: int = 0
    """What describing all of its tools would take."""
    request_tokens: int = 0
    """What its tools do take of each request."""
    on_demand: int = 0
    prompts: int = 0
    resources: bool = False
    warnings: tuple[str, ...] = ()
    log: str = ""

    @property
    def offering(self) -> str:
        """What it has and what that costs, in words."""
        parts = [count(len(self.tools), "tool")]
        if self.request_tokens:
            parts.append(f"about {self.request_tokens:,} tokens in each request")
        if self.on_demand:
            parts.append(
                f"{self.on_demand:,} on demand, which saves {max(0, self.tokens - self.request_tokens):,} tokens"
            )
        return ", ".join(
            [*parts, *[count(self.prompts, "prompt")] * bool(self.prompts), *["resources"] * self.resources]
        )


class Fleet:
    def __init__(self, definitions: Sequence[Definition], around: Surroundings, roster: Roster, desk: Desk) -> None:
        self.servers = {each.name: Server(each, around, self._changed) for each in definitions}
        self._around = around
        self._desk = desk
        self._names = Names()
        self._groups: dict[str, Group] = {}
        self._left_out: dict[str, list[str]] = {}
        self._offer = Offer(roster, around.settings.direct_tokens)
        self._told: set[str] = set()
        self._started = anyio.current_time()

    def start(self, tasks: TaskGroup) -> None:
        for server in self.servers.values():
            for secret in server.definition.secrets():
                self._around.secrets.add(secret)
            tasks.start_soon(server.keep)

    async def stop(self) -> None:
        for server in self.servers.values():
            server.stop()
        with anyio.CancelScope(shield=True):
            for server in self.servers.values():
                await server.ended.wait()
        self._offer.update({})

    async def wait(self, *, patient: bool) -> None:
        """Each server gives up by itself at the end of the whole bound."""
        if starting := [server for server in self.servers.values() if not server.settled.is_set()]:
            with anyio.move_on_after(None if patient else self._started + BRIEF_SECONDS - anyio.current_time()):
                for server in starting:
                    await server.settled.wait()

    def settle(self, window: int | None, *, lean: bool) -> None:
        """A request is about to be made."""
        most = self._around.settings.direct_tokens
        room = min(most, window // WINDOW_SHARE if window else most, LEAN_TOKENS if lean else most)
        if room != self._offer.room and (window or not self._offer.in_use):  # Another model has another cache.
            self._offer.room, self._offer.in_use = room, False
            self._offer.update(self._groups)
        self._offer.in_use = True

    def news(self) -> list[str]:
        """What is amiss, each thing once."""
        fresh = [text for server in self.servers.values() for text in self._troubles(server) if text not in self._told]
        self._told.update(fresh)
        return fresh

    def commands(self) -> list[PromptCommand]:
        return [
            prompts.command(each, prompt) for each in self.servers.values() for prompt in prompts.named(each.prompts)
        ]

    def briefing(self) -> str:
        lines = []
        for name, server in self.servers.items():
            kept = self._offer.on_demand.get(name, [])
            facts = [f"{count(len(kept), 'tool')} through {FIND}, such as {_examples(kept)}"] if kept else []
            facts += [f"resources through {Resources.name}"] * server.has_resources
            direct = self._offer.direct.get(name)
            said = clip(server.instructions, MOST_INSTRUCTIONS) if direct else one_line(server.instructions, 200)
            if facts or said:
                lines.append(f"- {name}: {'; '.join([*facts, *[f'it says: {said}'] * bool(said)])}")
        return "\n".join(["MCP servers:", *lines]) if lines else ""

    def reports(self) -> list[Report]:
        return [self._report(server) for server in self.servers.values()]

    def _report(self, server: Server) -> Report:
        name, definition = server.name, server.definition
        group = self._groups.get(name, Group([], 0))
        return Report(
            name,
            server.status,
            definition.source,
            definition.settings.type,
            self._around.secrets.mask(definition.target),
            server.error,
            tuple(tool.name for tool in group.tools),
            group.tokens,
            sum(map(tokens_of, self._offer.direct.get(name, []))),
            len(self._offer.on_demand.get(name, [])),
            len(prompts.named(server.prompts)),
            server.has_resources,
            (*self._warnings(server), *self._left_out.get(name, ())),
            server.log,
        )

    def _warnings(self, server: Server) -> Iterator[str]:
        if server.status != "connected":
            return
        if unset := server.definition.unset:
            yield f"Not set, so left as written: {', '.join(unset)}."
        if unusable := len(server.tools) - len({each["name"] for each in prompts.named(server.tools)}):
            yield f"Left out {count(unusable, 'tool')} with no name, or with another's."

    def _troubles(self, server: Server) -> list[str]:
        starting = "It is still starting. Its tools join a later prompt." if server.status == "pending" else ""
        return [
            f"MCP server {server.name}: {each}" for each in (starting or server.error, *self._warnings(server)) if each
        ]

    def _changed(self, server: Server) -> None:
        if server.status != "connected":  # Its tools stay, and a call to one starts it again.
            return
        settings = server.definition.settings
        listed = {each["name"]: each for each in reversed(prompts.named(server.tools))}
        wanted = [
            name
            for name in listed
            if _among(server, name, settings.include or ("*",)) and not _among(server, name, settings.exclude)
        ]
        filtered = len(listed) - len(wanted)
        self._left_out[server.name] = [f"Its include and exclude settings hide {count(filtered, 'tool')}."] * bool(
            filtered
        )
        names = self._names.give(server.name, wanted)
        tools: list[Tool[Any]] = [ServerTool(server, names[name], listed[name], self._desk) for name in sorted(wanted)]
        self._groups[server.name] = Group.of(tools, settings.on_demand)
        if server.has_resources:
            self._groups[_RESOURCES] = Group.of([Resources(self.servers, self._desk)])
        self._offer.update(self._groups)


def _among(server: Server, name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(each, pattern) for pattern in patterns for each in (name, full_name(server.name, name)))


def _examples(tools: Sequence[Tool[Any]]) -> str:
    """From across the list, to show its range."""
    return ", ".join(tool.name.split("__", 2)[-1] for tool in tools[:: -(-len(tools) // 4)])
