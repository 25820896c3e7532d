"""A scripted model that answers HTTP requests. `server` and `routes` carry them to it."""

import json
import threading
from collections import deque
from collections.abc import Mapping

from bosal.core.messages import Json
from bosal.testing.script import Raw, Refuse, Say, Step
from bosal.testing.wires import chat
from bosal.testing.wires.base import Malformed, Wire, require

MODEL = "fake"
FAILURE = "The fake provider failed in mid-stream."
_WIRES: dict[str, Wire] = {"/chat/completions": chat}


class FakeProvider:
    def __init__(self, *script: Step, key: str = "") -> None:
        self.script = deque(script)
        self.requests: list[Json] = []
        """The body of each request that was well formed."""
        self.rejections: list[str] = []
        """What was wrong with each of the others."""
        self._key = key
        self._lock = threading.Lock()

    def play(self, *steps: Step) -> None:
        self.script.extend(steps)

    def answer(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Raw:
        """`headers` has lower-case names."""
        path = path.partition("?")[0]
        wire = next((wire for ending, wire in _WIRES.items() if path.endswith(ending)), None)
        if method == "GET" and path.endswith("/models"):
            return Raw([json.dumps({"data": [{"id": MODEL}]}).encode()], 200, {"content-type": "application/json"})
        if wire is None or method != "POST":
            return _refusal(chat, Refuse(404, "Not found"))
        if self._key and headers.get("authorization") != f"Bearer {self._key}":
            return _refusal(wire, Refuse(401, "Missing or incorrect API key.", "invalid_api_key"))
        with self._lock:
            try:
                request = _checked(wire, body)
            except Malformed as error:
                self.rejections.append(str(error))
                return _refusal(wire, Refuse(400, str(error)))
            self.requests.append(request)
            number = len(self.requests)
            step = self.script.popleft() if self.script else Refuse(400, f"The script has no step {number}.")
        if isinstance(step, Say):
            return _streamed(wire, step, number, request.get("model", MODEL))
        return _refusal(wire, step) if isinstance(step, Refuse) else step


def _checked(wire: Wire, body: bytes) -> Json:
    try:
        request: Json = json.loads(body.decode())
        json.dumps(request, ensure_ascii=False).encode()  # Fails on a lone surrogate, as real servers do.
        require(request.get("stream", True), "only streams are served")
        wire.check(request)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Malformed(f"the body is not a valid request: {error!r}") from error
    return request


def _streamed(wire: Wire, say: Say, number: int, model: str) -> Raw:
    stream = wire.stream(say, number, model)
    rest = {None: stream.after, "error": [wire.error_event(FAILURE)]}.get(say.fault, [])
    return Raw(stream.before + rest, stall=say.fault in ("stall", "error"), pace=say.pace)


def _refusal(wire: Wire, step: Refuse) -> Raw:
    body = json.dumps(wire.error_body(step.status, step.message, step.code)).encode()
    return Raw([body], step.status, {"content-type": "application/json", **step.headers})
