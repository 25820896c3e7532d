"""Whether what happens now is what happened then."""

import json
import re
from collections.abc import Iterable

from msgspec import Struct

from bosal.core.entries import ToolResult, TurnEnd
from bosal.testing.replay.recording import verdict
from bosal.testing.replay.wording import Likeness, Move

_NOTHING = "(nothing)"


class Difference(Struct, frozen=True):
    aspect: str
    then: str
    now: str
    tool: str = ""
    subject: str = ""
    """What the call was about, or the file."""
    prompt: int = 0
    """Counted from 1, with the user's `!` commands."""
    step: int = 0
    """The reply within the turn, from 1. Zero if there has been none."""


class Comparison:
    def __init__(self, move: Move, likeness: Likeness) -> None:
        self._move = move
        self._like = likeness

    def results(self, then: ToolResult, now: ToolResult) -> Difference | None:
        if verdict(now, "run") and not verdict(then, "run"):
            return Difference("permission", _outcome(then), "It would run.")
        if now.status != then.status:
            ran = verdict(then, "run") and verdict(now, "run")
            return Difference("result" if ran else "permission", _outcome(then), _outcome(now))
        before, after = (self._like.exact(_as_text(self._move.arguments(each.arguments))) for each in (then, now))
        if before != after:
            return Difference("arguments", before, after)
        if not self._same_text(then, now):
            return Difference("result", _outcome(then), _outcome(now))
        if self._like.exact(then.diff) != self._like.exact(now.diff):
            return Difference("change", then.diff or _NOTHING, now.diff or _NOTHING)
        return self.notes("notes", _telling(then), _telling(now))

    def _same_text(self, then: ToolResult, now: ToolResult) -> bool:
        if then.facts.failure == "unknown_tool":  # It goes on to list the tools, and no server is started now.
            return now.facts.failure == then.facts.failure
        if then.status == "denied":  # A hook's reason is a program's output.
            return self._like.loose(then.text) == self._like.loose(now.text)
        return self._like.same_output(then.kind, then.text, now.text)

    def notes(self, aspect: str, then: Iterable[str], now: Iterable[str]) -> Difference | None:
        before, after = "\n".join(then), "\n".join(now)
        if self._like.loose(before) == self._like.loose(after):
            return None
        return Difference(aspect, before or _NOTHING, after or _NOTHING)

    def files(self, then: bytes, now: bytes) -> Difference | None:
        before, after = (self._like.exact(data.decode(errors="replace")) for data in (then, now))
        return None if before == after else Difference("file", before, after)

    def broken_hook(self, then: Iterable[str], now: str) -> Difference | None:
        """Each is a notice that starts by naming a hook. One that failed then may fail in any way now."""
        *before, after = (self._like.exact(each).partition("` ")[0] for each in (*then, now))
        for name in before:
            # A long command is cut short, and where depends on the length of the project's path in it.
            is_cut = name.endswith("…") or after.endswith("…")
            if name == after or (is_cut and re.split("[/<]", name)[0] == re.split("[/<]", after)[0]):
                return None
        return Difference("hook", "No such failure was logged.", now)

    def ends(self, then: TurnEnd, now: TurnEnd) -> Difference | None:
        if (then.outcome, then.limit) == (now.outcome, now.limit):
            return None
        return Difference("end", ending(then), ending(now))


def ending(end: TurnEnd) -> str:
    return f"{end.outcome}: {end.message}" if end.message else "The turn ended."


def _outcome(result: ToolResult) -> str:
    return f"{result.status}\n{result.text}"


def _as_text(arguments: object) -> str:
    return json.dumps(arguments, indent=1, sort_keys=True, ensure_ascii=False)


def _telling(result: ToolResult) -> list[str]:
    """Placeholders are explained once each time that bosal starts."""
    explanations = [each.text for each in result.facts.notes if each.topic == "placeholders"]
    return [note for note in result.notes if note not in explanations]
