"""`bosal sessions`."""

import time
from argparse import Namespace
from contextlib import closing

from bosal.cli.output import show_json, show_table, tell
from bosal.config.paths import Home, current_folder
from bosal.core.text import printable
from bosal.store.sqlite import SqliteStore
from bosal.view.numbers import age


def run(options: Namespace) -> int:
    with closing(SqliteStore(Home.find().sessions_file)) as store:
        sessions = store.sessions(None if options.all else str(current_folder()))
    if options.json:
        show_json(sessions)
    elif sessions:
        now = time.time()
        show_table(
            [
                [each.id, age(now - each.updated), *([each.project] if options.all else []), printable(each.title)]
                for each in sessions
            ]
        )
    else:
        tell("No sessions yet." if options.all else "No sessions in this project yet. --all lists every project's.")
    return 0
