"""Keep secrets, and halves of surrogate pairs, out of what a server sends."""

from typing import Any

from bosal.core.events import Delta, Emit, TextDelta
from bosal.core.text import clean
from bosal.secrets.values import Secrets, Stream

_DEEPEST = 64


def storable(value: Any, depth: int = 0) -> Any:
    """JSON without lone surrogates, and without what is nested too deeply to be stored."""
    if isinstance(value, str):
        return clean(value)
    if depth > _DEEPEST:
        return None
    if isinstance(value, dict):
        return {clean(name): storable(each, depth + 1) for name, each in value.items()}
    return [storable(each, depth + 1) for each in value] if isinstance(value, list) else value


class DeltaFilter:
    """Passes deltas on, holding back an ending until it is plain that it starts no secret and no surrogate pair."""

    def __init__(self, secrets: Secrets, emit: Emit) -> None:
        self._emit = emit
        self._kind: type[Delta] = TextDelta
        self._secrets = secrets
        self._streams: dict[type[Delta], Stream] = {}
        self._half = ""

    def feed(self, delta: Delta) -> None:
        if not delta.text:
            return
        if type(delta) is not self._kind:
            self.flush()
            self._kind = type(delta)
        if self._kind not in self._streams:
            self._streams[self._kind] = Stream(self._secrets)
        text = self._half + delta.text
        self._half = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
        if ready := self._streams[self._kind].feed(clean(text.removesuffix(self._half))):
            self._emit(self._kind(ready))

    def flush(self, *, cut: bool = True) -> None:
        stream = self._streams.get(self._kind)
        if stream and (rest := stream.flush(cut=cut) + clean(self._half)):
            self._emit(self._kind(rest))
        self._half = ""
