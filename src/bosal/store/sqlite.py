"""Session logs in SQLite.

An entry is one row, inserted once and never changed. Its number within the session is part of the
primary key, which makes every append conditional: a writer that has not seen the latest entry collides
with it, and cannot bury it. Rows that this version cannot read are left where they are.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from bosal.core.entries import Entry, TurnEnd, UserMessage
from bosal.core.errors import StoreError, UsageError
from bosal.core.text import clean, count, one_line
from bosal.store.activity import Activity
from bosal.store.json_text import json_text

FORMAT_VERSION = 1
_BUSY_SECONDS = 10.0
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sessions (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    title TEXT NOT NULL,
    created REAL NOT NULL,
    updated REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS sessions_by_project ON sessions (project, updated);
CREATE TABLE IF NOT EXISTS entries (
    session TEXT NOT NULL REFERENCES sessions (id),
    number INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (session, number)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Conflict(StoreError):
    """Another writer has appended to the session since this one last read it."""


class SessionInfo(msgspec.Struct, frozen=True):
    id: str
    project: str
    title: str
    created: float
    updated: float


class StoredLog(msgspec.Struct, frozen=True):
    entries: list[Entry]
    head: int
    """The number of the last row."""
    unreadable: int

    @property
    def warning(self) -> str:
        skipped = count(self.unreadable, "entry", "entries")
        return f"Skipped {skipped} that this version cannot read. The store keeps them." if self.unreadable else ""


def new_session_id() -> str:
    return os.urandom(8).hex()


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.activity = Activity(path.with_name("running"))
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Made here so that it is owner-only; SQLite gives its side files the same mode.
            with suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
            self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        # One statement, so that another first run cannot make the tables between the two answers.
        query = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
        version, tables = self._db.execute(query).fetchone()
        if version <= 0 and tables:
            raise StoreError(f"{self._path} is not a session store. Move it aside, or set BOSAL_HOME.")
        if version > FORMAT_VERSION:
            raise StoreError(f"{self._path} was written by a newer bosal. Upgrade bosal to open it.")
        # With a write-ahead log, a commit survives the process being killed without waiting for the disk.
        self._db.execute("PRAGMA synchronous = NORMAL")
        if version == 0:
            self._use_write_ahead_log()
            self._db.executescript(_SCHEMA)

    def _use_write_ahead_log(self) -> None:
        # SQLite does not apply its busy timeout to this switch, and two first runs can race for it.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def wait_for_locks(self, patiently: bool) -> None:
        with self._explained():
            self._db.execute(f"PRAGMA busy_timeout = {round(_BUSY_SECONDS * 1000) if patiently else 0}")

    def close(self) -> None:
        self.activity.close()
        self._db.close()

    def append(self, session: str, project: str, entry: Entry, after: int) -> None:
        """Store `entry` if `after` is still the number of the session's last entry."""
        title = clean(one_line(entry.text, 100)) if isinstance(entry, UserMessage) else ""
        with self._explained(), self._db:
            self._db.execute(
                "INSERT INTO sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
                " updated = excluded.updated, title = coalesce(nullif(title, ''), excluded.title)",
                (session, clean(project), title, entry.at, entry.at),
            )
            try:
                row = (session, after + 1, json_text(entry))
                self._db.execute("INSERT INTO entries VALUES (?, ?, ?)", row)
            except sqlite3.IntegrityError as error:
                raise Conflict(f"Session {session} was continued elsewhere.") from error

    def fork(self, session: str, upto: int) -> str:
        """Copy a session's first `upto` entries to a new one, and return its id."""
        fork = new_session_id()
        with self._explained(), self._db:
            self._db.execute(
                "INSERT INTO sessions SELECT ?, project, title, created, updated FROM sessions WHERE id = ?",
                (fork, session),
            )
            self._db.execute(
                "INSERT INTO entries SELECT ?, number, body FROM entries WHERE session = ? AND number <= ?",
                (fork, session, upto),
            )
        return fork

    def read(self, session: str, *, whole_turns: bool = False) -> StoredLog:
        """With `whole_turns`, the log as it stood when its last turn ended."""
        decoder: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)
        entries, head, unreadable = [], 0, 0
        kept = (0, 0, 0)
        query = "SELECT number, CAST(body AS BLOB) FROM entries WHERE session = ? ORDER BY number"
        with self._explained():
            for number, body in self._db.execute(query, (session,)):
                head = number
                try:
                    entries.append(decoder.decode(body))
                except (ValueError, RecursionError):
                    unreadable += 1
                    continue
                if isinstance(entries[-1], TurnEnd):
                    kept = (len(entries), head, unreadable)
        if whole_turns:
            length, head, unreadable = kept
            del entries[length:]
        return StoredLog(entries, head, unreadable)

    def sessions(self, project: str | None = None, limit: int = -1) -> list[SessionInfo]:
        """The latest sessions first, of one project or of all."""
        if project is None:
            return self._select("1", (), limit)
        return self._select("project = ?", (clean(project),), limit)

    def find(self, project: str, wanted: str | None = None) -> SessionInfo:
        """The session whose id starts with `wanted`, or else the project's latest."""
        if wanted is None:
            if found := self.sessions(project, 1):
                return found[0]
            raise UsageError(f"There is no session in {project} yet. `bosal sessions --all` lists others.")
        start = clean(wanted).strip().lower()
        found = self._select("substr(id, 1, ?) = ?", (len(start), start), 2) if start else []
        if len(found) == 1:
            return found[0]
        problem = "Several sessions start with" if found else "There is no session"
        raise UsageError(f"{problem} {wanted!r}. `bosal sessions --all` lists their ids.")

    def _select(self, condition: str, values: tuple[object, ...], limit: int) -> list[SessionInfo]:
        columns = ", ".join(SessionInfo.__struct_fields__)
        query = f"SELECT {columns} FROM sessions WHERE {condition} ORDER BY updated DESC LIMIT ?"
        with self._explained():
            return [SessionInfo(*row) for row in self._db.execute(query, (*values, limit))]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            problem = f"Cannot use the session store {self._path}: {error}."
            raise StoreError(f"{problem} {_cure(error)}, or set BOSAL_HOME.") from error


def _cure(error: Exception) -> str:
    if type(error) is sqlite3.DatabaseError:
        return "Move it aside to start a new one"
    if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
        return "End the other program that is using it"
    return "Check its disk space and permissions"
