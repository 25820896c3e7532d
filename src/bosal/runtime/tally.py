"""What a turn came to."""

from typing import Any

from msgspec import Struct

from bosal.agent.answer_schema import AnswerSchema
from bosal.core.entries import Compaction, Outcome, Reply, ToolResult, Totals, TurnEnd
from bosal.core.events import Event
from bosal.core.messages import Usage


class Result(Struct, frozen=True, kw_only=True):
    outcome: Outcome
    text: str
    """The answer."""
    message: str
    """Why the outcome is not `done`."""
    limit: str
    value: Any
    """The answer as JSON, if there was a schema."""
    requests: int
    usage: Usage
    cost: float | None
    denials: tuple[ToolResult, ...]


class Tally:
    """Listens to a turn, and keeps only what its result needs."""

    def __init__(self) -> None:
        self._totals = Totals()
        self._answer = ""
        self._denials: list[ToolResult] = []

    def hear(self, event: Event) -> None:
        if isinstance(event, Reply | Compaction | ToolResult):
            self._totals = self._totals.after(event)
        if isinstance(event, Reply):  # What the model says on its way to a call is not an answer.
            self._answer = event.text if event.finished and not event.calls else ""
        elif isinstance(event, ToolResult):
            self._denials += [each for each in (*event.refused, event) if each.status == "denied"]

    def result(self, end: TurnEnd, schema: AnswerSchema | None = None) -> Result:
        return Result(
            outcome=end.outcome,
            text=self._answer,
            message=end.message,
            limit=end.limit,
            value=schema.read(self._answer) if schema and end.outcome == "done" else None,
            requests=self._totals.requests,
            usage=self._totals.usage,
            cost=self._totals.cost,
            denials=tuple(self._denials),
        )
