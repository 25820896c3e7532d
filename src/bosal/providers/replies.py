"""Make what a model sent fit to be stored and sent again, whichever dialect it came in."""

from bosal.core.entries import Reply, Stop
from bosal.core.errors import ProviderError
from bosal.core.messages import Part, Reasoning, Text, ToolCall
from bosal.core.request import Request
from bosal.core.text import clean
from bosal.providers.dialects.base import Parser, Route
from bosal.providers.redaction import storable
from bosal.providers.text_calls import split_calls
from bosal.secrets.events import masked_part
from bosal.secrets.values import Secrets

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
    """Clean and mask the text, give each call an id of its own, and mark a call that the output limit cut."""
    taken = {call.id for message in request.messages if isinstance(message, Reply) for call in message.calls}
    parts = _mended(_mended(parts, Text, secrets), Reasoning, secrets)
    settled: list[Part] = []
    for part in parts:
        echo, broke_off = storable(part.echo), stop != "end" and part is parts[-1]
        if not isinstance(part, ToolCall):
            settled.append(masked_part(type(part)(clean(part.text), echo), secrets, cut=broke_off))
        elif stop in ("end", "length"):  # Half a call must never run.
            cut = part.cut or broke_off
            call = ToolCall(_unused(clean(part.id), taken), clean(part.name), clean(part.arguments), cut, echo)
            # A token that the model made up, say for a test, must reach the tool. The log masks it all the same.
            settled.append(masked_part(call, secrets, shapes=False, cut=cut))
    return tuple(settled)


def _mended(parts: list[Part], kind: type[Text | Reasoning], secrets: Secrets) -> list[Part]:
    """Join the parts of one kind if a secret or a surrogate pair lies across two of them."""
    texts = [part.text for part in parts if isinstance(part, kind)]
    if len(texts) < 2 or secrets.mask(clean("".join(texts))) == "".join(secrets.mask(clean(text)) for text in texts):
        return parts
    first = next(at for at, part in enumerate(parts) if isinstance(part, kind))
    return [*parts[:first], kind("".join(texts)), *(part for part in parts[first:] if not isinstance(part, kind))]


def _unused(call_id: str, taken: set[str]) -> str:
    """Some servers send no ids, and some use the same ones in every reply."""
    number = len(taken)
    while not call_id or call_id in taken:
        number += 1
        call_id = f"call_bosal_{number}"
    taken.add(call_id)
    return call_id
