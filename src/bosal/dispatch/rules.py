"""Allow and deny rules, in Claude Code's syntax: `Bash(git diff *)`, `Edit(src/**)`, `Read(./.env)`."""

import os.path
import re
from pathlib import Path

from msgspec import Struct

from bosal.core.errors import UsageError
from bosal.core.text import nearest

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
        pattern = (match[2] or "").strip()
        return cls(text.strip(), _KINDS[match[1].lower()], "" if pattern == "*" else pattern)

    def covers_command(self, argv: list[str]) -> bool:
        if self.kind != "bash":
            return False
        line = " ".join(argv)
        pattern = self.pattern.replace("'", "").replace('"', "") or "*"
        if pattern.endswith((" *", ":*")):  # The words before it, alone or with arguments.
            return _matches(pattern[:-2], line) or _matches(f"{pattern[:-2]} *", line)
        return _matches(pattern, line)

    def covers_path(self, kind: str, path: Path, root: Path) -> bool:
        if self.kind != kind or not self.pattern:
            return self.kind == kind
        from pathspec import GitIgnoreSpec

        base, pattern = root, self.pattern
        if pattern.startswith("//"):
            base, pattern = Path("/"), pattern[1:]
        elif pattern.startswith("~/"):
            base, pattern = Path(os.path.expanduser("~")), pattern[1:]
        elif pattern.startswith("./"):
            pattern = pattern[1:]
        path = Path(os.path.normpath(path))
        return path.is_relative_to(base) and GitIgnoreSpec.from_lines([pattern]).match_file(path.relative_to(base))


def _matches(pattern: str, line: str) -> bool:
    """Only `*` is special, and it spans spaces."""
    from fnmatch import fnmatchcase

    return fnmatchcase(line, re.sub(r"[?\[]", r"[\g<0>]", pattern))
