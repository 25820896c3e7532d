"""`bosal trace`."""

from argparse import Namespace
from contextlib import closing

from bosal.cli.output import show, show_json, tell
from bosal.config.paths import Home, current_folder
from bosal.store.sqlite import SqliteStore
from bosal.view.trace import trace


def run(options: Namespace) -> int:
    with closing(SqliteStore(Home.find().sessions_file)) as store:
        session = store.find(str(current_folder()), options.session)
        log = store.read(session.id)
    if log.warning:
        tell(f"bosal: {log.warning}")
    if options.json:
        show_json({"session": session, "entries": log.entries})
    else:
        show("\n".join([f"Session {session.id} in {session.project}\n", *trace(log.entries)]))
    return 0
