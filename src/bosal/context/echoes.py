"""Signed reasoning is valid only for the model that made it, after the very prefix that it saw."""

from msgspec.structs import replace

from bosal.core.entries import Reply
from bosal.core.messages import Reasoning


def without_echoes(reply: Reply) -> Reply:
    """The reply as any model may see it, after any prefix: its words and its calls."""
    parts = tuple(replace(part, echo=None) for part in reply.parts if not isinstance(part, Reasoning))
    return reply if parts == reply.parts else replace(reply, parts=parts)
