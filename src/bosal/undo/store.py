"""Checkpoints in SQLite, with each content stored once, under its SHA-256.

A large content is stored in parts, so that it is never in memory whole, and a change to it costs only those parts.

Whoever writes or reads a checkpoint holds a shared file lock, and pruning needs it exclusively. So an object
that one instance has found to be stored is never dropped by another before a checkpoint refers to it.
"""

import fcntl
import hashlib
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from bosal.core.errors import BosalError
from bosal.undo.records import Call, Checkpoint, Listing, Node, Step
from bosal.workspace.processes import is_alive

FORMAT_VERSION = 2
_BUSY_SECONDS = 10.0
_BATCH_BYTES = 4 << 20
_PRUNED_SHARE = 0.8
"""Pruning goes this far below the cap, so that it is not due again at the next prompt."""
_PARTS = b"+"
"""Before a content's digest, it names the object that lists the digests of its parts."""
_DIGEST_BYTES = 32
_NOT_YET = (1 << 63) - 1
_VERSION_1 = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE objects (digest BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE checkpoints (number INTEGER PRIMARY KEY, mark TEXT NOT NULL UNIQUE, body BLOB NOT NULL);
CREATE TABLE steps (mark TEXT NOT NULL, number INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (mark, number));
CREATE TABLE scans (root BLOB PRIMARY KEY, tree BLOB NOT NULL, taken INTEGER NOT NULL, size INTEGER NOT NULL);
COMMIT;
"""
_VERSION_2 = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS calls (
    mark TEXT NOT NULL, number INTEGER NOT NULL, path BLOB NOT NULL, is_command INTEGER NOT NULL,
    started INTEGER NOT NULL, ended INTEGER NOT NULL, process INTEGER NOT NULL, PRIMARY KEY (mark, number, path)
);
CREATE INDEX IF NOT EXISTS calls_by_end ON calls (ended);
PRAGMA user_version = 2;
COMMIT;
"""
_LISTING = msgpack.Decoder(Listing)


class CheckpointError(BosalError):
    """Checkpoints cannot be stored or read."""


class Scan(Struct, frozen=True):
    """The latest look at a folder, which spares the next one from reading what has not changed."""

    tree: bytes = b""
    taken: int = 0
    size: int = 0
    """Bytes of content that it covers."""


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def digest_parts(parts: Iterable[bytes]) -> bytes:
    whole = hashlib.sha256()
    for part in parts:
        whole.update(part)
    return whole.digest()


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "checkpoints.db"
        self._pending: dict[bytes, bytes] = {}
        self._pending_bytes = 0
        with self._explained():
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            self._lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
            try:
                self._db = self._connect()
            except BaseException:
                os.close(self._lock)
                raise

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self._create()
        db = sqlite3.connect(self.path, timeout=_BUSY_SECONDS)
        try:
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise CheckpointError(f"{self.path} was written by a newer bosal. Upgrade bosal to open it.")
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304;")
            if version < FORMAT_VERSION:
                db.executescript(_VERSION_2)
        except BaseException:
            db.close()
            raise
        return db

    def _create(self) -> None:
        """Made whole under another name, so that a second first run never meets half of it."""
        draft = self.path.with_name(f"{os.urandom(6).hex()}.tmp")
        draft.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(draft)) as db:
                db.executescript(f"PRAGMA synchronous = OFF; {_VERSION_1} {_VERSION_2}")
            with suppress(FileExistsError):
                os.link(draft, self.path)
        finally:
            draft.unlink()

    def close(self) -> None:
        self._db.close()
        os.close(self._lock)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Everything but `prune` happens inside this. Raises CheckpointError."""
        with self._explained(), self._locked(fcntl.LOCK_SH):
            yield

    @contextmanager
    def _locked(self, how: int) -> Iterator[None]:
        fcntl.flock(self._lock, how)
        try:
            yield
        finally:
            self._pending, self._pending_bytes = {}, 0
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    def put(self, data: bytes, level: int = 1) -> bytes:
        """It is written along with the next record, at the latest."""
        return self._put(digest(data), data, level)

    def put_parts(self, parts: Iterable[bytes]) -> bytes:
        """Large files are seldom text, so compressing them would take long and gain little."""
        parts = iter(parts)
        first = next(parts, b"")
        if (second := next(parts, None)) is None:
            return self.put(first)
        whole, names = hashlib.sha256(), []
        for part in chain((first, second), parts):
            whole.update(part)
            names.append(self.put(part, level=0))
        self._put(_PARTS + whole.digest(), b"".join(names), 0)
        return whole.digest()

    def _put(self, name: bytes, data: bytes, level: int) -> bytes:
        if name in self._pending or self._db.execute("SELECT 1 FROM objects WHERE digest = ?", (name,)).fetchone():
            return name
        self._pending[name] = packed = zlib.compress(data, level)
        self._pending_bytes += len(packed) + 256
        if self._pending_bytes > _BATCH_BYTES:
            with self._writing():
                pass
        return name

    def get(self, name: bytes) -> bytes:
        return b"".join(self.get_parts(name))

    def get_parts(self, name: bytes) -> Iterator[bytes]:
        """Damage is found at the end, so nothing may be overwritten until then."""
        found = hashlib.sha256()
        whole = self._object(name)
        for part in [whole] if whole is not None else map(self._object, self._part_names(name)):
            found.update(part or b"")
            yield part or b""
        if found.digest() != name:
            raise CheckpointError(f"A copy in {self.path} is missing or damaged.")

    def _part_names(self, name: bytes) -> list[bytes]:
        names = self._object(_PARTS + name) or b""
        return [names[at : at + _DIGEST_BYTES] for at in range(0, len(names), _DIGEST_BYTES)]

    def _object(self, name: bytes) -> bytes | None:
        row = self._db.execute("SELECT data FROM objects WHERE digest = ?", (name,)).fetchone()
        try:
            return zlib.decompress(row[0] if row else self._pending[name])
        except (KeyError, zlib.error):
            return None

    def put_listing(self, listing: Listing) -> bytes:
        """Not compressed, since a session's first scan reads them all."""
        return self.put(msgpack.encode(dict(sorted(listing.items()))), level=0)

    def listing(self, name: bytes) -> Listing:
        return _LISTING.decode(self.get(name)) if name else {}

    def last_scan(self, root: bytes) -> Scan:
        return Scan(*self._db.execute("SELECT tree, taken, size FROM scans WHERE root = ?", (root,)).fetchone() or ())

    def save_scan(self, root: bytes, scan: Scan) -> None:
        with self._writing():
            self._db.execute("REPLACE INTO scans VALUES (?, ?, ?, ?)", (root, scan.tree, scan.taken, scan.size))

    def checkpoint(self, mark: str) -> Checkpoint | None:
        row = self._db.execute("SELECT body FROM checkpoints WHERE mark = ?", (mark,)).fetchone()
        return msgpack.decode(row[0], type=Checkpoint) if row else None

    def save(self, mark: str, checkpoint: Checkpoint) -> None:
        with self._writing():
            self._db.execute(
                "INSERT INTO checkpoints (mark, body) VALUES (?, ?)"
                " ON CONFLICT (mark) DO UPDATE SET body = excluded.body",
                (mark, msgpack.encode(checkpoint)),
            )
            if checkpoint.changes is not None:
                self._db.execute("DELETE FROM steps WHERE mark = ?", (mark,))
                self._db.execute("DELETE FROM calls WHERE mark = ? AND ended = ?", (mark, _NOT_YET))

    def steps(self, mark: str) -> list[Step]:
        rows = self._db.execute("SELECT body FROM steps WHERE mark = ? ORDER BY number", (mark,))
        return [msgpack.decode(body, type=Step) for (body,) in rows]

    def save_step(self, mark: str, number: int, step: Step, folders: Sequence[bytes]) -> None:
        """`folders` are those in which a command can write."""
        with self._writing():
            self._db.execute("REPLACE INTO steps VALUES (?, ?, ?)", (mark, number, msgpack.encode(step)))
            if step.started and not step.only_reads:
                self._add_calls(mark, number, step, [step.path] if step.path else folders)

    def save_restored(self, mark: str, step: Step, paths: Iterable[bytes]) -> None:
        with self._writing():
            self._add_calls(mark, 0, step, paths)

    def _add_calls(self, mark: str, number: int, step: Step, paths: Iterable[bytes]) -> None:
        rest = (not step.path, step.started, _NOT_YET if step.running else step.ended, os.getpid())
        rows = ((mark, number, path, *rest) for path in paths)
        self._db.executemany("REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def calls_beside(self, mark: str, since: int) -> list[Call]:
        """Those of any other turn, in any session, that had not ended by then."""
        query = "SELECT path, is_command, started, ended, process FROM calls WHERE ended > ? AND mark != ?"
        rows = self._db.execute(query, (since, mark))
        return [Call(*row) for *row, process in rows if row[-1] != _NOT_YET or is_alive(process)]

    def sync(self) -> None:
        """Make what is stored outlast a power cut."""
        self._db.execute("PRAGMA wal_checkpoint").fetchall()

    def size(self) -> int:
        return int(
            self._db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
        )

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM checkpoints").fetchone()[0])

    def prune(self, cap: int) -> None:
        """Drop the oldest checkpoints once over the cap, but never the newest. Waits for no other instance."""
        with self._explained():
            if self.size() > cap:
                with suppress(BlockingIOError), self._locked(fcntl.LOCK_EX | fcntl.LOCK_NB):
                    self._keep_newest(cap * _PRUNED_SHARE)

    def forget(self, marks: Collection[str]) -> None:
        """Drop these checkpoints, and wipe what only they held. Waits for other instances."""
        with self._explained(), self._locked(fcntl.LOCK_EX):
            self._db.execute("PRAGMA secure_delete = ON")
            with self._writing():
                self._db.executemany("DELETE FROM checkpoints WHERE mark = ?", ((mark,) for mark in marks))
            self._keep_newest(float("inf"))
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _keep_newest(self, room: float) -> None:
        # Each row and its index entry take some room beyond the data.
        sizes: dict[bytes, int] = dict(self._db.execute("SELECT digest, length(data) + 120 FROM objects"))
        rows = self._db.execute("SELECT number, mark, length(body) FROM checkpoints ORDER BY number DESC").fetchall()
        kept: set[bytes] = set()
        last_dropped = 0
        for number, mark, size in rows:
            needed = self._needed(mark, kept)
            needed |= {_PARTS + name for name in needed if _PARTS + name in sizes}
            needed |= {part for name in needed if _PARTS + name in sizes for part in self._part_names(name)} - kept
            room -= size + sum(sizes.get(name, 0) for name in needed)
            if room < 0 and number != rows[0][0]:
                last_dropped = number
                break
            kept |= needed
        scans = self._db.execute("SELECT tree FROM scans").fetchall()
        with self._writing():
            self._db.execute("DELETE FROM checkpoints WHERE number <= ?", (last_dropped,))
            for table in ("steps", "calls"):
                self._db.execute(f"DELETE FROM {table} WHERE mark NOT IN (SELECT mark FROM checkpoints)")
            self._db.executemany("DELETE FROM scans WHERE tree = ?", (row for row in scans if row[0] not in kept))
            self._db.executemany("DELETE FROM objects WHERE digest = ?", ((name,) for name in sizes.keys() - kept))
        self.sync()

    def _needed(self, mark: str, kept: set[bytes]) -> set[bytes]:
        """The objects that a checkpoint refers to, beyond those that are kept already."""
        checkpoint = self.checkpoint(mark) or Checkpoint(b"")
        sides = [(each.before, each.after) for each in (checkpoint.changes or {}).values()]
        sides += [(each.before, each.after) for each in self.steps(mark)]
        needed = {node.content for pair in sides for node in pair if node and node.kind == "file"}
        # A file may hold the very bytes of a listing, so having an object does not mean having what it lists.
        folders, listed = [Node("folder", tree) for tree in checkpoint.trees.values()], set()
        while folders:
            node = folders.pop()
            needed.add(node.content)
            if node.kind == "folder" and node.content not in listed and b"/" + node.content not in kept:
                listed.add(node.content)
                folders += (each for each in self.listing(node.content).values() if each.kind in ("file", "folder"))
        return (needed | {b"/" + name for name in listed}) - kept

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._db:
            self._db.executemany("INSERT OR IGNORE INTO objects VALUES (?, ?)", self._pending.items())
            yield
        self._pending, self._pending_bytes = {}, 0

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, DecodeError) as error:
            raise CheckpointError(
                f"Cannot use the checkpoints in {self.path.parent}: {error}. "
                "Free some disk space. If there is enough, remove that folder, which gives up undoing earlier prompts."
            ) from error
