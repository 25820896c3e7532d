"""One request in flight, which can be turned into a reply at any moment."""

import time

from bosal.core.entries import Failure, Reply, Stop
from bosal.core.events import Delta, Emit
from bosal.core.messages import Part
from bosal.core.request import Request
from bosal.providers.dialects import dialect
from bosal.providers.dialects.base import Route
from bosal.providers.redaction import DeltaFilter
from bosal.providers.replies import settle
from bosal.secrets.values import Secrets


class Exchange:
    def __init__(self, route: Route, request: Request, secrets: Secrets, emit: Emit) -> None:
        self.request = request
        self.attempts = 0
        self._route = route
        self._secrets = secrets
        self._emit = emit
        self._at = time.time()
        self._started = time.monotonic()
        self._first_delta_ms: float | None = None
        self.discard()

    def discard(self) -> None:
        """Forget whatever has come, for another attempt."""
        self.parser = dialect(self._route.vendor.dialect).parser()
        self._filter = DeltaFilter(self._secrets, self._emit)

    def on_delta(self, delta: Delta) -> None:
        if self._first_delta_ms is None:
            self._first_delta_ms = self._elapsed_ms()
        self._filter.feed(delta)

    def end(self, stop: Stop, parts: list[Part], error: Failure | None = None) -> Reply:
        parser = self.parser
        for delta in parser.held():
            self._filter.feed(delta)
        self._filter.flush(cut=stop != "end")
        reply = Reply(
            self._route.name,
            settle(parts, stop, self.request, self._secrets),
            stop,
            parser.usage,
            self._route.info.cost(parser.usage) if parser.cost is None else parser.cost,
            error,
            self.attempts,
            self._first_delta_ms,
            self._elapsed_ms(),
            at=self._at,
        )
        self._emit(reply)
        return reply

    def _elapsed_ms(self) -> float:
        return round((time.monotonic() - self._started) * 1000, 1)
