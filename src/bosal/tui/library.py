"""`/skills`."""

from functools import partial

from bosal.skills.loaded import Shown
from bosal.tui.conversation import Conversation
from bosal.tui.screen.surfaces.page import Page
from bosal.view.rows import BLANK, Row, indent, paragraph

_HEADINGS = {"skill": "Skills", "command": "Commands", "agent": "Agents"}
_NONE = (
    "There are no skills, commands or agents. Write .agents/skills/NAME/SKILL.md, .bosal/commands/NAME.md or "
    ".bosal/agents/NAME.md, then /clear. Those under .claude are read too."
)


async def show(conversation: Conversation, _: str) -> None:
    library = conversation.session.toolbox.skills
    lay_out = partial(_rows, library.report(), library.problems)
    await conversation.ui.ask(Page("Skills, commands and agents", [lambda width: indent(2, width, lay_out)]))


def _rows(shown: list[Shown], problems: list[str], width: int) -> list[Row]:
    sections = {"Problems": [row for problem in problems for row in paragraph(problem, width, "warn")]}
    for kind, heading in _HEADINGS.items():
        sections[heading] = [row for each in shown if each.kind == kind for row in _entry(each, width)]
    rows = [row for name, body in sections.items() if body for row in (BLANK, *paragraph(name, width, "bold"), *body)]
    return rows[1:] or paragraph(_NONE, width)


def _entry(shown: Shown, width: int) -> list[Row]:
    lines = [(shown.description, ""), (shown.source, "dim"), *((remark, "warn") for remark in shown.remarks)]
    details = indent(2, width, lambda room: [row for text, style in lines for row in paragraph(text, room, style)])
    return [*paragraph(shown.name, width, "accent"), *details]
