"""What a store must do with exports and imports."""

import json
import random
from collections.abc import Iterator
from contextlib import closing

import pytest

from bosal.core.entries import UserMessage
from bosal.store.protocols import Conflict, Store
from bosal.store.sqlite import InMemoryStore
from bosal.testing.contracts.helpers import artifact, contents, exported, say, swap, take, texts


class ExchangeContract:
    @pytest.fixture
    def other(self) -> Iterator[Store]:
        """Another home."""
        with closing(InMemoryStore()) as opened:
            yield opened

    def test_a_session_goes_back_and_forth_under_one_id(self, store: Store, other: Store) -> None:
        say(store, "a", "one")
        first = take(other, exported(store, "a"))
        say(other, "a", "two", project="/laptop")
        other.rename("a", "Named")

        second, again = take(store, exported(other)), take(store, exported(other))

        assert (first.added, second.updated, again.updated, again.added) == (["a"], ["a"], [], [])
        assert (contents(store), store.sessions()) == ({"a": ["one", "two"]}, other.sessions())

    def test_an_entry_has_a_higher_clock_than_any_that_its_store_has_seen(self, store: Store, other: Store) -> None:
        say(other, "a", "one", "two", "three")
        take(store, exported(other))

        say(store, "b", "four", "five")

        clocks = [record["clock"] for record in map(json.loads, exported(store)) if record["type"] == "entry"]
        assert clocks == sorted(set(clocks))

    def test_histories_that_diverged_both_survive_with_their_own_titles_and_artifacts(
        self, store: Store, other: Store
    ) -> None:
        say(store, "a", "shared")
        swap(store, other)
        for home, word in ((store, "here"), (other, "there")):
            say(home, "a", word)
            home.artifacts.put("a", "h", [word.encode()])
            home.rename("a", word.title())

        swap(store, other)

        found = {each.title: (texts(store, each.id), artifact(store, each.id, "h")) for each in store.sessions()}
        assert found == {"Here": (["shared", "here"], b"here"), "There": (["shared", "there"], b"there")}
        assert exported(store) == exported(other)

    def test_a_writer_whose_history_an_import_moved_forks_from_its_own(self, store: Store, other: Store) -> None:
        say(other, "a", "shared")
        swap(store, other)
        say(other, "a", "theirs")
        say(store, "b", "which advances the clock")
        tip = store.append("a", "/p", UserMessage("ours"), 1)
        moved = take(store, exported(other)).moved

        with pytest.raises(Conflict):
            store.append("a", "/p", UserMessage("more"), 2, tip)
        fork = store.fork("a", 2, tip)

        assert [texts(store, each)[-1] for each in ("a", moved["a"], fork)] == ["theirs", "ours", "ours"]

    def test_a_delete_spreads_and_leaves_none_of_the_sessions_words(self, store: Store, other: Store) -> None:
        say(other, "a", "secret", project="/secret")
        other.rename("a", "secret")
        take(store, old := exported(other))
        other.delete("a")

        news, stale = take(store, exported(other)), take(store, old)

        assert (news.deleted, stale.kept_deleted, store.sessions()) == (["a"], ["a"], [])
        assert b"secret" not in b"".join(exported(store))

    def test_a_delete_spares_a_history_that_went_further(self, store: Store, other: Store) -> None:
        say(store, "a", "one")
        swap(store, other)
        store.delete("a")
        say(other, "a", "two")

        swap(store, other)

        assert contents(store) == contents(other) == {"a": ["one", "two"]}

    def test_a_restore_takes_back_a_delete_in_every_home(self, store: Store, other: Store) -> None:
        say(store, "a", "one")
        store.rename("a", "Named")
        backup = exported(store, "a")
        store.delete("a")
        swap(store, other)

        take(store, backup, restore=True)
        swap(store, other)

        assert [[each.title for each in home.sessions()] for home in (store, other)] == [["Named"], ["Named"]]

    def test_what_a_newer_version_wrote_survives_a_read_an_append_a_fork_and_an_export(self, store: Store) -> None:
        bodies = [b'{"type":"user","text":"hi","at":1.50,"mood":{"x":[1e2]}}', b'{"type":"later_kind","at":2}']
        line = b'{"type":"entry","session":"a","number":%d,"clock":%d,"id":"e%d","entry":%s}\n'
        mark = b'{"type":"mark","origin":"a","clock":3,"id":"m","kind":"starred","anchor":"e2","value":"yes"}\n'
        take(store, [mark, *(line % (number, number, number, body) for number, body in enumerate(bodies, 1))])

        say(store, "a", "more")
        fork = store.fork("a", 3)

        assert (texts(store, "a"), store.read("a").unreadable) == (["hi", "more"], 1)
        assert all(body in b"".join(exported(store, each)) for body in bodies for each in ("a", fork))
        assert mark in exported(store, "a")

    @pytest.mark.parametrize("seed", range(4))
    def test_homes_converge_whatever_they_did_and_in_whatever_order(
        self, store: Store, other: Store, seed: int
    ) -> None:
        check_convergence(store, other, seed)


def check_convergence(store: Store, other: Store, seed: int, steps: int = 40) -> None:
    """Three homes work at random and import each other's exports, old and new."""
    chance, deleted, written = random.Random(seed), set[str](), set[str]()
    with closing(InMemoryStore()) as third, closing(InMemoryStore()) as newcomer:
        homes = [store, other, third]
        say(store, "a", "start")
        exports = [exported(store)]
        for home in homes:
            take(home, exports[0])
        for step in range(steps):
            home, word = chance.choice(homes), f"w{step}"
            # By content, since ids are random.
            known = sorted(contents(home).items(), key=lambda pair: pair[1])
            session, said = chance.choice(known) if known else (word, [])
            match chance.choice(["say"] * 4 + ["send"] * 4 + ["rename", "delete", "fork"]) if known else "say":
                case "say":
                    home.artifacts.put(session, word, [word.encode()])
                    say(home, session, word, project=chance.choice(["/p", "/q"]))
                    written.add(word)
                case "rename":
                    home.rename(session, word)
                case "delete":
                    home.delete(session)
                    deleted.update(said)
                case "fork":
                    home.fork(session, chance.randint(1, len(said)))
                case _:
                    exports.append(exported(home, chance.choice([None, session])))
                    take(chance.choice(homes), chance.choice(exports[-3:]))

        latest = [exported(home) for home in homes]
        for home in (*homes, newcomer):
            stale = chance.sample(exports, min(3, len(exports)))
            for lines in chance.sample(latest + stale, len(latest + stale)):
                take(home, lines)

        for home in homes:
            assert (exported(home), home.sessions()) == (exported(newcomer), newcomer.sessions())
        kept = [(id, word) for id, said in contents(store).items() for word in said if word != "start"]
        assert written - deleted <= {word for _, word in kept}
        assert all(artifact(store, id, word) == word.encode() for id, word in kept)
