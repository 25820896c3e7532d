"""A running conversation, as every front end drives it."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing, suppress
from datetime import date

import anyio

from bosal.agent import prompt
from bosal.agent.context import Context
from bosal.agent.inbox import Inbox
from bosal.agent.loop import run_turn
from bosal.context import memory
from bosal.context.window import Window
from bosal.core.commands import PromptCommand
from bosal.core.entries import Compaction, Entry, Note, Redo, Reply, Rewind, ToolResult, TurnEnd
from bosal.core.errors import BosalError, StoreError
from bosal.core.events import Answer, Approver, Asker, Emit, Event, Notice, Question
from bosal.core.messages import Json, Mode
from bosal.core.text import clean
from bosal.providers.client import ModelClient
from bosal.runtime.context_report import context_report
from bosal.runtime.last_turn import close_last_turn
from bosal.runtime.masking import Masker
from bosal.runtime.models import Attendant, Models
from bosal.runtime.setup import Setup
from bosal.runtime.toolbox import Toolbox, open_toolbox
from bosal.runtime.undo import Undo
from bosal.store.journal import Journal
from bosal.store.open import open_store

LATEST = ""
"""As `resume`, this project's latest session."""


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
        self.asker: Asker | None = None
        self._notes: list[str] = []
        self._turn: anyio.CancelScope | None = None
        journal.listen(self._hear)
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
        self.asker = asker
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

    async def prompt(self, text: str | None = None) -> TurnEnd:
        """Run one turn, on `text` and whatever is queued.

        Stop it with `interrupt` or a cancel scope: cancelling its task would skip the clean-up.
        """
        model = await self.model()
        close_last_turn(self._journal)
        if text is not None:
            self.queue(text)
        end = None
        try:
            with anyio.CancelScope() as self._turn:
                await self.toolbox.servers.ready()
                end = await run_turn(self.context, model, self.toolbox.dispatcher, self._inbox)
        finally:
            self._turn = None
            end = end or TurnEnd("interrupted", "Interrupted.")
            self._journal.emit(end)
        return end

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
        await self.toolbox.hooks.after_compaction(made)
        for note in self.toolbox.hooks.take_notes():
            self._journal.emit(Note("hook", note))

    def _hear(self, event: Event) -> None:
        if isinstance(event, Rewind | Redo):
            self.toolbox.instructions.remember(self.entries)

    def _briefing(self) -> list[Entry]:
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
        )
        # They are compared with what the log holds, so with a secret in them they would seem new at every prompt.
        current = {topic: self.toolbox.secrets.mask(text) for topic, text in current.items()}
        return prompt.briefing(self.context.window.entries, current, self.toolbox.dispatcher.specs())

    def _memory(self) -> str:
        with suppress(StoreError):  # The journal tells the user of a failing store. The notes last read still serve.
            self._notes = [note.text for note in self.store.memory.notes([memory.USER, clean(str(self.setup.root))])]
        return memory.as_section(self._notes)


@asynccontextmanager
async def open_session(setup: Setup, resume: str | None = None, models: Models | None = None) -> AsyncIterator[Session]:
    """Start a session, or resume the one whose id starts with `resume`. Nothing is stored until a prompt."""
    project = str(setup.root)
    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(open_store(setup.home, setup.settings.store)))
        info = None if resume is None else store.find(project, None if resume == LATEST else resume)
        journal = Journal(store, project, info.id if info else None, mask=Masker(setup))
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
