"""The app's one widget. It draws a frame's rows, and owns nothing but the last frame and a drag in progress."""

from functools import lru_cache

from textual import events
from textual.geometry import Offset, Region
from textual.strip import Strip
from textual.widget import Widget

from bosal.tui.screen.frame import Frame, with_caret
from bosal.tui.screen.state import Intent
from bosal.tui.screen.surfaces.search import Search
from bosal.tui.screen.viewport import Point, point_at
from bosal.tui.styles import Palette
from bosal.tui.ui import Ui
from bosal.view.keymap import Input
from bosal.view.rows import BLANK, Row

WHEEL_ROWS = 3


class Canvas(Widget):
    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"
    # Textual selects by rows counted from the top, which a transcript laid out on demand does not have.
    ALLOW_SELECT = False

    def __init__(self, ui: Ui) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._ui = ui
        self._frame: Frame | None = None
        self._pressed: Point | None = None
        self.forget()

    def forget(self) -> None:
        """Make the next paint a whole one."""
        palette = Palette(self._ui.theme)
        self._strip = lru_cache(maxsize=512)(lambda row, width: Strip(palette.segments(row, width), width))
        self.rows = []

    def paint(self) -> None:
        """Mark as changed only the rows that are."""
        self._frame = self._ui.frame()
        before, self.rows = self.rows, with_caret(self._frame)
        if self._frame.cursor:
            # The terminal's own cursor stays hidden, but an input method opens its window there.
            self.app.cursor_position = Offset(*self._frame.cursor)
        changed = [y for y, row in enumerate(self.rows) if y >= len(before) or row != before[y]]
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def render_line(self, y: int) -> Strip:
        return self._strip(self.rows[y] if y < len(self.rows) else BLANK, self._ui.size[0])

    def render_lines(self, crop: Region) -> list[Strip]:
        # There is no border, padding or tint for Textual to add, and skipping that pass saves much of a frame.
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def on_resize(self, event: events.Resize) -> None:
        self._ui.resize(*event.size)
        self.rows = []
        self.paint()

    def on_mouse_scroll_up(self) -> None:
        self._wheel(-1)

    def on_mouse_scroll_down(self) -> None:
        self._wheel(1)

    def _wheel(self, direction: int) -> None:
        focus = self._ui.state.focus
        if focus is None or isinstance(focus.surface, Search):
            self._ui.scroll(direction * WHEEL_ROWS)
        else:
            self._ui.press(Input("scroll_up" if direction < 0 else "scroll_down"))

    def _point(self, event: events.MouseEvent) -> Point | None:
        shown = self._frame.shown if self._frame else []
        return point_at(shown[max(0, min(event.y, len(shown) - 1))], event.x) if shown else None

    def on_mouse_down(self, event: events.MouseDown) -> None:
        on_transcript = event.button == 1 and self._frame is not None and event.y < len(self._frame.shown)
        self._pressed = self._point(event) if on_transcript else None
        self._ui.update(selection=None)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._pressed and self._frame and event.button and (point := self._point(event)):
            if point != self._pressed or self._ui.state.selection:
                self._ui.update(selection=(self._pressed, point))
            if not 0 < event.y < self._frame.viewport.height:  # Dragging past an edge scrolls.
                self._ui.scroll(1 if event.y else -1)

    def on_mouse_up(self) -> None:
        pressed, self._pressed, ui = self._pressed, None, self._ui
        if pressed is None or self._frame is None:
            return
        if ui.state.selection:
            ui.on_intent(Intent("selected", self._frame.viewport.selected_text(ui.state.selection)))
        elif pressed.place.block < len(ui.transcript.blocks):
            block = ui.transcript.blocks[pressed.place.block]
            block.opened = not block.opened
            # Holding the top keeps what was clicked under the pointer.
            ui.update(top=self._frame.viewport.anchored(self._frame.shown[0][0]) if self._frame.shown else None)
