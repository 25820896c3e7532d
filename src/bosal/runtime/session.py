"""A running conversation, as every front end drives it."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing, suppress
from datetime import date
from typing import Any

import anyio

from bosal.agent import prompt
from bosal.agent.answer_schema import AnswerSchema
from bosal.agent.context import Context
from bosal.agent.inbox import Inbox
from bosal.agent.loop import run_turn
from bosal.context import memory
from bosal.context.window import Window
from bosal.core.commands import PromptCommand
from bosal.core.entries import Compaction, Entry, Note, Redo, Reply, Rewind, ToolResult, TurnEnd
from bosal.core.errors import BosalError, StoreError
from bosal.core.events import Answer, Approver, Asker, Emit, Event, Inquiry, ModeChange, Notice, Question
from bosal.core.messages import Json, Mode
from bosal.core.profiles import AgentProfile
from bosal.core.tasks import as_checklist, latest_tasks, tasks_set_by
from bosal.core.text import clean
from bosal.dispatch.contract import Output, Progress, Tool
from bosal.providers.client import ModelClient
from bosal.runtime.context_report import context_report
from bosal.runtime.last_turn import close_last_turn
from bosal.runtime.masking import Masker
from bosal.runtime.models import Attendant, Models
from bosal.runtime.profile import fit_tools, is_lean
from bosal.runtime.setup import Setup
from bosal.runtime.toolbox import IN_SESSION, Toolbox, open_toolbox
from bosal.runtime.undo import Undo
from bosal.store.journal import Journal
from bosal.store.open import open_store
from bosal.tools.asking import Ask, Nobody, Plan
from bosal.tools.delegate import Delegate
from bosal.tools.tasks import Tasks

LATEST = ""
"""As `resume`, this project's latest session."""
MOST_SUBAGENTS = 4
MOST_CORRECTIONS = 3


class Session:
    def __init__(
        self, setup: Setup, journal: Journal, context: Context, models: Models, toolbox: Toolbox, undo: Undo
    ) -> None:
        self.setup = setup
        self.store = journal.store
        self.context = context
        self.models = models
        self.toolbox = toolbox
        self.undo = undo
        self.warnings: list[str] = []
        """What came up while the session opened, before anyone was listening."""
        self._journal = journal
        self._inbox = Inbox(toolbox.dispatcher, self._briefing, journal.emit, toolbox.hooks, self.commands)
        self.tasks = latest_tasks(journal.entries)
        self._asker: Asker | None = None
        self._schema: AnswerSchema | None = None
        self._subagents = anyio.Semaphore(MOST_SUBAGENTS)
        self._notes: list[str] = []
        self._turn: anyio.CancelScope | None = None
        journal.listen(self._hear)
        own: list[Tool[Any]] = [
            Tasks(),
            Ask(self._inquire),
            Plan(self._inquire, toolbox.policy, self._leave_plan_mode),
            Delegate(toolbox.library.agents(), self._delegate),
        ]
        toolbox.dispatcher.roster.put(IN_SESSION, own)
        context.before, context.after = toolbox.hooks.before_compaction, self._after_compaction

    @property
    def id(self) -> str:
        return self._journal.id

    @property
    def entries(self) -> list[Entry]:
        return self._journal.entries

    @property
    def is_empty(self) -> bool:
        return self._journal.is_empty

    @property
    def mode(self) -> Mode:
        return self.toolbox.policy.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self.toolbox.policy.mode = mode
        self._inbox.stale = True

    def commands(self) -> list[PromptCommand]:
        """A prompt that starts with one of these is expanded, whichever front end it comes from."""
        return [*self.toolbox.library.commands(), *self.toolbox.servers.commands()]

    def attach(self, listener: Emit, approver: Approver | None = None, asker: Asker | None = None) -> None:
        self._asker = asker
        self._journal.listen(listener)
        self.toolbox.dispatcher.gate.approver = approver
        for warning in filter(None, self.warnings):
            listener(Notice(clean(warning)))

    async def model(self, attendant: Attendant | None = None) -> ModelClient:
        """The one in use; or else the one that this run names, the session's last, or the usual one."""
        if self.models.current:
            return self.models.current
        named = self.setup.settings.model
        last = next((each.model for each in reversed(self.entries) if isinstance(each, Reply)), "")
        for_this_run = self.setup.config.sources.get(("model",)) in ("--model", "BOSAL_MODEL")
        return await self.models.use(named if for_this_run else last or named, self._journal.emit, attendant)

    async def prompt(self, text: str | None = None, schema: AnswerSchema | None = None) -> TurnEnd:
        """Run one turn, on `text` and whatever is queued. With `schema`, it is done only once its answer fits.

        Stop it with `interrupt` or a cancel scope: cancelling its task would skip the clean-up.
        """
        model = await self.model()
        close_last_turn(self._journal)
        if text is not None:
            self.queue(text)
        end, self._schema = None, schema
        self.toolbox.dispatcher.budget.reset()
        try:
            with anyio.CancelScope() as self._turn:
                await self.await_servers()
                end = await self._work(model)
        finally:
            self._turn = None
            end = end or TurnEnd("interrupted", "Interrupted.")
            self._journal.emit(end)
        return end

    async def await_servers(self, *, patient: bool = False) -> None:
        """Only a run that nobody watches is patient with an MCP server that is slow to start."""
        model = await self.model()
        fit_tools(self.toolbox.dispatcher.roster, self.setup.settings, model, self.context.window.entries)
        await self.toolbox.servers.ready(patient=patient, window=model.context_window)

    async def _work(self, model: ModelClient) -> TurnEnd:
        tools = self.toolbox.dispatcher
        for left in reversed(range(MOST_CORRECTIONS + 1)):
            end = await run_turn(self.context, model, tools, self._inbox)
            if end.outcome != "done" or not (problem := self._misfit()):
                return end
            if limit := tools.budget.exhausted():
                return limit
            if left:
                self._journal.emit(Note("correction", f"Your answer does not fit the schema. {problem} Send it again."))
        return TurnEnd("failed", f"The answer does not fit the output schema. {problem}")

    def _misfit(self) -> str:
        try:
            if self._schema and isinstance(last := self._journal.turn_state, Reply):
                self._schema.read(last.text)
        except ValueError as error:
            return str(error)
        return ""

    async def _inquire(self, inquiry: Inquiry) -> str | None:
        if self._asker is None:
            raise Nobody
        return await self._asker(inquiry)

    def _leave_plan_mode(self, mode: Mode) -> None:
        self.mode = mode
        self._journal.emit(ModeChange(mode))

    async def _delegate(self, profile: AgentProfile, task: str, progress: Progress) -> Output:
        from bosal.runtime.subagents import run_subagent

        async with self._subagents:
            return await run_subagent(self, self._journal, profile, task, progress)

    def interrupt(self) -> None:
        if self._turn:
            self._turn.cancel()

    def queue(self, text: str) -> None:
        """Add to the running turn; the model sees it at its next step."""
        self._inbox.waiting.append(text)

    @property
    def queued(self) -> list[str]:
        return list(self._inbox.waiting)

    def take_queued(self) -> list[str]:
        """Withdraw what the model has not seen yet."""
        texts = self.queued
        self._inbox.waiting.clear()
        return texts

    async def run_command(self, command: str) -> ToolResult:
        """One that the user typed, between turns. That approves it, though deny rules and plan mode hold."""

        async def approve(question: Question) -> Answer:
            return Answer(True)

        dispatcher = self.toolbox.dispatcher
        dispatcher.budget.reset()
        close_last_turn(self._journal)
        approver, dispatcher.gate.approver = dispatcher.gate.approver, approve
        try:
            arguments = {"command": (command := clean(command)), "timeout": 3600}
            return await self._inbox.call_for_user("shell", arguments, f"The user ran `{command}`")
        finally:
            dispatcher.gate.approver = approver
            self._journal.emit(TurnEnd("done"))

    async def compact(self, focus: str, accept: Callable[[Compaction], Awaitable[bool]]) -> bool:
        """Between turns. Nothing changes unless `accept` agrees to what would. Raises BosalError."""
        if not self.context.window.held:
            raise BosalError("There is nothing to compact yet.")
        model = await self.model()
        await self.models.learn()
        made = await self.context.compact(model, "manual", focus)
        if accepted := await accept(made):
            self.adopt(made)
            await self.toolbox.hooks.after_compaction(made)
        return accepted

    def adopt(self, compaction: Compaction) -> None:
        """Put in force one that the user has seen, between turns."""
        close_last_turn(self._journal)
        self._journal.emit(compaction)
        self._restate_tasks()
        self._journal.emit(TurnEnd("done"))

    def expand(self) -> None:
        if self.context.window.compaction:
            close_last_turn(self._journal)
        self.context.expand()
        self._journal.emit(TurnEnd("done"))

    async def context_report(self) -> Json:
        await self.models.learn()
        model = self.models.current
        window = self.context.fit(model) if model else self.context.window
        if not window.held:  # No prompt yet, but the first will carry all of this.
            window = Window(self._briefing(), window.limit)
        return context_report(self.entries, window, model.context_window if model else None)

    async def _after_compaction(self, made: Compaction) -> None:
        """In mid-turn the next request follows at once, so what the hooks say cannot wait in the inbox."""
        self._restate_tasks()
        await self.toolbox.hooks.after_compaction(made)
        for note in self.toolbox.hooks.take_notes():
            self._journal.emit(Note("hook", note))

    def _restate_tasks(self) -> None:
        if any(task.status != "done" for task in self.tasks):
            self._journal.emit(Note("tasks", f"Your task list stands at:\n{as_checklist(self.tasks)}"))

    def _hear(self, event: Event) -> None:
        if isinstance(event, Rewind | Redo):
            self.toolbox.instructions.remember(self.entries)
            self.tasks = latest_tasks(self.entries)
        elif (tasks := tasks_set_by(event)) is not None:
            self.tasks = tasks

    def _briefing(self) -> list[Entry]:
        tools, entries = self.toolbox.dispatcher, self.context.window.entries
        fit_tools(tools.roster, self.setup.settings, self.models.current, entries)
        answer = self.toolbox.secrets.mask(self._schema.instruction) if self._schema else ""
        return prompt.briefing(entries, self.sections() | {"answer format": answer}, tools.specs())

    def sections(self) -> dict[str, str]:
        """The system prompt as it would be now, by topic."""
        workspace = self.toolbox.policy.workspace
        current = prompt.sections(
            workspace.root,
            workspace.add_dirs,
            os.uname().sysname,
            date.today(),
            self.mode,
            self.toolbox.instructions.standing(),
            self.toolbox.library.briefing(),
            self.toolbox.servers.briefing(),
            self._memory(),
            self.setup.settings.append_system_prompt,
            lean=is_lean(self.setup.settings, self.models.current, self.context.window.entries),
        )
        # They are compared with what the log holds, so with a secret in them they would seem new at every prompt.
        return {topic: self.toolbox.secrets.mask(text) for topic, text in current.items()}

    def _memory(self) -> str:
        with suppress(StoreError):  # The journal tells the user of a failing store. The notes last read still serve.
            self._notes = [note.text for note in self.store.memory.notes([memory.USER, clean(str(self.setup.root))])]
        return memory.as_section(self._notes)


@asynccontextmanager
async def open_session(
    setup: Setup, resume: str | None = None, models: Models | None = None, new_id: str = ""
) -> AsyncIterator[Session]:
    """Start a session, or resume the one whose id starts with `resume`. Nothing is stored until a prompt."""
    project = str(setup.root)
    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(open_store(setup.home, setup.settings.store)))
        info = None if resume is None else store.find(project, None if resume == LATEST else resume)
        journal = Journal(store, project, info.id if info else None, mask=Masker(setup))
        if new_id and not info:  # An editor holds the id before anything is stored.
            journal.id = new_id
        models = models or await stack.enter_async_context(aclosing(Models(setup)))
        context = Context(journal, models.learn)
        undo = await stack.enter_async_context(aclosing(Undo(setup, journal)))
        toolbox = await stack.enter_async_context(
            open_toolbox(
                setup,
                journal.emit,
                journal=journal,
                result_room=lambda: context.window.result_room,
                hooks=undo.hooks,
                effects=undo.effects,
            )
        )
        session = Session(setup, journal, context, models, toolbox, undo)
        session.warnings = [*setup.config.warnings, journal.warning]
        if info and info.project != clean(project):
            session.warnings.append(f"This session began in {info.project}. It goes on in {project}.")
        yield session
