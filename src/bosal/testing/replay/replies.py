"""A past reply, as the fake provider is to give it in the copy."""

import json
import re

from bosal.core.entries import ToolResult
from bosal.core.messages import Reasoning, ToolCall, Usage
from bosal.core.text import json_object
from bosal.secrets.placeholders import PLACEHOLDER
from bosal.testing.replay.recording import Step, verdict
from bosal.testing.replay.wording import MASKED, Move
from bosal.testing.script import Call, Say


def as_said(step: Step, move: Move) -> Say:
    reply = step.reply
    calls = [Call(call.name, _arguments(call, step.results.get(call.id), move)) for call in reply.calls]
    reasoning = "".join(part.text for part in reply.parts if isinstance(part, Reasoning))
    return Say(reply.text, calls, reasoning, Usage(0, 1), length=reply.stop == "length")


def _arguments(call: ToolCall, result: ToolResult | None, move: Move) -> str:
    try:
        arguments = json_object(call.arguments)
    except ValueError:
        return move.text(call.arguments)
    moved = move.arguments(arguments)
    if call.name == "shell" and isinstance(moved.get("command"), str) and result:
        moved["command"] = runnable(moved["command"], result)
    return call.arguments if moved == arguments else json.dumps(moved, ensure_ascii=False)


def runnable(command: str, result: ToolResult) -> str:
    """If it was not refused for a placeholder, it held a token that only the log has masked."""
    return command if verdict(result, "hooks") == "failed" else re.sub(PLACEHOLDER, MASKED, command)
