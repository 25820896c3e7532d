"""A stored session, with the checkpoints of its prompts."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct

from bosal.config.rules import Rule, for_every_tool
from bosal.config.setup import Setup
from bosal.core.entries import Entry, Told, ToolResult, TurnEnd
from bosal.core.errors import UsageError
from bosal.store.open import open_store
from bosal.testing.replay.recording import first_mark
from bosal.undo.checkpoints import Gone
from bosal.undo.export import Archive
from bosal.undo.records import Checkpoint


class Past(Struct, frozen=True):
    id: str
    project: Path
    entries: list[Entry]
    archive: Archive
    warning: str

    def start(self, entries: list[Entry] | None = None) -> Checkpoint:
        """The checkpoint of the first prompt among these. Raises UsageError, which names what is missing."""
        if (first := first_mark(self.entries if entries is None else entries)) is None:
            raise UsageError(f"Session {self.id} has no prompt.")
        try:
            return self.archive.start(*first)
        except Gone as error:
            raise UsageError(str(error)) from error

    @property
    def roots(self) -> list[Path]:
        """Wherever it ran, since it may have been resumed in a project that had moved."""
        return [Path(os.fsdecode(self.start().root)), self.project, *(Path(each.root) for each in self._places())]

    @property
    def add_dirs(self) -> list[Path]:
        return [Path(folder) for each in self._places() for folder in each.add_dirs]

    @property
    def flag_rules(self) -> list[Rule]:
        """Flags are not logged, but a rule that denied a call is named in its result."""
        results = (each.facts for each in self.entries if isinstance(each, ToolResult))
        texts = dict.fromkeys(each.rule for each in results if each.rule_source == "--deny")
        return [
            rule
            for text in texts
            for rule in for_every_tool(text, "deny", "--deny") or [Rule.parse(text, "deny", "--deny")]
        ]

    @property
    def broken_hooks(self) -> list[str]:
        return [text for each in self.entries if isinstance(each, TurnEnd) for text in each.broken_hooks]

    def _places(self) -> list[Told]:
        return [each for each in self.entries if isinstance(each, Told) and each.root]


@contextmanager
def open_past(today: Setup, session: str | None) -> Iterator[Past]:
    """The default is this project's latest. Nothing is written to either store."""
    with closing(open_store(today.home, today.settings.store)) as store:
        info = store.find(str(today.root), session)
        log = store.read(info.id, whole_turns=store.activity.is_busy(info.id))
    try:
        archive = Archive.open(today.home.data / "checkpoints")
    except Gone as error:
        raise UsageError(str(error)) from error
    with closing(archive), archive.in_use():  # So that nothing is pruned meanwhile.
        yield Past(info.id, Path(info.project), log.entries, archive, log.warning)
