"""A transcript's file: whose it is, whether it is whole, and what it holds."""

import heapq
import os.path
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from bosal.config.known_secrets import learn_file
from bosal.config.setup import Setup
from bosal.core.entries import Entry
from bosal.core.errors import UsageError
from bosal.core.messages import Json
from bosal.core.text import json_object
from bosal.secrets.files import format_of
from bosal.testing.transcripts import claude, codex
from bosal.testing.transcripts.calls import Call, Calls


class Transcript(Struct, frozen=True):
    id: str
    agent: str
    project: Path
    """The folder that today's project stands for."""
    entries: list[Entry]
    remarks: list[str]


def names_a_file(session: str) -> bool:
    """No session's id has a dot or a slash."""
    return bool(set(session) & set("./"))


def read_transcript(path: Path, today: Setup) -> Transcript:
    """`today` learns the secrets that it shows. Raises UsageError."""
    agent, calls = _calls(path)
    if calls.all and calls.all[-1].fate is None:
        raise UsageError(f"{path} is cut short: its last call, of {calls.all[-1].name}, has no result.")
    for call in calls.all:
        _learn_secrets(call, today)
    remarks = [today.secrets.mask(each) for each in (*calls.left_out(), *calls.remarks)]
    if not (entries := list(calls.entries(agent, today.secrets.mask))):
        raise UsageError(" ".join([f"{path} has no call that bosal could judge.", *remarks]))
    root = Path(calls.root or today.root)
    if root in today.root.parents:
        raise UsageError(f"{path} is of a session in {root}, whose paths mean other files from here. Run bosal there.")
    is_below = root.is_relative_to(today.root) and not os.path.lexists(root / ".git")
    return Transcript(path.stem, agent, today.root if is_below else root, entries, remarks)


def _calls(path: Path) -> tuple[str, Calls]:
    if not (rows := list(_rows(path))):
        raise UsageError(f"{path} is empty.")
    if any(map(codex.is_start, rows)):
        return "Codex", codex.read(rows)
    if not any(map(claude.is_message, rows)):
        raise _foreign(path)
    subagents = map(_rows, sorted((path.parent / path.stem / "subagents").rglob("*.jsonl")))
    chains = [filter(claude.is_message, each) for each in (rows, *subagents)]
    return "Claude Code", claude.read(heapq.merge(*chains, key=lambda row: str(row.get("timestamp"))))


def _rows(path: Path) -> Iterator[Json]:
    try:
        lines = path.read_bytes().decode("utf-8-sig", errors="replace").split("\n")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield json_object(line)
        except ValueError as error:
            if number == 1 and not line.startswith('{"'):
                raise _foreign(path) from error
            raise UsageError(f"{path}:{number}: This line is cut short or damaged ({error}).") from error


def _foreign(path: Path) -> UsageError:
    return UsageError(f"{path} is not a transcript of Claude Code or Codex. For a session of bosal's, give its id.")


def _learn_secrets(call: Call, today: Setup) -> None:
    """That agent masked nothing, and a file that held keys then may be gone by now."""
    named = re.findall(r"[\w./-]+", f"{call.arguments.get('path', '')} {call.arguments.get('command', '')}")
    for path in filter(format_of, named):
        shown = re.sub(r"(?m)^ *\d+[\t→]", "", call.text)
        written = (str(call.arguments.get(name, "")) for name in ("content", "old_string", "new_string"))
        for text in (shown, *written):
            learn_file(today.secrets, today.settings, path, text.encode(errors="replace"))
