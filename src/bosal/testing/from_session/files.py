"""Which of a session's files belong in its scenario, and what they held."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bosal.config.known_secrets import learn_file
from bosal.config.setup import Setup
from bosal.core.entries import ToolResult
from bosal.secrets.files import format_of
from bosal.secrets.placeholders import PLACEHOLDER
from bosal.secrets.values import MARK
from bosal.testing.replay.files import is_config
from bosal.testing.replay.past import Past
from bosal.testing.replay.wording import Move
from bosal.undo.records import Checkpoint, Node, is_folder

MOST_BYTES = 100_000
_WORD = re.compile(r"""[^\s"'`:;,=()<>|&\[\]{}\\]+""")
_LISTING = re.compile(r"\s*(find|ls|git|tree|du)(?!\S)")


class SessionFiles:
    def __init__(
        self,
        past: Past,
        today: Setup,
        checkpoints: Sequence[Checkpoint],
        results: Sequence[ToolResult],
        may_read: Callable[[Path], bool],
    ) -> None:
        self.left_out: dict[str, str] = {}
        """By path, why a file that matters is not among them."""
        self._archive = past.archive
        self._today = today
        self._relative = Move([*past.roots, today.root], ".")
        self._results = results
        self._may_read = may_read
        self._seen = {self.name(path) for each in results for path in each.seen}
        self._nodes = dict(past.archive.nodes(checkpoints[0].tree))
        self._changes = {
            self.name(os.fsdecode(path)): change.after
            for checkpoint in checkpoints
            for path, change in (checkpoint.changes or {}).items()
            if not change.doubt
        }
        for path, node in (*self._nodes.items(), *self._changes.items()):
            if node and node.kind == "file" and format_of(path):
                learn_file(today.secrets, today.settings, path, past.archive.get(node.content))

    def name(self, path: str) -> str:
        return os.path.normpath(self._relative.text(path))

    def starting(self) -> dict[str, str | None]:
        """None for one that the session made, since the project may have it by now."""
        found: dict[str, str | None] = {}
        made = (path for path, after in self._changes.items() if after and after.kind == "file" and not after.ignored)
        for path in sorted(filter(self._belongs, {*self._named(), *made, *self._written()})):
            node = self._nodes.get(path)
            if node is None and (path in self._changes or self._was_sought(path)):
                found[path] = None
            elif node and not is_folder(node) and (text := self._text(path, node)) is not None:
                found[path] = text
        return found

    def final(self) -> dict[str, str | None]:
        """Those that a tool wrote, and those that are gone. What a command writes may differ at each run."""
        found: dict[str, str | None] = {}
        written = set(self._written())
        for path, after in sorted(self._changes.items()):
            before = self._nodes.get(path)
            if after is None and before and before.kind == "file" and self._belongs(path):
                found[path] = None
            elif after and path in written and self._belongs(path) and (text := self._text(path, after)) is not None:
                found[path] = text
        return found

    def _belongs(self, path: str) -> bool:
        """The config is left out, since it is the project's present one that a scenario tests."""
        hooks = self._today.config.hook_scripts
        outside = path.startswith("/") or path.split("/")[0] in ("..", ".", "~", ".git")
        return not (outside or is_config(path) or self._today.root / path in hooks)

    def _written(self) -> Iterator[str]:
        return (self.name(path) for each in self._results if each.diff for path in each.seen)

    def _was_sought(self, path: str) -> bool:
        """And not found, as opposed to lying in a folder that no checkpoint covers."""
        sought = (self.name(str(each.arguments.get("path", ""))) for each in self._results if each.name == "read")
        top = self._nodes.get(path.split("/")[0])
        return path in sought and (top is None or is_folder(top))

    def _named(self) -> Iterator[str]:
        """By a call's path, in a command, or in what a search or a command printed, short of a mere listing."""
        for result in (each for each in self._results if each.status != "denied"):
            command = str(result.arguments.get("command", ""))
            shows = result.name == "grep" or (command and not _LISTING.match(command))
            yield from map(self.name, (*result.seen, str(result.arguments.get("path", "."))))
            yield from (word for word in map(self.name, _WORD.findall(command)) if word in self._nodes)
            printed = map(self.name, _WORD.findall(result.text if shows else ""))
            yield from (word for word in printed if (node := self._nodes.get(word)) and not node.ignored)

    def _text(self, path: str, node: Node) -> str | None:
        if not (problem := self._why_not(path, node)):
            data = self._archive.get(node.content)
            text = data.decode(errors="ignore")
            if text.encode() == data and "\0" not in text:
                self._learn_secrets(text)
                return text
        self.left_out[path] = problem or "not UTF-8 text"
        return None

    def _why_not(self, path: str, node: Node) -> str:
        if node.kind == "skipped":
            return node.content.decode()
        if node.kind == "link":
            return "a link"
        if path not in self._seen and not self._may_read(self._today.root / path):
            return "the model may not read it"
        return "too large" if node.size > MOST_BYTES else ""

    def _learn_secrets(self, text: str) -> None:
        """The log masked some that this run does not know, such as a key from a variable that is no longer set."""
        secrets = self._today.secrets
        for line in {line for each in self._results for line in each.text.split("\n") if MARK in line}:
            shown = re.sub(r"^(\d+\t|[^:\s]+:\d+: ?)", "", line).strip()  # As `read` and `grep` number lines.
            pattern = r"(\S.*?)".join(map(re.escape, re.split(PLACEHOLDER, shown)))
            for found in re.finditer(rf"(?m)^[ \t]*{pattern}[ \t\r]*$", text):
                for value in (each for each in found.groups() if secrets.placeholder(each) in line):
                    secrets.add(value)
