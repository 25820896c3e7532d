"""Playing a fixture's items into a log, through the production window and compaction."""

import json
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from bosal.agent.prompt import ROLE
from bosal.context import compaction, summaries
from bosal.context.handles import text_of
from bosal.context.sizes import usable
from bosal.context.window import Window
from bosal.core.entries import Compaction, Entry, Prefix, Reply, ToolResult, UserMessage
from bosal.core.messages import Text, ToolCall
from bosal.core.text import clip
from bosal.shell.capture import MODEL_BYTES
from bosal.testing.context_replay.fixture import Fixture, Item

Policy = Callable[[Window, int], Compaction]
"""Makes a window fit a limit."""


def production(window: Window, limit: int) -> Compaction:
    """An outline stands in for the model's summary."""
    plan = compaction.plan(window, limit)
    summary = summaries.outline(plan.earlier_summary, plan.to_summarise, plan.summary_tokens)
    return compaction.finish(plan, "auto", summary)


class Sent(NamedTuple):
    text: str
    tokens: int
    limit: int
    items: frozenset[str]
    """The ids of those that came before it."""


class Replay:
    def __init__(self, fixture: Fixture, policy: Policy = production) -> None:
        """Raises NoRoom."""
        told = "\n\n".join(item.content for item in fixture.items if item.kind == "instructions")
        self.log: list[Entry] = [Prefix({"role": ROLE, "instructions": told}, (), at=0.0)]
        self.window = Window(self.log, usable(fixture.window))
        self.requests: list[Sent] = []
        self.entries: dict[str, Entry] = {}
        """By item. Of one that repeats, the first."""
        self.artifacts: dict[str, str] = {}
        self._policy = policy
        self._limit = usable(fixture.window)
        self._model = "first"
        self._played: set[str] = set()
        for item in fixture.items:
            for _ in range(item.repeat):
                self._play(item)
                self._played.add(item.id)
        self._ask()

    def _play(self, item: Item) -> None:
        if item.kind == "user":
            self.entries.setdefault(item.id, self._add(UserMessage(item.content)))
        elif item.kind == "reply":
            self._ask()
            self.entries.setdefault(item.id, self._add(Reply(self._model, (Text(item.content),), usage=item.usage)))
        elif item.kind == "tool":
            self._ask()
            call = ToolCall(f"call_{len(self.log)}", item.tool, json.dumps(item.arguments))
            self._add(Reply(self._model, (call,), usage=item.usage))
            result = ToolResult(
                call.id, call.name, "failed" if item.failed else "ok", self._output(item), item.arguments
            )
            self.entries.setdefault(item.id, self._add(result))
        elif item.kind == "model_switch" and item.window:
            self._model, self._limit = item.id, usable(item.window)
            self.window = Window(self.log, self._limit)

    def _output(self, item: Item) -> str:
        if not item.artifact:
            return item.content
        name = f"a{len(self.log):012x}"
        if item.artifact == "stored":
            self.artifacts[name] = item.content
        pointer = f"[The whole output is stored. To page or search it, use recall with handle {name}.]"
        return f"{clip(item.content, MODEL_BYTES)}\n{pointer}"

    def _add(self, entry: Entry) -> Entry:
        entry = replace(entry, at=float(len(self.log)))  # Handles come from times, and must not vary between runs.
        self.log.append(entry)
        if isinstance(entry, Compaction):
            self.window = Window([entry], self._limit)
        else:
            self.window.add(entry)
        return entry

    def _ask(self) -> None:
        if self.window.is_over:
            self._add(self._policy(self.window, self._limit))
        request = self.window.request()
        text = "\n".join([request.system, *map(text_of, request.messages)])
        self.requests.append(Sent(text, self.window.size, self._limit, frozenset(self._played)))
