"""Checks on a setting's meaning, beyond its type, so that what is saved cannot stop the next start."""

from typing import Any

from bosal.config.providers import MANAGED, VENDORS, Vendor
from bosal.config.rules import Rule, for_every_tool
from bosal.config.schema import Key
from bosal.config.settings import Settings
from bosal.core.errors import UsageError
from bosal.models import routes
from bosal.view.keymap import Keymap


def vet(key: Key, value: Any) -> None:
    """Raises UsageError."""
    match key:
        case ("app", "keys", action):
            Keymap({action: value})
        case ("allow" | "ask" | "deny" as verdict,):
            for text in value:
                if not for_every_tool(text, verdict):
                    Rule.parse(text, verdict)
        case ("model",) if value:
            routes.split_name(value, Settings(providers=VENDORS))
        case ("providers", name, *_) if name == MANAGED:
            raise UsageError(
                f"{MANAGED} is the name for models that bosal serves itself. Call the provider something else."
            )
        case ("providers", name, "base_url") if value:
            routes.route_to(name, "", Vendor(value), Settings())
