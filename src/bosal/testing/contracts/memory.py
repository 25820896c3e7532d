"""What a store must do with notes."""

import pytest

from bosal.store.protocols import Conflict, Store


class MemoryContract:
    def test_notes_are_listed_oldest_first_from_the_scopes_asked_for(self, store: Store) -> None:
        first, _, third = (store.memory.add(scope, "Use tabs 🪧") for scope in ("/p", "/q", "user"))

        assert (store.memory.notes(["user", "/p"]), store.memory.notes([])) == ([first, third], [])
        assert (first.scope, first.text, first.version) == ("/p", "Use tabs 🪧", 1)

    def test_search_puts_the_note_with_the_most_words_first_and_takes_none_for_syntax(self, store: Store) -> None:
        some, most, _ = (store.memory.add("/p", text) for text in ("Tests are slow", "Run the tests with make", "Tabs"))
        store.memory.add("/q", "make test")

        assert (store.memory.search(["/p"], '"MAKE" -test*'), store.memory.search(["/p"], "%")) == ([most, some], [])

    def test_an_edit_needs_the_latest_version(self, store: Store) -> None:
        note = store.memory.add("user", "first")

        edited = store.memory.edit(note.id, "second", note.version)
        with pytest.raises(Conflict, match="changed elsewhere"):
            store.memory.edit(note.id, "stale", note.version)

        assert store.memory.notes(["user"]) == [edited]
        assert (edited.id, edited.text, edited.version, edited.created) == (note.id, "second", 2, note.created)

    def test_a_removed_note_is_gone_and_an_edit_does_not_bring_it_back(self, store: Store) -> None:
        note, kept = store.memory.add("user", "one"), store.memory.add("user", "two")

        removed = [store.memory.remove(note.id), store.memory.remove(note.id)]
        with pytest.raises(Conflict, match="removed elsewhere"):
            store.memory.edit(note.id, "again", note.version)

        assert (removed, store.memory.notes(["user"])) == ([True, False], [kept])
