"""What the fake provider can be told to do, one step per request."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, field

from bosal.core.messages import Usage


class Call(Struct, frozen=True):
    name: str
    arguments: str
    """JSON, or anything else that a model might send."""
    namespace: str = ""
    """Responses alone has these, for tools that a request offers in a group."""


def call(name: str, /, **arguments: Any) -> Call:
    return Call(name, json.dumps(arguments))


class Say(Struct, frozen=True):
    """A reply."""

    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""
    usage: Usage = Usage(input_tokens=100, output_tokens=10)
    length: bool = False
    """End as if at the output limit."""
    fault: Literal["cut", "stall", "error"] | None = None
    """In place of the last piece: close the connection, go silent, or send a failure event and go silent."""
    pace: float = 0.0
    """Seconds between events."""
    metered: bool = False
    """In place of `usage`, report a token for every four bytes of the request and of this reply."""


class Refuse(Struct, frozen=True):
    """An HTTP error."""

    status: int
    message: str = "The fake provider refused."
    code: str = ""
    headers: dict[str, str] = {}


class Raw(Struct, frozen=True):
    """Bytes to send as they are, such as a recorded stream."""

    chunks: Sequence[bytes]
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "text/event-stream"})
    stall: bool = False
    """Keep the connection open afterwards."""
    pace: float = 0.0


Step = Say | Refuse | Raw
