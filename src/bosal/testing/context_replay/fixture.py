"""The format of a context replay fixture."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from bosal.core.errors import UsageError
from bosal.core.messages import Json, Usage

Positive = Annotated[int, Meta(ge=1)]
Words = Annotated[str, Meta(min_length=1)]


class _Strict(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt field would otherwise drop a check in silence."""


class Bulk(_Strict, frozen=True):
    text: str
    """`{n}` in it counts from 1."""
    repeat: Positive


class Item(_Strict, frozen=True):
    id: Words
    kind: Literal["instructions", "user", "reply", "tool", "model_switch"]
    text: tuple[str | Bulk, ...] = ()
    """Lines. For a tool, its output."""
    fact_ids: tuple[str, ...] = ()
    repeat: Positive = 1
    tool: str = "shell"
    arguments: Json = {}
    failed: bool = False
    artifact: Literal["stored", "missing"] | None = None
    """The log has only the output's ends, and the handle of the whole."""
    window: Positive | None = None
    """For a model switch."""
    usage: Usage | None = None

    @property
    def content(self) -> str:
        bulks = (Bulk(each, 1) if isinstance(each, str) else each for each in self.text)
        return "\n".join(bulk.text.replace("{n}", str(n)) for bulk in bulks for n in range(1, bulk.repeat + 1))


class Fact(_Strict, frozen=True):
    id: Words
    description: str
    text: Words
    needed: Literal["every_request", "next_request", "last_request", "recoverable"]


class Recovery(_Strict, frozen=True):
    item_id: str
    fact_id: str
    query: str = ""
    """Without one, the item's handle must be in the last request."""
    expect: Literal["found", "missing"] = "found"


class Fixture(_Strict, frozen=True):
    schema_version: Literal["context-replay-v1"]
    scenario: Words
    description: str
    window: Positive
    items: tuple[Item, ...]
    required_facts: Annotated[tuple[Fact, ...], Meta(min_length=1)]
    recoveries: tuple[Recovery, ...] = ()
    least_compactions: int = 0
    """Guards against a scenario that has stopped pressing on the window."""
    recording: str = ""
    """Where any usage came from."""


def parse(data: bytes) -> Fixture:
    """Raises UsageError."""
    try:
        fixture = msgspec.json.decode(data, type=Fixture)
    except msgspec.DecodeError as error:
        raise UsageError(f"This is not a context replay fixture: {error}") from error
    if problems := _problems(fixture):
        raise UsageError(f"{fixture.scenario}: {'; '.join(problems)}.")
    return fixture


def _problems(fixture: Fixture) -> list[str]:
    items, facts = {each.id: each for each in fixture.items}, {each.id: each for each in fixture.required_facts}
    problems = []
    if len(items) < len(fixture.items) or len(facts) < len(fixture.required_facts):
        problems.append("ids must be unique")
    for item in fixture.items:
        for name in item.fact_ids:
            if name not in facts or facts[name].text not in item.content:
                problems.append(f"{item.id} does not hold a required fact {name}")
        if item.usage and not fixture.recording:
            problems.append(f"{item.id} has usage, but no recording is named")
        if item.artifact and not any(each.item_id == item.id for each in fixture.recoveries):
            problems.append(f"the artifact of {item.id} has no recovery case")
        if item.kind == "model_switch" and not item.window:
            problems.append(f"{item.id} names no window")
    for fact in fixture.required_facts:
        if not any(fact.id in item.fact_ids for item in fixture.items):
            problems.append(f"no item carries {fact.id}")
        if fact.needed == "recoverable" and not any(each.fact_id == fact.id for each in fixture.recoveries):
            problems.append(f"{fact.id} has no recovery case")
    for case in fixture.recoveries:
        if case.item_id not in items or case.fact_id not in items[case.item_id].fact_ids:
            problems.append(f"a recovery asks {case.item_id} for {case.fact_id}, which it does not carry")
    return problems
