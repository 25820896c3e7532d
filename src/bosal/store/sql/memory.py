"""Notes that last across sessions."""

import time
from collections.abc import Iterable, Sequence

from msgspec.structs import astuple

from bosal.store.history import new_id, storable
from bosal.store.protocols import Conflict, MemoryNote
from bosal.store.sql.database import Database
from bosal.store.sql.search import matches, words

_SELECT = f"SELECT {', '.join(MemoryNote.__struct_fields__)} FROM notes"


class SqlMemory:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, scope: str, text: str) -> MemoryNote:
        now = time.time()
        note = MemoryNote(new_id()[:8], storable(scope), storable(text), now, now, 1)
        self.keep([note])
        return note

    def keep(self, notes: Iterable[MemoryNote]) -> None:
        with self._db.transaction("add"):
            self._db.run_many("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?)", map(astuple, notes))

    def notes(self, scopes: Sequence[str]) -> list[MemoryNote]:
        if not scopes:
            return []
        query = f"{_SELECT} WHERE scope IN ({', '.join('?' * len(scopes))}) ORDER BY created, id"
        with self._db.transaction("read"):
            return [MemoryNote(*row) for row in self._db.run(query, *map(storable, scopes))]

    def search(self, scopes: Sequence[str], query: str) -> list[MemoryNote]:
        wanted = words(query)
        scored = [(matches(wanted, note.text), note) for note in self.notes(scopes)]
        return [note for score, note in sorted(scored, key=lambda pair: -pair[0]) if score]

    def edit(self, id: str, text: str, seen_version: int) -> MemoryNote:
        statement = "UPDATE notes SET text = ?, updated = ?, version = version + 1 WHERE id = ? AND version = ?"
        with self._db.transaction("add"):
            changed = self._db.run(statement, storable(text), time.time(), storable(id), seen_version).rowcount
            found = self._db.run(f"{_SELECT} WHERE id = ?", storable(id)).fetchone()
        if not changed:
            raise Conflict(f"Note {id} was {'changed' if found else 'removed'} elsewhere.")
        return MemoryNote(*found)

    def remove(self, id: str) -> bool:
        with self._db.transaction("add"):
            return self._db.run("DELETE FROM notes WHERE id = ?", storable(id)).rowcount > 0
