"""Allow and deny rules, in Claude Code's syntax: `Bash(git diff *)`, `Edit(src/**)`, `Read(./.env)`."""

import os.path
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from bosal.core.errors import UsageError
from bosal.core.text import nearest

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_KINDS = {"bash": "bash", "shell": "bash", "edit": "edit", "write": "edit"}
_KINDS |= dict.fromkeys(("read", "grep", "glob", "find"), "read")


class Rule(Struct, frozen=True):
    text: str
    kind: str
    pattern: str
    """Empty if the rule covers every use."""

    @classmethod
    def parse(cls, text: str) -> "Rule":
        match = re.fullmatch(r"(\w+)(?:\((.*)\))?", text.strip(), re.DOTALL)
        if not match or match[1].lower() not in _KINDS:
            hint = nearest(match[1], list(_KINDS)) if match else ""
            raise UsageError(f"{text!r} is not a rule.{hint} Write one such as 'Bash(make *)' or 'Edit(src/**)'.")
        pattern = "*" if match[2] is None else match[2].strip()
        rule = cls(text.strip(), _KINDS[match[1].lower()], "" if pattern == "*" else pattern)
        if not pattern or (rule.kind != "bash" and not _is_path_pattern(pattern)):
            raise UsageError(f"The rule {text!r} would match nothing. Put a command or a path in the brackets.")
        return rule

    def covers_command(self, argv: list[str]) -> bool:
        if self.kind != "bash":
            return False
        line = " ".join(argv)
        pattern = self._words or "*"
        if pattern.endswith((" *", ":*")):  # The words before it, alone or with arguments.
            return _matches(pattern[:-2], line) or _matches(f"{pattern[:-2]} *", line)
        return _matches(pattern, line)

    def covers_line(self, source: str) -> bool:
        """A rule such as `Bash(curl * | sh)` spans several commands, so only a whole line can match it."""
        return (not self.pattern or bool(set(self.pattern) & set("|&;<>"))) and self.covers_command(source.split())

    def might_cover(self, start: list[str]) -> bool:
        """Whether it could cover a command of which only the first words are known."""
        fixed, star, _ = self._words.partition("*")
        line = " ".join(start) + " "
        return self.kind == "bash" and (fixed.startswith(line) or (bool(star) and line.startswith(fixed)))

    @property
    def _words(self) -> str:
        return " ".join(self.pattern.replace("'", "").replace('"', "").split())

    def covers_path(self, kind: str, path: Path, root: Path) -> bool:
        if self.kind != kind or not self.pattern:
            return self.kind == kind
        base, pattern = _anchored(self.pattern, root)
        path = Path(os.path.normpath(path))
        return any(
            path.is_relative_to(each) and _spec(pattern).match_file(path.relative_to(each))
            for each in (base, Path(os.path.realpath(base)))
        )


def _anchored(pattern: str, root: Path) -> tuple[Path, str]:
    """The folder that a path pattern starts from, and the pattern as a `.gitignore` there would have it."""
    if pattern.startswith("//"):
        return Path("/"), pattern[1:]
    if pattern.startswith("~/"):
        return Path(os.path.expanduser("~")), pattern[1:]
    if pattern.startswith("../"):
        return _anchored(pattern[3:] if pattern.startswith("../../") else pattern[2:], root.parent)
    if pattern in (".", "./"):
        return root, "**"
    return root, pattern.removeprefix(".") if pattern.startswith("./") else pattern


@cache
def _spec(pattern: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines([pattern])


def _is_path_pattern(pattern: str) -> bool:
    try:
        return any(each.include for each in _spec(pattern).patterns)
    except (ValueError, re.error):
        return False


def _matches(pattern: str, line: str) -> bool:
    """Only `*` is special, and it spans spaces."""
    from fnmatch import fnmatchcase

    return fnmatchcase(line, re.sub(r"[?\[]", r"[\g<0>]", pattern))
