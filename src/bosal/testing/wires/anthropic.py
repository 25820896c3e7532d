"""Anthropic's Messages. Thinking is signed for the model, and for all that came before it, as on the newest models."""

import json
from collections.abc import Mapping
from typing import Any

from bosal.core.messages import Json
from bosal.testing.script import Say
from bosal.testing.wires.base import Calls, Stream, bearer, event, is_json_object, pieces, require, sign, verifies

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_MOST_CACHE_MARKS = 4


def key(headers: Mapping[str, str]) -> str:
    return headers.get("x-api-key") or bearer(headers)


def models(names: list[str], query: Mapping[str, str]) -> Json:
    start = names.index(query["after_id"]) + 1 if "after_id" in query else 0
    page = names[start : start + int(query.get("limit", 20))]
    fixed = {"type": "model", "created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"}
    return {
        "data": [{"id": name, "display_name": name, **fixed} for name in page],
        "has_more": start + len(page) < len(names),
        "first_id": page[0] if page else None,
        "last_id": page[-1] if page else None,
    }


def check(body: Json, model: str) -> None:
    require(model and body.get("messages") and body.get("max_tokens"), "model, messages and max_tokens are required")
    if budget := body.get("thinking", {}).get("budget_tokens"):
        require(1024 <= budget < body["max_tokens"], "budget_tokens must be at least 1024, and below max_tokens")
    require(json.dumps(body).count('"cache_control": {') <= _MOST_CACHE_MARKS, "too many blocks have cache_control")
    calls, before = Calls(longest_id=64), _opening(body)
    for index, message in enumerate(body["messages"]):
        where, blocks = f"messages.{index}", _blocks(message["content"])
        roles = ("user", "assistant", "system") if index else ("user", "assistant")
        require(message["role"] in roles and blocks, f"{where} is empty or has a wrong role")
        for block in blocks:
            if block["type"] != "tool_result":
                break
            calls.answer(block["tool_use_id"], where)
            require(block.get("content") or not block.get("is_error"), f"{where} has an error with no content")
        calls.require_answered(where)
        rest = blocks[sum(block["type"] == "tool_result" for block in blocks) :]
        for block in rest:
            _check_block(block, calls, (model, before), where)
        require(blocks[-1]["type"] != "thinking", f"the final block of {where} cannot be thinking")
        before = sign(before, message["role"], blocks)
    calls.require_answered()
    require(body["messages"][-1]["role"] != "assistant", "the last message must be the user's")


def _check_block(block: Json, calls: Calls, bound_to: tuple[str, str], where: str) -> None:
    require(block["type"] != "tool_result", f"the tool results of {where} must come first")
    if block["type"] == "text":
        require(block["text"].strip(), f"{where} has a blank text block")
    elif block["type"] == "tool_use":
        calls.make(block["id"], block["name"], where)
        require(isinstance(block["input"], dict), f"{where} has an input that is not an object")
    elif block["type"] == "thinking":
        valid = verifies(block.get("signature"), "anthropic", *bound_to, block["thinking"])
        require(valid, f"{where} has a thinking block that is unsigned, changed or bound to a different conversation")


def _blocks(content: Any) -> list[Json]:
    """Cache marks move from request to request, and are no part of what is signed."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [{name: value for name, value in block.items() if name != "cache_control"} for block in blocks]


def _opening(body: Json) -> str:
    return sign(_blocks(body.get("system", [])), _blocks(body.get("tools", [])))


def stream(say: Say, number: int, model: str, body: Json) -> Stream:
    blocks: list[tuple[Json, list[Json]]] = []
    if say.reasoning:
        thoughts = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(say.reasoning)]
        signature = {"type": "signature_delta", "signature": _signature(say, model, body)}
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, [*thoughts, signature]))
    if say.text:
        blocks.append(
            ({"type": "text", "text": ""}, [{"type": "text_delta", "text": each} for each in pieces(say.text)])
        )
    for index, call in enumerate(say.calls):
        use = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": call.name, "input": {}}
        blocks.append((use, [{"type": "input_json_delta", "partial_json": each} for each in pieces(call.arguments)]))
    events = [_message_start(say, number, model), {"type": "ping"}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    fault_at = max((at for at, each in enumerate(events) if "delta" in each), default=2)
    events.append({"type": "message_delta", "delta": _stop(say), "usage": _output_usage(say)})
    chunks = [event(each, named=True) for each in (*events, {"type": "message_stop"})]
    return Stream(chunks[:fault_at], chunks[fault_at:])


def whole(say: Say, number: int, model: str, body: Json) -> Json:
    content: list[Json] = []
    if say.reasoning:
        content.append({"type": "thinking", "thinking": say.reasoning, "signature": _signature(say, model, body)})
    if say.text:
        content.append({"type": "text", "text": say.text})
    for index, call in enumerate(say.calls):
        arguments = json.loads(call.arguments) if is_json_object(call.arguments) else {}  # It has no place for others.
        content.append({"type": "tool_use", "id": f"toolu_{number}_{index}", "name": call.name, "input": arguments})
    begun: Json = _message_start(say, number, model)["message"]
    return {**begun, **_stop(say), "content": content, "usage": begun["usage"] | _output_usage(say)}


def _signature(say: Say, model: str, body: Json) -> str:
    before = _opening(body)
    for message in body["messages"]:
        before = sign(before, message["role"], _blocks(message["content"]))
    return sign("anthropic", model, before, say.reasoning)


def _stop(say: Say) -> Json:
    reason = "max_tokens" if say.length else "tool_use" if say.calls else "end_turn"
    return {"stop_reason": reason, "stop_sequence": None}


def _output_usage(say: Say) -> Json:
    details = {"thinking_tokens": say.usage.reasoning_tokens}
    return {"output_tokens": say.usage.output_tokens, "output_tokens_details": details}


def _message_start(say: Say, number: int, model: str) -> Json:
    usage = {
        "input_tokens": say.usage.input_tokens - say.usage.cached_tokens - say.usage.cache_write_tokens,
        "cache_read_input_tokens": say.usage.cached_tokens,
        "cache_creation_input_tokens": say.usage.cache_write_tokens,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    return {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}}


def error_body(status: int, message: str, code: str) -> Json:
    kind = code or _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_fake"}


def error_event(message: str) -> bytes:
    return event(error_body(529, message, ""), named=True)
