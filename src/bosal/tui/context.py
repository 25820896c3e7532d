"""`/compact` and `/context`."""

from functools import partial

from bosal.core.entries import Compaction
from bosal.core.text import one_line
from bosal.tui.conversation import Conversation
from bosal.tui.screen.menu import Choice
from bosal.tui.screen.surfaces.page import Page
from bosal.tui.screen.surfaces.picker import Picker
from bosal.view.markdown import Markdown
from bosal.view.rows import BLANK, Row, indent, paragraph
from bosal.view.usage import context_rows, headline

_PREVIEW_LINES = 4


async def show(conversation: Conversation, _: str = "") -> None:
    await conversation.ui.ask(Page("Context", [partial(context_rows, await conversation.session.context_report())]))


async def compact(conversation: Conversation, focus: str = "") -> None:
    session = conversation.session
    conversation.require_idle()
    if focus.lower() == "undo":
        session.compactor.expand()
        return
    before = session.context.window.compaction
    with conversation.working("Compacting"):
        await session.model(conversation.download_ui)
        await session.compactor.compact(focus, partial(_preview, conversation))
    if session.context.window.compaction == before:
        conversation.ui.say("Nothing was compacted.")


async def _preview(conversation: Conversation, made: Compaction) -> bool:
    def summary(width: int) -> list[Row]:
        return [*paragraph(headline(made), width, "dim"), BLANK, *Markdown(made.summary).rows(width)]

    options = [
        Choice("Compact", "/compact undo takes it back", "yes"),
        Choice("Read the whole summary", value="read"),
        Choice("Cancel", value="no"),
    ]
    lines = [one_line(line, 160) for line in made.summary.split("\n") if line.strip()]
    start = [*lines[:_PREVIEW_LINES], *(["…"] if len(lines) > _PREVIEW_LINES else [])]
    question = Picker.of("Compact?", options)._replace(intro="\n".join([headline(made), "", *start]).strip())
    while (answer := await conversation.ui.ask(question)) == "read":
        await conversation.ui.ask(Page("Summary", [lambda width: indent(2, width, summary)]))
    return bool(answer == "yes")
