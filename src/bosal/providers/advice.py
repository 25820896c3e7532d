"""A provider's failure as one line for the user: the cause, then the cure."""

import re

from bosal.core.errors import ProviderError
from bosal.providers.dialects.base import Route


def address_setting(route: Route) -> str:
    return "BOSAL_BASE_URL" if route.provider == "custom" else f"providers.{route.provider}.base_url"


def explain(error: ProviderError, route: Route, *, has_key: bool) -> str:
    cause = str(error).rstrip(".")
    match error.kind:
        case "auth":
            variable = next(iter(route.vendor.key_variables), f"providers.{route.provider}.api_key")
            cure = f"Check the key in {variable}." if has_key else f"No key was sent: set {variable}."
        case "overflow":
            cure = "The conversation no longer fits the model's window. Start a new session."
        case "quota" | "rate" if error.retry_after:
            cure = f"Try again in {duration(error.retry_after)}, or choose another model."
        case "quota":
            cure = "Check the account's plan and billing, or choose another model."
        case "request" if re.search(
            r"(?i)model.*(not.*(found|exist)|unknown|invalid)|(unknown|invalid|no such) model|model: ", cause
        ):
            cure = f"Check the model name {route.model!r}."
        case "request" if re.search(r"HTTP (404|405|501)", cause):
            cure = f"Check {address_setting(route)}; it usually ends in /v1."
        case _:
            cure = ""
    return f"{cause}. {cure}".strip()


def duration(seconds: float) -> str:
    for size, unit in ((86_400, "days"), (3_600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
