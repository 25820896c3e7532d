"""Make what a model sent fit to be stored and sent again, whichever dialect it came in."""

import json

from bosal.core.entries import Reply, Stop
from bosal.core.errors import ProviderError
from bosal.core.messages import Part, Reasoning, Text, ToolCall
from bosal.core.request import Request
from bosal.core.text import clean
from bosal.providers.dialects.base import Parser, Route, decode
from bosal.providers.redaction import Secrets
from bosal.providers.text_calls import split_calls

TEXT_CALL = "tool_call_as_text"


def accept(parser: Parser, route: Route, request: Request) -> list[Part]:
    """The parts of a reply that came whole. Raises ProviderError if it is a failure in disguise."""
    parts = parser.parts()
    if parser.stop == "length" and not parts and not (parser.usage and parser.usage.output_tokens):
        raise ProviderError("overflow", "The model had no room left for a reply.")
    if not request.tools or any(isinstance(part, ToolCall) for part in parts):
        return parts
    text = "".join(part.text for part in parts if isinstance(part, Text))
    prose, calls = split_calls(text, {tool.name for tool in request.tools})
    if not calls:
        return parts
    if not route.info.text_tool_calls:
        raise ProviderError("request", "The model wrote a tool call as text, so it did not run.", code=TEXT_CALL)
    return [*(part for part in parts if isinstance(part, Reasoning)), *([Text(prose)] if prose else []), *calls]


def settle(parts: list[Part], stop: Stop, request: Request, secrets: Secrets) -> tuple[Part, ...]:
    """Clean the text, give each call an id of its own, and mark a call that the output limit cut."""
    taken = {call.id for message in request.messages if isinstance(message, Reply) for call in message.calls}
    parts = _mended(_mended(parts, Text, secrets), Reasoning, secrets)
    settled: list[Part] = []
    for part in parts:
        echo = secrets.scrub_json(part.echo)
        if not isinstance(part, ToolCall):
            text = secrets.scrub_last(part.text)
            # A signature does not fit text that was changed, and would have the next request rejected.
            broken = isinstance(part, Reasoning) and text != clean(part.text)
            settled.append(type(part)(text, None if broken else echo))
        elif stop in ("end", "length"):  # Half a call must never run.
            call_id = _unused(secrets.scrub(part.id), taken)
            cut = part.cut or (stop == "length" and part is parts[-1])
            settled.append(ToolCall(call_id, secrets.scrub(part.name), _arguments(part, secrets), cut, echo))
    return tuple(settled)


def _mended(parts: list[Part], kind: type[Text | Reasoning], secrets: Secrets) -> list[Part]:
    """Join the parts of one kind if a key or a surrogate pair lies across two of them."""
    texts = [part.text for part in parts if isinstance(part, kind)]
    if len(texts) < 2 or secrets.scrub("".join(texts)) == "".join(map(secrets.scrub, texts)):
        return parts
    first = next(at for at, part in enumerate(parts) if isinstance(part, kind))
    return [*parts[:first], kind("".join(texts)), *(part for part in parts[first:] if not isinstance(part, kind))]


def _arguments(call: ToolCall, secrets: Secrets) -> str:
    text = secrets.scrub(call.arguments)
    if "\\u" in text or "\\/" in text:  # A key may be spelled with escapes.
        plain = json.dumps(decode(text.encode()), ensure_ascii=False)
        if secrets.found_in(plain):
            return secrets.scrub(plain)
    return text


def _unused(call_id: str, taken: set[str]) -> str:
    """Some servers send no ids, and some use the same ones in every reply."""
    number = len(taken)
    while not call_id or call_id in taken:
        number += 1
        call_id = f"call_bosal_{number}"
    taken.add(call_id)
    return call_id
