from contextlib import closing

from bosal.core.entries import Note, TurnEnd, UserMessage
from bosal.store.journal import Journal
from bosal.store.open import open_store


def test_a_released_log_is_read_again_and_the_state_of_its_turn_is_at_hand(project):
    setup = project.setup()
    log = [UserMessage("Go."), TurnEnd("done"), Note("date", "Today is Monday.")]

    with closing(open_store(setup.home, setup.settings.store)) as store:
        journal = Journal(store, "project")
        for entry in log:
            journal.emit(entry)
            journal.release()
        resumed = Journal(store, "project", journal.id)

        assert journal.turn_state == resumed.turn_state == log[1]
        assert journal.entries == log
