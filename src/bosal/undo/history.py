"""Which of a log's prompts can be undone, and which undo can be redone."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from bosal.core.entries import Entry, Redo, Reply, Rewind, ToolResult, TurnEnd, UserMessage, mark
from bosal.core.messages import USER_CALL

Only = Literal["files", "conversation"] | None


class Prompt(Struct):
    """Messages that reached the model together, or a command of the user's, and all that came of it."""

    mark: str
    text: str
    at: float
    acts: int = 0
    """Its calls that may have changed files, which then cannot be restored without its checkpoint."""
    in_conversation: bool = True
    on_disk: bool = True


class Undone(NamedTuple):
    rewind: Rewind
    unsaid: list[Prompt]
    restored: list[Prompt]


class History:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.prompts: list[Prompt] = []
        self.undone: list[Undone] = []
        """The rewinds since the last prompt that still hold, the latest last."""
        self.redone: dict[str, str] = {}
        """By the mark that was gone back to, the checkpoint of each redo since the last prompt."""
        self._answered = True
        for entry in entries:
            self._add(entry)

    def choices(self, only: Only) -> list[Prompt]:
        return [each for each in self.prompts if (each.on_disk if only == "files" else each.in_conversation)]

    def since(self, wanted: str) -> list[Prompt]:
        at = next((at for at, each in enumerate(self.prompts) if each.mark == wanted), len(self.prompts))
        return self.prompts[at:]

    def _add(self, entry: Entry) -> None:
        if isinstance(entry, UserMessage) and not self._answered:
            self.prompts[-1].text += f"\n\n{entry.text}"
        elif isinstance(entry, UserMessage):
            self._start(Prompt(mark(entry), entry.text, entry.at))
            self._answered = False
        elif isinstance(entry, ToolResult) and mark(entry):
            self._start(Prompt(mark(entry), f"!{entry.arguments.get('command', '')}", entry.at, acts=1))
        elif isinstance(entry, Reply | TurnEnd):
            self._answered = True
            if isinstance(entry, Reply) and self.prompts:
                self.prompts[-1].acts += len(entry.calls)
        elif isinstance(entry, ToolResult) and self.prompts and not entry.call_id.startswith(USER_CALL):
            self.prompts[-1].acts -= entry.kind in ("read", "search")
        elif isinstance(entry, Rewind):
            later = self.since(entry.to)
            unsaid = [each for each in later if entry.conversation and each.in_conversation]
            self.undone.append(Undone(entry, unsaid, [each for each in later if entry.files and each.on_disk]))
            _put(self.undone[-1], back=False)
        elif isinstance(entry, Redo) and self.undone:
            self.redone[self.undone[-1].rewind.to] = entry.checkpoint
            _put(self.undone.pop(), back=True)

    def _start(self, prompt: Prompt) -> None:
        self.prompts.append(prompt)
        self.undone, self.redone = [], {}


def _put(undone: Undone, *, back: bool) -> None:
    for prompt in undone.unsaid:
        prompt.in_conversation = back
    for prompt in undone.restored:
        prompt.on_disk = back
