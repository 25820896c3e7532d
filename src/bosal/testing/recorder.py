"""Fixtures from a real endpoint, redacted before anything is written.

No header is kept. A stream keeps its bytes, except in events that held something private. A server can
echo a key a few characters per event, so each field is searched as the whole that its pieces make.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import httpx
import msgspec

from bosal.core.errors import BosalError, ProviderError
from bosal.core.messages import Json, Reasoning, Text, ToolCall
from bosal.core.request import Request
from bosal.core.text import json_object
from bosal.net.http import new_client
from bosal.net.sse import EventSplitter
from bosal.providers.dialects import dialect, listing
from bosal.providers.dialects.base import Route, decode, merged
from bosal.providers.dialects.errors import http_error

MASK = "[redacted]"
_IDLE_SECONDS = 120.0
_ACCOUNT_FIELDS = frozenset(("safety_identifier", "user", "user_id", "organization", "organization_id"))
_DATA = re.compile(rb"^(data: ?)(\{[^\r\n]*)", re.MULTILINE)

_Slot = tuple[Any, str | int]
"""A container and the place in it of one string."""


def redact_stream(stream: bytes, private: Sequence[str]) -> bytes:
    originals = [decode(found[2]) for found in _DATA.finditer(stream)]
    pairs = zip(originals, redact_json(originals, private), strict=True)

    def rewrite(found: re.Match[bytes]) -> bytes:
        before, after = next(pairs)
        return found[0] if before == after else found[1] + json.dumps(after).encode()

    stream = _DATA.sub(rewrite, stream)
    for text in _longest_first(private):  # Comments, and data that is not JSON.
        stream = stream.replace(text.encode(), MASK.encode())
    return stream


def redact_json(documents: list[Json], private: Sequence[str]) -> list[Json]:
    """The strings at one path in all the documents count as the pieces of one text."""
    copies: list[Json] = json.loads(json.dumps(documents))
    fields: dict[tuple[str, ...], list[_Slot]] = {}
    for path, (container, place) in _strings(copies, ()):
        if place in _ACCOUNT_FIELDS:
            container[place] = MASK
        fields.setdefault(path, []).append((container, place))
    for slots in fields.values():
        pieces = [container[place] for container, place in slots]
        for text in _longest_first(private):
            pieces = _masked(pieces, text)
        for (container, place), piece in zip(slots, pieces, strict=True):
            container[place] = piece
    return copies


def _longest_first(private: Sequence[str]) -> list[str]:
    return sorted(filter(None, private), key=len, reverse=True)


def _strings(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], _Slot]]:
    for place, value in node.items() if isinstance(node, dict) else enumerate(node):
        here = (*path, place) if isinstance(place, str) else path
        if isinstance(value, str):
            yield here, (node, place)
        elif isinstance(value, dict | list):
            yield from _strings(value, here)


def _masked(pieces: list[str], text: str) -> list[str]:
    """The piece where `text` starts gets the mask, and the later ones lose their share of it."""
    whole = "".join(pieces)
    characters = list(whole)
    for found in re.finditer(re.escape(text), whole):
        characters[found.start() : found.end()] = [MASK, *[""] * (len(text) - 1)]
    ends = accumulate(map(len, pieces))
    return ["".join(characters[end - len(piece) : end]) for piece, end in zip(pieces, ends, strict=True)]


def _described(call: ToolCall) -> Json:
    try:
        return {"name": call.name, "arguments": json_object(call.arguments)}
    except ValueError:  # Cut short, so it stays the text that came.
        return {"name": call.name, "arguments": call.arguments}


class Recorder:
    """Writes into `folder`. The expected values are bosal's own reading, so check them before committing."""

    def __init__(self, route: Route, key: str, folder: Path, source: str, private: Sequence[str] = ()) -> None:
        self._route = route
        self._wire = dialect(route.vendor.dialect)
        self._headers = self._wire.headers(route, key) | route.vendor.headers
        self._folder = folder
        self._label = {"origin": "recorded", "dialect": route.vendor.dialect, "source": source}
        sent = [value.rpartition(" ")[2] for value in route.vendor.headers.values()]
        # Masking a short word, such as the key `none` that local servers get, would only spoil the text.
        self._private = [*private, *(text for text in (key, *sent) if len(text) >= 8)]

    async def reply(self, name: str, request: Request, extra_body: Json | None = None) -> list[Path]:
        """A stream as NAME.sse and NAME.json, or an HTTP error as NAME.json alone."""
        body = merged(merged(self._wire.body(self._route, request), self._route.vendor.extra_body), extra_body or {})
        response = await self._send(self._wire.path(self._route), body)
        if not response.is_success:
            return self._error(name, response)
        stream = redact_stream(response.content, self._private)
        return self._write({f"{name}.sse": stream, f"{name}.json": self._document(expected=self._reading(stream))})

    async def models(self, name: str) -> list[Path]:
        """The first page of the model list, as NAME.json."""
        response = await self._send(listing.page_path(self._route.vendor.dialect), None)
        if not response.is_success:
            return self._error(name, response)
        body = self._body(response)
        page = listing.read_page(self._route.vendor.dialect, body)
        if page is None:
            raise BosalError(f"The answer for {name} is not a list of models, so nothing was written.")
        expected = [{"id": model.id, "context_window": model.info.context_window} for model in page.models]
        return self._write({f"{name}.json": self._document(body=body, expected={"models": expected})})

    async def _send(self, path: str, body: Json | None) -> httpx.Response:
        url = self._route.vendor.base_url.rstrip("/") + path
        try:
            async with new_client(idle_timeout=_IDLE_SECONDS, direct=self._route.vendor.local) as client:
                if body is None:
                    return await client.get(url, headers=self._headers)
                headers = {"content-type": "application/json", **self._headers}
                return await client.post(url, headers=headers, content=msgspec.json.encode(body))
        except httpx.HTTPError as error:  # Its message can quote a header.
            raise BosalError(f"Cannot record from {self._route.provider}: {type(error).__name__}.") from None

    def _body(self, response: httpx.Response) -> Json:
        return redact_json([decode(response.content) or {"message": response.text}], self._private)[0]

    def _error(self, name: str, response: httpx.Response) -> list[Path]:
        body = self._body(response)
        kind = http_error(response.status_code, json.dumps(body).encode()).kind
        return self._write(
            {f"{name}.json": self._document(status=response.status_code, body=body, expected={"kind": kind})}
        )

    def _reading(self, stream: bytes) -> Json:
        parser, splitter, error = self._wire.parser(), EventSplitter(), None
        try:
            for data in splitter.feed(stream) + splitter.close():
                parser.feed(data)
        except ProviderError as failure:
            error = {"kind": failure.kind}
        if not (error or parser.complete):
            raise BosalError("The answer is not a whole stream in this dialect, so nothing was written.")
        parts = parser.parts()
        return {
            "text": "".join(part.text for part in parts if isinstance(part, Text)),
            "reasoning": "".join(part.text for part in parts if isinstance(part, Reasoning)),
            "calls": [_described(part) for part in parts if isinstance(part, ToolCall)],
            "stop": "error" if error else parser.stop,
            "usage": parser.usage,
            "error": error,
        }

    def _document(self, **fields: Any) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self._label | fields)) + b"\n"

    def _write(self, files: dict[str, bytes]) -> list[Path]:
        if any(text.encode() in content for text in _longest_first(self._private) for content in files.values()):
            raise BosalError(f"{next(iter(files))} would still hold something private, so nothing was written.")
        self._folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self._folder / name).write_bytes(content)
        return [self._folder / name for name in files]
