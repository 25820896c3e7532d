"""The object that ends every JSON run. Its fields are a public contract."""

from bosal.core.entries import Compaction, Reply, ToolResult, Totals, TurnEnd
from bosal.core.events import Event
from bosal.core.messages import Json

_LIMITS = {"turns": "error_max_turns", "cost": "error_max_budget_usd"}
_USAGE = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")


class Tally:
    """Listens to a turn, and keeps only what its result needs."""

    def __init__(self) -> None:
        self._totals = Totals()
        self._answer = ""
        self._denials: list[Json] = []

    def hear(self, event: Event) -> None:
        if isinstance(event, Reply | Compaction):
            self._totals = self._totals.after(event)
        if isinstance(event, Reply):  # What the model says on its way to a call is not an answer.
            self._answer = event.text if event.finished and not event.calls else ""
        elif isinstance(event, ToolResult) and event.status == "denied":
            self._denials.append({"tool_name": event.name, "tool_use_id": event.call_id, "tool_input": event.arguments})

    def result(self, end: TurnEnd, session_id: str | None, duration: float) -> Json:
        done = end.outcome == "done"
        return {
            "type": "result",
            "subtype": "success" if done else _LIMITS.get(end.limit, "error_during_execution"),
            "is_error": not done,
            "result": self._answer,
            "errors": [] if done else [end.message],
            "session_id": session_id,
            "num_turns": self._totals.requests,
            "duration_ms": round(duration * 1000),
            "total_cost_usd": self._totals.cost,
            "permission_denials": self._denials,
            "usage": {name: getattr(self._totals.usage, name) for name in _USAGE},
        }


def of_error(message: str) -> Json:
    """For a run that never began."""
    return Tally().result(TurnEnd("failed", message), None, 0)
