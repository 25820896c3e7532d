"""What a linter found, and which of it an edit brought."""

import re
from collections import Counter
from contextlib import suppress

import msgspec
from msgspec import Struct

from bosal.workspace import lines
from bosal.workspace.diffs import runs

_GITHUB_ROW = r"::(?:error|warning) title=([^,]*),.*?\bline=(\d+).*?::(.*)"


class Finding(Struct, frozen=True):
    line: int
    """0 if the linter's output has no line that bosal can read."""
    message: str

    @property
    def gist(self) -> str:
        """Messages quote line numbers and lengths, which an edit elsewhere changes."""
        return re.sub(r"\b\d+\b", "", " ".join(self.message.split()))


class _EslintMessage(Struct, rename="camel"):
    message: str
    line: int = 0
    rule_id: str | None = None


class _EslintFile(Struct):
    messages: list[_EslintMessage]


def parse(output: str, name: str) -> list[Finding]:
    """ESLint's JSON, GitHub's annotations, or rows such as `name:3:1: message` and `name(3,1): message`."""
    with suppress(ValueError):
        files = msgspec.json.decode(output.partition("\n")[0], type=list[_EslintFile])
        # The warning that a file is ignored has no line.
        messages = [each for file in files for each in file.messages if each.line]
        return [Finding(each.line, f"{each.rule_id or ''} {each.message}".strip()) for each in messages]
    located = re.compile(rf"(?:(?<![\w.-]){re.escape(name)}|<stdin>|^stdin|^-)[:(](\d+)(?:[:,]\d+)?\)?:?\s*(.+)")
    found = []
    for row in output.splitlines():
        if annotation := re.match(_GITHUB_ROW, row):
            found.append(Finding(int(annotation[2]), f"{annotation[1]} {annotation[3]}"))
        elif match := located.search(row):
            found.append(Finding(int(match[1]), match[2]))
    return found


def new_ones(old: list[Finding], new: list[Finding], before: str, after: str) -> list[Finding]:
    """An old finding follows its line. If that line was changed or moved, it may excuse one on a changed line."""
    shared = [run for run in runs(lines.split(before), lines.split(after)) if run.same]
    moved = {run.a + step + 1: run.c + step + 1 for run in shared for step in range(run.b - run.a)}
    kept = set(moved.values())
    excuses = Counter((moved.get(finding.line), finding.gist) for finding in old)
    fresh = []
    for finding in new:
        key = (finding.line if finding.line in kept else None, finding.gist)
        excuses[key] -= 1
        if excuses[key] < 0:
            fresh.append(finding)
    return fresh
