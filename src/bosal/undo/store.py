"""Checkpoints in SQLite, with each content stored once, under its SHA-256.

Whoever writes or reads a checkpoint holds a shared file lock, and pruning needs it exclusively. So an object
that one instance has found to be stored is never dropped by another before a checkpoint refers to it.
"""

import fcntl
import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from bosal.core.errors import BosalError
from bosal.undo.records import Checkpoint, Listing, Node, Step

FORMAT_VERSION = 1
_BUSY_SECONDS = 10.0
_BATCH_BYTES = 4 << 20
_PRUNED_SHARE = 0.8
"""Pruning goes this far below the cap, so that it is not due again at the next prompt."""
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE objects (digest BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE checkpoints (number INTEGER PRIMARY KEY, mark TEXT NOT NULL UNIQUE, body BLOB NOT NULL);
CREATE TABLE steps (mark TEXT NOT NULL, number INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (mark, number));
CREATE TABLE scans (root BLOB PRIMARY KEY, tree BLOB NOT NULL, taken INTEGER NOT NULL, size INTEGER NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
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
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise CheckpointError(f"{self.path} was written by a newer bosal. Upgrade bosal to open it.")
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304;")
        except BaseException:
            db.close()
            raise
        return db

    def _create(self) -> None:
        """Made whole under another name, so that a second first run never meets half of it."""
        draft = self.path.with_name(f"{os.urandom(6).hex()}.tmp")
        draft.touch(mode=0o600)
        try:
            db = sqlite3.connect(draft)
            try:
                db.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
            finally:
                db.close()
            os.link(draft, self.path)
        except FileExistsError:
            pass
        finally:
            draft.unlink()

    def close(self) -> None:
        self._db.close()
        os.close(self._lock)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Everything but `prune` happens inside this. Raises CheckpointError."""
        with self._explained():
            fcntl.flock(self._lock, fcntl.LOCK_SH)
            try:
                yield
            finally:
                self._pending, self._pending_bytes = {}, 0
                fcntl.flock(self._lock, fcntl.LOCK_UN)

    def put(self, data: bytes, level: int = 1) -> bytes:
        """It is written along with the next record, at the latest."""
        name = digest(data)
        if name in self._pending or self._db.execute("SELECT 1 FROM objects WHERE digest = ?", (name,)).fetchone():
            return name
        self._pending[name] = packed = zlib.compress(data, level)
        self._pending_bytes += len(packed) + 256
        if self._pending_bytes > _BATCH_BYTES:
            with self._writing():
                pass
        return name

    def get(self, name: bytes) -> bytes:
        row = self._db.execute("SELECT data FROM objects WHERE digest = ?", (name,)).fetchone()
        try:
            data = zlib.decompress(row[0] if row else self._pending[name])
        except (KeyError, zlib.error):
            data = None
        if data is None or digest(data) != name:
            raise CheckpointError(f"A copy in {self.path} is missing or damaged.")
        return data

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

    def steps(self, mark: str) -> list[Step]:
        rows = self._db.execute("SELECT body FROM steps WHERE mark = ? ORDER BY number", (mark,))
        return [msgpack.decode(body, type=Step) for (body,) in rows]

    def save_step(self, mark: str, number: int, step: Step) -> None:
        with self._writing():
            self._db.execute("REPLACE INTO steps VALUES (?, ?, ?)", (mark, number, msgpack.encode(step)))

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
            if self.size() <= cap:
                return
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            try:
                self._keep_newest(cap * _PRUNED_SHARE)
            finally:
                fcntl.flock(self._lock, fcntl.LOCK_UN)

    def _keep_newest(self, room: float) -> None:
        # Each row and its index entry take some room beyond the data.
        sizes: dict[bytes, int] = dict(self._db.execute("SELECT digest, length(data) + 120 FROM objects"))
        rows = self._db.execute("SELECT number, mark, length(body) FROM checkpoints ORDER BY number DESC").fetchall()
        kept: set[bytes] = set()
        last_dropped = 0
        for number, mark, size in rows:
            needed = self._needed(mark, kept)
            room -= size + sum(sizes.get(name, 0) for name in needed)
            if room < 0 and number != rows[0][0]:
                last_dropped = number
                break
            kept |= needed
        scans = self._db.execute("SELECT tree FROM scans").fetchall()
        with self._writing():
            self._db.execute("DELETE FROM checkpoints WHERE number <= ?", (last_dropped,))
            self._db.execute("DELETE FROM steps WHERE mark NOT IN (SELECT mark FROM checkpoints)")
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
        folders, listed = [Node("folder", checkpoint.tree)], set()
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
                "Check the disk's space, or remove that folder to start afresh."
            ) from error
