"""One end of a JSON-RPC 2.0 connection, on which either end may ask.

It knows no transport: it is given a way to send a message, and is handed each one that arrives. Notices go out in
the order in which they were posted, and before any request or reply that follows them.
"""

import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from itertools import count
from math import inf
from typing import Any

import anyio
import msgspec

from bosal.core.errors import BosalError
from bosal.core.messages import Json
from bosal.core.text import clean
from bosal.net.background import background

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
CANCELLED = -32800
MOST_BYTES = 32 << 20

Id = int | str
Send = Callable[[Json], Awaitable[None]]
"""Raises Disconnected or another BosalError. Several tasks may be in it at once."""


class RpcError(BosalError):
    """An error reply: raised by `request` when one arrives, and by a handler to send one."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class Disconnected(BosalError):
    """The other end is gone, so no reply will come."""


async def _no_such_method(method: str, params: Json) -> Any:
    raise RpcError(NO_SUCH_METHOD, f"There is no method {method}.")


class Peer:
    def __init__(
        self,
        send: Send,
        on_request: Callable[[str, Json], Awaitable[Any]] = _no_such_method,
        on_notice: Callable[[str, Json], None] = lambda method, params: None,
        on_abandon: Callable[[Id, str], None] = lambda id, method: None,
    ) -> None:
        """Each incoming request gets a task. `on_abandon` hears of each outgoing one whose caller was cancelled."""
        self._send, self._on_request, self._on_notice, self._on_abandon = send, on_request, on_notice, on_abandon
        self._ids = count(1)
        self._waiting: dict[Id, anyio.Event] = {}
        self._replies: dict[Id, Json] = {}
        self._answering: dict[Id, anyio.CancelScope] = {}
        self._outbox, self._posted = anyio.create_memory_object_stream[Json | anyio.Event](inf)
        self.ended = ""
        """Why no more requests can be made, once that is so."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Peer"]:
        """Leaving the block cancels the handlers that are still at work. `flush` first, if notices must arrive."""
        with self._outbox, self._posted:
            async with background() as self._tasks:
                self._tasks.start_soon(self._deliver)
                try:
                    yield self
                finally:
                    self.end()

    async def request(self, method: str, params: Json | None = None) -> Any:
        """Raises RpcError, Disconnected, or what `send` does."""
        await self.flush()
        if self.ended:
            raise Disconnected(self.ended)
        id = next(self._ids)
        answered = self._waiting[id] = anyio.Event()
        try:
            await self._send(_message(method, params) | {"id": id})
            await answered.wait()
        except anyio.get_cancelled_exc_class():
            if not answered.is_set():
                self._on_abandon(id, method)
            raise
        finally:
            del self._waiting[id]
            reply = self._replies.pop(id, None)
        if reply is None:
            raise Disconnected(self.ended)
        return result_of(reply)

    def notify(self, method: str, params: Json | None = None) -> None:
        """Never waits or fails, so a listener or a cancelled task can call it."""
        self._post(_message(method, params))

    async def flush(self) -> None:
        """Wait until what was posted has been sent."""
        self._post(sent := anyio.Event())
        await sent.wait()

    def receive(self, message: Any) -> None:
        """Take one decoded message, or a batch."""
        match message:
            case [_, *_]:
                for each in message:
                    self.receive(each)
            case {"method": str(method), "id": int(id) | str(id)}:
                self._answering[id] = scope = anyio.CancelScope()
                self._tasks.start_soon(self._answer, id, method, message.get("params"), scope)
            case {"method": str(method)}:
                params = message.get("params")
                self._on_notice(method, params if isinstance(params, dict) else {})
            case {"result": _} | {"error": _}:
                if isinstance(asked := message.get("id"), int | str) and asked in self._waiting:
                    self._replies[asked] = message
                    self._waiting[asked].set()
            case _:
                claimed = message.get("id") if isinstance(message, dict) else None
                self._post(_failure(claimed, RpcError(INVALID_REQUEST, "That is not a request, a notice or a reply.")))

    async def read(self, chunks: AsyncIterable[bytes]) -> None:
        """Take a message from each line until the stream ends, and then fail what still waits for a reply."""
        try:
            async for line in lines(chunks):
                try:
                    message = decoded(line)
                except (ValueError, RecursionError) as error:
                    self._post(_failure(None, RpcError(PARSE_ERROR, f"That is not JSON: {error}")))
                else:
                    self.receive(message)
        finally:
            self.end()

    def cancel(self, id: Id) -> None:
        """Stop the handler of an incoming request, which then fails with CANCELLED."""
        if scope := self._answering.get(id):
            scope.cancel()

    def end(self, why: str = "The connection was closed.") -> None:
        """Fail every request, now and later. Handlers that are at work may still reply."""
        self.ended = self.ended or why
        for answered in self._waiting.values():
            answered.set()

    async def _answer(self, id: Id, method: str, params: Any, scope: anyio.CancelScope) -> None:
        reply = _failure(id, RpcError(CANCELLED, "The request was cancelled."))
        with scope:
            try:
                if not isinstance(params, dict | None):
                    raise RpcError(INVALID_PARAMS, "params must be an object.")
                reply = {"jsonrpc": "2.0", "id": id, "result": await self._on_request(method, params or {})}
            except RpcError as error:
                reply = _failure(id, error)
            except Exception as error:  # One request's fault must not end the others.
                text = str(error) if isinstance(error, BosalError) else f"{type(error).__name__}: {error}"
                reply = _failure(id, RpcError(INTERNAL_ERROR, text))
        self._answering.pop(id, None)
        self._post(reply)

    def _post(self, item: Json | anyio.Event) -> None:
        try:
            self._outbox.send_nowait(item)
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            if isinstance(item, anyio.Event):
                item.set()

    async def _deliver(self) -> None:
        try:
            async for item in self._posted:
                if isinstance(item, anyio.Event):
                    item.set()
                else:
                    with suppress(BosalError):  # Nobody waits for it. The reader will learn that the link is down.
                        await self._send(item)
        finally:
            self._outbox.close()
            with suppress(anyio.EndOfStream, anyio.ClosedResourceError):
                while True:
                    if isinstance(left := self._posted.receive_nowait(), anyio.Event):
                        left.set()


def result_of(reply: Json) -> Any:
    """Raises RpcError."""
    match reply.get("error"):
        case None:
            return reply.get("result")
        case {"code": int(code), "message": str(text)} as error:
            raise RpcError(code, text, error.get("data"))
        case error:
            raise RpcError(INTERNAL_ERROR, str(error))


def _message(method: str, params: Json | None) -> Json:
    return {"jsonrpc": "2.0", "method": method} | ({} if params is None else {"params": params})


def _failure(id: Any, error: RpcError) -> Json:
    data = {} if error.data is None else {"data": error.data}
    return {"jsonrpc": "2.0", "id": id, "error": {"code": error.code, "message": str(error), **data}}


def framed(message: Json) -> bytes:
    try:
        return msgspec.json.encode(message) + b"\n"
    except UnicodeEncodeError:  # Half of a surrogate pair, which only an escape can carry.
        return json.dumps(message).encode() + b"\n"


def decoded(data: bytes) -> Any:
    """Raises ValueError or RecursionError."""
    try:
        return msgspec.json.decode(data)
    except ValueError:  # JavaScript cuts strings inside surrogate pairs. Dropping the reply would leave a call waiting.
        return json.loads(clean(json.dumps(json.loads(data.decode(errors="replace")), ensure_ascii=False)))


async def lines(chunks: AsyncIterable[bytes], most_bytes: int = MOST_BYTES) -> AsyncIterator[bytes]:
    """Those that are not blank. Raises Disconnected at one that is too long."""
    started = bytearray()
    async for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = bytes(started + end).strip()
            started.clear()
            if line:
                yield line.removeprefix(b"\xef\xbb\xbf")
        started += rest
        if len(started) > most_bytes:
            raise Disconnected(f"A message was longer than {most_bytes:,} bytes.")
    if line := bytes(started).strip():
        yield line
