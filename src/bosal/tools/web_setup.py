"""The web tools."""

from functools import partial
from typing import Any

from bosal.config.setup import Setup
from bosal.core.errors import BosalError, ToolError
from bosal.dispatch.contract import Tool
from bosal.permissions.gate import Gate
from bosal.tools.web import Fetch, WebSearch


def web_tools(setup: Setup, gate: Gate) -> list[Tool[Any]]:
    settings = setup.settings.web
    search = [] if settings.search == "off" else [WebSearch(settings, partial(_search_key, setup))]
    return [Fetch(settings, gate), *search]


def _search_key(setup: Setup) -> str:
    """Can wait on the keyring. Raises ToolError."""
    from bosal.auth.credentials import Credentials

    name, vendor = setup.settings.web.search, setup.settings.web.search_vendor
    if not vendor.key_variables:
        return ""
    try:
        found = Credentials(setup.home, setup.environ).find(name, vendor)
    except BosalError as error:
        raise ToolError(f"{error} Tell the user.") from error
    if not found:
        cure = f"set {vendor.key_variables[0]}, or run `bosal auth login {name}`"
        raise ToolError(f"There is no key for {name}. Tell the user to {cure}.")
    setup.secrets.add(found.secret)
    return found.secret
