"""One run of the app: a terminal, and one session after another behind it."""

import gc
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from importlib import import_module

import anyio
from anyio.abc import TaskStatus

from bosal.core.text import clean
from bosal.runtime.models import Models
from bosal.runtime.session import open_session
from bosal.runtime.setup import Setup
from bosal.tui import commands, first_run, history
from bosal.tui.completion import Completer
from bosal.tui.conversation import Conversation
from bosal.tui.terminal import Terminal
from bosal.tui.ui import Ui
from bosal.view.keymap import Keymap
from bosal.view.theme import theme_for

# What the first prompt will need, and the first frame does not.
_LATER = ("bosal.providers.transport", "httpcore", "markdown_it", "pygments.lexers")


class Director:
    talk: Conversation

    def __init__(self, setup: Setup, make_terminal: Callable[[Ui], Terminal], label: str = "") -> None:
        app = setup.settings.app
        self.ui = Ui(Keymap(app.keys), theme_for(app.theme, setup.environ))
        self.ui.terminal = make_terminal(self.ui)
        self.ui.state = self.ui.state._replace(history=history.load(setup.home.history_file, clean(str(setup.root))))
        self._setup = setup
        self._label = label

    @property
    def resumable(self) -> str | None:
        """The latest session's id, if anything was said in it."""
        return self.talk.session.id if hasattr(self, "talk") and self.talk.session.entries else None

    async def run(self, prompt: str = "", resume: str | None = None) -> None:
        """A session that cannot be opened fails here, before the terminal is taken over."""
        try:
            async with anyio.create_task_group() as group:
                await group.start(self._hold_sessions, resume)
                if prompt.strip():
                    commands.submit(self.talk, prompt)
                try:
                    await self.ui.terminal.run()
                finally:
                    self.talk.left.set()
                    group.cancel_scope.cancel()
        except ExceptionGroup as errors:
            raise _first(errors) from None
        finally:
            self.ui.stop_painting()

    async def _hold_sessions(self, resume: str | None, *, task_status: TaskStatus[None]) -> None:
        setup, first = self._setup, True
        async with aclosing(Models(setup)) as models:
            while True:
                async with open_session(setup, resume, models) as session, anyio.create_task_group() as group:
                    if not first:
                        session.mode, session.warnings = (
                            self.talk.session.mode,
                            session.warnings[len(setup.config.warnings) :],
                        )
                    talk = self.talk = Conversation(self.ui, session, group, self._label)
                    self.ui.on_intent = partial(commands.carry_out, talk)
                    self.ui.on_edit = Completer(self.ui, setup.root, commands.MENU, talk.spawn).refresh
                    if first:
                        talk.spawn(partial(self._warm_up, talk))
                        task_status.started()
                    await talk.left.wait()
                    group.cancel_scope.cancel()
                await anyio.lowlevel.checkpoint_if_cancelled()  # The app is closing, not changing session.
                resume, first = talk.next, False

    async def _warm_up(self, talk: Conversation) -> None:
        await self.ui.shown.wait()
        await anyio.to_thread.run_sync(lambda: [import_module(name) for name in _LATER])
        gc.freeze()
        await first_run.get_ready(talk)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
