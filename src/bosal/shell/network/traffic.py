"""One command's connections: what it was allowed, and what it must be told."""

from collections import defaultdict

import anyio

from bosal.core.errors import Denied
from bosal.shell.network import Outlet, Purpose

_MOST_NOTES = 10


class Traffic:
    def __init__(self, outlet: Outlet) -> None:
        self.is_over = False
        self.lingers = False
        """It ran on after its first result, as a server does."""
        self._ask = outlet.ask
        self._answers: dict[tuple[str, int, Purpose], str] = {}
        self._turns: defaultdict[tuple[str, int, Purpose], anyio.Lock] = defaultdict(anyio.Lock)
        self._waits: set[anyio.CancelScope] = set()
        self._notes: dict[str, None] = {}

    async def admit(self, host: str, port: int, purpose: Purpose) -> None:
        """Raises Denied. An answer holds for the rest of the command, which may connect many times at once."""
        key = host, port, purpose
        if key not in self._answers and not self.is_over:
            with anyio.CancelScope() as wait:
                self._waits.add(wait)
                async with self._turns[key]:
                    if key not in self._answers:
                        self._answers[key] = await self._refusal(*key)
            self._waits.discard(wait)
        if key not in self._answers:
            with anyio.move_on_after(0):  # Its daemons, and what it sent last, may go where no question is needed.
                self._answers[key] = await self._refusal(*key)
        ended = f"The sandbox refused a connection to {host}:{port}, since its command ended before any answer."
        if refusal := self._answers.get(key, ended):
            self.note(refusal)
            raise Denied(refusal)

    async def _refusal(self, host: str, port: int, purpose: Purpose) -> str:
        try:
            await self._ask(host, port, purpose)
        except Denied as error:
            return str(error)
        return ""

    def note(self, text: str) -> None:
        if len(self._notes) < _MOST_NOTES:
            self._notes[text] = None

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, {}
        return list(notes)

    def end(self) -> None:
        """Takes back the questions that still wait."""
        self.is_over = True
        for wait in self._waits:
            wait.cancel()
