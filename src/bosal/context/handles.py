"""Handles: whatever leaves the model's window keeps a short name that brings it back."""

from collections.abc import Callable, Iterable
from hashlib import blake2s
from typing import TypeGuard

from msgspec.structs import replace

from bosal.context.standouts import clip_output
from bosal.context.tokens import count_tokens
from bosal.core.entries import Entry, Note, Reply, Rewind, ToolResult, UserMessage
from bosal.core.facts import INSTRUCTIONS
from bosal.core.messages import Image, ToolCall
from bosal.core.text import clip, one_line

Said = UserMessage | Note | ToolResult
PAGED = ("read", "search")
"""The kinds of result that are fitted to the window as they are made."""
_LEAST_BYTES = 80


def handle(entry: Entry) -> str:
    """The same for an entry and its shortened forms, in every fork and export."""
    if isinstance(entry, Rewind):  # The model knows it as this note.
        entry = Note("undo", entry.note, at=entry.at)
    # The clock can give neighbours the same time.
    which = entry.call_id if isinstance(entry, ToolResult) else entry.topic if isinstance(entry, Note) else ""
    key = f"{type(entry).__name__} {entry.at!r} {which}".encode(errors="replace")
    return f"h{blake2s(key, digest_size=5).hexdigest()}"


def is_output(entry: Entry) -> TypeGuard[ToolResult | Note]:
    """What a tool gave, for the model's call or for the user's."""
    return isinstance(entry, ToolResult) or (isinstance(entry, Note) and entry.topic == "user_call")


def is_skill(entry: Entry) -> TypeGuard[ToolResult]:
    return isinstance(entry, ToolResult) and (entry.kind, entry.status) == ("skill", "ok")


def text_of(entry: Entry) -> str:
    if isinstance(entry, Reply):
        calls = (f"{part.name} {part.arguments}" for part in entry.parts if isinstance(part, ToolCall))
        return "\n".join(filter(None, (entry.text, *calls)))
    if isinstance(entry, ToolResult):
        return entry.for_model
    if isinstance(entry, Rewind):
        return entry.note
    return entry.text if isinstance(entry, UserMessage | Note) else ""


def images_under(name: str, log: Iterable[Entry]) -> tuple[Image, ...]:
    """Those of the entry with this handle."""
    having = (each for each in log if isinstance(each, UserMessage | ToolResult) and each.images)
    return next((each.images for each in having if handle(each) == name), ())


def label(entry: Entry) -> str:
    if isinstance(entry, ToolResult):
        return one_line(f"{entry.name} {next(iter(entry.arguments.values()), '')}", 60)
    kind = {UserMessage: "user", Reply: "reply", Note: "note"}.get(type(entry), "")
    return f"{kind}: {one_line(text_of(entry), 52)}" if kind else "system prompt and tools"


def ends(text: str, most_tokens: int, clip: Callable[[str, int], str] = clip) -> str:
    """Its head and tail within about `most_tokens`. The text itself if it fits."""
    if len(text) <= most_tokens or (size := count_tokens(text)) <= most_tokens:
        return text
    most_bytes = len(text.encode(errors="replace")) * most_tokens // size
    # The ends may be denser than the whole.
    while count_tokens(cut := clip(text, max(_LEAST_BYTES, most_bytes))) > most_tokens and most_bytes > _LEAST_BYTES:
        most_bytes = most_bytes * 9 // 10
    return cut


def shortened(entry: Said, most_tokens: int) -> Said:
    """Its ends and its handle. The entry itself if it fits, or if that would save nothing."""
    is_printed = isinstance(entry, ToolResult) and entry.kind == "execute"
    text = ends(entry.text, most_tokens, clip_output if is_printed else clip)
    if text == entry.text:
        return entry
    pointer = f"\n[Shortened to fit the window. For all of it, use recall with handle {handle(entry)}.]"
    text = text.removesuffix(pointer) + pointer
    return replace(entry, text=text) if len(text) < len(entry.text) else entry


def set_aside(entry: ToolResult | Note) -> ToolResult | Note:
    """Only its handle. The entry itself if that would save nothing."""
    text = f"[Set aside. recall {handle(entry)}]"
    if len(text_of(entry)) <= 2 * len(text) and not (isinstance(entry, ToolResult) and entry.images):
        return entry
    if isinstance(entry, Note):
        return replace(entry, text=f"{one_line(entry.text, 80)} {text}") if len(entry.text) > 400 else entry
    files = "\n\n".join(note.text for note in entry.facts.notes if note.topic == INSTRUCTIONS)
    return replace(entry, text=text, notes=(files,) if files else (), images=())
