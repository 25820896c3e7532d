"""`bosal context`."""

import shutil
from argparse import Namespace
from contextlib import closing

from bosal.cli.output import show, show_json
from bosal.cli.parser import overrides
from bosal.config.providers import Vendor
from bosal.context.sizes import usable
from bosal.context.window import Window
from bosal.core.entries import Reply
from bosal.runtime import routes
from bosal.runtime.context_report import context_report
from bosal.runtime.setup import Setup
from bosal.store.open import open_store
from bosal.view.usage import context_rows


def run(options: Namespace) -> int:
    setup = Setup.load(overrides(options))
    with closing(open_store(setup.home, setup.settings.store)) as store:
        log = store.read(store.find(str(setup.root), options.session).id).entries
    last = next((each.model for each in reversed(log) if isinstance(each, Reply)), "")
    provider, _, model = (vars(options).get("--model") or last).partition("/")
    size = routes.info_for(
        provider, model, setup.settings.providers.get(provider, Vendor()), setup.settings
    ).context_window
    report = context_report(log, Window(log, size and usable(size)), size)
    if options.json:
        show_json(report)
    else:
        show("\n".join(row.text.rstrip() for row in context_rows(report, shutil.get_terminal_size((120, 0)).columns)))
    return 0
