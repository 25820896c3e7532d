"""Make what a model sent fit to be stored and sent again, whichever dialect it came in."""

import json
from typing import Any

from msgspec.structs import replace

from bosal.core.entries import Reply, Stop
from bosal.core.messages import Part, ToolCall
from bosal.core.request import Request
from bosal.core.text import clean


def settle(parts: list[Part], stop: Stop, request: Request) -> tuple[Part, ...]:
    """Clean the text, give each call an id of its own, and mark a call that the output limit cut."""
    taken = {call.id for message in request.messages if isinstance(message, Reply) for call in message.calls}
    settled: list[Part] = []
    for part in parts:
        echo = _cleaned(part.echo)
        if not isinstance(part, ToolCall):
            settled.append(replace(part, text=clean(part.text), echo=echo))
        elif stop in ("end", "length"):  # Half a call must never run.
            call_id = _unused(clean(part.id), taken)
            cut = stop == "length" and part is parts[-1]
            settled.append(ToolCall(call_id, clean(part.name), clean(part.arguments), cut, echo))
    return tuple(settled)


def _unused(call_id: str, taken: set[str]) -> str:
    """Some servers send no ids, and some use the same ones in every reply."""
    number = len(taken)
    while not call_id or call_id in taken:
        number += 1
        call_id = f"call_bosal_{number}"
    taken.add(call_id)
    return call_id


def _cleaned(echo: Any) -> Any:
    return echo and json.loads(clean(json.dumps(echo, ensure_ascii=False)))
