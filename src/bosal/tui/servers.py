"""`/mcp`."""

from typing import TYPE_CHECKING

from bosal.core.errors import UsageError
from bosal.tui.conversation import Conversation
from bosal.tui.screen.surfaces.page import Page, definitions

if TYPE_CHECKING:
    from bosal.mcp.report import Report

_LOG_LINES = 8


async def show(conversation: Conversation, given: str = "") -> None:
    servers = conversation.session.toolbox.servers
    if given.strip().lower() == "reload":
        with conversation.working("Restarting the MCP servers"):
            await servers.reload()
            if servers.pool:
                await servers.pool.wait(patient=False)
    elif given.strip():
        raise UsageError("Write /mcp, or /mcp reload. `bosal mcp` adds and removes servers.")
    if reports := servers.reports():
        await conversation.ui.ask(Page("MCP servers", [definitions(*((each.name, _facts(each)) for each in reports))]))
    else:
        conversation.ui.say("No MCP servers are set up. Add one with `bosal mcp add`, and then /mcp reload.")


def _facts(report: "Report") -> list[tuple[str, str]]:
    printed = "\n".join(report.log.split("\n")[-_LOG_LINES:]) if report.status != "connected" else ""
    facts = [
        ("State", report.status),
        ("Error", report.error and f"{report.error}\n/mcp reload tries again."),
        ("Offers", report.offering if report.status == "connected" else ""),
        *(("Note", each) for each in report.warnings),
        ("Server", report.target),
        ("From", report.source),
        ("Output", printed),
    ]
    return [(term, text) for term, text in facts if text]
