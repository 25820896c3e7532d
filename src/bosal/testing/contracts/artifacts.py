"""What a store must do with long outputs."""

import random
from collections.abc import Iterator
from contextlib import closing

import pytest

from bosal.store.protocols import Store
from bosal.store.sqlite import InMemoryStore
from bosal.testing.contracts.helpers import artifact, exported, say, take


class ArtifactContract:
    @pytest.mark.parametrize("size", [0, 5, 16 * 1024 * 1024])
    def test_any_bytes_come_back_whole(self, store: Store, size: int) -> None:
        data = random.Random(size).randbytes(size)

        store.artifacts.put("a", "h", [data[:3], b"", data[3:]])

        assert artifact(store, "a", "h") == data

    def test_a_handle_belongs_to_one_session(self, store: Store) -> None:
        store.artifacts.put("a", "h", [b"mine"])

        assert (artifact(store, "b", "h"), artifact(store, "a", "other\0")) == (None, None)

    def test_a_handle_that_is_put_again_has_only_the_later_content(self, store: Store) -> None:
        store.artifacts.put("a", "h", [b"first"])

        store.artifacts.put("a", "h", [b"second"])

        assert (artifact(store, "a", "h"), store.usage().artifact_bytes) == (b"second", 6)

    def test_a_source_that_fails_leaves_nothing(self, store: Store) -> None:
        def chunks() -> Iterator[bytes]:
            yield b"half"
            raise EOFError

        with pytest.raises(EOFError):
            store.artifacts.put("a", "h", chunks())

        assert artifact(store, "a", "h") is None

    def test_it_follows_a_fork_and_goes_with_the_last_session_that_has_it(self, store: Store) -> None:
        say(store, "a", "one")
        store.artifacts.put("a", "h", [b"shared"])
        fork = store.fork("a", 1)

        store.delete("a")
        between = artifact(store, "a", "h"), artifact(store, fork, "h")
        store.delete(fork)

        assert (between, store.usage().artifact_bytes) == ((None, b"shared"), 0)

    def test_it_follows_an_export_and_an_import(self, store: Store) -> None:
        say(store, "a", "one")
        store.artifacts.put("a", "out", [b"\xff\0ours"])

        with closing(InMemoryStore()) as other:
            take(other, exported(store, "a"))
            other.artifacts.put("a", "in", [b"theirs"])
            take(store, exported(other))

            assert (artifact(other, "a", "out"), artifact(store, "a", "in")) == (b"\xff\0ours", b"theirs")
