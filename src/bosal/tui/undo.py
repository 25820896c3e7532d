"""`/undo`, `/redo`, `/rewind` and `/diff`."""

from bosal.tui.conversation import Conversation


async def undo(talk: Conversation, _: str = "") -> None:
    """SEAM: to be replaced."""


redo = rewind = diff = undo
