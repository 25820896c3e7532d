"""Saving a setting or a rule."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bosal.config import claude
from bosal.config.files import text_of
from bosal.config.layers import Config, Verdict
from bosal.config.paths import Home
from bosal.config.schema import Key
from bosal.core.errors import BosalError
from bosal.workspace import files


def save_setting(home: Home, path: Path, key: Key, value: Any) -> bool:
    """Set or, with None, remove one key, and say whether that changed the file."""
    from bosal.config.editing import with_value

    return rewrite(home, path, lambda text: with_value(text, key, value))


def add_rules(home: Home, path: Path, verdict: Verdict, rules: Sequence[str]) -> None:
    _change_rules(home, path, verdict, lambda present: [*present, *(each for each in rules if each not in present)])


def remove_rule(home: Home, path: Path, verdict: Verdict, rule: str) -> None:
    if path.suffix.lower() == ".json":
        rewrite(home, path, lambda text: text and claude.without_rule(text, path, verdict, rule))
    else:
        _change_rules(home, path, verdict, lambda present: [each for each in present if each != rule])


def _change_rules(home: Home, path: Path, verdict: Verdict, change: Callable[[Sequence[str]], list[str]]) -> None:
    from bosal.config.editing import with_rules

    rewrite(home, path, lambda text: with_rules(text, verdict, change(Config().read(path).get((verdict,), ()))))


def rewrite(home: Home, path: Path, change: Callable[[str], str]) -> bool:
    """It is done under a lock, so that two instances' changes both survive."""
    from filelock import FileLock

    from bosal.workspace.lines import keep_endings

    try:
        home.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home.data / "config.lock", timeout=10):
            before = text_of(path) or ""
            if (text := change(before)) == before:
                return False
            old = files.decode(path.read_bytes() if path.exists() else b"", str(path))
            data = old.encode(keep_endings(old.text, text), str(path))
            # The user's files may come to hold a key.
            private = path == home.config_file or path.parent == home.trust_folder
            files.save(path, data, new_mode=0o600 if private else 0o666)
            return True
    except OSError as error:
        raise BosalError(f"Cannot save {path}: {error}. It is unchanged.") from error
