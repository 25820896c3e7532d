"""A transcript's prompts and calls, whichever agent wrote it, and the entries that they make."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal

from msgspec import Struct

from bosal.core.entries import Entry, Reply, Stage, Status, ToolResult, TurnEnd, UserMessage
from bosal.core.facts import Facts, default_title
from bosal.core.messages import Json, Text, ToolCall
from bosal.core.text import clip, count, one_line

Fate = Literal["ok", "failed", "rule", "hook", "user", "undecided"]
"""It ran, a guard denied it, or a guard asked and got no yes. Of any other call, no guard's decision is known."""
_NO_PROMPT = "(The prompt was not recorded.)"
_MOST_BYTES = 1000
"""Of a result. No guard decides by one."""


class Call(Struct):
    name: str
    """As that agent has it."""
    tool: str
    """bosal's, if it has one for the job."""
    arguments: Json
    folder: str = ""
    fate: Fate | None = None
    text: str = ""


class Calls:
    """In the order in which they were made. One that was rewound or compacted away had met the guards all the same."""

    def __init__(self) -> None:
        self.root = ""
        self.remarks: list[str] = []
        self.waiting: dict[str, Call] = {}
        """By id, those that have no result yet."""
        self.all: list[Call] = []
        self._turns: list[tuple[str, list[Call]]] = [(_NO_PROMPT, [])]

    def prompt(self, text: str) -> None:
        if text.strip() and not text.startswith("<"):  # Both agents put their own words to the model in tags.
            self._turns.append((text, []))

    def add(self, call_id: str, call: Call) -> None:
        self.waiting[call_id] = call
        self.all.append(call)
        self._turns[-1][1].append(call)

    def left_out(self) -> Iterator[str]:
        lacking = Counter(each.name for each in self.all if not each.tool)
        for name, number in lacking.items():
            yield f"Left out: {count(number, 'call')} of {name}, since bosal has no such tool."
        if number := sum(bool(each.tool) and not _is_decided(each) for each in self.all):
            yield (
                f"Left out: {count(number, 'call')} that no rule or hook decided, "
                "such as one that was malformed or that only the agent's mode held back."
            )

    def entries(self, agent: str, mask: Callable[[str], str]) -> Iterator[Entry]:
        """A reply for each call. What the model said decides nothing, so it is not kept."""
        for prompt, calls in self._turns:
            if decided := list(filter(_is_decided, calls)):
                yield UserMessage(f" {prompt}" if prompt.startswith("/") else prompt)  # Or it would be a command.
                for call in decided:
                    yield Reply(agent, (ToolCall("call", call.tool, json.dumps(call.arguments)),))
                    yield _result(call, mask)
                yield from (Reply(agent, (Text("Done."),)), TurnEnd("done"))


def _is_decided(call: Call) -> bool:
    return bool(call.tool) and call.fate not in (None, "undecided")


def _result(call: Call, mask: Callable[[str], str]) -> ToolResult:
    status: Status = "ok" if call.fate == "ok" else "failed" if call.fate == "failed" else "denied"
    denied = status == "denied"
    stages = [Stage("call", "hooks", "ok", 0), Stage("call", "permission", "denied" if denied else "allowed", 0)]
    return ToolResult(
        "call",
        call.tool,
        status,
        clip(mask(call.text), _MOST_BYTES),  # Masked first, since half a secret cannot be recognised.
        call.arguments,
        stages=tuple(stages if denied else [*stages, Stage("call", "run", status, 0)]),
        title=one_line(mask(default_title(call.arguments)), 200),
        facts=Facts(denied_by=str(call.fate) if denied else "", folder=call.folder),
    )


def text_of(content: Any) -> str:
    """Both agents give either text or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(str(each["text"]) for each in content if isinstance(each, dict) and "text" in each)
    return content if isinstance(content, str) else ""
