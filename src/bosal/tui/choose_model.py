"""The model and effort pickers."""

from collections.abc import Sequence
from typing import get_args

from bosal.config.providers import ModelInfo
from bosal.config.saving import save_setting
from bosal.config.vendors import MANAGED
from bosal.core.errors import UsageError
from bosal.core.messages import Effort
from bosal.models.available import Offer
from bosal.tui.conversation import Conversation
from bosal.tui.screen.menu import Choice
from bosal.tui.screen.surfaces.picker import Picker
from bosal.view import numbers

_DEFAULT = "default"


def _choice(name: str, info: ModelInfo) -> Choice:
    window = f"{numbers.tokens(info.context_window)} window" if info.context_window else ""
    price = (
        f"${info.input_price:.3g} in, ${info.output_price:.3g} out" if info.input_price and info.output_price else ""
    )
    return Choice(name, " · ".join(filter(None, (window, price))), name)


def choices(offers: Sequence[Offer]) -> list[Choice]:
    return [_choice(f"{offer.provider}/{name}", info) for offer in offers for name, info in offer.models.items()]


async def use_model(conversation: Conversation, name: str, *, remember: bool = False) -> None:
    with conversation.working("Getting the model ready"):
        client = await conversation.session.models.use(name, conversation.ui.transcript.apply, conversation.download_ui)
        if remember:
            save_setting(conversation.setup.home, conversation.setup.home.config_file, ("model",), client.name)
        conversation.ui.say(f"The model is now {client.name}." + (" It is saved as your default." if remember else ""))
    conversation.spawn(lambda: learn_window(conversation))


async def learn_window(conversation: Conversation) -> None:
    await conversation.session.models.learn()
    conversation.refresh_status()


async def pick_model(conversation: Conversation, name: str) -> None:
    if name:
        await use_model(conversation, name)
        return
    conversation.require_idle()
    current = conversation.session.models.current
    known = [_choice(current.name, current.route.info)] if current else []
    asked = conversation.ui.open(Picker.of("Model (asking the providers…)", known)._replace(takes_any=True))

    async def fill() -> None:
        offers = await conversation.session.models.providers.offers()
        listed = known + [each for each in choices(offers) if not current or each.value != current.name]
        title = f"Model (or type PROVIDER/ID, or {MANAGED}/REPO-OR-FILE)"
        asked.revise(lambda picker: picker.offering(listed)._replace(title=title))

    conversation.spawn(fill)
    if chosen := await asked.answer():
        await use_model(conversation, chosen)


async def pick_effort(conversation: Conversation, level: str) -> None:
    models = conversation.session.models
    takes = models.current.route.info.efforts if models.current else None
    levels: list[str] = [_DEFAULT, *(get_args(Effort) if takes is None else takes)]
    if level and level.lower() not in (_DEFAULT, *get_args(Effort)):
        raise UsageError(f"The effort is one of {', '.join(levels)}, not {level!r}.")
    options = [Choice(each, "as the provider sets it" * (each == _DEFAULT), each) for each in levels]
    at = levels.index(models.effort) if models.effort in levels else 0
    chosen = level.lower() or await conversation.ui.ask(
        Picker.of("Effort", options, at)._replace(intro="How hard the model thinks.")
    )
    if chosen:
        models.effort = next((each for each in get_args(Effort) if each == chosen), None)
        conversation.refresh_status()
