"""`/permissions`."""

from pathlib import Path

from bosal.config.rules import Rule
from bosal.config.setup import Setup
from bosal.permissions.opening import file_of, forget, is_approval
from bosal.tui.conversation import Conversation
from bosal.tui.screen.menu import Choice
from bosal.tui.screen.surfaces.picker import Picker

_ORDER = ("deny", "ask", "allow")


async def show(conversation: Conversation, _: str = "") -> None:
    setup = conversation.setup
    if setup.config.untrusted:
        conversation.ui.say(
            "This project is not trusted, so its allow rules are not in force. See `bosal config trust`."
        )
    if not setup.rules:
        conversation.ui.say('There are no rules. Answer "always" to a question, or add some to config.toml.')
    while setup.rules:
        rules = sorted(
            {rule.written: rule for rule in setup.rules}.values(), key=lambda rule: _ORDER.index(rule.verdict)
        )
        choices = [Choice(f"{rule.verdict:<5} {rule.text}", _origin(setup, rule), rule) for rule in rules]
        rule: Rule | None = await conversation.ui.ask(Picker.of("Permission rules: choose one to remove", choices))
        if rule is None:
            return
        where = f"from {rule.source}" if file_of(rule) else f"for this run ({rule.source} gave it)"
        confirm = Picker.of("Remove this rule?", [Choice("No", value=False), Choice("Yes, remove it", value=True)])
        if await conversation.ui.ask(confirm._replace(intro=f"Remove the {rule.verdict} rule {rule.text} {where}?")):
            forget(setup, rule)
            conversation.ui.say(f"Removed the {rule.verdict} rule {rule.text}.")


def _origin(setup: Setup, rule: Rule) -> str:
    """Short enough for a column. The question that follows has the whole path."""
    if is_approval(setup, rule):
        return 'saved by "always"'
    path = Path(rule.source)
    for folder, start in ((setup.root, ""), (Path(setup.environ.get("HOME", "~")), "~/")):
        if path.is_relative_to(folder):
            return f"{start}{path.relative_to(folder)}"
    return rule.source
