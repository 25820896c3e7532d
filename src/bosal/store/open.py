"""Choosing a back end from the `store` setting."""

from pathlib import Path
from typing import Protocol

from bosal.core.errors import UsageError
from bosal.store.protocols import Store
from bosal.store.sqlite import InMemoryStore, SqliteStore


class Home(Protocol):
    @property
    def sessions_file(self) -> Path: ...


def is_sqlite(setting: str) -> bool:
    return setting.strip().lower() in ("", "sqlite")


def open_store(home: Home, setting: str = "") -> Store:
    """`setting` is empty or `sqlite` for SQLite in the home, `memory`, or a PostgreSQL URL."""
    setting = setting.strip()
    if is_sqlite(setting):
        return SqliteStore(home.sessions_file)
    if setting.lower() == "memory":
        return InMemoryStore()
    if not setting.startswith(("postgresql://", "postgres://")):
        # The value is not repeated, since a mistyped URL still holds its password.
        raise UsageError("The setting `store` must be `sqlite`, `memory` or a postgresql:// URL.")
    try:
        from bosal.store.postgres import PostgresStore
    except ImportError as error:
        raise UsageError(
            "A PostgreSQL store needs its driver. In bosal's clone, run: pip install '.[postgres]'"
        ) from error
    return PostgresStore(setting)
