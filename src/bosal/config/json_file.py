"""Reading a settings file that is JSON."""

import json
import os.path
import re
import unicodedata
from pathlib import Path
from typing import Any

from bosal.config import toml_file
from bosal.config.schema import GUARD_NAMES
from bosal.core.errors import UsageError
from bosal.core.text import TOO_DEEP, clean, shallow

# JSON keeps only the last of two equal keys, which for these would drop guards in silence.
_GUARDS = (*GUARD_NAMES, "matcher", "command", "bash", "edit", "read")


def read(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if os.path.exists(path) and not os.path.isfile(path):  # A clone can link it to a device that never ends.
        raise UsageError(f"{path} is not a file. Fix it or remove it.")
    return parse(toml_file.read(path) or "", path)


def fold(name: str) -> str:
    """In lower case, and without hyphens, underscores and spaces."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).lower()))


def folded(table: dict[str, Any]) -> dict[str, Any]:
    return {fold(name): value for name, value in table.items()}


def known(table: dict[str, Any], names: list[str], path: Path, within: str = "") -> dict[str, Any]:
    """The values of these names, in any letter case. A near miss is an error."""
    spelled = {fold(name): name for name in names}
    for written in (each for each in table if fold(each) not in spelled):
        from difflib import get_close_matches

        for close in get_close_matches(fold(written), spelled, n=1, cutoff=0.75):
            if abs(len(close) - len(written)) < 3:
                raise UsageError(f"{path}: {within}{written} is not a setting. Did you mean {spelled[close]}?")
    return {spelled[fold(name)]: each for name, each in table.items() if fold(name) in spelled and each is not None}


def parse(text: str, path: Path) -> dict[str, Any]:
    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        names = [fold(name) for name, _ in pairs if name.replace("_", "").replace("-", "").strip().isalnum()]
        for name in (name for name, _ in pairs if fold(name) in _GUARDS and names.count(fold(name)) > 1):
            raise UsageError(f"{path}: {name} is there twice. Join the two.")
        return dict(pairs)

    text = clean(text).rstrip()
    try:
        found = shallow(json.loads(text or "{}", object_pairs_hook=table))
    except RecursionError:
        raise UsageError(f"Cannot read {path}: {TOO_DEEP}.") from None
    except json.JSONDecodeError as error:
        cause = toml_file.stray(text, error.lineno, error.colno) or _slip(text, error.pos)
        raise UsageError(f"{path} is not valid JSON: {error}.{cause}") from error
    except ValueError as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(found, dict):
        raise UsageError(f"{path} must hold one JSON object, in braces.")
    return found


def _slip(text: str, at: int) -> str:
    before, rest = text[:at].rstrip(), text[at:]
    if rest.startswith(("//", "/*", "#")):
        return " It allows no comments."
    if re.match(r",\s*[}\]]", rest if rest.startswith(",") else before[-1:] + rest):
        return " It allows no trailing commas."
    return " Use double quotes." if rest.startswith("'") else "" if rest else " The file ends too soon."
