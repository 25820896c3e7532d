"""Moving whole families between their values and the tables. Each function runs inside a transaction."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import astuple

from bosal.core.entries import Entry
from bosal.core.v1 import with_facts
from bosal.store.history import Artifact, Family, History, Mark, Row, describe, given_title
from bosal.store.sql import search
from bosal.store.sql.artifacts import drop_unused_blobs, keep_blob
from bosal.store.sql.database import Database
from bosal.store.sql.search import searchable

_DECODER: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)


def as_bytes(body: object) -> bytes:
    """SQLite lets damage, or another program, leave any type in any column."""
    return body if isinstance(body, bytes) else str(body).encode()


def decoded(body: object) -> Entry | None:
    try:
        return with_facts(_DECODER.decode(as_bytes(body)))
    except (ValueError, RecursionError):
        return None


def load_history(db: Database, session: str) -> History:
    query = "SELECT clock, id, project, body FROM entries WHERE session = ? ORDER BY number"
    rows = tuple(Row(clock, id, project, as_bytes(body)) for clock, id, project, body in db.run(query, session))
    artifacts = db.run("SELECT handle, clock, digest, size FROM artifacts WHERE session = ?", session)
    return History(session, rows, tuple(sorted(Artifact(*each) for each in artifacts)))


def load_marks(db: Database, origin: str) -> tuple[Mark, ...]:
    marks = db.run("SELECT clock, id, kind, anchor, value FROM marks WHERE origin = ?", origin)
    return tuple(sorted(Mark(*each) for each in marks))


def load(db: Database, origin: str) -> Family:
    ids = [id for (id,) in db.run("SELECT id FROM sessions WHERE origin = ? ORDER BY id", origin)]
    return Family(origin, tuple(load_history(db, id) for id in ids), load_marks(db, origin))


def save(db: Database, old: Family, new: Family, blobs: Mapping[str, bytes]) -> None:
    """Write what differs. `blobs` has the content of any artifact that the store lacks."""
    before, after = ({each.id: (each, given_title(each, side.marks)) for each in side.histories} for side in (old, new))
    for session in before:
        if before[session] != after.get(session):
            db.run("DELETE FROM sessions WHERE id = ?", session)
            for table in ("entries", "artifacts", "passages"):
                db.run(f"DELETE FROM {table} WHERE session = ?", session)
    for session, (history, title) in after.items():
        if after[session] != before.get(session):
            _insert(db, new, history, title)
    if new.marks != old.marks:
        db.run("DELETE FROM marks WHERE origin = ?", new.origin)
        db.run_many("INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?)", [(new.origin, *astuple(m)) for m in new.marks])
    had, has = ({each.digest for history in side.histories for each in history.artifacts} for side in (old, new))
    for digest in (has - had) & blobs.keys():
        keep_blob(db, digest, blobs[digest])
    drop_unused_blobs(db, had - has)


def _insert(db: Database, family: Family, history: History, title: str) -> None:
    session, rows = history.id, list(enumerate(history.rows, 1))
    summary = (*astuple(describe(history, family.marks)), family.origin, len(rows), history.rows[-1].id)
    db.run("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *summary)
    db.run_many("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", [(session, at, *astuple(row)) for at, row in rows])
    keep_artifacts(db, session, history.artifacts)
    texts = [(number, searchable(entry)) for number, row in rows if (entry := decoded(row.body))]
    search.index(db, session, [(0, title), *texts])


def keep_artifacts(db: Database, session: str, artifacts: tuple[Artifact, ...]) -> None:
    statement = "INSERT INTO artifacts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    db.run_many(statement, [(session, *astuple(each)) for each in artifacts])
