"""Slash commands that stand for a prompt, wherever they come from."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence

from msgspec import Struct

from bosal.core.text import nearest

NOTE_TOPIC = "command"
"""Of the note that follows a typed command in the log, with what it stood for. It counts as the user's own words."""


class PromptCommand(Struct, frozen=True):
    name: str
    """Without its slash."""
    summary: str
    expand: Callable[[str], Awaitable[str]]
    """From what was typed after the name, to what the model is told. Raises BosalError."""
    hint: str = ""
    """What to type after the name."""
    other_names: tuple[str, ...] = ()
    prose: Callable[[str], str] | None = None
    """Like `expand`, but only the part whose `@path` mentions count, as those in a command's output must not."""


def split_command(text: str) -> tuple[str, str] | None:
    """The name in lower case, and what follows it. A path such as /usr/bin is not a command."""
    match = re.fullmatch(r"/([\w-][\w.:-]*)(?:\s+(.*))?", text, re.DOTALL)
    return (match[1].lower(), (match[2] or "").strip()) if match else None


def named(name: str, commands: Sequence[PromptCommand]) -> PromptCommand | None:
    exact = (each for each in commands if each.name.lower() == name)
    return next(exact, None) or next((each for each in commands if name in each.other_names), None)


def objection(name: str, commands: Sequence[PromptCommand], also: Iterable[str] = ()) -> str:
    """Why a prompt that starts with this name should not be sent, or "". `also` are other names to suggest."""
    is_prose = "." in name or name.endswith(":")  # A file or a route, as in `/index.html is blank`.
    if is_prose or named(name, commands):
        return ""
    hint = nearest(name, [*also, *(each.name for each in commands)])
    return f"There is no /{name}.{hint} To send it, put a space first."
