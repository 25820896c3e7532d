"""A model behind HTTP: a dialect, the transport, and retries."""

import time
from typing import TYPE_CHECKING

import anyio
import msgspec

from bosal.core.entries import Failure, Reply, Stop
from bosal.core.errors import ProviderError
from bosal.core.events import Emit, Event, Retry
from bosal.core.request import KeySource, Request
from bosal.net.retry import RetryPolicy
from bosal.providers.advice import explain
from bosal.providers.dialects import dialect
from bosal.providers.dialects.base import Parser, Route
from bosal.providers.replies import settle

if TYPE_CHECKING:
    from bosal.providers.transport import Transport


class _Exchange:
    """One request in flight, which can be turned into a reply at any moment."""

    def __init__(self, route: Route, request: Request, parser: Parser, emit: Emit) -> None:
        self.route = route
        self.request = request
        self.parser = parser
        self.attempts = 0
        self._emit = emit
        self._at = time.time()
        self._started = time.monotonic()
        self._first_delta_ms: float | None = None

    def on_delta(self, delta: Event) -> None:
        if self._first_delta_ms is None:
            self._first_delta_ms = self._elapsed_ms()
        self._emit(delta)

    def end(self, stop: Stop, error: Failure | None = None) -> Reply:
        parser = self.parser
        reply = Reply(
            self.route.name,
            settle(parser.parts(), stop, self.request),
            stop,
            parser.usage,
            self.route.info.cost(parser.usage) if parser.cost is None else parser.cost,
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


class ModelClient:
    def __init__(self, route: Route, keys: KeySource, retry: RetryPolicy, idle_timeout: float) -> None:
        self.route = route
        self.keys = keys
        self._key = ""
        self._retry = retry
        self._idle_timeout = idle_timeout
        self._dialect = dialect(route.vendor.dialect)
        self._transport: Transport | None = None

    @property
    def name(self) -> str:
        return self.route.name

    def connect(self) -> "Transport":
        """Loads httpx, which the app leaves until its first frame is drawn."""
        if self._transport is None:
            from bosal.providers.transport import Transport

            self._transport = Transport(self.route, self._idle_timeout)
        return self._transport

    async def aclose(self) -> None:
        if self._transport:
            await self._transport.aclose()

    async def respond(self, request: Request, emit: Emit) -> Reply:
        exchange = _Exchange(self.route, request, self._dialect.parser(), emit)
        try:
            await self._keep_trying(exchange, emit)
        except ProviderError as error:
            message = explain(error, self.route, has_key=bool(self._key))
            return exchange.end("error", Failure(error.kind, self._without_key(message), error.code))
        except anyio.get_cancelled_exc_class():
            exchange.end("interrupted")
            raise
        return exchange.end(exchange.parser.stop)

    async def _keep_trying(self, exchange: _Exchange, emit: Emit) -> None:
        route, wire = self.route, self._dialect
        body = msgspec.json.encode(wire.body(route, exchange.request) | route.vendor.extra_body)
        self._key = await self.keys.key()
        headers = wire.headers(route, self._key) | route.vendor.headers
        while True:
            exchange.attempts += 1
            try:
                return await self.connect().stream(wire.path(route), headers, body, exchange.parser, exchange.on_delta)
            except ProviderError as error:
                delay = self._retry.delay(error, exchange.attempts)
                if delay is None:
                    raise
                reason = self._without_key(str(error))
            exchange.parser = wire.parser()
            emit(Retry(reason, delay, exchange.attempts + 1, self._retry.retries + 1))
            await anyio.sleep(delay)

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text
