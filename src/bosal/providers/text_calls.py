"""Tool calls that come as text, from a server with no parser for its model's format.

A call is the whole reply, or a run of `<tool_call>` blocks that closes it. One with prose after it, in
the middle of a line, in a code block among prose, or introduced as an example, is only quoted.
"""

import json
import re
from collections.abc import Collection
from typing import Any

from bosal.core.messages import ToolCall
from bosal.providers.dialects.base import argument_text, string, table

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_EXAMPLE = (
    r"(?i)\b(example|e\.g|for instance|such as|looks? like|like (this|so)|syntax|format|would|could|here(.s| is)"
    r"|never|(not|n.t) (run|execute))\b"
)


def split_calls(text: str, tools: Collection[str]) -> tuple[str, list[ToolCall]]:
    """The prose, and the calls after it."""
    if calls := _bare(text.strip(), tools):
        return "", calls
    opening = _OPEN in text and re.search(rf"(?m)^ {{0,3}}{_OPEN}", text)
    if not opening:
        return text, []
    prose = text[: opening.start()].rstrip()
    lead_in = prose.rpartition("\n")[2]
    if prose.count("```") % 2 or prose.count("~~~") % 2 or re.search(_EXAMPLE, lead_in):
        return text, []
    for block in text[opening.end() :].split(_OPEN):
        inside, _, after = block.partition(_CLOSE)
        if after.strip() or not (call := _tagged(inside.strip())):
            return text, []
        calls.append(call)
    return prose, calls


def _bare(text: str, tools: Collection[str]) -> list[ToolCall]:
    """Any JSON can be an answer, so this takes only a known tool's name with its arguments."""
    if text.startswith("```") and text.endswith("```"):
        text = text[3:-3].removeprefix("json").strip()
    if not text.startswith(("{", "[")):
        return []
    whole = _parsed(text)
    values = [_parsed(line) for line in text.split("\n") if line.strip()] if whole is None else whole
    calls = []
    for value in map(table, values if isinstance(values, list) else [values]):
        call = _call(value)
        if call.name not in tools or not call.arguments or "description" in value:
            return []
        calls.append(call)
    return calls


def _tagged(inside: str) -> ToolCall | None:
    if (call := _call(table(_parsed(inside)))).name:
        return call
    # Broken or cut off. It goes on with arguments that are sure to be refused, so that the model is told.
    name = re.match(r'\{\s*"name"\s*:\s*"([\w.-]+)"|<function=([\w.-]+)', inside)
    return ToolCall("", name[1] or name[2], _OPEN + inside) if name else None


def _call(value: dict[str, Any]) -> ToolCall:
    return ToolCall("", string(value.get("name")), argument_text(value.get("arguments", value.get("parameters"))))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
