"""The protocol's revision of 2026, which has no handshake: each request says who sends it. No I/O."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from bosal import __version__
from bosal.core.messages import Json

VERSION = "2026-07-28"
CLIENT = {"name": "bosal", "version": __version__}
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": VERSION,
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def headers(message: Json, schemas: Mapping[str, Json]) -> dict[str, str]:
    """The parts of a request that HTTP repeats, for gateways to route by."""
    method, params = message.get("method", ""), message.get("params", {})
    values = {"mcp-method": method, "mcp-name": params.get(_NAMED_BY.get(method), "")}
    if method == "tools/call":
        values |= _marked(schemas.get(params["name"]), params["arguments"])
    return {name: _encoded(value) for name, value in values.items()}


def _marked(schema: Any, value: Any) -> Iterator[tuple[str, str]]:
    match schema, value:
        case {"properties": dict(properties)}, dict():
            for name in properties.keys() & value.keys():
                yield from _marked(properties[name], value[name])
        case {"x-mcp-header": str(name)}, str() | int() | float() if re.fullmatch(r"[\w.-]+", name, re.ASCII):
            yield f"mcp-param-{name}", value if isinstance(value, str) else json.dumps(value)


def _encoded(text: str) -> str:
    if re.fullmatch(r"[ -~]*", text) and text == text.strip() and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
