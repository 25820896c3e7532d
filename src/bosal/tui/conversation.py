"""Joins a session to the screen: its events go up, and the user's prompts and answers come down."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from anyio.abc import TaskGroup

from bosal.context.projection import lost_results
from bosal.core.entries import Compaction, Redo, Reply, Rewind, ToolResult, TurnEnd, UserMessage
from bosal.core.errors import BosalError
from bosal.core.events import Answer, Compacting, Event, Inquiry, ModeChange, Question, Retry
from bosal.core.text import one_line, printable
from bosal.models.available import NoModel
from bosal.models.current import DownloadUi
from bosal.session.running import Session
from bosal.tui.screen.menu import Choice
from bosal.tui.screen.state import Unbidden
from bosal.tui.screen.surfaces.approval import Approval
from bosal.tui.screen.surfaces.base import Priority
from bosal.tui.screen.surfaces.inquiry import Asking
from bosal.tui.screen.surfaces.picker import Picker
from bosal.tui.ui import Ui
from bosal.view.status import Activity, Status
from bosal.view.transcript import Transcript
from bosal.workspace.git import branch

WORKING = "Working"
NOTIFY_AFTER_SECONDS = 10.0
"""Whoever waited less than this for a turn is still watching."""


class Conversation:
    def __init__(self, ui: Ui, session: Session, group: TaskGroup) -> None:
        self.ui = ui
        self.session = session
        self.setup = session.setup
        self.download_ui = DownloadUi(self._progress, self._consent)
        self.left = anyio.Event()
        self.next: str | None = None
        """The session to open once this one is left. None for a new one."""
        self._group = group
        self._work: anyio.CancelScope | None = None
        ui.transcript = Transcript(ui.transcript.blocks[:1])  # The banner stays.
        status = Status()
        for entry in (*session.entries, *lost_results(session.entries)):
            ui.transcript.apply(entry)
            status = status.after(entry) if isinstance(entry, Reply | Compaction | ToolResult) else status
        ui.update(status=status, top=None, selection=None, queued=(), activity=None, tasks=session.tasks)
        session.attach(self._hear, self._approve, self._ask)
        self.refresh_status()

    @property
    def busy(self) -> bool:
        return self._work is not None

    def spawn(self, job: Callable[[], Awaitable[object]]) -> None:
        """Run something beside the interface. An expected failure becomes a line in the transcript."""

        async def guarded() -> None:
            try:
                await job()
            except BosalError as error:
                self.ui.say(f"{error} /setup does it here." if isinstance(error, NoModel) else str(error), "error")

        self._group.start_soon(guarded)

    def leave(self, to: str | None = None) -> None:
        self.next = to
        self.left.set()

    def require_idle(self) -> None:
        if self.busy:
            raise BosalError(f"The agent is working. Wait, or press {self.ui.keymap.key('interrupt')} first.")

    @contextmanager
    def working(self, label: str) -> Iterator[None]:
        """The one piece of work that the spinner shows and that Esc stops."""
        self.require_idle()
        self.ui.update(activity=Activity(label, self.ui.clock()))
        try:
            with anyio.CancelScope() as self._work:
                yield
        finally:
            self._work = None
            self.refresh_status()
            self.ui.update(activity=None)
            if self.session.queued and not self.left.is_set():  # Typed meanwhile.
                self.spawn(self._take_turns)

    def interrupt(self) -> None:
        if self._work:
            self._work.cancel()

    def send(self, text: str) -> None:
        """It goes to the model now, or at its next step if it is working."""
        self.session.queue(text)
        if self.busy:
            self.ui.update(queued=self.session.queued)
        else:
            self.spawn(self._take_turns)

    async def _take_turns(self) -> None:
        """Answer what is queued. Whatever cannot be sent goes back to the prompt, so nothing typed is lost."""
        if self.busy:
            return
        with self.working(WORKING):
            try:
                await self.session.model(self.download_ui)
                while self.session.queued and (await self.session.prompt()).outcome == "done":
                    pass
            finally:
                self.unqueue()

    def unqueue(self) -> None:
        if texts := self.session.take_queued():
            draft = self.ui.state.draft
            self.ui.update(draft=draft.holding("\n\n".join(filter(None, [*texts, draft.text]))), queued=())

    def refresh_status(self) -> None:
        model, settings = self.session.models.current, self.setup.settings
        sandbox = self.session.toolbox.sandbox
        status = self.ui.state.status._replace(
            mode=self.session.mode,
            model=model.name if model else settings.model,
            effort=self.session.models.effort or "",
            window=model.route.info.context_window if model else None,
            sandbox=(sandbox.kind or "no sandbox") if sandbox.is_settled and self.session.mode != "full" else "",
            branch=branch(self.setup.root),
        )
        self.ui.update(status=status)

    def _hear(self, event: Event) -> None:
        ui, activity = self.ui, self.ui.state.activity
        ui.hear(event)
        match event:
            case UserMessage() if activity:
                # Not painted at once, so that the request goes out first.
                working = activity._replace(label=WORKING, fraction=None)
                ui.state = ui.state._replace(queued=self.session.queued, activity=working)
            case Compacting() if activity:
                ui.update(activity=activity._replace(label="Summarising"))
            case Reply() | Compaction():
                ui.update(status=ui.state.status.after(event), activity=activity and activity._replace(label=WORKING))
            case ToolResult() | Rewind() | Redo():
                ui.state = ui.state._replace(status=ui.state.status.after(event), tasks=self.session.tasks)
            case ModeChange():
                self.refresh_status()
            case Retry() if activity:
                ui.update(activity=activity._replace(retry=event, retry_at=ui.clock() + event.delay))
            case TurnEnd(outcome) if activity and outcome != "interrupted":
                if ui.clock() - activity.since > NOTIFY_AFTER_SECONDS:
                    self._alert("bosal has finished")

    def _progress(self, label: str, done: int, total: int | None) -> None:
        if activity := self.ui.state.activity:
            self.ui.state = self.ui.state._replace(
                activity=activity._replace(label=label, fraction=done / total if total else None)
            )

    async def _consent(self, question: str) -> bool:
        picker = Picker.of("Fetch llama.cpp?", [Choice("No", value=False), Choice("Yes, fetch it", value=True)])
        return bool(await self.ui.ask(picker._replace(intro=question, priority=Priority.SETUP)))

    async def _approve(self, question: Question) -> Answer:
        return await self._wait_for(Approval(question), f"bosal needs approval: {question.subject}") or Answer(False)

    async def _ask(self, inquiry: Inquiry) -> str | None:
        answer: str | None = await self._wait_for(Asking(inquiry), f"bosal asks: {inquiry.text}")
        return answer

    async def _wait_for(self, surface: Unbidden, alert: str) -> Any:
        """Dismissing it stops the turn."""
        self._alert(alert)
        if (answer := await self.ui.ask(surface)) is None:
            self.interrupt()
            await anyio.lowlevel.checkpoint()
        return answer

    def _alert(self, text: str) -> None:
        how = self.setup.settings.app.notify
        if how != "off":
            self.ui.terminal.send(f"\x1b]9;{printable(one_line(text, 100))}\a" if how == "desktop" else "\a")
