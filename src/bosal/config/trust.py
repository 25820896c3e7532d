"""What a project's own settings may do before the user has accepted them.

A fresh clone must not be able to redirect a key, widen what runs unasked, or raise a limit. Trust is kept
outside the project, as a digest of the settings that need it, so it lapses when they change.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from bosal.config.paths import Home
from bosal.config.schema import Key
from bosal.config.vendors import MANAGED

_HARMLESS = {"model", "effort", "deny", "context_window", "append_system_prompt"}


def needs_trust(key: Key, value: Any) -> bool:
    downloads = key == ("model",) and value.lower().startswith(f"{MANAGED}/")
    stricter = key == ("mode",) and value == "plan"
    return downloads or not (key[0] in _HARMLESS or stricter)


def _marker(home: Home, root: Path) -> Path:
    """A file per project, so that two instances never write to the same one for different reasons."""
    return home.trust_folder / hashlib.sha256(bytes(root)).hexdigest()[:32]


def _digest(values: dict[Key, Any]) -> str:
    return hashlib.sha256(json.dumps(sorted(values.items())).encode()).hexdigest()


def is_trusted(home: Home, root: Path, values: dict[Key, Any]) -> bool:
    try:
        return _marker(home, root).read_bytes() == _digest(values).encode()
    except OSError:
        return False


def grant(home: Home, root: Path, values: dict[Key, Any]) -> None:
    home.trust_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _marker(home, root).write_text(_digest(values))
