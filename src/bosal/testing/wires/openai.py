"""What OpenAI's two dialects share."""

from collections.abc import Mapping

from bosal.core.messages import Json


def models(names: list[str], query: Mapping[str, str]) -> Json:
    return {
        "object": "list",
        "data": [{"id": name, "object": "model", "created": 1, "owned_by": "bosal"} for name in names],
    }


def error_body(status: int, message: str, code: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code or None}}
