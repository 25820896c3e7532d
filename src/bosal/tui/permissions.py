"""`/permissions`."""

from bosal.tui.conversation import Conversation


async def show(talk: Conversation, _: str = "") -> None:
    """SEAM: to be replaced."""
