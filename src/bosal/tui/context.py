"""`/compact` and `/context`."""

from functools import partial

from bosal.core.text import one_line
from bosal.runtime.context_report import context_report
from bosal.tui.conversation import Conversation
from bosal.view.markdown import Markdown
from bosal.view.menu import Choice
from bosal.view.rows import BLANK, Row, indent, paragraph
from bosal.view.surfaces.page import Page
from bosal.view.surfaces.picker import Picker
from bosal.view.usage import context_rows, headline


async def show(talk: Conversation, _: str = "") -> None:
    session, model = talk.session, talk.session.models.current
    window = session.context.fit(model) if model else session.context.window
    report = context_report(session.entries, window, model.context_window if model else None)
    await talk.ui.ask(Page("Context", [partial(context_rows, report)]))


async def compact(talk: Conversation, focus: str = "") -> None:
    """Nothing changes until the user has seen what would."""
    session = talk.session
    talk.require_idle()
    if focus.lower() == "undo":
        session.expand()
        return
    with talk.working("Compacting"):
        made = await session.context.compact(await session.model(talk.attendant), "manual", focus)

        def summary(width: int) -> list[Row]:
            return indent(
                2,
                width,
                lambda room: [*paragraph(headline(made), room, "dim"), BLANK, *Markdown(made.summary).rows(room)],
            )

        options = [
            Choice("Compact", "/compact undo takes it back", "yes"),
            Choice("Read the whole summary", value="read"),
            Choice("Cancel"),
        ]
        question = Picker.of("Compact?", options)._replace(intro=f"{headline(made)}\n\n{one_line(made.summary, 400)}")
        while (answer := await talk.ui.ask(question)) == "read":
            await talk.ui.ask(Page("Summary", [summary]))
        if answer:
            session.adopt(made)
