"""Reading a settings file, and finding the line that an error is about."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from bosal.config.schema import Key
from bosal.core.encoding import read_text
from bosal.core.errors import UsageError
from bosal.core.text import TOO_DEEP, shallow


def read(path: Path) -> str | None:
    """The file's text, or None if there is no such file."""
    try:
        text = read_text(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if text is None:
        raise UsageError(f"{path} is not a text file. Fix it or remove it.")
    return text


def parse(text: str, path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return shallow(tomllib.loads(text))
    except RecursionError:
        raise UsageError(f"Cannot read {path}: {TOO_DEEP}.") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+), column (\d+)", str(error))
        hint = stray(text, int(place[1]), int(place[2])) if place else ""
        raise UsageError(f"{path} is not valid TOML: {error}.{hint}") from error


def stray(text: str, line: int, column: int) -> str:
    """What a word processor, a web page or a chat left where a parser stopped."""
    whole = text.split("\n")[line - 1]
    found = whole[column - 1 : column]
    if whole.lstrip().startswith(("```", "~~~")):
        return " That line is a Markdown fence. Remove it."
    if not found.isascii() and found not in "“”„‘’":
        return f" Remove the {unicodedata.name(found, 'character').lower()} (U+{ord(found):04X}) there."
    if set(whole) & set("“”„‘’"):
        return " Use straight quotes."
    return " Write a backslash twice, or use / in a path." if "\\" in whole[max(0, column - 3) : column] else ""


def line_of(text: str, key: Key) -> int:
    """The line on which a key is set. The parser keeps no positions, so ask it about longer and longer heads."""
    import tomllib

    lines = text.split("\n")
    start = 1
    for number in range(1, len(lines) + 1):
        try:
            table: Any = tomllib.loads("\n".join(lines[:number]))
        except tomllib.TOMLDecodeError:
            continue  # Inside a value that spans lines.
        for part in key:
            table = table.get(part) if isinstance(table, dict) else None
        if table is not None:
            break
        start = number + 1
    return start
