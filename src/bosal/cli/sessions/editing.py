"""`bosal sessions fork`, `rename` and `delete`."""

from argparse import Namespace

from bosal.cli import status
from bosal.cli.sessions.options import agreed, named, report
from bosal.config.paths import Home
from bosal.core.errors import BosalError
from bosal.core.text import printable
from bosal.session.deleting import damaged_stores, delete_session
from bosal.store.protocols import Store


def fork(store: Store, options: Namespace) -> None:
    source = named(store, options)
    log = store.read(source.id, whole_turns=store.activity.is_busy(source.id))
    if not log.head:
        raise BosalError(f"Session {source.id} is in the middle of its first turn. Fork it once that has ended.")
    copy = store.find(source.project, store.fork(source.id, log.head, log.tip))
    report(options, copy, f"Forked {source.id} as {copy.id}. Go on with `bosal --resume {copy.id}`.")


def rename(store: Store, options: Namespace) -> None:
    store.rename(named(store, options).id, " ".join(options.operands[1:]))
    session = named(store, options)
    report(options, session, f"Renamed {session.id} to {printable(session.title)}")


def delete(store: Store, options: Namespace) -> int:
    sessions = list(dict.fromkeys(store.find("", each) for each in options.operands))
    for each in sessions:
        if store.activity.is_busy(each.id):
            raise BosalError(f"Session {each.id} is in the middle of a turn. Delete it once that has ended.")
    # What is added while the question waits is not covered by the answer.
    heads = {each.id: store.read(each.id).head for each in sessions}
    names = ", ".join(f'{each.id} "{each.title}"' for each in sessions)
    home = Home.find()
    damaged = ", ".join(sorted({str(path) for id in heads for path in damaged_stores(home, id)}))
    also = f", and the copy that a salvage left, {damaged}" if damaged else ""
    if not agreed(options, f"Delete {names}{also} for good?"):
        return status.FAILED
    for id, head in heads.items():
        delete_session(home, store, id, head)
    report(options, {"deleted": list(heads)}, f"Deleted {', '.join(heads)}{also}.")
    return 0
