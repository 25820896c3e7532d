"""Google's Gemini, from version 3 on."""

import json
import re
from collections.abc import Mapping

from bosal.core.messages import Json
from bosal.testing.script import Say
from bosal.testing.wires.base import Stream, bearer, event, is_json_object, pieces, require, sign, verifies

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def key(headers: Mapping[str, str]) -> str:
    return headers.get("x-goog-api-key") or bearer(headers)


def models(names: list[str], query: Mapping[str, str]) -> Json:
    start = int(query.get("pageToken", 0))
    end = start + int(query.get("pageSize", 50))
    page = [{"name": f"models/{name}", "supportedGenerationMethods": ["generateContent"]} for name in names[start:end]]
    return {"models": page, **({"nextPageToken": str(end)} if end < len(names) else {})}


def check(body: Json, model: str) -> None:
    require(body.get("contents"), "contents is required")
    thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
    require(not {"thinkingLevel", "thinkingBudget"} <= set(thinking), "set a thinking level or a budget, not both")
    calls: list[Json] = []
    for index, content in enumerate(body["contents"]):
        where, parts = f"contents[{index}]", content["parts"]
        require(content.get("role", "user") in ("user", "model") and parts, f"{where} is empty or has a wrong role")
        results = [part["functionResponse"] for part in parts if "functionResponse" in part]
        require(_names(results) == _names(calls), f"{where} must answer the calls before it, all and in order")
        require(all(isinstance(each["response"], dict) for each in results), f"{where} has a response of a wrong type")
        for part in parts:
            _check_part(part, model, where)
        calling = [part for part in parts if "functionCall" in part]
        require(not calling or "thoughtSignature" in calling[0], f"the first call in {where} lacks a thought_signature")
        calls = [part["functionCall"] for part in calling]
    require(body["contents"][-1].get("role", "user") == "user", "the last content must be the user's")


def _names(calls: list[Json]) -> list[tuple[object, object]]:
    return [(call.get("id"), call["name"]) for call in calls]


def _check_part(part: Json, model: str, where: str) -> None:
    if call := part.get("functionCall"):
        require(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.:-]{0,63}", call["name"]), f"{where} has a wrong tool name")
        require(isinstance(call.get("args", {}), dict), f"{where} has args that are not an object")
    if "thoughtSignature" in part:
        require(verifies(part["thoughtSignature"], *_signed(part, model)), f"{where} has a corrupted thought signature")
    else:
        require(part.get("text") != "", f"{where} has an empty text part")


def _signed(part: Json, model: str) -> tuple[object, ...]:
    return "gemini", model, part.get("text")


def stream(say: Say, number: int, model: str, body: Json) -> Stream:
    calls, closing = _signed_parts(say, model)
    thoughts: list[Json] = [{"text": piece, "thought": True} for piece in pieces(say.reasoning)]
    parts = [*thoughts, *({"text": piece} for piece in pieces(say.text)), *calls]
    responses = [_response([part], say, number, model, last=False) for part in parts]
    responses.append(_response([closing], say, number, model, last=True))
    chunks = [event(each).replace(b"\n", b"\r\n") for each in responses]
    return Stream(chunks[:-2], chunks[-2:])


def whole(say: Say, number: int, model: str, body: Json) -> Json:
    calls, closing = _signed_parts(say, model, say.text)
    thoughts: list[Json] = [{"text": say.reasoning, "thought": True}] if say.reasoning else []
    text = [closing] if say.text or not calls else []
    return _response([*thoughts, *text, *calls], say, number, model, last=True)


def _signed_parts(say: Say, model: str, text: str = "") -> tuple[list[Json], Json]:
    """The calls, and a text part that carries the signature if there is no call to."""
    # A call comes whole or not at all, so broken arguments show only in the reason for finishing.
    sound = [call for call in say.calls if is_json_object(call.arguments or "{}")]
    calls: list[Json] = [
        {"functionCall": {"name": each.name, "args": json.loads(each.arguments or "{}")}} for each in sound
    ]
    closing: Json = {"text": text}
    if calls or say.reasoning:
        carrier = calls[0] if calls else closing
        carrier["thoughtSignature"] = sign(*_signed(carrier, model))
    return calls, closing


def _response(parts: list[Json], say: Say, number: int, model: str, *, last: bool) -> Json:
    candidate: Json = {"content": {"role": "model", "parts": parts}, "index": 0}
    usage = {"promptTokenCount": say.usage.input_tokens}
    if last:
        sound = all(is_json_object(call.arguments or "{}") for call in say.calls)
        candidate["finishReason"] = "MAX_TOKENS" if say.length else "STOP" if sound else "MALFORMED_FUNCTION_CALL"
        usage |= {
            "cachedContentTokenCount": say.usage.cached_tokens,
            "candidatesTokenCount": say.usage.output_tokens - say.usage.reasoning_tokens,
            "thoughtsTokenCount": say.usage.reasoning_tokens,
            "totalTokenCount": say.usage.total,
        }
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model, "responseId": f"r{number}"}


def error_body(status: int, message: str, code: str) -> Json:
    name = code or _STATUSES.get(status, "INTERNAL" if status >= 500 else "INVALID_ARGUMENT")
    return {"error": {"code": status, "message": message, "status": name}}


def error_event(message: str) -> bytes:
    """Plain JSON over several lines, not an event."""
    return json.dumps(error_body(503, message, ""), indent=2).encode() + b"\n"
