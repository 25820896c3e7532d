"""A part of a reply while it streams. Pieces are joined once, so a delta's cost does not grow with the reply."""

from bosal.core.events import Delta, ReasoningDelta, TextDelta
from bosal.core.messages import Json, Part, Reasoning, Text, ToolCall

Kind = type[Text] | type[Reasoning] | type[ToolCall]


class Draft:
    def __init__(self, kind: Kind, call_id: str = "", name: str = "") -> None:
        self.kind = kind
        self.id = call_id
        self.name = name
        self.pieces: list[str] = []
        self.echo: Json | None = None
        self.cut = False

    def add(self, piece: str) -> list[Delta]:
        """Returns what there is to show for it."""
        if not piece:
            return []
        self.pieces.append(piece)
        if self.kind is ToolCall:
            return []
        return [TextDelta(piece) if self.kind is Text else ReasoningDelta(piece)]

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def part(self) -> Part:
        if self.kind is ToolCall:
            return ToolCall(self.id, self.name, self.text, self.cut, self.echo)
        return Text(self.text, self.echo) if self.kind is Text else Reasoning(self.text, self.echo)


def finished(drafts: list[Draft]) -> list[Part]:
    return [draft.part() for draft in drafts if draft.pieces or draft.echo or draft.kind is ToolCall]
