"""Short ways to fill a store and to look into it."""

from collections.abc import Iterable

from bosal.core.entries import UserMessage
from bosal.store.exchange import Imported, export_lines, import_lines
from bosal.store.protocols import Store


def say(store: Store, session: str, *prompts: str, project: str = "/p") -> None:
    for text in prompts:
        log = store.read(session)
        store.append(session, project, UserMessage(text), log.head, log.tip)


def texts(store: Store, session: str) -> list[str]:
    return [entry.text for entry in store.read(session).entries if isinstance(entry, UserMessage)]


def contents(store: Store) -> dict[str, list[str]]:
    return {each.id: texts(store, each.id) for each in store.sessions()}


def artifact(store: Store, session: str, handle: str) -> bytes | None:
    parts = store.artifacts.get(session, handle)
    return None if parts is None else b"".join(parts)


def exported(store: Store, session: str | None = None) -> list[bytes]:
    return list(export_lines(store, session))


def take(store: Store, lines: Iterable[bytes], *, restore: bool = False) -> Imported:
    return import_lines(store, lines, "The export", restore=restore)


def swap(one: Store, other: Store) -> None:
    """Both export before either imports."""
    first, second = exported(one), exported(other)
    take(one, second)
    take(other, first)
