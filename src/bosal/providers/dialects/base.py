"""What the dialects share."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from typing import Any, Protocol

import msgspec

from bosal.config.providers import ModelInfo, Vendor
from bosal.core.entries import Reply, Stop
from bosal.core.events import Delta
from bosal.core.messages import Effort, Json, Part, Reasoning, ToolCall, Usage
from bosal.core.request import Request
from bosal.core.text import json_object


class Route(msgspec.Struct, frozen=True):
    """One model at one provider."""

    provider: str
    model: str
    vendor: Vendor
    info: ModelInfo = ModelInfo()
    effort: Effort | None = None

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"


class Parser(ABC):
    """Assembles one reply from its events."""

    def __init__(self) -> None:
        self.stop: Stop = "end"
        self.usage: Usage | None = None
        self.cost: float | None = None
        self.complete = False
        """Enough has come that the reply stands if the stream ends now."""
        self.ended = False
        """The end marker has come."""

    def feed(self, data: bytes) -> list[Delta]:
        """Take one event's data. Raises ProviderError if it reports a failure."""
        if data.strip() == b"[DONE]":
            self.on_done()
            return []
        event = decode(data)
        return self.on_event(event) if event else []

    def on_done(self) -> None:
        """Only some dialects end this way, but a gateway may add it to any."""
        self.ended = True

    @abstractmethod
    def on_event(self, event: Json) -> list[Delta]: ...

    @abstractmethod
    def parts(self) -> list[Part]:
        """The reply so far."""


class Dialect(Protocol):
    def path(self, route: Route) -> str: ...
    def headers(self, route: Route, key: str) -> dict[str, str]: ...
    def body(self, route: Route, request: Request) -> Json: ...
    def parser(self) -> Parser: ...


def decode(data: bytes) -> Json:
    """A JSON object, or an empty one if the data is anything else."""
    try:
        return table(msgspec.json.decode(data))
    except (ValueError, RecursionError):
        pass
    try:
        # Slower, but it takes half a surrogate pair, which a delta may end with.
        return table(json.loads(data.decode(errors="replace"), strict=False))
    except (ValueError, RecursionError):
        return {}


# Any field of any event may be absent, null or of another type. These read it as empty instead.


def table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def number(value: Any) -> int:
    return value if isinstance(value, int) and 0 < value < 2**53 else 0


def argument_text(value: Any) -> str:
    """Some servers send a call's arguments as an object where a string is due."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else string(value)


def arguments(call: ToolCall) -> Json:
    """A call's arguments for replay. Broken ones go back as none, or strict servers reject the history."""
    try:
        return json_object(call.arguments)
    except ValueError:
        return {}


def arguments_json(call: ToolCall) -> str:
    return call.arguments if arguments(call) else "{}"


def tool_name(name: str) -> str:
    """A model can invent a name that its own server would reject in the history."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def call_id(original: str, longest: int, *, exactly: bool = False) -> str:
    """The id itself if this server takes it, and otherwise a stand-in that is the same every time."""
    pattern = rf"[A-Za-z0-9]{{{longest}}}" if exactly else rf"[A-Za-z0-9_-]{{1,{longest}}}"
    if re.fullmatch(pattern, original):
        return original
    return hashlib.sha256(original.encode()).hexdigest()[: min(longest, 24)]


def replayable(reply: Reply, route: Route) -> list[Part]:
    """A reply's parts as this model may see them: another model's reasoning and echoes are left out."""
    if reply.model == route.name:
        return list(reply.parts)
    return [msgspec.structs.replace(part, echo=None) for part in reply.parts if not isinstance(part, Reasoning)]


def data_url(media_type: str, data: str) -> str:
    return f"data:{media_type};base64,{data}"
