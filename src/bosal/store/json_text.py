"""JSON that can always be written."""

from typing import Any

import msgspec

from bosal.core.text import clean


def json_text(value: Any) -> str:
    """A path or argument that is not UTF-8 reaches Python as lone surrogates, which are replaced here."""
    try:
        return msgspec.json.encode(value, enc_hook=str).decode()
    except UnicodeEncodeError:
        import json

        return clean(json.dumps(msgspec.to_builtins(value, enc_hook=str), ensure_ascii=False, separators=(",", ":")))
