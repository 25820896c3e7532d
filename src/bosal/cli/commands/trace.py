"""`bosal trace`."""

from argparse import Namespace
from contextlib import closing

from bosal.cli.output import show, show_json, tell
from bosal.cli.parser import Parser
from bosal.config.paths import Home, current_folder
from bosal.session.loading import store_setting
from bosal.store.open import open_store
from bosal.view.trace import trace


def add_arguments(parser: Parser) -> None:
    parser.add_session()
    parser.add_trust()
    parser.add_json()


def run(options: Namespace) -> int:
    with closing(open_store(Home.find(), store_setting(trusting=options.trust))) as store:
        session = store.find(str(current_folder()), options.session)
        log = store.read(session.id)
    if log.warning:
        tell(f"bosal: {log.warning}")
    if options.json:
        show_json({"session": session, "entries": log.entries})
    else:
        show("\n".join([f"Session {session.id} in {session.project}\n", *trace(log.entries)]))
    return 0
