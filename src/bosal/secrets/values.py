"""Replacing secrets with placeholders, in whole texts and in streams.

A placeholder is a keyed hash of the text that it replaces. So it is the same wherever and whenever that text
is met, it differs between secrets, and without the salt a guess cannot be checked against it. Masking masked
text changes nothing. Whatever cuts text must mask it first, since half a secret cannot be recognised.
"""

import os
import re
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from hashlib import blake2b
from typing import Any
from urllib.parse import quote

from bosal.core.text import clean
from bosal.secrets.shapes import (
    SHORTEST,
    Span,
    cut_off_shape,
    is_ordinary,
    is_random,
    is_stand_in,
    shaped_spans,
    unfinished_shape,
)

MARK = "[secret:"
_MOST_HELD = 32_000
_CONTEXT = 3
"""How far a shape looks back."""
_NAME_CONTEXT = 120
"""How far a short value looks back for its name."""
_AFTER_NAME = " \t=:>,\"'\\]"
_DISTINCT = 8
"""From this length, a value that is no ordinary word does not turn up inside another word either."""
_FEW = 32
_STRIDE = SHORTEST // 2


def random_salt() -> bytes:
    return os.urandom(32)


class Secrets:
    """The values that are known, besides the shapes. None is forgotten: a server may quote a key after its renewal."""

    def __init__(self, salt: Callable[[], bytes] = random_salt) -> None:
        self._load_salt = salt
        # Tools read these from other threads, so they only grow, and `_short` is replaced whole.
        self._sorted: list[str] = []
        self._initials: set[str] = set()
        self._longest = 0
        self._anywhere: list[str] = []
        self._by_piece: dict[str, list[str]] = {}
        self._short: dict[str, tuple[str, ...]] = {}
        """The names beside which each is masked. An empty one stands for any place."""
        self._replaced: dict[str, str] = {}

    @cached_property
    def _salt(self) -> bytes:
        return self._load_salt()

    def add(self, value: str, name: str = "") -> None:
        """A value of several lines is masked line by line, so that line numbers stay true."""
        for line in map(str.strip, value.splitlines()):
            if line.startswith("-----") or MARK in line or is_stand_in(name, line):
                continue
            for spelling in _spellings(line):
                if len(line) >= SHORTEST:
                    self._add_long(spelling)
                elif not is_ordinary(line):
                    self._add_short(spelling, "")
                elif name:
                    self._add_short(spelling, name)

    def _add_long(self, value: str) -> None:
        if value not in self._by_piece.get(value[: _STRIDE + 1], ()):
            for piece in {value[at : at + _STRIDE + 1] for at in range(_STRIDE)}:
                self._by_piece.setdefault(piece, []).append(value)
            self._anywhere.append(value)
            self._watch_for(value)

    def _add_short(self, value: str, name: str) -> None:
        if name not in (names := self._short.get(value, ())):
            self._short = {**self._short, value: (*names, name)}
            self._watch_for(value)

    def _watch_for(self, value: str) -> None:
        insort(self._sorted, value)
        self._initials.add(value[0])
        self._longest = max(self._longest, len(value))

    @property
    def context(self) -> int:
        """How much of the text before a secret it may take to recognise it."""
        return _NAME_CONTEXT if self._short else _CONTEXT

    def placeholder(self, value: str) -> str:
        made = f"{MARK}{blake2b(value.encode(errors='surrogatepass'), key=self._salt, digest_size=4).hexdigest()}]"
        self._replaced[made] = value
        return made

    def unmask(self, text: str) -> str:
        """For a scenario, which must tell a guard that held from a secret that was read and masked."""
        return re.sub(rf"{re.escape(MARK)}\w+\]", lambda found: self._replaced.get(found[0], found[0]), text)

    def spans(self, text: str, *, shapes: bool = True, cut: bool = False) -> list[Span]:
        """In order, and apart. With `cut`, the text may end inside a secret.

        Without `shapes`, it leaves what someone could write with no knowledge of a secret, so short values too.
        """
        found = [*shaped_spans(text), *self._short_spans(text)] if shapes else []
        for value in self._candidates(text):
            for start, _ in _occurrences(value[:SHORTEST], text):
                if text.startswith(value, start):
                    found.append((start, start + len(value)))
                elif shapes:  # Its start may be all that `cut` or `head` left of the line.
                    left = text[start : start + len(value)].partition("\n")[0]
                    is_jumble = left.isalnum() and not is_ordinary(left)
                    if value.startswith(left) and (is_jumble or is_random(left)):
                        found.append((start, start + len(left)))
        if cut:
            starts = (self._unfinished_value(text), cut_off_shape(text))
            found += [(at, len(text)) for at in starts if len(text) - at >= SHORTEST]
        joined: list[Span] = []
        for begin, end in sorted(found):
            if joined and begin < joined[-1][1]:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
            else:
                joined.append((begin, end))
        return joined

    def _candidates(self, text: str) -> Iterable[str]:
        """A project's keys can have thousands of lines. Any occurrence covers one of the pieces that are sampled."""
        if len(self._anywhere) <= _FEW:
            return self._anywhere
        pieces = (text[at : at + _STRIDE + 1] for at in range(0, len(text), _STRIDE))
        return {value for piece in self._by_piece.keys() & pieces for value in self._by_piece[piece]}

    def _short_spans(self, text: str) -> Iterator[Span]:
        for value, names in self._short.items():
            for start, end in _occurrences(value, text) if value in text else ():
                before, ends_word = text[max(0, start - _NAME_CONTEXT) : start], not _is_word(text[end : end + 1])
                if "" in names:
                    starts_word = not _is_word(before[-1:]) or before.endswith(("\\n", "\\t"))
                    is_secret = len(value) >= _DISTINCT or (starts_word and ends_word)
                else:
                    head = before.rstrip(_AFTER_NAME)
                    gap = before[len(head) :]  # A bare comma is a list of names, as in `f(token, secret)`.
                    is_secret = ends_word and bool(gap) and gap.strip() != "," and head.endswith(names)
                if is_secret:
                    yield start, end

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
        return min(self._unfinished_value(text), unfinished_shape(text))

    def _unfinished_value(self, text: str) -> int:
        for at in range(max(0, len(text) - self._longest), len(text)):
            if text[at] in self._initials:
                place = bisect_left(self._sorted, ending := text[at:])
                if place < len(self._sorted) and self._sorted[place].startswith(ending):
                    return at
        return len(text)


def _spellings(value: str) -> set[str]:
    """As it is, with stray bytes replaced, in JSON, as `declare` and `set` print it, and in a URL."""
    in_json = value.replace("\\", "\\\\").replace('"', '\\"')
    declared = in_json.replace("$", "\\$").replace("`", "\\`")
    return {
        value,
        clean(value),
        in_json,
        declared,
        value.replace("'", "'\\''"),
        quote(value, safe="", errors="replace"),
    }


def _occurrences(value: str, text: str) -> Iterator[Span]:
    at = text.find(value)
    while at >= 0:
        yield at, at + len(value)
        at = text.find(value, at + 1)


def _is_word(char: str) -> bool:
    return char == "_" or (char.isascii() and char.isalnum())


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
        dropped = hold - self._secrets.context
        kept = f"_{text[dropped:]}" if dropped > 0 else text
        self._text, self._given = kept, max(hold, self._given) - len(text) + len(kept)
        return ready

    def flush(self, *, cut: bool = True) -> str:
        """What is held. Should the rest of a secret come after all, it is masked too."""
        given, self._given = self._given, len(self._text)
        if given == len(self._text):
            return ""
        return replaced(self._text, self._secrets.spans(self._text, cut=cut), self._secrets.placeholder, given)
