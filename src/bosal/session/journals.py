"""Opening a session's journal, and closing it without losing what the store would not take."""

from collections.abc import Iterator
from contextlib import contextmanager

from bosal.config.setup import Setup
from bosal.session.masking import Masker
from bosal.store.journal import Journal
from bosal.store.protocols import Store


@contextmanager
def open_journal(setup: Setup, store: Store, project: str, resume: str | None) -> Iterator[Journal]:
    """It notes a failure in `setup.unsaved` and does not raise, since the run may go on with another session."""
    journal = Journal(store, project, resume, mask=Masker(setup))
    try:
        yield journal
    finally:
        if backlog := journal.flush():
            from bosal.store.rescue import rescue

            setup.unsaved.append(rescue(store, backlog, setup.home.data))
