"""Keep keys that a server sends back, and halves of surrogate pairs, out of every event and entry."""

from typing import Any

from bosal.core.events import Delta, Emit, TextDelta
from bosal.core.text import clean

MASK = "[key]"
_SHORTEST_KEY = 8
# Local servers' manuals have users send these. Masking them would spoil any code that mentions one.
_PLACEHOLDERS = frozenset(
    ("lm-studio", "lmstudio", "llama.cpp", "llamacpp", "not-needed", "sk-no-key-required", "placeholder", "anything")
)
_TELLING_START = 16
"""Less of a key than this may be only its vendor's prefix."""
_DEEPEST = 64


class Secrets:
    """Every key that has been sent. An old one stays, since a server may quote it after its renewal."""

    def __init__(self) -> None:
        self._keys: list[str] = []

    def add(self, key: str) -> None:
        if len(key) >= _SHORTEST_KEY and key.lower() not in _PLACEHOLDERS and key not in self._keys:
            self._keys = sorted([*self._keys, key], key=len, reverse=True)

    def found_in(self, text: str) -> bool:
        return any(key in text for key in self._keys)

    def scrub(self, text: str) -> str:
        text = clean(text)
        for key in self._keys:
            text = text.replace(key, MASK)
        return text

    def scrub_last(self, text: str) -> str:
        """For text that no more will follow. It may have been cut off well into a key."""
        text = self.scrub(text)
        at = self.unfinished(text)
        return text[:at] + MASK if len(text) - at >= _TELLING_START else text

    def scrub_json(self, value: Any, depth: int = 0) -> Any:
        """Also prunes what is nested too deeply to be stored."""
        if isinstance(value, str):
            return self.scrub(value)
        if depth > _DEEPEST:
            return None
        if isinstance(value, dict):
            return {self.scrub(name): self.scrub_json(each, depth + 1) for name, each in value.items()}
        return [self.scrub_json(each, depth + 1) for each in value] if isinstance(value, list) else value

    def unfinished(self, text: str) -> int:
        """Where an ending starts that more text could make into a key."""
        start = len(text)
        for key in self._keys:
            at = text.find(key[0], max(0, len(text) - len(key) + 1))
            while at >= 0 and not key.startswith(text[at:]):
                at = text.find(key[0], at + 1)
            if 0 <= at < start:
                start = at
        return start


class DeltaFilter:
    """Passes deltas on, holding back an ending until it is plain that it starts no key and no surrogate pair."""

    def __init__(self, secrets: Secrets, emit: Emit) -> None:
        self._secrets = secrets
        self._emit = emit
        self._kind: type[Delta] = TextDelta
        self._held = ""

    def feed(self, delta: Delta) -> None:
        if not delta.text:
            return
        if type(delta) is not self._kind:
            self.flush()
            self._kind = type(delta)
        text = self._held + delta.text
        half = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
        text = self._secrets.scrub(text.removesuffix(half))
        cut = self._secrets.unfinished(text)
        self._held = text[cut:] + half
        if cut:
            self._emit(self._kind(text[:cut]))

    def flush(self) -> None:
        if self._held:
            self._emit(self._kind(self._secrets.scrub_last(self._held)))
            self._held = ""
