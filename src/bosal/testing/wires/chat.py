"""Chat Completions."""

from bosal.core.messages import Json
from bosal.testing.script import Say
from bosal.testing.wires.base import (
    Calls,
    Stream,
    bearer,
    event,
    is_json_object,
    openai_error_body,
    openai_models,
    pieces,
    require,
)

key = bearer
models = openai_models
error_body = openai_error_body


def check(body: Json, model: str) -> None:
    require(model and body.get("messages"), "model and messages are required")
    require(body.get("tools") != [], "tools must not be empty")
    calls = Calls(longest_id=40)
    for index, message in enumerate(body["messages"]):
        role, where = message.get("role"), f"messages[{index}]"
        if role == "tool":
            calls.answer(message.get("tool_call_id"), where)
            content = message["content"]
            require(isinstance(content, str) or all("text" in part for part in content), f"{where} must be text")
            continue
        calls.require_answered(where)
        opening = all(each.get("role") in ("system", "developer") for each in body["messages"][: index + 1])
        require(role in ("user", "assistant") or opening, f"{where} has a wrong role")
        require(message.get("content") or message.get("tool_calls"), f"{where} is empty")
        for call in message.get("tool_calls") or []:
            calls.make(call["id"], call["function"]["name"], where)
            require(is_json_object(call["function"]["arguments"]), f"{where} has arguments that are not JSON")
            require(set(call) <= {"id", "type", "function", "extra_content"}, f"{where} has an unknown field")
    calls.require_answered()
    require(body["messages"][-1]["role"] in ("user", "tool"), "the last message must be the user's or a tool's")


def stream(say: Say, number: int, model: str, body: Json) -> Stream:
    head = {"id": f"chatcmpl-{number}", "object": "chat.completion.chunk", "created": 1, "model": model}

    def chunk(delta: Json, finish: str | None = None) -> bytes:
        return event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    content = [chunk({"reasoning_content": piece}) for piece in pieces(say.reasoning)]
    content += [chunk({"content": piece}) for piece in pieces(say.text)]
    for index, call in enumerate(say.calls):
        opening = {"id": f"call_{number}_{index}", "type": "function", "function": {"name": call.name, "arguments": ""}}
        later: list[Json] = [{"function": {"arguments": piece}} for piece in pieces(call.arguments)]
        content += [chunk({"tool_calls": [{"index": index, **piece}]}) for piece in (opening, *later)]
    ending = [chunk({}, _finish(say)), event({**head, "choices": [], "usage": _usage(say)}), b"data: [DONE]\n\n"]
    return Stream([chunk({"role": "assistant", "content": ""}), *content[:-1]], content[-1:] + ending)


def whole(say: Say, number: int, model: str, body: Json) -> Json:
    message: Json = {"role": "assistant", "content": say.text or (None if say.calls else "")}
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
    for index, call in enumerate(say.calls):
        function = {"name": call.name, "arguments": call.arguments}
        made = {"id": f"call_{number}_{index}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(made)
    head = {"id": f"chatcmpl-{number}", "object": "chat.completion", "created": 1, "model": model}
    return {**head, "choices": [{"index": 0, "message": message, "finish_reason": _finish(say)}], "usage": _usage(say)}


def _finish(say: Say) -> str:
    return "length" if say.length else "tool_calls" if say.calls else "stop"


def _usage(say: Say) -> Json:
    return {
        "prompt_tokens": say.usage.input_tokens,
        "completion_tokens": say.usage.output_tokens,
        "total_tokens": say.usage.total,
        "prompt_tokens_details": {
            "cached_tokens": say.usage.cached_tokens,
            "cache_write_tokens": say.usage.cache_write_tokens,
        },
        "completion_tokens_details": {"reasoning_tokens": say.usage.reasoning_tokens},
    }


def error_event(message: str) -> bytes:
    return event(error_body(500, message, ""))
