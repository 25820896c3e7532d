"""A running conversation, as every front end drives it."""

import os
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from datetime import date

import anyio

from bosal.agent import prompt
from bosal.agent.loop import run_turn
from bosal.context.projection import lost_results
from bosal.core.entries import Entry, Note, Reply, TurnEnd, UserMessage
from bosal.core.events import Approver, Emit, Notice
from bosal.core.messages import Image, Mode
from bosal.core.text import clean
from bosal.providers.client import ModelClient
from bosal.runtime.models import open_model
from bosal.runtime.setup import Setup
from bosal.runtime.toolbox import Toolbox, open_toolbox
from bosal.store.journal import Journal
from bosal.store.sqlite import SqliteStore

LATEST = ""
"""As `resume`, this project's latest session."""


class Session:
    def __init__(self, setup: Setup, journal: Journal, model: ModelClient, toolbox: Toolbox) -> None:
        self.setup = setup
        self.model = model
        self.notices: list[Notice] = []
        """What came up while the session opened, before anyone was listening."""
        self._journal = journal
        self._toolbox = toolbox
        self._inbox: deque[Entry] = deque()
        self._turn: anyio.CancelScope | None = None

    @property
    def id(self) -> str:
        return self._journal.id

    @property
    def entries(self) -> list[Entry]:
        return self._journal.entries

    @property
    def tool_names(self) -> list[str]:
        return [spec.name for spec in self._toolbox.dispatcher.specs()]

    @property
    def mode(self) -> Mode:
        return self._toolbox.policy.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self._toolbox.policy.mode = mode

    def attach(self, listener: Emit, approver: Approver | None = None) -> None:
        self._journal.listen(listener)
        self._toolbox.dispatcher.gate.approver = approver
        for notice in self.notices:
            listener(notice)

    async def prompt(self, text: str, images: tuple[Image, ...] = ()) -> TurnEnd:
        """Run one turn. To stop it, call `interrupt`: cancelling its task would skip the clean-up."""
        self._inbox.extendleft(reversed(self._briefing()))
        self.queue(text, images)
        end = None
        try:
            with anyio.CancelScope() as self._turn:
                end = await run_turn(self._journal, self.model, self._toolbox.dispatcher, self._inbox)
        finally:
            self._turn = None
            end = end or TurnEnd("interrupted", "Interrupted.")
            self._journal.emit(end)
        return end

    def queue(self, text: str, images: tuple[Image, ...] = ()) -> None:
        """Add to the running turn; the model sees it at its next step."""
        self._inbox.append(UserMessage(clean(text), images))

    def take_queued(self) -> list[str]:
        """Withdraw what the model has not seen yet."""
        texts = [entry.text for entry in self._inbox if isinstance(entry, UserMessage)]
        self._inbox.clear()
        return texts

    def interrupt(self) -> None:
        if self._turn:
            self._turn.cancel()

    def _briefing(self) -> list[Entry]:
        entries = self.entries
        repairs: list[Entry] = []
        if entries and not isinstance(entries[-1], TurnEnd):  # The last run was killed.
            repairs = [*lost_results(entries), TurnEnd("interrupted", "bosal stopped in the middle of this turn.")]
        last = next(reversed(repairs or entries), None)
        if isinstance(last, TurnEnd) and last.outcome == "interrupted":
            repairs.append(Note("interrupt", prompt.INTERRUPTED))
        workspace = self._toolbox.policy.workspace
        current = prompt.sections(
            workspace.root,
            workspace.add_dirs,
            os.uname().sysname,
            date.today(),
            self.mode,
            self._toolbox.instructions.standing(),
            self.setup.settings.append_system_prompt,
        )
        return repairs + prompt.briefing(entries, current, self._toolbox.dispatcher.specs())


@asynccontextmanager
async def open_session(setup: Setup, resume: str | None = None) -> AsyncIterator[Session]:
    """Start a session, or resume the one whose id starts with `resume`. Nothing is stored until a prompt."""
    project = str(setup.root)
    warnings = list(setup.config.warnings)
    with closing(SqliteStore(setup.home.sessions_file)) as store:
        info = None if resume is None else store.find(project, None if resume == LATEST else resume)
        journal = Journal(store, project, info.id if info else None)
        if info and info.project != clean(project):
            warnings.append(f"This session began in {info.project}. It goes on in {project}.")
        last_used = next((each.model for each in reversed(journal.entries) if isinstance(each, Reply)), "")
        model = open_model(setup.settings.model or last_used, setup.settings, setup.environ)
        try:
            async with open_toolbox(setup, journal.emit, history=journal.entries) as toolbox:
                session = Session(setup, journal, model, toolbox)
                session.notices = [Notice(clean(text)) for text in (*warnings, journal.warning) if text]
                yield session
        finally:
            with anyio.CancelScope(shield=True):
                await model.aclose()
