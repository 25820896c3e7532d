"""The object that ends every JSON run. Its fields are a public contract."""

from collections.abc import Sequence

from bosal.core.entries import Entry, Reply, ToolResult, Totals, TurnEnd
from bosal.core.messages import Json

_LIMITS = {"turns": "error_max_turns", "cost": "error_max_budget_usd"}
_USAGE = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")


def answer(entries: Sequence[Entry]) -> str:
    """The turn's final text. What the model said on its way to a call is not an answer."""
    last = next((entry for entry in reversed(entries) if isinstance(entry, Reply)), None)
    return last.text if last and last.finished and not last.calls else ""


def of_turn(entries: Sequence[Entry], end: TurnEnd, session_id: str | None, duration: float) -> Json:
    totals, done = Totals.of(entries), end.outcome == "done"
    denied = [entry for entry in entries if isinstance(entry, ToolResult) and entry.status == "denied"]
    return {
        "type": "result",
        "subtype": "success" if done else _LIMITS.get(end.limit, "error_during_execution"),
        "is_error": not done,
        "result": answer(entries),
        "errors": [] if done else [end.message],
        "session_id": session_id,
        "num_turns": totals.requests,
        "duration_ms": round(duration * 1000),
        "total_cost_usd": totals.cost,
        "permission_denials": [
            {"tool_name": each.name, "tool_use_id": each.call_id, "tool_input": each.arguments} for each in denied
        ],
        "usage": {name: getattr(totals.usage, name) for name in _USAGE},
    }


def of_error(message: str) -> Json:
    """For a run that never began."""
    return of_turn([], TurnEnd("failed", message), None, 0)
