import sqlite3
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from bosal.core.entries import UserMessage
from bosal.core.errors import StoreError
from bosal.store.sqlite import InMemoryStore, SqliteStore
from bosal.testing.contracts.helpers import artifact, exported, say, take, texts
from tests.support.project import PATIENCE


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "sessions.db"


@pytest.fixture
def store(path):
    with closing(SqliteStore(path)) as opened:
        yield opened


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


def test_the_store_and_its_side_files_are_owner_only(store, path):
    store.append("a", "/p", UserMessage("secret plans"), 0)

    modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in (path.parent, *path.parent.iterdir())}
    assert modes == {"data": 0o700, "sessions.db": 0o600, "sessions.db-wal": 0o600, "sessions.db-shm": 0o600}


def test_a_delete_leaves_no_trace_in_the_files_and_gives_back_the_space(store, path):
    say(store, "kept", "hello")
    say(store, "a", "zebra crossing")
    store.rename("a", "zebra")
    store.artifacts.put("a", "h", [b"zebra " * 200_000])

    store.delete("a")

    content = b"".join(each.read_bytes() for each in path.parent.iterdir())
    assert (b"zebra" in content, b"hello" in content, len(content) < 200_000) == (False, True, True)


def test_an_artifact_can_be_stored_from_another_thread(store):
    with ThreadPoolExecutor() as pool:
        pool.submit(store.artifacts.put, "a", "h", [b"data"]).result()

    assert artifact(store, "a", "h") == b"data"


def test_an_artifact_that_is_deleted_in_mid_read_is_not_passed_off_as_whole(store):
    say(store, "a", "one")
    store.artifacts.put("a", "h", [bytes(600_000)])
    next(parts := store.artifacts.get("a", "h"))

    store.delete("a")

    with pytest.raises(StoreError, match="deleted while it was being read"):
        next(parts)


@pytest.mark.parametrize(
    "body",
    [
        '{"type":"later_kind","at":1}',
        '{"type":"user","text":"cut',
        b"\0\0\0",
        b'{"type":"user","text":"\xff"}',
        7,
        '{"type":"tool_result","arguments":{"a":' + "[" * 100_000,
    ],
    ids=["unknown", "cut", "NULs", "not UTF-8", "a number", "too deep"],
)
def test_a_row_that_cannot_be_read_is_skipped_and_survives_appends_forks_and_exports(store, path, body):
    say(store, "a", "before", "to be spoiled")
    sql(path, "UPDATE entries SET body = ? WHERE number = 2", body)

    store.append("a", "/p", UserMessage("after"), store.read("a").head)
    fork = store.fork("a", 3)
    with closing(InMemoryStore()) as other:
        take(other, exported(store, fork))
        (copy,) = other.families(fork)

    assert texts(store, "a") == texts(store, fork) == ["before", "after"]
    assert store.read("a").warning == "Skipped 1 entry that this version cannot read. The store keeps them."
    assert copy.histories[0].rows[1].body == (body if isinstance(body, bytes) else str(body).encode())


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 2"), "written by a newer bosal"),
        (lambda path: sql(path, "CREATE TABLE recipes (name)"), "is not a session store"),
        (lambda path: path.write_text("not a database " * 100), "Move it aside"),
    ],
    ids=["too new", "another program's", "damaged"],
)
def test_a_store_that_cannot_be_used_is_refused_untouched(tmp_path, spoil, problem):
    spoil(path := tmp_path / "sessions.db")
    before = path.read_bytes()

    with pytest.raises(StoreError, match=problem):
        SqliteStore(path)

    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"sessions.db": before}


def test_a_store_that_was_cut_short_is_refused_untouched(path):
    with closing(SqliteStore(path)) as store:
        store.append("a", "/p", UserMessage("long " * 10_000), 0)
    path.write_bytes(cut := path.read_bytes()[:20_000])

    with pytest.raises(StoreError, match="Move it aside"):
        SqliteStore(path)

    assert path.read_bytes() == cut


def test_a_home_that_cannot_be_made_names_the_cure(path):
    path.parent.write_text("a file, not a folder")

    with pytest.raises(StoreError, match="or set BOSAL_HOME"):
        SqliteStore(path)


FIRST_RUNS = """
import sys
from pathlib import Path
from bosal.core.entries import UserMessage
from bosal.store.sqlite import SqliteStore

for line in sys.stdin:
    store = SqliteStore(Path(line.strip()))
    store.append(sys.argv[1], "/p", UserMessage("hi"), 0)
    store.close()
    print("stored", flush=True)
"""


def test_two_first_runs_at_once_both_store_their_session(project):
    options = {"env": project.environ, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    paths = [project.home / str(number) / "sessions.db" for number in range(15)]

    with ExitStack() as stack:
        both = [stack.enter_context(subprocess.Popen([sys.executable, "-c", FIRST_RUNS, id], **options)) for id in "ab"]
        for path in paths:
            for each in both:
                print(path, file=each.stdin, flush=True)
            assert [each.stdout.readline() for each in both] == ["stored\n"] * 2

    assert [sql(path, "SELECT session FROM entries ORDER BY 1") for path in paths] == [[("a",), ("b",)]] * len(paths)


OBSTRUCTED = """
import os, resource, sys
from pathlib import Path
from bosal.core.errors import StoreError
from bosal.store.sqlite import SqliteStore
from bosal.testing.contracts.helpers import say, texts

path, unlimited = Path(sys.argv[1]), resource.RLIM_INFINITY
path.as_uri()  # This loads a module, which another user might not be able to read.
{obstruct}
store = SqliteStore(path)
try:
    say(store, "a", "long " * 100_000)
except StoreError as error:
    print(error)
{then}
print(texts(store, "a"))
"""


def obstructed(project, path, obstruct, then=""):
    with closing(SqliteStore(path)) as store:
        say(store, "a", "before")
    argv = [sys.executable, "-c", OBSTRUCTED.format(obstruct=obstruct, then=then), path]
    return subprocess.check_output(argv, env=project.environ, text=True, timeout=PATIENCE).splitlines()


def test_a_full_disk_keeps_what_was_committed_and_the_store_works_once_there_is_room(project, path):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, ({}, unlimited))"

    message, kept = obstructed(
        project, path, limit.format(200_000), limit.format("unlimited") + "; say(store, 'a', 'after')"
    )

    assert "What was saved is safe. Free some disk space" in message
    assert kept == "['before', 'after']"


def test_a_read_only_home_can_be_read_and_a_write_names_the_cure(project):
    # Permissions do not bind root, and the user that it becomes cannot enter pytest's folders.
    obstruct = "path.chmod(0o444); path.parent.chmod(0o555); os.getuid() or os.setuid(65534)"

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        message, kept = obstructed(project, Path(folder, "sessions.db"), obstruct)

    assert "readonly database. Check its disk space and permissions, or set BOSAL_HOME" in message
    assert kept == "['before']"
