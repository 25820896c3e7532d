"""`/mcp`."""

from bosal.tui.conversation import Conversation


async def show(talk: Conversation, given: str) -> None:
    talk.ui.say("No MCP servers are set up.")
