"""Fitting pages to the model's window, so that none has to be cut or set aside before the model has seen it."""

from collections.abc import Awaitable, Callable
from itertools import accumulate, takewhile

import anyio
from msgspec.structs import replace

from bosal.context.compaction import room_for_pages
from bosal.context.handles import PAGED
from bosal.context.tokens import IMAGE_TOKENS, count_tokens
from bosal.context.window import Window
from bosal.core.entries import Reply, ToolResult
from bosal.core.events import Event, ToolStart
from bosal.core.facts import Facts
from bosal.core.text import count
from bosal.dispatch.contract import Invocation, Output
from bosal.tools.read import footer

WindowFor = Callable[[int], Awaitable[Window]]
"""The window that so many more tokens are about to enter. Its limit is looked up, if they might not fit."""
_FRAME_TOKENS = 60
"""For a page's last line, and for what a call or a mention puts around it."""
_WAIT = Output(
    "[Not shown yet: the earlier results of this reply fill your window. Repeat this call in a later reply.]",
    facts=Facts("waits for room", fitted=True),
)


class Pager:
    """An effect, so that the cache keeps whole pages, and hooks and the log get what the model gets."""

    def __init__(self, window_for: WindowFor | None, scope: str = "") -> None:
        self._window_for = window_for
        self._scope = scope
        self._unfitted: dict[str, anyio.Event] = {}
        """Calls run together and end in any order, but get their room in the order of the reply."""
        self._reply: Reply | None = None
        self._taken = 0

    def hear(self, event: Event) -> None:
        if self._window_for and isinstance(event, ToolStart) and event.kind in PAGED:
            self._unfitted.setdefault(self._scope + event.call_id, anyio.Event())
        elif isinstance(event, ToolResult):
            self._let_next_in(self._scope + event.call_id)

    def _let_next_in(self, call_id: str) -> None:
        if fitted := self._unfitted.pop(call_id, None):
            fitted.set()

    async def __call__(self, invocation: Invocation, output: Output) -> Output:
        if not self._window_for or invocation.call_id not in self._unfitted:
            return output
        for earlier in [self._unfitted[each] for each in takewhile(invocation.call_id.__ne__, self._unfitted)]:
            await earlier.wait()
        size = _size(output)
        window = await self._window_for(size)
        self._let_next_in(invocation.call_id)
        if not window.result_room:
            return output
        if invocation.by_user:
            return _within(output, window.result_room) if size > window.result_room else output
        if window.reply is not self._reply:
            self._reply, self._taken = window.reply, 0
        room = room_for_pages(window)
        if size > (most := min(window.result_room, room)):
            size = _size(output := _within(output, most))
        if self._taken and self._taken + size > room and size > _size(_WAIT):
            return _WAIT
        self._taken += size
        return output


def _size(output: Output) -> int:
    return count_tokens(output.text) + IMAGE_TOKENS * len(output.images) + _FRAME_TOKENS


def _within(output: Output, tokens: int) -> Output:
    """Its first rows, and one at least."""
    facts = output.facts
    rows = output.text.split("\n")[: facts.rows]
    sizes = accumulate(count_tokens(row) + 1 for row in rows)
    kept = max(1, sum(size + _FRAME_TOKENS <= tokens for size in sizes))
    if kept >= len(rows):
        return output
    facts = replace(facts, rows=kept, more=True, fitted=True)
    if facts.total:
        facts, last = replace(facts, summary=count(kept, "line")), footer(facts)
    else:
        last = f"[Only the first {kept} fit your window. Narrow the pattern or the path.]"
    return replace(output, text="\n".join([*rows[:kept], last]), facts=facts)
