"""The plain terminal: lines are printed once and read whole, so scrollback and screen readers work as usual."""

import os
import shutil
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress

import anyio
from rich.color import ColorSystem

from bosal.tui.styles import Palette
from bosal.tui.ui import Ui
from bosal.view.draft import Draft
from bosal.view.keymap import Input
from bosal.view.rows import BLANK, Row, paragraph
from bosal.view.scrollback import Scrollback
from bosal.view.surfaces.entry import Entry
from bosal.view.surfaces.page import Page
from bosal.view.surfaces.search import Search
from bosal.view.theme import MONOCHROME, TERMINAL

# Lines that come closer together than this were pasted, and make one message.
_PASTE_SECONDS = 0.03
_LFLAG = 3


class Plain:
    def __init__(self, ui: Ui, *, styled: bool) -> None:
        self._ui = ui
        self._palette = Palette({} if not styled else MONOCHROME if ui.theme is MONOCHROME else TERMINAL)
        self._scrollback = Scrollback(ui.transcript)
        self._scope = anyio.CancelScope()
        self._lent = anyio.Lock()
        self._reading: anyio.CancelScope | None = None
        self._told: dict[str, object] = {}
        self._at_prompt = False

    async def run(self) -> None:
        saved = termios.tcgetattr(0)
        self._ui.shown.set()
        self._ui.paint_within(0)
        try:
            with self._scope:
                while (text := await self._read()) is not None:
                    self._at_prompt = False
                    self._told = {name: told for name, told in self._told.items() if name not in ("surface", "hint")}
                    self._ui.update(hint="")
                    if text.strip() or self._ui.state.surfaces:
                        self._ui.enter_line(text)
                    self._ui.paint_within()
        finally:
            self._ui.stop_painting()
            self._print([])
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, saved)

    async def _read(self) -> str | None:
        """One message, or None at the end of input. A backslash at the end of a line continues it."""
        data = b""
        while True:
            async with self._lent:
                complete = data.endswith(b"\n") and not data.endswith(b"\\\n")
                with anyio.move_on_after(_PASTE_SECONDS if complete else None) as self._reading:
                    await anyio.wait_readable(0)
                    if not (chunk := _next_line()):
                        return data.decode(errors="replace") or None
                    data += chunk
                    continue
            if complete:
                return data.decode(errors="replace").replace("\\\n", "\n").removesuffix("\n")

    def close(self) -> None:
        self._scope.cancel()

    def paint(self) -> None:
        ui, width = self._ui, max(20, shutil.get_terminal_size().columns)
        if not ui.shown.is_set() or self._scope.cancel_called:
            return
        ui.size = (width, ui.size[1])
        if self._scrollback.transcript is not ui.transcript:
            self._scrollback = Scrollback(ui.transcript)
        rows = self._scrollback.new_rows(width) + self._announcements(width)
        if rows:
            self._print(rows)
        surface = ui.state.surfaces[-1] if ui.state.surfaces else None
        if surface and isinstance(surface.surface, Page | Search):  # Once printed, it needs no closing.
            ui.enter_line("")
        elif not self._at_prompt and (surface or not ui.state.activity):
            _set_echo(not (surface and isinstance(surface.surface, Entry) and surface.surface.secret))
            self._at_prompt = True
            self.send("\n> ")

    def _announcements(self, width: int) -> list[Row]:
        """What the full screen keeps in view is said once here, when it changes."""
        state = self._ui.state
        retry = state.activity.retry if state.activity else None
        unsent = state.draft.text
        lines = {
            "hint": state.hint,
            "retry": f"{retry.reason} Attempt {retry.attempt} of {retry.max_attempts} in {retry.delay:.0f} s."
            if retry
            else "",
            "queued": f"Queued: {state.queued[-1]}" if state.queued else "",
            "progress": state.activity.label if state.activity and state.activity.fraction is not None else "",
            "unsent": f"Not sent: {unsent}" if unsent else "",
        }
        self._ui.state = state._replace(draft=Draft())
        rows = [
            row for name, text in lines.items() if self._is_news(name, text) for row in paragraph(text, width, "dim")
        ]
        if self._is_news("surface", state.surfaces[-1] if state.surfaces else None):
            rows += [BLANK, *state.surfaces[-1].surface.listing(width)]
        return rows

    def _is_news(self, name: str, value: object) -> bool:
        before, self._told[name] = self._told.get(name), value
        return bool(value) and value != before

    def _print(self, rows: list[Row]) -> None:
        def line(row: Row) -> str:
            pieces = (
                self._palette.style(style).render(text, color_system=ColorSystem.STANDARD) for text, style in row.spans
            )
            return "".join(pieces).rstrip(" ") + "\n"

        self.send("\n" * self._at_prompt + "".join(map(line, rows)))
        self._at_prompt = False

    def redraw(self) -> None:
        """What is printed stays as it is."""

    def send(self, sequence: str) -> None:
        with suppress(OSError):
            sys.stdout.write(sequence)
            sys.stdout.flush()

    def takes_sigint(self) -> bool:
        self._at_prompt = False
        self.send("\n")
        self._ui.press(Input("cancel"))
        return True

    async def lend(self, argv: Sequence[str]) -> int:
        if self._reading:
            self._reading.cancel()
        async with self._lent:
            return (await anyio.run_process(argv, stdout=None, stderr=None, check=False)).returncode


def _next_line() -> bytes:
    try:
        return os.read(0, 1 << 16)
    except OSError:  # The terminal has hung up.
        return b""


def _set_echo(on: bool) -> None:
    with suppress(termios.error):
        attributes = termios.tcgetattr(0)
        attributes[_LFLAG] = attributes[_LFLAG] | termios.ECHO if on else attributes[_LFLAG] & ~termios.ECHO
        termios.tcsetattr(0, termios.TCSANOW, attributes)
