"""The model's task list, as the log has it."""

from bosal.core.entries import Note, Redo, Rewind
from bosal.core.events import Event
from bosal.core.tasks import as_checklist, latest_tasks, tasks_set_by
from bosal.store.journal import Journal


class TaskList:
    def __init__(self, journal: Journal) -> None:
        self.tasks = latest_tasks(journal.entries)
        self._journal = journal
        journal.listen(self._hear)

    def restate(self) -> None:
        """After a compaction, which may have taken the list out of the window."""
        if any(task.status != "done" for task in self.tasks):
            self._journal.emit(Note("tasks", f"Your task list stands at:\n{as_checklist(self.tasks)}"))

    def _hear(self, event: Event) -> None:
        if isinstance(event, Rewind | Redo):
            self.tasks = latest_tasks(self._journal.entries)
        elif (tasks := tasks_set_by(event)) is not None:
            self.tasks = tasks
