"""The sessions in the store, for an editor's list of past threads."""

from contextlib import closing, suppress
from datetime import UTC, datetime

from bosal.acp.protocol import NOT_FOUND, ListSessions
from bosal.config.setup import Setup
from bosal.core.errors import BosalError, UsageError
from bosal.core.messages import Json
from bosal.core.text import clean
from bosal.net.jsonrpc import RpcError
from bosal.session.deleting import delete_session
from bosal.store.history import SessionInfo
from bosal.store.open import open_store
from bosal.store.protocols import Store

PAGE = 100


def page(setup: Setup, request: ListSessions) -> Json:
    """The latest first. A cursor is the number of those before it."""
    if not (cursor := request.cursor or "0").isdecimal() or len(cursor) > 9:
        raise UsageError(f"{cursor!r} is not a cursor that bosal gave.")
    start, end = int(cursor), int(cursor) + PAGE
    with _store(setup) as store:
        found = store.sessions(clean(str(setup.root)) if request.cwd else None, end + 1)
    return {"sessions": [*map(_listed, found[start:end])], "nextCursor": str(end) if len(found) > end else None}


def require(setup: Setup, session_id: str) -> None:
    with _store(setup) as store:
        if not _holds(store, session_id):
            raise RpcError(NOT_FOUND, f"There is no session {session_id!r}. One is saved from its first prompt on.")


def delete(setup: Setup, session_id: str) -> None:
    """One that is already gone is no error."""
    with _store(setup) as store:
        if not _holds(store, session_id):
            return
        if store.activity.is_busy(session_id):
            raise BosalError("That session is in the middle of a turn elsewhere. Stop it there first.")
        delete_session(setup.home, store, session_id)


def _store(setup: Setup) -> closing[Store]:
    return closing(open_store(setup.home, setup.settings.store))


def _holds(store: Store, session_id: str) -> bool:
    """The whole id must match. Only people abbreviate one."""
    with suppress(UsageError):
        return store.find("", session_id).id == session_id
    return False


def _listed(info: SessionInfo) -> Json:
    updated = datetime.fromtimestamp(info.updated, UTC).isoformat(timespec="seconds")
    return {"sessionId": info.id, "cwd": info.project, "title": info.title, "updatedAt": updated}
