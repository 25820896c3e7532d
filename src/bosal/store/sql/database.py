"""The schema, and the little that differs between SQLite and PostgreSQL."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol

from bosal.core.errors import StoreError

FORMAT_VERSION = 1
SCHEMA = """
CREATE TABLE sessions (
    id {text} PRIMARY KEY,
    project TEXT NOT NULL,
    title TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    updated DOUBLE PRECISION NOT NULL,
    origin TEXT NOT NULL,
    head BIGINT NOT NULL,
    tip TEXT NOT NULL
);
CREATE INDEX sessions_by_project ON sessions (project, updated);
CREATE INDEX sessions_by_origin ON sessions (origin);
CREATE TABLE entries (
    session TEXT NOT NULL,
    number BIGINT NOT NULL,
    clock BIGINT NOT NULL,
    id TEXT NOT NULL,
    project TEXT NOT NULL,
    body {bytes} NOT NULL,
    PRIMARY KEY (session, number)
);
CREATE TABLE marks (
    origin TEXT NOT NULL,
    clock BIGINT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    anchor TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (origin, id)
);
CREATE TABLE artifacts (
    session TEXT NOT NULL,
    handle TEXT NOT NULL,
    clock BIGINT NOT NULL,
    digest TEXT NOT NULL,
    size BIGINT NOT NULL,
    PRIMARY KEY (session, handle)
);
CREATE INDEX artifacts_by_digest ON artifacts (digest);
CREATE TABLE blobs (
    digest TEXT NOT NULL,
    part BIGINT NOT NULL,
    data {bytes} NOT NULL,
    PRIMARY KEY (digest, part)
);
CREATE TABLE notes (
    id TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    text TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    updated DOUBLE PRECISION NOT NULL,
    version BIGINT NOT NULL
);
CREATE INDEX notes_by_scope ON notes (scope);
CREATE TABLE passages (
    id {serial} PRIMARY KEY,
    session TEXT NOT NULL,
    number BIGINT NOT NULL,
    words TEXT NOT NULL
);
CREATE INDEX passages_by_session ON passages (session);
"""

Access = Literal["read", "add", "change"]
"""`read` sees one snapshot. `add` may run beside others of its kind, so its statements carry their own
conditions. `change` runs with no other writer."""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchone(self) -> Any: ...

    def __iter__(self) -> Iterator[Any]: ...


class Database(Protocol):
    """`run`, `run_many`, `tick`, `witness` and `size` are for use inside a transaction."""

    @property
    def location(self) -> str: ...

    def transaction(self, access: Access) -> AbstractContextManager[None]:
        """Also keeps other threads out, and turns the driver's errors into a `StoreError` with a cure."""

    def run(self, statement: str, *values: object) -> Cursor: ...

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...

    def tick(self) -> int:
        """Advance the logical clock."""

    def witness(self, clock: int) -> None:
        """Keep the logical clock ahead of another home's."""

    def matching(self, words: Sequence[str]) -> tuple[str, str]:
        """A query for the `id` of each passage in which all the words start a word, and its one value."""

    def size(self) -> int: ...

    def reclaim(self) -> None:
        """Give back the space of what was deleted, if that can be done now."""

    def wait_for_locks(self, patiently: bool) -> None: ...

    def close(self) -> None: ...


def refuse_if_newer(location: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(f"{location} was written by a newer bosal. Upgrade bosal to open it.")
