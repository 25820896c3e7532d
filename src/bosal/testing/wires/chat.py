"""Chat Completions."""

import re

from bosal.core.messages import Json
from bosal.testing.script import Say
from bosal.testing.wires.base import Stream, event, is_json_object, pieces, require


def check(body: Json) -> None:
    require(body.get("model") and body.get("messages"), "model and messages are required")
    require(body.get("tools") != [], "tools must not be empty")
    open_calls: list[str] = []
    used: set[str] = set()
    for index, message in enumerate(body["messages"]):
        role, where = message.get("role"), f"messages[{index}]"
        if role == "tool":
            require(message.get("tool_call_id") in open_calls, f"{where} answers no open tool call")
            require(isinstance(message.get("content"), str), f"{where} must have text content")
            open_calls.remove(message["tool_call_id"])
            continue
        require(not open_calls, f"tool calls {open_calls} have no result before {where}")
        require(role in ("user", "assistant") or (role, index) == ("system", 0), f"{where} has a wrong role")
        require(message.get("content") or message.get("tool_calls"), f"{where} is empty")
        for call in message.get("tool_calls", []):
            require(0 < len(call["id"]) <= 40 and call["id"] not in used, f"{where} has a wrong or reused call id")
            require(re.fullmatch(r"[\w-]{1,64}", call["function"]["name"]), f"{where} has a wrong tool name")
            require(is_json_object(call["function"]["arguments"]), f"{where} has arguments that are not JSON")
            used.add(call["id"])
            open_calls.append(call["id"])
    require(not open_calls, f"tool calls {open_calls} have no result")
    require(body["messages"][-1]["role"] in ("user", "tool"), "the last message must be the user's or a tool's")


def stream(say: Say, number: int, model: str) -> Stream:
    head = {"id": f"chatcmpl-{number}", "object": "chat.completion.chunk", "created": 1, "model": model}

    def chunk(delta: Json, finish: str | None = None) -> bytes:
        return event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    content = [chunk({"reasoning_content": piece}) for piece in pieces(say.reasoning)]
    content += [chunk({"content": piece}) for piece in pieces(say.text)]
    for index, call in enumerate(say.calls):
        opening = {"id": f"call_{number}_{index}", "type": "function", "function": {"name": call.name, "arguments": ""}}
        later: list[Json] = [{"function": {"arguments": piece}} for piece in pieces(call.arguments)]
        content += [chunk({"tool_calls": [{"index": index, **piece}]}) for piece in (opening, *later)]
    usage = {
        "prompt_tokens": say.usage.input_tokens,
        "completion_tokens": say.usage.output_tokens,
        "total_tokens": say.usage.total,
        "prompt_tokens_details": {"cached_tokens": say.usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": say.usage.reasoning_tokens},
    }
    finish = "length" if say.length else "tool_calls" if say.calls else "stop"
    ending = [chunk({}, finish), event({**head, "choices": [], "usage": usage}), b"data: [DONE]\n\n"]
    return Stream([chunk({"role": "assistant", "content": ""}), *content[:-1]], content[-1:] + ending)


def error_body(status: int, message: str, code: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code or None}}


def error_event(message: str) -> bytes:
    return event(error_body(500, message, ""))
