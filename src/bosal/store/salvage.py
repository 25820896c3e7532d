"""Rebuilding a damaged SQLite store from whatever is intact in it. The damaged files are kept."""

import mmap
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from msgspec import Struct

from bosal.core.errors import StoreError, UsageError
from bosal.store.history import LOST, Artifact, Family, History, Mark, Row, digest_of, is_intact, mended, retitled
from bosal.store.pages import Content, Pages, Value
from bosal.store.protocols import MemoryNote
from bosal.store.sqlite import SqliteStore, refuse_newer_file

_SIDE_FILES = ("-wal", "-shm")


class Salvaged(Struct):
    damaged_file: str
    sessions: int = 0
    entries: int = 0
    artifacts: int = 0
    notes: int = 0
    incomplete: list[str] = []
    """Sessions that are known to have lost entries."""


class _Remains:
    def __init__(self, rows: Iterable[tuple[Value, ...]]) -> None:
        self.sessions: dict[str, tuple[str, str, str, int]] = {}
        self.entries: defaultdict[str, dict[int, Row]] = defaultdict(dict)
        self.marks: defaultdict[str, list[Mark]] = defaultdict(list)
        self.artifacts: defaultdict[str, list[Artifact]] = defaultdict(list)
        self.parts: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        self.notes: dict[str, MemoryNote] = {}
        for row in rows:
            # Damage most often shows as NULs, which no text column holds.
            if not any(isinstance(value, str) and "\0" in value for value in row):
                self._sort(row)

    def _sort(self, row: tuple[Value, ...]) -> None:
        """A page does not name its table, but no two tables have the same column types."""
        match row:
            case (str(session), int(number), int(clock), str(id), str(project), bytes(body)) if is_intact(body):
                self.entries[session][number] = Row(clock, id, project, body)
            case (str(id), str(project), str(title), _, _, str(origin), int(head), str()):
                self.sessions[id] = (origin, project, title, head)
            case (str(origin), int(clock), str(id), str(kind), str(anchor), str(value)):
                self.marks[origin].append(Mark(clock, id, kind, anchor, value))
            case (str(session), str(handle), int(clock), str(digest), int(size)):
                self.artifacts[session].append(Artifact(handle, clock, digest, size))
            case (str(digest), int(part), bytes(data)):
                self.parts[digest][part] = data
            case (str(id), str(scope), str(text), int() | float() as made, int() | float() as changed, int(version)):
                self.notes[id] = MemoryNote(id, scope, text, made, changed, version)

    def blobs(self, session: str) -> dict[str, bytes]:
        found = (
            b"".join(data for _, data in sorted(self.parts[each.digest].items())) for each in self.artifacts[session]
        )
        return {digest_of(data): data for data in found}


def salvage(path: Path) -> Salvaged:
    if not path.exists():
        raise UsageError(f"There is no store at {path}.")
    aside = next(each for number in count(1) if not (each := Path(f"{path}.damaged-{number}")).exists())
    fresh = Path(f"{path}.salvaging")
    try:
        with ExitStack() as stack:
            file, log = _content(path, stack), _content(Path(f"{path}-wal"), stack)
            refuse_newer_file(str(path), file[:100])
            remains = _Remains(Pages(file, log).rows())
        for suffix in ("", *_SIDE_FILES):
            Path(f"{fresh}{suffix}").unlink(missing_ok=True)
        with closing(SqliteStore(fresh)) as store:
            result = _fill(store, remains, Salvaged(str(aside)))
        for suffix in (*_SIDE_FILES, ""):
            if os.path.exists(f"{path}{suffix}"):
                os.rename(f"{path}{suffix}", f"{aside}{suffix}")
        fresh.rename(path)
    except OSError as error:
        raise StoreError(f"Cannot salvage {path}: {error.strerror}. Check its disk space and permissions.") from error
    return result


def _content(path: Path, stack: ExitStack) -> Content:
    if not path.exists() or not path.stat().st_size:
        return b""
    with path.open("rb") as file:
        return stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _fill(store: SqliteStore, remains: _Remains, result: Salvaged) -> Salvaged:
    for origin, marks in remains.marks.items():
        store.absorb(Family(origin, (), tuple(marks)), {})
    for session, rows in remains.entries.items():
        origin, project, title, head = remains.sessions.get(session, (session, "", "", 0))
        blobs = remains.blobs(session)
        artifacts = tuple(sorted(each for each in remains.artifacts[session] if each.digest in blobs))
        history = History(session, mended(rows, project), artifacts)
        store.absorb(Family(origin, (history,), retitled(history, remains.marks[origin], title)), blobs)
        result.entries += sum(row.body != LOST for row in rows.values())
        result.artifacts += len(artifacts)
        if len(rows) < max(head, *rows):
            result.incomplete.append(session)
    result.incomplete += remains.sessions.keys() - remains.entries.keys()
    store.memory.keep(remains.notes.values())
    result.sessions, result.notes = len(store.sessions()), len(remains.notes)
    return result
