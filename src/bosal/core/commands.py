"""Slash commands that stand for a prompt, wherever they come from."""

from collections.abc import Awaitable, Callable

from msgspec import Struct


class PromptCommand(Struct, frozen=True):
    name: str
    """Without its slash."""
    summary: str
    expand: Callable[[str], Awaitable[str]]
    """From what was typed after the name, to what the model is told. Raises BosalError."""
    hint: str = ""
    """What to type after the name."""
