import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from bosal.core.errors import StoreError
from bosal.store.salvage import salvage
from bosal.store.sqlite import PAGE_SIZE, SqliteStore
from bosal.testing.contracts.helpers import artifact, contents, exported, say, take, texts

# A page each, and then one that spans several.
PROMPTS = [*(f"<{number}>{'.' * 3000}" for number in range(8)), "<long>" + "é" * 9000]


@pytest.fixture
def path(tmp_path):
    with closing(SqliteStore(made := tmp_path / "sessions.db")) as store:
        say(store, "gone", "deleted long ago")
        store.delete("gone")
    with closing(SqliteStore(made)) as store:  # Closing after a delete rewrites the file, in another order.
        store.memory.add("user", "Prefers tabs.")
        store.artifacts.put("a", "h", [b"<artifact>" + bytes(range(256)) * 2000])
        say(store, "a", *PROMPTS)
        store.rename("a", "Named")
    return made


def spoil(path, change):
    path.write_bytes(damaged := change(path.read_bytes()))
    return damaged


def zeroed(data, at, length):
    return data[:at] + bytes(length) + data[at + length :]


def page_of(data, text):
    return data.index(f'"text":"{text}'.encode()) // PAGE_SIZE * PAGE_SIZE


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        (lambda data: zeroed(data, 0, PAGE_SIZE), []),
        (lambda data: zeroed(data, page_of(data, "<3>"), PAGE_SIZE), [3]),
        (lambda data: zeroed(data, data.index(b'"text":"<0>') + 100, 50), [0]),
        (lambda data: data[: page_of(data, "<6>") + 2000], [6, 7, 8]),
    ],
    ids=["no header", "a page of NULs", "NULs in an entry", "cut in mid-entry"],
)
def test_every_intact_entry_is_salvaged_and_the_session_goes_on(path, change, lost):
    damaged = spoil(path, change)

    result = salvage(path)

    kept = [text for number, text in enumerate(PROMPTS) if number not in lost]
    assert (result.entries, result.incomplete, result.notes) == (len(kept), ["a"] * bool(lost), 1)
    assert Path(result.damaged_file).read_bytes() == damaged
    with closing(SqliteStore(path)) as store:
        assert (store.find("/p").title, len(artifact(store, "a", "h"))) == ("Named", 512_010)
        say(store, "a", "after")
        assert contents(store) == {"a": [*kept, "after"]}


def test_a_gap_is_pointed_out_and_a_backup_brings_back_the_whole_beside_it(path):
    with closing(SqliteStore(path)) as store:
        backup = exported(store)
    spoil(path, lambda data: zeroed(data, page_of(data, "<3>"), PAGE_SIZE))
    with closing(SqliteStore(path)) as store, pytest.raises(StoreError, match="run `bosal sessions salvage`"):
        store.read("a")

    salvage(path)

    with closing(SqliteStore(path)) as store:
        assert store.read("a").unreadable == 1
        take(store, backup)
        assert (texts(store, "a"), len(store.sessions())) == (PROMPTS, 2)


def test_what_a_killed_writer_left_in_the_log_is_salvaged_too(path, tmp_path):
    (copy := tmp_path / "copy").mkdir()
    with closing(SqliteStore(path)) as store:
        say(store, "a", "only in the log")
        for name in ("sessions.db", "sessions.db-wal"):
            shutil.copy(tmp_path / name, copy)
    spoil(copy / "sessions.db", lambda data: zeroed(data, 0, 100))

    salvage(copy / "sessions.db")

    with closing(SqliteStore(copy / "sessions.db")) as store:
        assert contents(store) == {"a": [*PROMPTS, "only in the log"]}


def test_a_damaged_artifact_is_left_out(path):
    spoil(path, lambda data: data.replace(b"<artifact>", b"<ARTIFACT>"))

    assert salvage(path).artifacts == 0


def test_a_newer_store_is_not_taken_for_a_damaged_one(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    before = path.read_bytes()

    with pytest.raises(StoreError, match="newer bosal"):
        salvage(path)

    assert [each.read_bytes() for each in path.parent.iterdir()] == [before]
