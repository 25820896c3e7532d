"""A running conversation, as every front end drives it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from typing import Any

import anyio

from bosal.agent.answer_schema import AnswerSchema
from bosal.agent.context import Context
from bosal.agent.inbox import Inbox
from bosal.agent.loop import run_turn
from bosal.agent.prompt import MODES, fit_tools
from bosal.config.setup import Setup
from bosal.context.window import Window
from bosal.core.commands import PromptCommand, named, objection, split_command
from bosal.core.entries import Entry, Note, Reply, ToolResult, TurnEnd
from bosal.core.errors import BosalError, UsageError
from bosal.core.events import Answer, Approver, Asker, Emit, Event, Inquiry, ModeChange, Notice, Question
from bosal.core.messages import Json, Mode
from bosal.core.profiles import AgentProfile
from bosal.core.tasks import Task
from bosal.core.text import clean
from bosal.dispatch.contract import Output, Progress, Tool
from bosal.models.current import DownloadUi, Models
from bosal.providers.client import ModelClient
from bosal.session.compactor import Compactor, TaskList
from bosal.session.journals import close_last_turn, mode_told, open_journal, opening_mode
from bosal.session.masking import Masker
from bosal.session.prompt_builder import PromptBuilder
from bosal.session.toolbox import IN_SESSION, Toolbox, open_toolbox
from bosal.session.undo import Undo
from bosal.store.journal import Journal
from bosal.store.open import open_store
from bosal.subagents.tool import Delegate
from bosal.tools.asking import Ask, Nobody, Plan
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
        self._task_list = TaskList(journal)
        self.prompt_builder = PromptBuilder(setup, journal.store.memory, context, models, toolbox)
        self.compactor = Compactor(journal, context, self._known_model, toolbox.hooks, self._task_list)
        self._inbox = Inbox(
            toolbox.dispatcher, toolbox.policy, self.prompt_builder.news, journal.emit, toolbox.hooks, self.commands
        )
        self._asker: Asker | None = None
        self._subagents = anyio.Semaphore(MOST_SUBAGENTS)
        self._turn: anyio.CancelScope | None = None
        self._logged_mode = self.mode
        journal.listen(self._follow_mode)
        own: list[Tool[Any]] = [
            Tasks(),
            Ask(self._inquire),
            Plan(self._inquire, toolbox.policy, self._leave_plan_mode),
            Delegate(toolbox.skills.agents(), self._delegate),
        ]
        toolbox.dispatcher.registry.put(IN_SESSION, own)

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
    def tasks(self) -> list[Task]:
        return self._task_list.tasks

    @property
    def mode(self) -> Mode:
        return self.toolbox.policy.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self.toolbox.policy.mode = mode
        self._inbox.stale = True

    def log_mode(self) -> None:
        """A change is logged with the next request. If none follows, a later run must still learn of it."""
        if self.mode != self._logged_mode and not self.is_empty:
            self._journal.emit(Note("mode", MODES[self.mode]))

    def _follow_mode(self, event: Event) -> None:
        self._logged_mode = mode_told(event) or self._logged_mode

    def commands(self) -> list[PromptCommand]:
        """A prompt that starts with one of these is expanded, whichever front end it comes from."""
        return [*self.toolbox.skills.commands(), *self.toolbox.servers.commands()]

    def attach(self, listener: Emit, approver: Approver | None = None, asker: Asker | None = None) -> None:
        self._asker = asker
        self._journal.listen(listener)
        self.toolbox.gate.approver = approver
        for warning in filter(None, self.warnings):
            listener(Notice(clean(warning)))

    async def model(self, download_ui: DownloadUi | None = None) -> ModelClient:
        """The one in use; or else the one that this run names, the session's last, or the usual one."""
        if self.models.current:
            return self.models.current
        chosen = self.setup.settings.model
        last = next((each.model for each in reversed(self.entries) if isinstance(each, Reply)), "")
        for_this_run = self.setup.config.sources.get(("model",)) in ("--model", "BOSAL_MODEL")
        return await self.models.use(chosen if for_this_run else last or chosen, self._journal.emit, download_ui)

    async def prompt(self, text: str | None = None, schema: AnswerSchema | None = None) -> TurnEnd:
        """Run one turn, on `text` and whatever is queued. With `schema`, it is done only once its answer fits.

        Stop it with `interrupt` or a cancel scope: cancelling its task would skip the clean-up.
        """
        model = await self.model()
        close_last_turn(self._journal)
        if text is not None:
            self.queue(text)
        end, self.prompt_builder.answer_format = None, schema.instruction if schema else ""
        self.toolbox.dispatcher.budget.reset()
        try:
            with anyio.CancelScope() as self._turn:
                await self.context.fit_for(model, self.toolbox.instructions.size)
                await self.await_servers()
                end = await self._work(model, schema)
        finally:
            self._turn = None
            end = end or TurnEnd("interrupted", "Interrupted.")
            self._journal.emit(end)
        return end

    async def submit(self, text: str, schema: AnswerSchema | None = None) -> TurnEnd:
        """Like `prompt`, but a slash command is never sent as a task. Raises UsageError if it cannot be carried out."""
        name, given = split_command(text) or ("", "")
        if name == "compact" and not named(name, self.commands()):
            if schema:
                raise UsageError("/compact gives no answer, so it takes no output schema.")
            try:
                if given.lower() == "undo":
                    self.compactor.expand()
                else:
                    await self.compactor.compact(given)
            except BosalError as error:
                raise UsageError(str(error)) from error
            return TurnEnd("done")
        if name and (why := objection(name, self.commands(), ["compact"])):
            raise UsageError(why)
        return await self.prompt(text, schema)

    async def await_servers(self, *, patient: bool = False) -> None:
        """Only a run that nobody watches is patient with an MCP server that is slow to start."""
        model = await self.model()
        fit_tools(self.toolbox.dispatcher.registry, self.setup.settings, model, self.context.window.entries)
        await self.toolbox.servers.ready(patient=patient, window=model.context_window)

    async def _work(self, model: ModelClient, schema: AnswerSchema | None) -> TurnEnd:
        tools = self.toolbox.dispatcher
        for left in reversed(range(MOST_CORRECTIONS + 1)):
            end = await run_turn(self.context, model, tools, self._inbox, self._journal.emit)
            answer = self._journal.turn_state
            if not (schema and end.outcome == "done" and isinstance(answer, Reply)):
                return end
            if not (problem := schema.misfit(answer.text)):
                return end
            if limit := tools.budget.exhausted():
                return limit
            if left:
                self._journal.emit(Note("correction", f"Your answer does not fit the schema. {problem} Send it again."))
        return TurnEnd("failed", f"The answer does not fit the output schema. {problem}")

    async def _inquire(self, inquiry: Inquiry) -> str | None:
        if self._asker is None:
            raise Nobody
        return await self._asker(inquiry)

    def _leave_plan_mode(self, mode: Mode) -> None:
        self.mode = mode
        self._journal.emit(ModeChange(mode))

    async def _delegate(self, profile: AgentProfile, task: str, progress: Progress) -> Output:
        from bosal.subagents.run import Parent, run_subagent

        async with self._subagents:
            setup, toolbox = self.setup, self.toolbox
            parent = Parent(
                setup=setup,
                journal=self._journal,
                policy=toolbox.policy,
                models=self.models,
                model=await self.model(),
                sections=self.prompt_builder.sections(),
                branch=toolbox.branch,
                new_mask=lambda: Masker(setup),
                hear=self.undo.hear,
                objection=toolbox.hooks.objection,
            )
            return await run_subagent(parent, profile, task, progress)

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
        approver, self.toolbox.gate.approver = self.toolbox.gate.approver, approve
        try:
            arguments = {"command": (command := clean(command)), "timeout": 3600}
            return await self._inbox.call_for_user("shell", arguments, f"The user ran `{command}`")
        finally:
            self.toolbox.gate.approver = approver
            self._journal.emit(TurnEnd("done"))

    async def context_report(self) -> Json:
        from bosal.session.context_report import context_report, unread

        await self.models.learn()
        model = self.models.current
        window = self.context.fit(model) if model else self.context.window
        if not window.held:  # No prompt yet, but the first will carry all of this.
            window = Window(self.prompt_builder.news(), window.limit)
        size = model.context_window if model else None
        not_read = [*self.setup.config.warnings, *unread(self.setup, size), *self.toolbox.instructions.problems]
        return context_report(self.entries, window, size, not_read)

    async def _known_model(self) -> ModelClient:
        """With all that its server says of it, such as the size of its window."""
        model = await self.model()
        await self.models.learn()
        return model


@asynccontextmanager
async def open_session(
    setup: Setup, resume: str | None = None, models: Models | None = None, new_id: str = "", mode: Mode | None = None
) -> AsyncIterator[Session]:
    """Start a session, or resume the one whose id starts with `resume`. Nothing is stored until a prompt.

    `mode` is that of the session which the user is leaving for this one.
    """
    project = str(setup.root)
    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(open_store(setup.home, setup.settings.store)))
        info = None if resume is None else store.find(project, None if resume == LATEST else resume)
        journal = stack.enter_context(open_journal(setup, store, project, info.id if info else None))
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
                window=lambda: context.window,
                workspace=undo.workspace,
                hooks=undo.hooks,
                effects=undo.effects,
            )
        )
        toolbox.policy.mode = opening_mode(setup, journal.entries, mode)
        session = Session(setup, journal, context, models, toolbox, undo)
        stack.callback(session.log_mode)
        undo.mind_jobs(lambda: any(not job.gone.is_set() for job in toolbox.shell.jobs.values()))
        session.warnings = [*setup.config.warnings, journal.warning, *await undo.damage()]
        if info and info.project != clean(project):
            session.warnings.append(f"This session began in {info.project}. It goes on in {project}.")
        yield session
