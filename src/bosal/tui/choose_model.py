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


async def use_model(talk: Conversation, name: str, *, remember: bool = False) -> None:
    with talk.working("Getting the model ready"):
        client = await talk.session.models.use(name, talk.ui.transcript.apply, talk.attendant)
        if remember:
            save_setting(talk.setup.home, talk.setup.home.config_file, ("model",), client.name)
        talk.ui.say(f"The model is now {client.name}." + (" It is saved as your default." if remember else ""))
    talk.spawn(lambda: learn_window(talk))


async def learn_window(talk: Conversation) -> None:
    await talk.session.models.learn()
    talk.refresh_status()


async def pick_model(talk: Conversation, name: str) -> None:
    if name:
        await use_model(talk, name)
        return
    talk.require_idle()
    current = talk.session.models.current
    known = [_choice(current.name, current.route.info)] if current else []
    asked = talk.ui.open(Picker.of("Model (asking the providers…)", known)._replace(takes_any=True))

    async def fill() -> None:
        offers = await talk.session.models.providers.offers()
        listed = known + [each for each in choices(offers) if not current or each.value != current.name]
        title = f"Model (or type PROVIDER/ID, or {MANAGED}/REPO-OR-FILE)"
        asked.revise(lambda picker: picker.offering(listed)._replace(title=title))

    talk.spawn(fill)
    if chosen := await asked.answer():
        await use_model(talk, chosen)


async def pick_effort(talk: Conversation, level: str) -> None:
    models = talk.session.models
    takes = models.current.route.info.efforts if models.current else None
    levels: list[str] = [_DEFAULT, *(get_args(Effort) if takes is None else takes)]
    if level and level.lower() not in (_DEFAULT, *get_args(Effort)):
        raise UsageError(f"The effort is one of {', '.join(levels)}, not {level!r}.")
    options = [Choice(each, "as the provider sets it" * (each == _DEFAULT), each) for each in levels]
    at = levels.index(models.effort) if models.effort in levels else 0
    chosen = level.lower() or await talk.ui.ask(
        Picker.of("Effort", options, at)._replace(intro="How hard the model thinks.")
    )
    if chosen:
        models.effort = next((each for each in get_args(Effort) if each == chosen), None)
        talk.refresh_status()
