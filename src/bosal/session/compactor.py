"""Compacting at the user's word, and what follows any compaction."""

from collections.abc import Awaitable, Callable

from bosal.agent.context import Context
from bosal.context.compaction import NoRoom
from bosal.core.entries import Compaction, Note, Redo, Rewind, TurnEnd
from bosal.core.errors import Denied, UsageError
from bosal.core.events import Event
from bosal.core.request import Model
from bosal.core.tasks import as_checklist, latest_tasks, tasks_set_by
from bosal.hooks.user import UserHooks
from bosal.session.interface import Compact
from bosal.session.journals import close_last_turn
from bosal.store.journal import Journal


class TaskList:
    """The model's task list, as the log has it."""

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


class Compactor:
    def __init__(
        self, journal: Journal, context: Context, model: Callable[[], Awaitable[Model]], hooks: UserHooks
    ) -> None:
        self._journal = journal
        self._context = context
        self._model = model
        self._hooks = hooks
        self.task_list = TaskList(journal)
        context.before, context.after = hooks.before_compaction, self._in_mid_turn

    async def carry_out(self, what: Compact, accept: Callable[[Compaction], Awaitable[bool]] | None) -> TurnEnd:
        """Between turns. Nothing changes unless `accept`, if there is one, agrees to what would."""
        if not (self._context.window.compaction if what.undo else self._context.window.held):
            raise UsageError("There is no compaction to undo." if what.undo else "There is nothing to compact yet.")
        if what.undo:
            close_last_turn(self._journal)
            self._context.expand()
            self._journal.emit(end := TurnEnd("done"))
            return end
        try:
            made = await self._context.compact(await self._model(), "manual", what.focus)
        except (NoRoom, Denied) as refusal:
            raise UsageError(str(refusal)) from refusal
        if accept and not await accept(made):
            return TurnEnd("interrupted", "Nothing was compacted.")
        close_last_turn(self._journal)
        self._journal.emit(made)
        self.task_list.restate()
        self._journal.emit(end := TurnEnd("done"))
        await self._hooks.after_compaction(made)
        return end

    async def _in_mid_turn(self, made: Compaction) -> None:
        """The next request follows at once, so what the hooks say cannot wait in the inbox."""
        self.task_list.restate()
        await self._hooks.after_compaction(made)
        for note in self._hooks.take_notes():
            self._journal.emit(Note("hook", note))
