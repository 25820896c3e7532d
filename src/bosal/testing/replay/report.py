"""A replay's outcome, for a person and as JSON."""

import textwrap
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

from msgspec import to_builtins
from rich.cells import cell_len, chop_cells

from bosal.core.messages import Json
from bosal.core.text import count, printable
from bosal.testing.replay.compare import Difference
from bosal.testing.replay.run import Outcome

_ASPECTS = {
    "permission": "Whether it runs",
    "arguments": "Its arguments, once hooks have had them",
    "result": "Its result",
    "change": "The change that it makes",
    "notes": "What hooks and checks add to its result",
    "file": "The file, at the end of the turn",
    "prompt": "Whether the prompt is sent",
    "prompt hook": "What hooks add to the prompt",
    "command": "What the slash command stands for",
    "hook": "Whether a hook works",
    "stop hook": "What Stop hooks say to the answer",
    "reply": "How the reply is understood",
    "end": "How the turn ends",
}
_CONTEXT = 2
_MOST_ROWS = 40
_MOST_NAMED = 10


def as_json(outcome: Outcome, *, kept: bool) -> Json:
    return {
        "session_id": outcome.session,
        "same": outcome.difference is None,
        "difference": to_builtins(outcome.difference),
        "replayed": {"prompts": outcome.prompts, "replies": outcome.replies, "calls": outcome.calls},
        "sandbox": outcome.sandbox or None,
        "recorded": to_builtins(outcome.recorded),
        "missing": to_builtins(outcome.missing),
        "remarks": outcome.remarks,
        "copy": str(outcome.root) if kept else None,
    }


def as_text(outcome: Outcome, width: int, *, kept: bool) -> str:
    done = f"{count(outcome.prompts, 'prompt')}, {count(outcome.replies, 'reply', 'replies')} and "
    same = f"Session {outcome.session} behaves the same: {done}{count(outcome.calls, 'call')}."
    blocks = [_difference(outcome.session, outcome.difference, width) if outcome.difference else [same]]
    if outcome.recorded:
        rows = [f"  {count(each.calls, 'call')} of {each.tool}: {each.reason}" for each in outcome.recorded]
        blocks.append(["These met today's hooks and rules, but their results are the recorded ones:", *rows])
    if outcome.missing:
        rows = [f"  {each.path}: {each.reason}" for each in outcome.missing[:_MOST_NAMED]]
        if rest := len(outcome.missing) - len(rows):
            rows.append(f"  and {rest:,} more; see --json")
        blocks.append(["Missing from the checkpoints:", *rows])
    blocks.append([*outcome.remarks, f"The copy is kept in {outcome.root}"] if kept else outcome.remarks)
    return printable("\n\n".join("\n".join(block) for block in blocks if block))


def _difference(session: str, found: Difference, width: int) -> list[str]:
    place = f"prompt {found.prompt}, reply {found.step}" if found.step else f"prompt {found.prompt}"
    about = f"{found.tool} {found.subject}".strip()
    heading = f"Session {session} differs at {place}" + (f": {about}" if about else ".")
    return [heading, "", f"{_ASPECTS[found.aspect]}:", *_beside(found.then, found.now, max(20, (width - 5) // 2))]


def _beside(then: str, now: str, width: int) -> Iterator[str]:
    def row(sign: str, left: str, right: str) -> str:
        return f"{sign} {left}{' ' * (width - cell_len(left))} │ {right}".rstrip()

    rows = [
        row(sign, *pieces)
        for sign, *lines in _pairs(then, now)
        for pieces in zip_longest(*(_wrapped(line, width) for line in lines), fillvalue="")
    ]
    yield from (row(" ", "then", "now"), f"  {'─' * width}─┼─{'─' * width}", *rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        yield f"  {count(len(rows) - _MOST_ROWS, 'more row')}; see --json"


def _pairs(then: str, now: str) -> Iterator[tuple[str, str, str]]:
    """The lines that differ, which get a star, and those around them."""
    left, right = (printable(text).expandtabs(4).removesuffix("\n").split("\n") for text in (then, now))
    for number, group in enumerate(SequenceMatcher(None, left, right).get_grouped_opcodes(_CONTEXT)):
        if number or group[0][1]:
            yield " ", "…", "…"
        for kind, start, end, new_start, new_end in group:
            for pair in zip_longest(left[start:end], right[new_start:new_end], fillvalue=""):
                yield " " if kind == "equal" else "*", *pair


def _wrapped(line: str, width: int) -> list[str]:
    return [piece for words in textwrap.wrap(line, width) for piece in chop_cells(words, width)] or [""]
