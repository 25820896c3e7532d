"""One open session: entries are masked, then stored, and then every listener hears of them."""

from collections import deque
from collections.abc import Callable

from bosal.core.entries import Entry, Logged, TurnEnd
from bosal.core.errors import StoreError
from bosal.core.events import Emit, Event, Notice
from bosal.core.text import count
from bosal.store.sqlite import Conflict, SqliteStore, StoredLog, new_session_id

_BUSY = "This session is in the middle of a turn elsewhere, so it goes on here from before that turn."

Mask = Callable[[Event], list[Event]]
"""Gives what is logged in an event's place."""


class Journal:
    """Emitting never awaits, so a cancellation cannot land between an action and its record."""

    def __init__(
        self, store: SqliteStore, project: str, resume: str | None = None, mask: Mask = lambda event: [event]
    ) -> None:
        # A turn that is running elsewhere is left out. The first append then collides with it, and forks.
        busy = bool(resume and store.activity.is_busy(resume))
        stored = store.read(resume, whole_turns=busy) if resume else StoredLog([], 0, 0)
        self.id = resume or new_session_id()
        self.entries = stored.entries
        self.warning = f"{_BUSY if busy else ''} {stored.warning}".strip()
        self.mask = mask
        self._store = store
        self._project = project
        self._head = stored.head
        self._unsaved: deque[Entry] = deque()
        self._listeners: list[Emit] = []

    def listen(self, listener: Emit) -> None:
        self._listeners.append(listener)

    def emit(self, event: Event) -> None:
        for safe in self.mask(event):
            self._record(safe)

    def _record(self, event: Event) -> None:
        if isinstance(event, Logged):
            self.entries.append(event)
            self._save(event)
        for listener in self._listeners:
            listener(event)

    def _save(self, entry: Entry) -> None:
        """Store the entry, behind any that a full disk or a lock has held back."""
        behind = bool(self._unsaved)
        self._unsaved.append(entry)
        try:
            if behind:  # A lock that outlasted one wait would otherwise stall every entry as long.
                self._store.wait_for_locks(False)
            while self._unsaved:
                self._append(self._unsaved[0])
                self._unsaved.popleft()
        except StoreError as error:
            if not behind:
                self.emit(Notice(f"{error} Until then, this session is kept in memory only."))
            elif isinstance(entry, TurnEnd):
                unsaved = count(len(self._unsaved), "entry", "entries")
                self.emit(Notice(f"This session's last {unsaved} are not saved, and will be lost if it ends now."))
        else:
            if behind:
                self._store.wait_for_locks(True)
                self.emit(Notice("The session store works again, and nothing was lost."))

    def _append(self, entry: Entry) -> None:
        activity = self._store.activity
        activity.begin(self.id)
        try:
            self._store.append(self.id, self._project, entry, self._head)
        except Conflict as conflict:
            activity.end(self.id)
            self.id = self._store.fork(self.id, self._head)
            activity.begin(self.id)
            self.emit(Notice(f"{conflict} This one goes on as {self.id}; both are kept."))
            self._store.append(self.id, self._project, entry, self._head)
        self._head += 1
        if isinstance(entry, TurnEnd):
            activity.end(self.id)
