"""`bosal context`."""

import shutil
from argparse import Namespace
from contextlib import closing, suppress

import anyio

from bosal.cli.output import show, show_json
from bosal.cli.parser import Parser, overrides
from bosal.config.providers import Vendor
from bosal.config.setup import Setup
from bosal.context.tokens import usable
from bosal.context.window import Window
from bosal.core.entries import Reply
from bosal.core.errors import BosalError
from bosal.models import routes
from bosal.models.available import Providers
from bosal.session.context_report import context_report, unread
from bosal.session.loading import load_setup
from bosal.store.open import open_store
from bosal.view.usage import context_rows


def add_arguments(parser: Parser) -> None:
    parser.add_session()
    parser.add_settings("--model")
    parser.add_json()


def run(options: Namespace) -> int:
    setup = load_setup(overrides(options))
    with closing(open_store(setup.home, setup.settings.store)) as store:
        log = store.read(store.find(str(setup.root), options.session).id).entries
    last = next((each.model for each in reversed(log) if isinstance(each, Reply)), "")
    size = anyio.run(_window_of, vars(options).get("--model") or last, setup)
    report = context_report(
        log, Window(log, size and usable(size)), size, [*setup.config.warnings, *unread(setup, size)]
    )
    if options.json:
        show_json(report)
    else:
        show("\n".join(row.text.rstrip() for row in context_rows(report, shutil.get_terminal_size((120, 0)).columns)))
    return 0


async def _window_of(name: str, setup: Setup) -> int | None:
    """As a session finds it: in the settings or the catalogue, and else in the server's list."""
    provider, _, model = name.partition("/")
    vendor = setup.settings.providers.get(provider, Vendor())
    if size := routes.info_for(provider, model, vendor, setup.settings).context_window:
        return size
    with suppress(BosalError):
        providers = Providers(setup)
        return (await providers.described(providers.route(provider, model))).context_window
    return None
