"""Reasoning that comes inside the text, from a server with no parser for it."""

from typing import Literal

from bosal.core.events import Delta, ReasoningDelta, TextDelta

_OPEN, _CLOSE = "<think>", "</think>"
_MOST_BLANKS = 1_000
"""Before the tag. A model that is stuck can write nothing else, and all that is held is read again at each delta."""


class ThinkTags:
    """Splits off a `<think>` block that opens the reply. One that comes later is only quoted."""

    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "gap", "text"] = "start"
        self._held = ""

    def feed(self, text: str) -> list[Delta]:
        if self._state == "text":
            return [TextDelta(text)]
        text, self._held = self._held + text, ""
        if self._state == "start":
            return self._start(text)
        if self._state == "gap":
            if text := text.lstrip("\n"):
                self._state = "text"
            return [TextDelta(text)] if text else []
        thought, closed, rest = text.partition(_CLOSE)
        if closed:
            self._state = "gap"
            return [ReasoningDelta(thought), *self.feed(rest)]
        # Hold back what may be the first half of the closing tag.
        at = text.rfind("<")
        if at >= 0 and _CLOSE.startswith(text[at:]):
            text, self._held = text[:at], text[at:]
        return [ReasoningDelta(text)]

    def _start(self, text: str) -> list[Delta]:
        opening = text.lstrip()
        early = len(text) - len(opening) <= _MOST_BLANKS
        if early and opening.startswith(_OPEN):
            self._state = "thinking"
            return self.feed(opening.removeprefix(_OPEN))
        if early and _OPEN.startswith(opening):
            self._held = text
            return []
        self._state = "text"
        return [TextDelta(text)]

    def held(self) -> list[Delta]:
        """What is still undecided."""
        return [(ReasoningDelta if self._state == "thinking" else TextDelta)(self._held)]
