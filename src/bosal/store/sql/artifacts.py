"""Large tool results. Content is stored once, by digest, so a fork or a repeated result costs one row."""

from collections.abc import Iterable, Iterator

from bosal.core.errors import StoreError
from bosal.store.history import digest_of, storable
from bosal.store.sql.database import Database

_PART = 256 * 1024


class SqlArtifacts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, session: str, handle: str, chunks: Iterable[bytes]) -> None:
        data = b"".join(chunks)  # Before the transaction, so that a slow source holds no lock.
        digest, key = digest_of(data), (session, storable(handle))
        with self._db.transaction("change"):
            replaced = self._db.run("SELECT digest FROM artifacts WHERE session = ? AND handle = ?", *key).fetchone()
            self._db.run("DELETE FROM artifacts WHERE session = ? AND handle = ?", *key)
            self._db.run("INSERT INTO artifacts VALUES (?, ?, ?, ?, ?)", *key, self._db.tick(), digest, len(data))
            keep_blob(self._db, digest, data)
            drop_unused_blobs(self._db, replaced or ())

    def get(self, session: str, handle: str) -> Iterator[bytes] | None:
        with self._db.transaction("read"):
            query = "SELECT digest, size FROM artifacts WHERE session = ? AND handle = ?"
            found = self._db.run(query, session, storable(handle)).fetchone()
        return self._parts(handle, *found) if found else None

    def _parts(self, handle: str, digest: str, size: int) -> Iterator[bytes]:
        """A transaction per part, since the caller may stop at any one."""
        part = 0
        while size > 0:
            with self._db.transaction("read"):
                found = self._db.run("SELECT data FROM blobs WHERE digest = ? AND part = ?", digest, part).fetchone()
            if not found:
                raise StoreError(f"The artifact {handle} was deleted while it was being read.")
            yield found[0]
            part, size = part + 1, size - len(found[0])


def keep_blob(db: Database, digest: str, data: bytes) -> None:
    if not db.run("SELECT 1 FROM blobs WHERE digest = ? LIMIT 1", digest).fetchone():
        parts = ((digest, at // _PART, data[at : at + _PART]) for at in range(0, len(data), _PART))
        db.run_many("INSERT INTO blobs VALUES (?, ?, ?)", parts)


def drop_unused_blobs(db: Database, digests: Iterable[str]) -> None:
    statement = "DELETE FROM blobs WHERE digest = ? AND NOT EXISTS (SELECT 1 FROM artifacts WHERE digest = ?)"
    db.run_many(statement, [(digest, digest) for digest in digests])
