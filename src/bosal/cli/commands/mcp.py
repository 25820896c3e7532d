"""`bosal mcp`."""

from argparse import Namespace
from collections.abc import Callable

from bosal.cli.output import tell
from bosal.cli.parser import Parser
from bosal.config.setup import Setup
from bosal.core.errors import UsageError
from bosal.session.loading import load_setup

_FORMS = {
    "list": "list",
    "check": "check [NAME ...]",
    "add": "add NAME URL, or: bosal mcp add NAME -- COMMAND [ARGUMENT ...]",
    "remove": "remove NAME",
    "import": "import [claude] [codex] [opencode]",
    "login": "login NAME",
    "logout": "logout NAME",
}


def add_arguments(parser: Parser) -> None:
    parser.epilog = "\n".join(["forms:", *(f"  bosal mcp {form}" for form in _FORMS.values())])
    parser.set_defaults(after_dashes=[])
    parser.add_argument("action", nargs="?", choices=tuple(_FORMS), default="list", type=str.lower)
    parser.add_argument("words", metavar="NAME", nargs="*", help="see the forms below")
    parser.add_argument(
        "--scope",
        choices=("user", "local", "project"),
        type=str.lower,
        help="for you everywhere (default), for you in this project, or for all who work on it",
    )
    parser.add_argument("-e", "--env", metavar="KEY=VALUE", action="append", default=[], help="for a command")
    parser.add_argument("-H", "--header", metavar="'NAME: VALUE'", action="append", default=[], help="for a URL")
    parser.add_argument("--transport", choices=("stdio", "http", "sse"), type=str.lower, help="default: by the address")
    parser.add_argument("--yes", action="store_true", help="import without asking")
    parser.add_trust()
    parser.add_json()


def run(options: Namespace) -> int:
    from bosal.cli import server_edits, server_states

    options.words += options.after_dashes
    given = len(options.words)
    if not {"list": given == 0, "add": given > 1, "check": True, "import": True}.get(options.action, given == 1):
        raise UsageError(f"Write: bosal mcp {_FORMS[options.action]}")
    setup = load_setup({}, trusting=options.trust)
    for warning in setup.config.warnings:
        tell(f"bosal: {warning}")
    actions: dict[str, Callable[[Setup, Namespace], int]] = {
        "list": server_states.list_all,
        "check": server_states.check,
        "login": server_states.login,
        "logout": server_states.logout,
        "add": server_edits.add,
        "remove": server_edits.remove,
        "import": server_edits.take_over,
    }
    return actions[options.action](setup, options)
