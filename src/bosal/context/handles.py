"""Handles: whatever leaves the model's window keeps a short name that brings it back."""

import zlib

from msgspec.structs import replace

from bosal.context.sizes import count_tokens
from bosal.core.entries import Entry, Note, Reply, ToolResult, UserMessage
from bosal.core.messages import ToolCall
from bosal.core.text import clip, count, one_line

Said = UserMessage | Note | ToolResult
INSTRUCTIONS = "# Instructions from "
"""Opens a note that holds a nested instruction file, which is never shortened."""


def handle(entry: Entry) -> str:
    """The same for an entry and its shortened forms, in every fork and export."""
    key = f"{type(entry).__name__}{entry.at!r}{entry.call_id if isinstance(entry, ToolResult) else ''}"
    return f"h{zlib.crc32(key.encode()):08x}"


def text_of(entry: Entry) -> str:
    if isinstance(entry, Reply):
        calls = (f"{part.name} {part.arguments}" for part in entry.parts if isinstance(part, ToolCall))
        return "\n".join(filter(None, (entry.text, *calls)))
    if isinstance(entry, ToolResult):
        return entry.for_model
    return entry.text if isinstance(entry, UserMessage | Note) else ""


def label(entry: Entry) -> str:
    if isinstance(entry, ToolResult):
        return one_line(f"{entry.name} {next(iter(entry.arguments.values()), '')}", 60)
    kind = {UserMessage: "user", Reply: "reply", Note: "note"}.get(type(entry), "")
    return f"{kind}: {one_line(text_of(entry), 52)}" if kind else "system prompt and tools"


def shortened(entry: Said, most_tokens: int) -> Said:
    """Its head and tail within about `most_tokens`, and its handle. The entry itself if it fits."""
    if len(entry.text) <= most_tokens or (size := count_tokens(entry.text)) <= most_tokens:
        return entry
    pointer = f"\n[Shortened to fit the window. For all of it, use recall with handle {handle(entry)}.]"
    most_bytes = len(entry.text.encode()) * most_tokens // size
    # The ends may be denser than the whole.
    while count_tokens(text := clip(entry.text, max(80, most_bytes))) > most_tokens and most_bytes > 80:
        most_bytes = most_bytes * 3 // 4
    return replace(entry, text=text + pointer)


def set_aside(entry: ToolResult | Note) -> ToolResult | Note:
    """Only its handle. The entry itself if that would save nothing."""
    text = f"[{count(entry.text.count(chr(10)) + 1, 'line')} set aside. recall {handle(entry)}]"
    if len(entry.text) <= 2 * len(text):
        return entry
    if isinstance(entry, Note):
        return replace(entry, text=f"{one_line(entry.text, 80)} {text}") if len(entry.text) > 400 else entry
    notes = tuple(note for note in entry.notes if note.startswith(INSTRUCTIONS))
    return replace(entry, text=text, notes=notes)
