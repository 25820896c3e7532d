"""`bosal sessions list` and `search`."""

import time
from argparse import Namespace

from msgspec.structs import asdict

from bosal.cli.output import show, show_json, show_table, tell
from bosal.config.paths import current_folder
from bosal.core.text import printable
from bosal.store.history import SessionInfo
from bosal.store.protocols import Store
from bosal.view.numbers import age


def list_all(store: Store, options: Namespace) -> None:
    sessions = store.sessions(_project(options), options.limit or -1)
    if options.json:
        show_json(sessions)
    elif sessions:
        show_table([_columns(each, options) for each in sessions])
    else:
        tell("No sessions yet." if options.all else "No sessions in this project yet. --all lists every project's.")


def search(store: Store, options: Namespace) -> None:
    hits = store.search(" ".join(options.operands), _project(options), options.limit or 20)
    if options.json:
        show_json([{**asdict(hit.session), "excerpt": hit.excerpt} for hit in hits])
        return
    for hit in hits:
        show("  ".join(_columns(hit.session, options)))
        if hit.excerpt != hit.session.title:
            show(f"    {printable(hit.excerpt)}")
    if not hits:
        tell("No session matches." if options.all else "No session of this project matches. --all searches them all.")


def _project(options: Namespace) -> str | None:
    return None if options.all else str(current_folder())


def _columns(session: SessionInfo, options: Namespace) -> list[str]:
    project = [printable(session.project)] if options.all else []
    return [session.id, age(time.time() - session.updated), *project, printable(session.title)]
