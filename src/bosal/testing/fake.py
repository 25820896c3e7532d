"""A scripted model that answers HTTP requests in any dialect. `server` and `routes` carry them to it."""

import json
import re
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from urllib.parse import parse_qsl, unquote

from msgspec.structs import replace

from bosal.core.messages import Json, Usage
from bosal.testing.script import Raw, Refuse, Say, Step
from bosal.testing.wires import anthropic, chat, gemini, responses
from bosal.testing.wires.base import Malformed, Wire, require

MODEL = "fake"
HEADER = "x-bosal-fake"
"""On every answer, so that a test of real servers can tell it from one."""
FAILURE = "The fake provider failed in mid-stream."
_GEMINI_STREAM = ":streamGenerateContent"
_WIRES: dict[str, Wire] = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": anthropic,
    _GEMINI_STREAM: gemini,
    ":generateContent": gemini,
}


class FakeProvider:
    def __init__(self, *script: Step, key: str = "", models: Sequence[str] = (MODEL,)) -> None:
        self.script = deque(script)
        self.key = key
        """The key that requests must carry, if any."""
        self.models = list(models)
        """What it lists. It answers to any name."""
        self.requests: list[Json] = []
        """The body of each request that was well formed."""
        self.headers: list[dict[str, str]] = []
        """The headers of each of those."""
        self.rejections: list[str] = []
        """What was wrong with each of the others."""
        self._lock = threading.Lock()

    def play(self, *steps: Step) -> None:
        self.script.extend(steps)

    def answer(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Raw:
        """`headers` has lower-case names."""
        raw = self._answer(method, path, headers, body)
        return replace(raw, headers=raw.headers | {HEADER: "1"})

    def _answer(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Raw:
        path, _, query_text = path.partition("?")
        query = dict(parse_qsl(query_text))
        wire = _wire(method, path, headers, query)
        if wire is None:
            return _refusal(chat, Refuse(404, "Not found"))
        if self.key and wire.key(headers) != self.key:
            return _refusal(wire, Refuse(401, "Missing or incorrect API key.", "invalid_api_key"))
        if method == "GET":
            return self._listing(wire, query)
        with self._lock:
            try:
                require(wire is not anthropic or "anthropic-version" in headers, "anthropic-version is required")
                require(not path.endswith(_GEMINI_STREAM) or query.get("alt") == "sse", "a stream needs alt=sse")
                request, model = _checked(wire, path, body)
            except Malformed as error:
                self.rejections.append(str(error))
                return _refusal(wire, Refuse(400, str(error)))
            self.requests.append(request)
            self.headers.append(dict(headers))
            number = len(self.requests)
            step = self.script.popleft() if self.script else Refuse(400, f"The script has no step {number}.")
        if isinstance(step, Say):
            send = _streamed if request.get("stream") or path.endswith(_GEMINI_STREAM) else _at_once
            return send(wire, _metered(step, body), number, model, request)
        return _refusal(wire, step) if isinstance(step, Refuse) else step

    def _listing(self, wire: Wire, query: Mapping[str, str]) -> Raw:
        try:
            return _json(200, wire.models(self.models, query), {})
        except ValueError as error:
            return _refusal(wire, Refuse(400, f"the query is not valid: {error}"))


def _wire(method: str, path: str, headers: Mapping[str, str], query: Mapping[str, str]) -> Wire | None:
    if method == "POST":
        return next((wire for ending, wire in _WIRES.items() if path.endswith(ending)), None)
    if method != "GET" or not path.endswith("/models"):
        return None
    # All four list at the same path, so only the client's habits show which shape it expects.
    if "anthropic-version" in headers:
        return anthropic
    return gemini if "x-goog-api-key" in headers or "pageSize" in query or "/v1beta/" in path else chat


def _checked(wire: Wire, path: str, body: bytes) -> tuple[Json, str]:
    """The request, and the model that it is for."""
    in_path = re.search(r"/models/(.+):", path)
    try:
        request: Json = json.loads(body.decode())
        json.dumps(request, ensure_ascii=False).encode()  # Fails on a lone surrogate, as real servers do.
        model = unquote(in_path[1]) if in_path else request.get("model", "")
        wire.check(request, model)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Malformed(f"the body is not a valid request: {error!r}") from error
    return request, model


def _metered(say: Say, request: bytes) -> Say:
    if not say.metered:
        return say
    written = "".join((say.reasoning, say.text, *(each.name + each.arguments for each in say.calls)))
    return replace(say, usage=Usage(len(request) // 4, len(written.encode()) // 4 + 1))


def _streamed(wire: Wire, say: Say, number: int, model: str, request: Json) -> Raw:
    stream = wire.stream(say, number, model, request)
    rest = {None: stream.after, "error": [wire.error_event(FAILURE)]}.get(say.fault, [])
    return Raw(stream.before + rest, stall=say.fault in ("stall", "error"), pace=say.pace)


def _at_once(wire: Wire, say: Say, number: int, model: str, request: Json) -> Raw:
    if say.fault == "error":
        return _refusal(wire, Refuse(500, FAILURE))
    raw = _json(200, wire.whole(say, number, model, request), {})
    (body,) = raw.chunks
    return replace(raw, chunks=[body[: len(body) // 2]], stall=say.fault == "stall") if say.fault else raw


def _refusal(wire: Wire, step: Refuse) -> Raw:
    return _json(step.status, wire.error_body(step.status, step.message, step.code), step.headers)


def _json(status: int, body: Json, headers: dict[str, str]) -> Raw:
    return Raw([json.dumps(body).encode()], status, {"content-type": "application/json", **headers})
