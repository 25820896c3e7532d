"""Text that is to leave this machine, without its secrets and without what says whose machine it is."""

import getpass
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from bosal.core.text import clean
from bosal.secrets.events import masked
from bosal.secrets.values import Secrets
from bosal.testing.replay.wording import Move

T = TypeVar("T")
_NOBODY_IN_PARTICULAR = {"root", "user", "admin", "runner", "ubuntu", "node", "app", "dev", "test", "home", "tmp"}


class Redactor:
    """One secret always gets the same word, so an edit that quotes it still matches the file that holds it."""

    def __init__(self, secrets: Secrets, roots: Iterable[Path], environ: Mapping[str, str]) -> None:
        home = environ.get("HOME", "").rstrip("/")
        self._secrets = secrets
        self._moves = [Move(roots, ".", home), *([Move([Path(home)], "~")] if home else [])]
        names = {Path(home).name, environ.get("USER", ""), environ.get("LOGNAME", "")}
        with suppress(KeyError, OSError):
            names.add(getpass.getuser())
        telling = sorted((each for each in names if len(each) > 2 and each not in _NOBODY_IN_PARTICULAR), key=len)
        self._names = [re.compile(rf"(?i)(?<![^\W_]){re.escape(each)}(?![^\W_])") for each in reversed(telling)]

    def text(self, text: str) -> str:
        # bosal would refuse a placeholder in a command, or in a file that does not hold its secret.
        text = re.sub(r"\[secret:([0-9a-f]+)\]", r"redacted-\1", self._secrets.mask(clean(text)))
        for move in self._moves:
            text = move.text(text)
        for name in self._names:
            text = name.sub("user", text)
        return text

    def value(self, value: Any, *, keys: bool = True) -> Any:
        """Keys that are a format's own must stay, even for a user whose name is one of them."""
        if isinstance(value, dict):
            return {self.text(name) if keys else name: self.value(each, keys=keys) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(each, keys=keys) for each in value]
        return self.text(value) if isinstance(value, str) else value

    def masked(self, value: T) -> T:
        """Only the secrets, in a struct of any kind."""
        return masked(value, self._secrets)
