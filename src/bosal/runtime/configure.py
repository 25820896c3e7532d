"""Saving a setting."""

from pathlib import Path
from typing import Any

from bosal.config import toml_file
from bosal.config.paths import Home
from bosal.config.schema import Key
from bosal.core.encoding import Encoding, detect
from bosal.core.errors import BosalError
from bosal.workspace import files


def save_setting(home: Home, path: Path, key: Key, value: Any) -> bool:
    """Set or, with None, remove one key, and say whether that changed the file.

    It is done under a lock, so that two instances' changes both survive.
    """
    from filelock import FileLock

    from bosal.config.editing import with_value
    from bosal.workspace.lines import keep_endings

    try:
        home.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home.data / "config.lock", timeout=10):
            before = toml_file.read(path) or ""
            if (text := with_value(before, key, value)) == before:
                return False
            old = path.read_bytes() if path.exists() else b""
            encoding = detect(old) or Encoding()
            data = encoding.encode(keep_endings(encoding.decode(old), text))
            # The user's file may come to hold a key.
            files.save(path, data, new_mode=0o600 if path == home.config_file else 0o666)
            return True
    except (OSError, UnicodeError) as error:
        raise BosalError(f"Cannot save {path}: {error}. It is unchanged.") from error
