"""Making room in a window, giving up the least valuable first.

1. Old tool output is swapped for handles. If that frees enough, nothing else changes.
2. Otherwise the old steps are summarised. The instructions and the user's own words are not: they stay as
   they were written, and only when they no longer fit do the oldest get handles.

Every share below is of the room that is left beside the system prompt, the tools and the instructions.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bosal.context.echoes import without_echoes
from bosal.context.handles import INSTRUCTIONS, handle, label, set_aside, shortened, text_of
from bosal.context.sizes import tokens, tool_tokens
from bosal.context.window import Window
from bosal.core.entries import Compaction, Entry, Kept, Line, Note, Prefix, Reply, ToolResult, Trigger, UserMessage
from bosal.core.errors import BosalError
from bosal.core.text import count

_RECENT, _LAST_STEP, _SUMMARY, _ENOUGH, _WORDS, _FULL = 0.2, 0.4, 0.1, 0.6, 0.8, 0.95
_LEAST_ROOM = 300
_MOST_LISTED = 8
SUMMARY, _OPENING, _NESTED = "summary", "compaction", "nested_instructions"
_OPENING_TEXT = (
    "The conversation was compacted. The user's earlier messages follow word for word and still apply, oldest "
    "first. Nothing is lost: recall with a query searches all that was said and run."
)


class NoRoom(BosalError):
    """Compacting would not help."""


class Plan(NamedTuple):
    """A compaction, but for the summary that a model has yet to write."""

    window: Window
    prefix: Prefix
    room: int
    older: list[Kept]
    recent: list[Kept]
    summarises: bool

    @property
    def summary_tokens(self) -> int:
        return min(int(self.room * _SUMMARY), 4_000)

    @property
    def earlier_summary(self) -> str:
        return self.window.compaction.summary if self.window.compaction else ""

    @property
    def to_summarise(self) -> list[Kept]:
        return [each for each in self.older if not _is_own(each)]


def _size(entries: Iterable[Entry]) -> int:
    return sum(map(tokens, entries))


def _is_own(entry: Entry) -> bool:
    return isinstance(entry, Note) and entry.topic in (SUMMARY, _OPENING, _NESTED)


def plan(window: Window, limit: int, *, summarise: bool = False) -> Plan:
    """`limit` is in real tokens. Raises NoRoom."""
    prefix, entries = _folded(window.entries)
    room = int(limit / window.ratio) - tokens(prefix) - _size(_nested_instructions(entries))
    if room < _LEAST_ROOM:
        raise no_room(window, limit)
    older, recent = _split(entries, room, everything=summarise)
    shed = _size(map(_shed, older)) + _size(recent)
    steps = _size(_shed(each) for each in older if not isinstance(each, UserMessage) and not _is_own(each))
    # Where the user's words are most of it, a summary would cost a request and free next to nothing.
    enough = shed <= room * _ENOUGH or (shed <= room * _FULL and steps <= room * _SUMMARY)
    return Plan(window, prefix, room, older, recent, summarise or not enough)


def finish(
    made: Plan, trigger: Trigger, summary: str = "", focus: str = "", replies: Sequence[Reply] = ()
) -> Compaction:
    window = made.window
    start = _summarised(made, summary) if made.summarises else [_shed(each) for each in made.older]
    kept = (made.prefix, *start, *made.recent)
    return Compaction(
        kept,
        trigger,
        summary if made.summarises else made.earlier_summary,
        made.summarises,
        focus,
        window.size,
        round(_size(kept) * window.ratio),
        window.ratio,
        tuple(_receipt(window, kept)),
        tuple(replace(reply, parts=()) for reply in replies),
    )


def _folded(entries: Sequence[Entry]) -> tuple[Prefix, list[Kept]]:
    """A prefix with the notes that amended it folded in, and the conversation without them."""
    prefix = Prefix({}, ())
    rest: list[Kept] = []
    for entry in entries:
        if isinstance(entry, Prefix):
            prefix = entry
        elif isinstance(entry, Note) and entry.topic in prefix.sections:
            prefix = replace(prefix, sections=prefix.sections | {entry.topic: entry.text})
        elif isinstance(entry, Reply):
            rest += [without_echoes(entry)] if entry.finished else []
        elif isinstance(entry, ToolResult):  # Without what only the screen and the trace need.
            rest.append(replace(entry, diff="", stages=(), seen={}, arguments=_main_argument(entry)))
        elif isinstance(entry, UserMessage | Note):
            rest.append(entry)
    return prefix, rest


def _main_argument(result: ToolResult) -> dict[str, str]:
    return {name: str(value)[:100] for name, value in list(result.arguments.items())[:1]}


def _split(entries: list[Kept], room: int, *, everything: bool) -> tuple[list[Kept], list[Kept]]:
    """The latest steps stay whole. A call is never parted from its result."""
    starts = [at for at, entry in enumerate(entries) if not isinstance(entry, ToolResult) and not _is_own(entry)]
    cut, size = len(entries), 0
    for start in reversed(starts):
        size += _size(entries[start:cut])
        if size > room * _RECENT or any(map(_is_own, entries[start:cut])) or (everything and cut < len(entries)):
            break
        cut = start
    last = entries[starts[-1] :] if starts else []
    if cut == len(entries) and len(last) > 1 and not any(map(_is_own, last)):
        # The model has yet to see these results, so it gets at least their ends.
        share = int(room * _LAST_STEP - tokens(last[0])) // (len(last) - 1) - 40
        if share > 0:
            return entries[: starts[-1]], [
                shortened(each, share) if isinstance(each, ToolResult) else each for each in last
            ]
    return entries[:cut], entries[cut:]


def _shed(entry: Kept) -> Kept:
    is_output = isinstance(entry, Note) and entry.topic == "user_call"
    return (
        set_aside(entry)
        if isinstance(entry, ToolResult | Note) and (is_output or isinstance(entry, ToolResult))
        else entry
    )


def _nested_instructions(entries: Sequence[Kept]) -> list[Note]:
    """The latest text of each, wherever it came."""
    notes = [note for each in entries if isinstance(each, ToolResult) for note in each.notes]
    notes = [*(each.text for each in entries if isinstance(each, Note) and each.topic == _NESTED), *notes]
    texts = (
        text for note in notes if note.startswith(INSTRUCTIONS) for text in re.split(f"\n\n(?={INSTRUCTIONS})", note)
    )
    return [Note(_NESTED, text) for text in {text.partition("\n")[0]: text for text in texts}.values()]


def _summarised(made: Plan, summary: str) -> list[Kept]:
    note = shortened(Note(SUMMARY, f"Summary of the work so far:\n{summary}"), made.summary_tokens + 50)
    taken = tokens(note) + _size(made.recent) + 250
    words = [each for each in made.older if isinstance(each, UserMessage)]
    has_task = any(isinstance(each, UserMessage) for each in made.recent)
    kept: list[UserMessage] = []
    for message in reversed(words):
        is_task = not kept and not has_task
        left = int(made.room * (_FULL if is_task else _WORDS)) - taken
        if tokens(message) > left and not is_task:
            break
        if tokens(message) > left:
            message = replace(message, text=shortened(message, max(left, 60)).text, images=())
        kept.append(message)
        taken += tokens(message)
    opening = Note(_OPENING, _opening(made.older, words[: len(words) - len(kept)]))
    return [opening, *reversed(kept), *_nested_instructions(made.older), note]


def _opening(older: Sequence[Kept], dropped: Sequence[UserMessage]) -> str:
    earlier = [
        line
        for each in older
        if isinstance(each, Note) and each.topic == _OPENING
        for line in each.text.split("\n")[2:]
    ]
    listed = [*earlier, *(f"{handle(each)} {label(each)}" for each in dropped)]
    if len(listed) > _MOST_LISTED:  # The first messages tend to set the rules.
        listed = [*listed[:2], *listed[2 - _MOST_LISTED :]]
    return (
        "\n".join([_OPENING_TEXT, "Older ones did not fit. Some of their handles:", *listed])
        if listed
        else _OPENING_TEXT
    )


def _receipt(window: Window, kept: Sequence[Kept]) -> Iterable[Line]:
    now = {handle(entry): entry for entry in kept}
    before = {line.handle: line for line in window.receipt() if line.fate != "left out"}
    for held in window.held:
        line = before.get(handle(held.entry))
        if line is None or isinstance(held.entry, Prefix) or _is_own(held.entry):
            continue
        if line.handle not in now:
            folded = (
                isinstance(held.entry, Note) and isinstance(kept[0], Prefix) and held.entry.topic in kept[0].sections
            )
            reason = "the user's words outgrew the window" if isinstance(held.entry, UserMessage) else "summarised"
            yield from [] if folded else [replace(line, fate="left out", reason=reason, tokens=0)]
        elif text_of(now[line.handle]) != text_of(held.shown):
            reason = "too large for the window" if isinstance(held.entry, UserMessage) else "old output"
            yield replace(line, fate="shortened", reason=reason, tokens=round(tokens(now[line.handle]) * window.ratio))
        elif line.fate != "kept":
            yield line


def breakdown(window: Window) -> dict[str, int]:
    """Where the window goes, in tokens, the fixed parts first."""
    prefix, _ = _folded([each for each in window.entries if isinstance(each, Prefix)])
    instructions = tokens(Prefix({name: prefix.sections.get(name, "") for name in ("instructions", "memory")}, ()))
    tools = tool_tokens(prefix)
    parts = {"system prompt": tokens(prefix) - tools - instructions, "tools": tools, "instructions": instructions}
    parts |= dict.fromkeys(("your messages", "replies", "tool output", "summary and notes"), 0)
    names = {UserMessage: "your messages", Reply: "replies", ToolResult: "tool output", Note: "summary and notes"}
    for held in window.held:
        if name := names.get(type(held.entry)):
            parts[name] += held.tokens
    return {name: max(0, round(size * window.ratio)) for name, size in parts.items()}


def no_room(window: Window, limit: int) -> NoRoom:
    parts = ", ".join(f"{name} {size:,}" for name, size in breakdown(window).items() if size > 9)
    return NoRoom(
        f"A request may take about {count(limit, 'token')}, and compacting cannot get it under that: {parts}. "
        "Trim the instructions, or use a model with a larger window."
    )
