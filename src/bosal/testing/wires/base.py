import json
from typing import Protocol

from msgspec import Struct

from bosal.core.messages import Json
from bosal.testing.script import Say

PIECE_CHARS = 12


class Malformed(Exception):
    """A request that a strict server answers with 400."""


class Stream(Struct, frozen=True):
    """A reply's events in two runs. A fault strikes between them, before the last piece of content."""

    before: list[bytes]
    after: list[bytes]


class Wire(Protocol):
    def check(self, body: Json) -> None:
        """Raises Malformed."""

    def stream(self, say: Say, number: int, model: str) -> Stream:
        """`number` counts the requests, and makes ids unique."""

    def error_body(self, status: int, message: str, code: str) -> Json: ...
    def error_event(self, message: str) -> bytes: ...


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Malformed(problem)


def is_json_object(text: object) -> bool:
    try:
        return isinstance(text, str) and isinstance(json.loads(text), dict)
    except ValueError:
        return False


def pieces(text: str) -> list[str]:
    return [text[at : at + PIECE_CHARS] for at in range(0, len(text), PIECE_CHARS)]


def event(data: Json, *, named: bool = False) -> bytes:
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()
