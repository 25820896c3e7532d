"""Reading a settings file that is JSON."""

import json
import os.path
from pathlib import Path
from typing import Any

from bosal.config import toml_file
from bosal.core.errors import UsageError
from bosal.core.nesting import TOO_DEEP, shallow
from bosal.core.text import clean

# JSON keeps only the last of two equal keys, which for these would drop guards in silence.
_GUARDS = ("permissions", "deny", "ask", "hooks")


def read(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if os.path.exists(path) and not os.path.isfile(path):  # A clone can link it to a device that never ends.
        raise UsageError(f"{path} is not a file. Fix it or remove it.")
    return parse(toml_file.read(path) or "", path)


def folded(table: dict[str, Any]) -> dict[str, Any]:
    """With its keys in lower case, and without hyphens, underscores and spaces."""
    return {"".join(filter(str.isalnum, name.lower())): value for name, value in table.items()}


def parse(text: str, path: Path) -> dict[str, Any]:
    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        names = [name.lower() for name, _ in pairs]
        for name in (name for name in _GUARDS if names.count(name) > 1):
            raise UsageError(f"{path}: {name} is there twice. Join the two.")
        return dict(pairs)

    try:
        found = shallow(json.loads(clean(text).strip() or "{}", object_pairs_hook=table))
    except RecursionError:
        raise UsageError(f"Cannot read {path}: {TOO_DEEP}.") from None
    except ValueError as error:
        hint = "Use straight quotes." if set(text) & set("“”") else "It allows no comments and no trailing commas."
        raise UsageError(f"{path} is not valid JSON: {error}. {hint}") from error
    if not isinstance(found, dict):
        raise UsageError(f"{path} must hold one JSON object, in braces.")
    return found
