"""The scripts inside a project that its hooks name. What those go on to load is beyond this."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

_PROJECT = r"\$\{?(CLAUDE_PROJECT_DIR|PWD)\b(:-[^}]*)?\}?|\$\((pwd|git rev-parse --show-toplevel)\)"
# A hook also names logs and data, which change all the time and run nothing.
_SCRIPT_NAME = r"(?i).*\.((ba|z|fi)?sh|py|[cm]?[jt]s|rb|pl|php|lua|awk|jq|go|jar|ps1)"
_INTERPRETER = r"\.|source|(ba|z|da|k)?sh|python[\d.]*|node|bun|ruby|perl|php|lua|run|<"


def handlers(hooks: Any) -> Iterator[dict[str, Any]]:
    """Every object that has a command, whatever shape the unchecked value has."""
    waiting = [hooks]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict) and any(name.lower() == "command" for name in value):
            yield {name.lower(): each for name, each in value.items()}
        if isinstance(value, dict | list):
            waiting += reversed(list(value.values()) if isinstance(value, dict) else value)


def named_by(hooks: Any, root: Path) -> list[Path]:
    found = []
    for handler in handlers(hooks):
        arguments = handler.get("args") if isinstance(handler.get("args"), list) else []
        line = re.sub(_PROJECT, ".", f"{handler['command']} {shlex.join(map(str, arguments or []))}")
        words = [*_words(line), str(handler["command"])]
        folders = [root, *(root / word for before, word in pairwise(words) if before == "cd")]
        named = [
            (path, before)
            for before, word in pairwise(["", *(word for word in words if not word.startswith("-"))])
            for path in (Path(os.path.normpath(folder / word)) for folder in folders)
            if path.is_relative_to(root)
        ]
        # One that is missing now would run all the same, once something made it.
        found += [path for path, before in named if _is_script(path, before)] or [
            path for path, _ in named if _is_missing(path, root)
        ]
    return list(dict.fromkeys(found))


def _words(line: str) -> list[str]:
    """As the shell splits it, then split at every gap, which reaches into `sh -c '...'`."""
    words: list[str] = []
    with suppress(ValueError):
        words += shlex.split(line)
    return words + re.findall(r"""[^\s;&|()<>`=]+|[<>]""", re.sub("['\"]", "", line))


def _is_script(path: Path, before: str) -> bool:
    if not os.path.isfile(path):
        return False
    run_by_name = re.fullmatch(_INTERPRETER, os.path.basename(before))
    return bool(run_by_name or re.fullmatch(_SCRIPT_NAME, path.name)) or os.access(path, os.X_OK)


def _is_missing(path: Path, root: Path) -> bool:
    is_one_word = " " not in str(path.relative_to(root))
    return is_one_word and bool(re.fullmatch(_SCRIPT_NAME, path.name)) and not os.path.lexists(path)


def digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"
