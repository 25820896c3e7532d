"""The mode that a session opens in. Its log tells the last one, in what the model was told."""

from collections.abc import Sequence
from typing import get_args

from bosal.config.setup import Setup
from bosal.core.entries import Entry, Note, Prefix
from bosal.core.events import Event
from bosal.core.messages import Mode, strictest


def mode_told(event: Event) -> Mode | None:
    if isinstance(event, Prefix):
        text = event.sections.get("mode", "")
    elif isinstance(event, Note) and event.topic == "mode":
        text = event.text
    else:
        return None
    return next((mode for mode in get_args(Mode) if text.startswith(f"Mode: {mode}.")), None)


def opening_mode(setup: Setup, entries: Sequence[Entry], carried: Mode | None) -> Mode:
    usual, source = carried or setup.settings.mode, setup.config.sources.get(("mode",), "/")
    told = [mode for entry in entries if (mode := mode_told(entry))]
    if not told or not source.startswith("/"):  # It was given for this run.
        return usual
    if usual == "plan" and "plan" in told and not carried:  # That default is for starting out.
        usual = "auto"
    return strictest(usual, told[-1])
