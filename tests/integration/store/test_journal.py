import sqlite3
from contextlib import closing

import pytest

from bosal.core.entries import TurnEnd, UserMessage
from bosal.core.events import Notice, TextDelta
from bosal.store import sqlite
from bosal.store.journal import Journal
from bosal.store.sqlite import SqliteStore


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0)
    with closing(SqliteStore(tmp_path / "sessions.db")) as opened:
        yield opened


@pytest.fixture
def rival(tmp_path, store):
    """Another program's connection. Its open transaction makes the store's writes fail."""
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as db:
        yield db


def open_journal(store, resume=None):
    journal, notices = Journal(store, "/p", resume), []
    journal.listen(lambda event: isinstance(event, Notice) and notices.append(event.text))
    return journal, notices


def say(journal, *texts):
    for text in texts:
        journal.emit(UserMessage(text))


def stored(store, journal):
    return [getattr(entry, "text", "end") for entry in store.read(journal.id).entries]


def test_an_entry_is_stored_before_anyone_hears_of_it_and_a_delta_never_is(store):
    journal, seen = Journal(store, "/p"), []
    journal.listen(lambda _: seen.append(stored(store, journal)))

    journal.emit(UserMessage("hi"))
    journal.emit(TextDelta("He"))

    assert seen == [["hi"], ["hi"]]


def test_of_two_that_continue_one_session_the_later_goes_on_as_a_fork(store):
    start, _ = open_journal(store)
    say(start, "shared")
    start.emit(TurnEnd("done"))
    (winner, quiet), (loser, notices) = open_journal(store, start.id), open_journal(store, start.id)

    say(winner, "w1")
    say(loser, "l1", "l2")
    say(winner, "w2")

    assert (winner.id, stored(store, winner), quiet) == (start.id, ["shared", "end", "w1", "w2"], [])
    assert stored(store, loser) == ["shared", "end", "l1", "l2"]
    assert notices == [f"Session {start.id} was continued elsewhere. This one goes on as {loser.id}; both are kept."]


def test_entries_that_cannot_be_written_are_kept_and_stored_in_order_later(store, rival):
    journal, notices = open_journal(store)
    say(journal, "1")
    rival.execute("BEGIN IMMEDIATE")
    say(journal, "2", "3")
    assert (stored(store, journal), len(journal.entries)) == (["1"], 3)

    rival.rollback()
    say(journal, "4")

    assert stored(store, journal) == ["1", "2", "3", "4"]
    failed, recovered = notices
    assert "database is locked. End the other program that is using it" in failed
    assert recovered == "The session store works again, and nothing was lost."


def test_a_turn_that_ends_unsaved_says_how_much_is_at_stake(store, rival):
    journal, notices = open_journal(store)
    rival.execute("BEGIN IMMEDIATE")
    say(journal, "1")

    journal.emit(TurnEnd("done"))

    assert notices[1:] == ["This session's last 2 entries are not saved. If it ends now, they go to a file."]


def test_held_back_entries_go_to_a_fork_if_the_session_moved_on_meanwhile(store, rival):
    journal, _ = open_journal(store)
    say(journal, "first")
    journal.emit(TurnEnd("done"))
    other, _ = open_journal(store, journal.id)
    rival.execute("BEGIN IMMEDIATE")
    say(journal, "held back")
    rival.rollback()
    say(other, "theirs")

    say(journal, "mine")

    assert stored(store, journal) == ["first", "end", "held back", "mine"]
    assert stored(store, other) == ["first", "end", "theirs"]
