"""What typed text asks for. Nothing else reads a leading `/` or `!`, and a space before either makes it plain text."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from bosal.core.commands import PromptCommand
from bosal.core.errors import UsageError
from bosal.core.text import clean, nearest
from bosal.session.interface import Command, Compact, Prompt, ShellCommand

COMPACT = "compact"
C = TypeVar("C", Command, PromptCommand)


def read(
    prompt: Prompt,
    commands: Callable[[], Sequence[Command]],
    *,
    shell_commands: bool = False,
    also: Collection[str] = (),
) -> Prompt | ShellCommand | Compact:
    """Only with `shell_commands` is `!` one. An unknown /name is never sent as a task: it raises UsageError.

    `also` names the commands that the front end has already looked for with `split`, to suggest them.
    """
    if shell_commands and (line := shell_line(prompt.text)):
        return ShellCommand(line)
    name, given = split(prompt.text)
    if name == COMPACT:
        return compaction(given)
    is_prose = "." in name or name.endswith(":")  # A file or a route, as in `/index.html is blank`.
    if name and not is_prose and not named(name, known := commands()):
        hint = nearest(name, [COMPACT, *also, *(each.name for each in known)])
        raise UsageError(f"There is no /{name}.{hint} To send it, put a space first.")
    return prompt


def compaction(given: str) -> Compact:
    return Compact(undo=True) if given.lower() == "undo" else Compact(given)


def with_piped(typed: str, piped: str) -> Prompt:
    """Piped text is neither a command nor the arguments of one."""
    if split(typed)[0] and piped.strip():
        return Prompt(typed, documents=(f"The user piped in this text:\n{clean(piped)}",))
    text = "\n\n".join(filter(str.strip, (typed, piped)))
    return Prompt(f" {text}" if piped.strip() and split(text)[0] else text)


def split(text: str) -> tuple[str, str]:
    """A slash command's name in lower case, or "", and what follows it. A path such as /usr/bin is not a command."""
    match = re.fullmatch(r"/([\w-][\w.:-]*)(?:\s+(.*))?", text, re.DOTALL)
    return (match[1].lower(), (match[2] or "").strip()) if match else ("", "")


def shell_line(text: str) -> str:
    return text[1:].strip() if text.startswith("!") else ""


def named(name: str, commands: Sequence[C]) -> C | None:
    exact = (each for each in commands if each.name.lower() == name)
    return next(exact, None) or next((each for each in commands if name in each.other_names), None)


def offered_as(command: Command, taken: Collection[str] = (COMPACT,)) -> str:
    """bosal keeps its own names, so a command that clashes with one goes by its long name, such as skill:status."""
    return command.other_names[-1] if command.name in taken and command.other_names else command.name
