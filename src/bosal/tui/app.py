"""The full-screen terminal. Textual decodes input, owns the screen and puts it back; the rest is elsewhere."""

from collections.abc import Sequence

import anyio
from textual import events
from textual.app import ComposeResult

from bosal.core.errors import BosalError
from bosal.tui.canvas import Canvas
from bosal.tui.driver import TerminalApp
from bosal.tui.ui import Ui
from bosal.view.keymap import Input


class BosalApp(TerminalApp, inherit_bindings=False):
    def __init__(self, ui: Ui) -> None:
        super().__init__()
        self.canvas = Canvas(ui)
        self.ui = ui

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_ready(self) -> None:
        self.ui.shown.set()
        self.app_resume_signal.subscribe(self, lambda _: self.ui.terminal.redraw())

    async def on_event(self, event: events.Event) -> None:
        # There is no focus to route by, and bosal has a keymap of its own.
        if isinstance(event, events.Key):
            if self.ui.press(self.ui.keymap.read(event.key, event.character)):
                await anyio.lowlevel.checkpoint()  # A surface that it opens must be there for the next key.
        elif isinstance(event, events.Paste):
            self.ui.press(Input("paste", event.text))
        else:
            await super().on_event(event)


class FullScreen:
    def __init__(self, ui: Ui, *, mouse: bool = True) -> None:
        self.app = BosalApp(ui)
        self._takes_mouse = mouse
        self._lent = False

    async def run(self) -> None:
        await self.app.run_async(mouse=self._takes_mouse)
        if self.app.failure:
            raise self.app.failure

    def close(self) -> None:
        self.app.exit()

    @property
    def _has_screen(self) -> bool:
        return self.app.is_running and self.app.canvas.is_mounted and not self._lent

    def paint(self) -> None:
        if self._has_screen:
            try:
                self.app.canvas.paint()
            except Exception as error:  # This runs from a timer, where it would otherwise pass unseen.
                self.app.fail(error)

    def redraw(self) -> None:
        self.send("\x1b[2J")
        self.app.canvas.forget()
        self.paint()

    def send(self, sequence: str) -> None:
        if self._has_screen:
            self.app.send(sequence)

    def takes_sigint(self) -> bool:
        # Ctrl+C is a key here. It is a signal only while another program has the terminal, and is meant for that.
        return self._lent

    async def lend(self, argv: Sequence[str]) -> int:
        if self._lent:  # The key was pressed twice. Nested suspends would lose the terminal's modes.
            raise BosalError("Another program has the terminal.")
        self._lent = True
        try:
            with self.app.batch_update(), self.app.suspend():
                try:
                    status = (await anyio.run_process(argv, stdout=None, stderr=None, check=False)).returncode
                except OSError:  # Textual takes the screen back only if this block ends normally.
                    status = 127
        finally:
            self._lent = False
        self.redraw()
        return status
