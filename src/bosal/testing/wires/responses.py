"""Responses, with nothing stored on the server."""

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
    sign,
    verifies,
)

key = bearer
models = openai_models
error_body = openai_error_body
_AFTER_REASONING = "_reasoned"
"""Ends the id of an item that may not come back without its reasoning."""


def check(body: Json, model: str) -> None:
    items = body.get("input")
    require(model and items, "model and input are required")
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens must be at least 16")
    if not isinstance(items, list) or body.get("previous_response_id"):  # Then the history is not in the request.
        return
    calls, reasoned = Calls(longest_id=64), False
    for index, item in enumerate(items):
        kind, where = item.get("type", "message"), f"input[{index}]"
        if kind == "function_call_output":
            calls.answer(item.get("call_id"), where)
        elif kind == "reasoning":
            _check_reasoning(item, items[index + 1 : index + 2], model, where, stored=body.get("store", True))
        elif kind == "function_call":
            calls.make(item["call_id"], item["name"], where)
            require(is_json_object(item["arguments"]), f"{where} has arguments that are not JSON")
        elif item.get("role") != "assistant":
            calls.require_answered(where)
            require(item.get("role") in ("user", "developer", "system"), f"{where} has a wrong role")
            require(item.get("content") or item.get("tools"), f"{where} is empty")
        reasoned = kind == "reasoning" or (reasoned and _from_model(item))
        orphan = item.get("id", "").endswith(_AFTER_REASONING) and not reasoned
        require(not orphan, f"{where} was provided without its required reasoning item")
    calls.require_answered()
    require(not _from_model(items[-1]), "the last item must be the user's or a tool's")


def _from_model(item: Json) -> bool:
    return item.get("type") == "function_call" or item.get("role") == "assistant"


def _check_reasoning(item: Json, following: list[Json], model: str, where: str, *, stored: bool) -> None:
    valid = item.get("content") or verifies(item.get("encrypted_content"), "responses", model, item["summary"])
    require(valid or (stored and not item.get("encrypted_content")), f"{where} has invalid_encrypted_content")
    followed = following and following[0].get("id", following[0].get("call_id"))
    require(followed, f"{where} of type reasoning was provided without its required following item")


def stream(say: Say, number: int, model: str, body: Json) -> Stream:
    response = whole(say, number, model, body)
    begun = {name: value for name, value in response.items() if name not in ("incomplete_details", "usage")}
    events: list[Json] = [{"type": "response.created", "response": {**begun, "output": [], "status": "in_progress"}}]
    for index, item in enumerate(response["output"]):
        events += [{**each, "output_index": index} for each in _item_events(item)]
    fault_at = max((at for at, each in enumerate(events) if "delta" in each), default=1)
    events.append({"type": f"response.{response['status']}", "response": response})
    chunks = [event({**each, "sequence_number": at}, named=True) for at, each in enumerate(events)]
    return Stream(chunks[:fault_at], chunks[fault_at:])


def whole(say: Say, number: int, model: str, body: Json) -> Json:
    output = _items(say, number, model, body)
    response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": model, "output": output}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    usage = {
        "input_tokens": say.usage.input_tokens,
        "input_tokens_details": {
            "cached_tokens": say.usage.cached_tokens,
            "cache_write_tokens": say.usage.cache_write_tokens,
        },
        "output_tokens": say.usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": say.usage.reasoning_tokens},
        "total_tokens": say.usage.total,
    }
    status, details = ("incomplete", {"reason": "max_output_tokens"}) if say.length else ("completed", None)
    return {**response, "status": status, "incomplete_details": details, "usage": usage}


def _items(say: Say, number: int, model: str, body: Json) -> list[Json]:
    items: list[Json] = []
    tie = _AFTER_REASONING if say.reasoning else ""
    if say.reasoning:
        summary = [{"type": "summary_text", "text": say.reasoning}]
        asked = "reasoning.encrypted_content" in body.get("include", ())
        encrypted = {"encrypted_content": sign("responses", model, summary)} if asked else {}
        items.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary, **encrypted})
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{number}{tie}", "role": "assistant", "status": "completed"}
        items.append({**message, "phase": "commentary" if say.calls else "final_answer", "content": content})
    for index, call in enumerate(say.calls):
        ids = {"id": f"fc_{number}_{index}{tie}", "call_id": f"call_{number}_{index}"}
        ids |= {"namespace": call.namespace} if call.namespace else {}
        items.append(
            {"type": "function_call", **ids, "name": call.name, "arguments": call.arguments, "status": "completed"}
        )
    if say.length and items:
        items[-1]["status"] = "incomplete"
    return items


def _item_events(item: Json) -> list[Json]:
    where: Json = {"item_id": item["id"]}
    opening: list[Json] = []
    if item["type"] == "reasoning":
        name, text, empty = "reasoning_summary_text", item["summary"][0]["text"], "summary"
        where |= {"summary_index": 0}
        opening = [{"type": "response.reasoning_summary_part.added", "part": {**item["summary"][0], "text": ""}}]
    elif item["type"] == "message":
        name, text, empty = "output_text", item["content"][0]["text"], "content"
        where |= {"content_index": 0, "logprobs": []}
        opening = [{"type": "response.content_part.added", "part": {**item["content"][0], "text": ""}}]
    else:
        name, text, empty = "function_call_arguments", item["arguments"], "arguments"
    deltas = [{"type": f"response.{name}.delta", "delta": piece} for piece in pieces(text)]
    done = {"type": f"response.{name}.done", "arguments" if empty == "arguments" else "text": text}
    begun = {**item, empty: item[empty][:0], "status": "in_progress"}
    return [
        {"type": "response.output_item.added", "item": begun},
        *({**each, **where} for each in (*opening, *deltas, done)),
        {"type": "response.output_item.done", "item": item},
    ]


def error_event(message: str) -> bytes:
    failure = {"type": "error", "code": "server_error", "message": message, "param": None, "sequence_number": 0}
    return event(failure, named=True)
