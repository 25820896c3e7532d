"""Replacing secrets with placeholders, in whole texts and in streams.

A placeholder is a keyed hash of the text that it replaces. So it is the same wherever and whenever that text
is met, it differs between secrets, and without the salt a guess cannot be checked against it. Masking masked
text changes nothing. Whatever cuts text must mask it first, since half a secret cannot be recognised.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from bosal.core import token_shapes
from bosal.core.token_shapes import SHORTEST, Span

MARK = "[secret:"
_MOST_HELD = 32_000
_CONTEXT = 3
"""How far a shape looks back."""


def random_salt() -> bytes:
    from secrets import token_bytes

    return token_bytes(32)


class Secrets:
    """The values that are known, besides the shapes. None is forgotten: a server may quote a key after its renewal."""

    def __init__(self, salt: Callable[[], bytes] = random_salt) -> None:
        self._load_salt = salt
        self._values: tuple[str, ...] = ()  # Replaced whole, since tools read it from other threads.

    @cached_property
    def _salt(self) -> bytes:
        return self._load_salt()

    def add(self, value: str) -> None:
        """A value of several lines is masked line by line, so that line numbers stay true."""
        for line in map(str.strip, value.splitlines()):
            if len(line) < SHORTEST or line in self._values or line.startswith("-----") or MARK in line:
                continue
            if not token_shapes.is_example(line):
                in_json = line.replace("\\", "\\\\").replace('"', '\\"')
                self._values = (*self._values, *{line, in_json})

    def placeholder(self, value: str) -> str:
        from hashlib import blake2b

        return f"{MARK}{blake2b(value.encode(errors='surrogatepass'), key=self._salt, digest_size=4).hexdigest()}]"

    def spans(self, text: str, *, shapes: bool = True, cut: bool = False) -> list[Span]:
        """In order, and apart. With `cut`, the text may end inside a secret."""
        found = list(token_shapes.spans(text)) if shapes else []
        for value in self._values:
            at = text.find(value)
            while at >= 0:
                found.append((at, at + len(value)))
                at = text.find(value, at + 1)
        if cut:
            starts = (self._unfinished_value(text), token_shapes.cut_off(text))
            found += [(at, len(text)) for at in starts if len(text) - at >= SHORTEST]
        joined: list[Span] = []
        for begin, end in sorted(found):
            if joined and begin < joined[-1][1]:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
            else:
                joined.append((begin, end))
        return joined

    def mask(self, text: str, *, shapes: bool = True, cut: bool = False) -> str:
        return replaced(text, self.spans(text, shapes=shapes, cut=cut), self.placeholder)

    def mask_json(self, value: Any, *, shapes: bool = True) -> Any:
        if isinstance(value, str):
            return self.mask(value, shapes=shapes)
        if isinstance(value, dict):
            return {self.mask(key, shapes=shapes): self.mask_json(each, shapes=shapes) for key, each in value.items()}
        return [self.mask_json(each, shapes=shapes) for each in value] if isinstance(value, list) else value

    def unfinished(self, text: str) -> int:
        """Where an ending starts that more text could make into a secret."""
        return min(self._unfinished_value(text), token_shapes.unfinished(text))

    def _unfinished_value(self, text: str) -> int:
        start = len(text)
        for value in self._values:
            at = text.find(value[0], 1 - len(value))
            while at >= 0 and not value.startswith(text[at:]):
                at = text.find(value[0], at + 1)
            if 0 <= at < start:
                start = at
        return start


def replaced(text: str, spans: list[Span], stand_in: Callable[[str], str], start: int = 0) -> str:
    """The text from `start` on, with a stand-in for each span that reaches into it."""
    pieces = []
    for begin, end in spans:
        if end > start:
            pieces += [text[start:begin], stand_in(text[begin:end])]
            start = end
    return "".join([*pieces, text[start:]])


class Stream:
    """Masks text that comes in pieces, holding back an ending until it is plain what it is."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._text = ""
        self._given = 0
        """How much of the text has been given out, and is kept only to recognise what follows it."""

    def feed(self, piece: str) -> str:
        text = self._text + piece
        spans, hold = self._secrets.spans(text), self._secrets.unfinished(text)
        if len(text) - hold > _MOST_HELD:
            hold = len(text)
        elif spans:
            hold = next((start for start, end in spans if start < hold < end), hold)
            spans = [span for span in spans if span[1] <= hold]
        ready = replaced(text[:hold], spans, self._secrets.placeholder, self._given)
        # What is dropped becomes one word character, or the end of `task-` would look like the start of a key.
        kept = f"_{text[hold - _CONTEXT :]}" if hold > _CONTEXT else text
        self._text, self._given = kept, max(hold, self._given) - len(text) + len(kept)
        return ready

    def flush(self, *, cut: bool = True) -> str:
        """What is held. Should the rest of a secret come after all, it is masked too."""
        given, self._given = self._given, len(self._text)
        if given == len(self._text):
            return ""
        return replaced(self._text, self._secrets.spans(self._text, cut=cut), self._secrets.placeholder, given)
