"""An event as it may be stored, shown and sent."""

import json
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from bosal.core.entries import Stage
from bosal.core.messages import Image, Part, Reasoning, Text, ToolCall, ToolSpec
from bosal.core.text import clean
from bosal.secrets.values import Secrets

T = TypeVar("T")
# A changed tool would start a new prefix at every prompt, and a changed image would not decode.
_LEFT_ALONE = (Image, ToolSpec, Stage)


def masked(value: T, secrets: Secrets) -> T:
    """It goes by structure, so a new kind of entry or a new field is covered without being named here."""
    result: Any = value
    if isinstance(value, str):
        result = secrets.mask(value) if len(value) > 5 else value
    elif isinstance(value, Text | Reasoning | ToolCall):
        result = masked_part(value, secrets)
    elif isinstance(value, Struct) and not isinstance(value, _LEFT_ALONE):
        fields = {name: getattr(value, name) for name in value.__struct_fields__}
        changes = {name: new for name, old in fields.items() if (new := masked(old, secrets)) != old}
        result = replace(value, **changes) if changes else value
    elif isinstance(value, dict):
        result = {masked(key, secrets): masked(each, secrets) for key, each in value.items()}
    elif isinstance(value, list | tuple):
        result = type(value)(masked(each, secrets) for each in value)
    return result  # type: ignore[no-any-return]


def masked_part(part: Part, secrets: Secrets, *, shapes: bool = True, cut: bool = False) -> Part:
    """What a vendor has signed goes back untouched or not at all, so an echo is dropped and never masked."""
    echo = part.echo if secrets.mask_json(part.echo, shapes=shapes) == part.echo else None
    if isinstance(part, ToolCall):
        arguments = _masked_arguments(part.arguments, secrets, shapes, cut)
        return ToolCall(secrets.mask(part.id), secrets.mask(part.name), arguments, part.cut, echo)
    text = secrets.mask(part.text, shapes=shapes, cut=cut)
    return type(part)(text, None if isinstance(part, Reasoning) and text != part.text else echo)


def _masked_arguments(text: str, secrets: Secrets, shapes: bool, cut: bool) -> str:
    """Escapes can hide a secret, and masking across one would spoil the JSON, so the values are masked."""
    try:
        plain = json.loads(text)
        if (safe := secrets.mask_json(plain, shapes=shapes)) != plain:
            return clean(json.dumps(safe, ensure_ascii=False))
    except (ValueError, RecursionError):
        return secrets.mask(text, shapes=shapes, cut=cut)
    return secrets.mask(text, shapes=False)  # A repeated key hides its first value from the parser.
