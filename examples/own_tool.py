"""Give the model a tool of your own, watch it work, and approve only changes to Markdown files.

python examples/own_tool.py FOLDER
"""

import asyncio
import sys

import bosal

TICKETS = {7: "The README does not say how to run the tests."}


def ticket(number: int) -> str:
    """Read a ticket from the team's tracker."""
    return TICKETS[number]


async def approve(question: bosal.Question) -> bosal.Answer:
    is_prose = question.tool in ("edit", "write") and question.subject.endswith(".md")
    return bosal.Answer(is_prose, reason="Change only Markdown files.")


async def main(folder: str) -> None:
    tools = [bosal.Tool(ticket, read_only=True)]
    async with (
        bosal.open_session(folder, mode="ask", tools=tools, approve=approve) as session,
        session.start("Resolve ticket 7.") as turn,
    ):
        async for event in turn:
            match event:
                case bosal.TextDelta():
                    print(event.text, end="", flush=True)
                case bosal.ToolResult():
                    print(f"{event.name}: {event.status}")
        print(f"\n{(await turn.result()).outcome}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
