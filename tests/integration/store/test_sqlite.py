import sqlite3
import stat
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from bosal.core.entries import Note, UserMessage
from bosal.core.errors import StoreError, UsageError
from bosal.store.sqlite import Conflict, SqliteStore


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


def texts(store, session):
    return [entry.text for entry in store.read(session).entries]


def test_the_store_and_its_side_files_are_owner_only(store, path):
    store.append("a", "/p", UserMessage("secret plans"), 0)

    modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in (path.parent, *path.parent.iterdir())}
    assert modes == {"data": 0o700, "sessions.db": 0o600, "sessions.db-wal": 0o600, "sessions.db-shm": 0o600}


def test_an_append_that_missed_the_latest_entry_changes_nothing(store):
    store.append("a", "/p", UserMessage("first", at=1), 0)

    with pytest.raises(Conflict):
        store.append("a", "/p", UserMessage("stale", at=2), 0)

    assert (texts(store, "a"), store.find("/p").updated) == (["first"], 1)


def test_the_title_is_the_first_prompt_on_one_line(store):
    for after, entry in enumerate([Note("mode", "a note"), UserMessage("fix\n  it"), UserMessage("thanks")]):
        store.append("a", "/p", entry, after)

    assert store.find("/p").title == "fix it"


def test_text_that_utf8_cannot_carry_is_stored_cleaned(store):
    store.append("a", "/caf\udce9", UserMessage("half \ud83d"), 0)

    assert (store.find("/caf\udce9").title, texts(store, "a")) == ("half \ufffd", ["half \ufffd"])


@pytest.mark.parametrize(
    ("wanted", "problem"), [("ab", "Several sessions start with"), ("b1", "no session"), ("%", "no session")]
)
def test_the_start_of_an_id_must_fit_exactly_one_session(store, wanted, problem):
    for session in ("ab12", "ab34"):
        store.append(session, "/p", UserMessage("hi"), 0)

    assert store.find("/elsewhere", " AB3").id == "ab34"
    with pytest.raises(UsageError, match=problem):
        store.find("/p", wanted)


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
def test_a_row_that_cannot_be_read_is_skipped_and_survives_appends_and_forks(store, path, body):
    store.append("a", "/p", UserMessage("before"), 0)
    sql(path, "INSERT INTO entries VALUES ('a', 2, ?)", body)

    store.append("a", "/p", UserMessage("after"), store.read("a").head)
    fork = store.fork("a", 3)

    assert texts(store, "a") == texts(store, fork) == ["before", "after"]
    assert store.read("a").warning == "Skipped 1 entry that this version cannot read. The store keeps them."
    assert sql(path, "SELECT count(*) FROM entries WHERE body = ?", body) == [(2,)]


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
