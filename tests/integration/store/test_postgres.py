import os
import select
import socket
import threading
import warnings
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest

from bosal.core.entries import TurnEnd, UserMessage
from bosal.core.errors import BosalError, StoreError
from bosal.core.events import Notice
from bosal.store.journal import Journal
from bosal.store.open import open_store
from bosal.testing.contracts.helpers import contents, say


def test_a_server_is_there_for_the_tests_that_need_one():
    if "TEST_POSTGRES_URL" not in os.environ:
        message = "The tests against PostgreSQL were left out. `scripts/postgres.sh make test` runs them."
        if os.environ.get("BOSAL_TEST_POSTGRES") == "required":
            pytest.fail(message, pytrace=False)
        warnings.warn(message, stacklevel=1)  # Unlike the reason for a skip, this is shown by default.
        pytest.skip(message)


class Relay:
    """Stands between a store and the test's server, for one connection at a time."""

    def __init__(self, url):
        self.down = self.drop_once = self.lose_next_commit_answer = False
        self._server = urlsplit(url)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._stopping = False
        self.url = url.replace(f":{self._server.port}/", f":{self._listener.getsockname()[1]}/")
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        while not self._stopping:
            with self._listener.accept()[0] as client, suppress(OSError):
                if not self.down:
                    with socket.create_connection((self._server.hostname, self._server.port)) as server:
                        self._carry(client, server)

    def _carry(self, client, server):
        while True:
            for source in select.select([client, server], [], [])[0]:
                data = source.recv(1 << 16)
                if source is server and b"COMMIT\0" in data and self.lose_next_commit_answer:
                    self.lose_next_commit_answer = False
                    return
                if not data or self.down or self.drop_once:
                    self.drop_once = False
                    return
                (server if source is client else client).sendall(data)

    def close(self):
        self.down = self._stopping = True
        with self._listener, socket.create_connection(self._listener.getsockname()):  # Wakes the thread.
            self._thread.join()


@pytest.fixture
def relay(postgres_url):
    with closing(Relay(postgres_url)) as made:
        yield made


@pytest.fixture
def remote(relay):
    with closing(open_store(None, relay.url)) as store:
        yield store


def test_a_session_outlasts_a_lost_connection_and_says_so_without_the_password(relay, remote):
    journal, notices = Journal(remote, "/p"), []
    journal.listen(lambda event: isinstance(event, Notice) and notices.append(event.text))
    journal.emit(UserMessage("before"))
    relay.down = True
    journal.emit(UserMessage("during"))

    relay.down = False
    journal.emit(UserMessage("after"))

    assert contents(remote) == {journal.id: ["before", "during", "after"]}
    failed, recovered = notices
    assert "What was saved is safe. Check the server and its URL" in failed
    assert (urlsplit(relay.url).password in failed, "nothing was lost" in recovered) == (False, True)


def test_an_append_whose_answer_was_lost_is_stored_once_when_tried_again(relay, remote):
    entry = UserMessage("once")
    relay.lose_next_commit_answer = True
    with pytest.raises(StoreError):
        remote.append("a", "/p", entry, 0)

    tip = remote.append("a", "/p", entry, 0)

    assert (contents(remote), remote.read("a").tip) == ({"a": ["once"]}, tip)


def test_a_connection_that_ended_while_idle_is_replaced_without_a_word(relay, remote):
    say(remote, "a", "one")
    relay.drop_once = True

    say(remote, "a", "two")

    assert contents(remote) == {"a": ["one", "two"]}


def test_machines_share_sessions_and_notes_and_see_each_others_turns(postgres_url):
    with closing(open_store(None, postgres_url)) as here, closing(open_store(None, postgres_url)) as there:
        note, journal = here.memory.add("user", "Prefers tabs."), Journal(here, "/p")

        journal.emit(UserMessage("one"))
        during = there.activity.is_busy(journal.id)
        journal.emit(TurnEnd("done"))

        assert (during, there.activity.is_busy(journal.id)) == (True, False)
        assert (contents(there), there.memory.notes(["user"])) == ({journal.id: ["one"]}, [note])


@pytest.mark.parametrize(
    ("table", "problem"),
    [("format AS SELECT 2 AS version", "written by a newer bosal"), ("recipes ()", "is not a session store")],
)
def test_a_schema_that_cannot_be_used_is_refused_untouched(database, postgres_url, table, problem):
    database[1].execute(f"CREATE SCHEMA bosal; CREATE TABLE bosal.{table}")

    with pytest.raises(StoreError, match=problem):
        open_store(None, postgres_url)

    assert database[1].execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'bosal'").fetchone() == (1,)


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("postgresql://ada:hunter2@{}/db", "Connection refused"),
        ("postgres://{}/db?password=hunter2", "Connection refused"),
        ("postgresql://ada:a@hunter2@{}/db", "with %40 for @"),
        ("postgresql://ada:1/hunter2@{}/db", "%2F for /"),
        ("postgresql://ada:hunter2%zz@{}/db", "cannot be read"),
        ("postgresql://127.0.0.1:hunter2/db", "its port is not a number"),
        ("postgress://ada:hunter2@{}/db", "a postgresql:// URL"),
    ],
)
def test_no_message_shows_the_password(url, problem):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))

        with pytest.raises(BosalError, match=problem) as caught:
            open_store(None, url.format(f"127.0.0.1:{unanswered.getsockname()[1]}"))

    assert "hunter2" not in str(caught.value)
