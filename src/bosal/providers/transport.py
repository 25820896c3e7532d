"""One attempt at a request: the connection, its timeouts and the event stream."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import cast

import anyio
import httpx

from bosal.core.errors import ProviderError
from bosal.core.events import Emit
from bosal.net.http import new_client, tls_problem
from bosal.net.retry import retry_after
from bosal.net.sse import EventSplitter
from bosal.providers.advice import address_setting
from bosal.providers.dialects.base import Parser, Route, decode
from bosal.providers.dialects.errors import event_error, http_error

_ERROR_BYTES = 64 << 10
_MAX_STREAM_BYTES = 512 << 20
_DRAIN_SECONDS = 0.25


class Transport:
    def __init__(self, route: Route, idle_timeout: float) -> None:
        self._route = route
        self._idle_timeout = idle_timeout
        self._client = new_client(idle_timeout=idle_timeout, direct=route.vendor.local)
        self._base = httpx.URL(route.vendor.base_url)
        self._where = str(self._base.copy_with(userinfo=b"", query=None))
        self._reached = False

    async def aclose(self) -> None:
        await self._client.aclose()

    async def stream(self, path: str, headers: dict[str, str], body: bytes, parser: Parser, emit: Emit) -> None:
        """Feed the reply to `parser`. Raises ProviderError unless it came whole."""
        headers = {"content-type": "application/json", "accept": "text/event-stream", **headers}
        request = self._client.build_request("POST", self._url(path), headers=headers, content=body)
        with self._explained():
            response = await self._send(request)
            try:
                async with aclosing(cast(AsyncGenerator[bytes], response.aiter_bytes())) as chunks:
                    if not response.is_success:
                        raise self._refusal(response, await _start_of(chunks))
                    await self._read(chunks, parser, emit)
            except httpx.TransportError:
                if not parser.complete:  # Otherwise only the usage or the end marker is missing.
                    raise
            finally:
                await response.aclose()

    def _url(self, path: str) -> httpx.URL:
        path, _, query = path.partition("?")
        url = self._base.copy_with(path=self._base.path.rstrip("/") + path)
        return url.copy_merge_params(httpx.QueryParams(query)) if query else url

    async def _send(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self._client.send(request, stream=True)
        except (httpx.RemoteProtocolError, httpx.ReadError):
            if not self._reached:
                raise
            # The server closed a kept connection just as it was reused. That is not worth a notice.
            response = await self._client.send(request, stream=True)
        self._reached = True
        return response

    async def _read(self, chunks: AsyncIterator[bytes], parser: Parser, emit: Emit) -> None:
        splitter = EventSplitter()
        start, size, any_event = b"", 0, False
        async for chunk in chunks:
            size += len(chunk)
            if size > _MAX_STREAM_BYTES:
                raise ProviderError("request", f"The reply passed {_MAX_STREAM_BYTES >> 20} MiB without ending.")
            if not any_event and size <= _ERROR_BYTES:
                start += chunk
            for data in splitter.feed(chunk):
                any_event = True
                for delta in parser.feed(data):
                    emit(delta)
            if parser.ended:
                await _drain(chunks)
                break
        for data in splitter.close():
            any_event = True
            for delta in parser.feed(data):
                emit(delta)
        if not parser.complete:
            raise self._unfinished(b"" if any_event else start.strip())

    def _unfinished(self, whole_body: bytes) -> ProviderError:
        if (event := decode(whole_body)).get("error"):
            return event_error(event)
        if event or whole_body.startswith(b"<"):
            problem = f"{self._where} answered, but not with a model's stream. Check {address_setting(self._route)}."
            return ProviderError("request", problem)
        return ProviderError("transient", "The connection closed before the reply was complete.")

    def _refusal(self, response: httpx.Response, body: bytes) -> ProviderError:
        status = f"{self._where} answered HTTP {response.status_code}"
        if response.is_redirect:  # Following it could hand the key to another host.
            target = response.headers.get("location", "elsewhere")
            return ProviderError("request", f"{status}, a redirect to {target}. Check {address_setting(self._route)}.")
        error = http_error(response.status_code, body)
        kind = error.kind
        if (should_retry := response.headers.get("x-should-retry")) == "true" and kind != "rate":
            kind = "transient"
        elif should_retry == "false" and kind in ("rate", "transient"):
            kind = "quota" if kind == "rate" else "request"
        wait = retry_after(response.headers, time.time())
        message = status if str(error) == str(response.status_code) else f"{status}: {error}"
        return ProviderError(kind, message, code=error.code, retry_after=error.retry_after if wait is None else wait)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            if problem := tls_problem(error):
                raise ProviderError("request", f"Cannot connect to {self._where}: {problem}.") from error
            cause = f"Cannot connect to {self._where} ({str(error) or 'timed out'})."
            if self._reached:
                raise ProviderError("transient", cause) from error
            # An address that never answered is more likely wrong than down, so say so without retrying.
            cure = f"Check that the server is up, your network, and {address_setting(self._route)}."
            raise ProviderError("request", f"{cause} {cure}") from error
        except httpx.TimeoutException as error:
            stall = f"The server sent nothing for {self._idle_timeout:g} s (BOSAL_IDLE_TIMEOUT)."
            raise ProviderError("transient", stall) from error
        except httpx.HTTPError as error:
            raise ProviderError("transient", f"The connection broke: {str(error) or 'reset'}") from error


async def _start_of(chunks: AsyncIterator[bytes]) -> bytes:
    body = b""
    with suppress(httpx.TransportError):
        async for chunk in chunks:
            body += chunk
            if len(body) > _ERROR_BYTES:
                break
    return body


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """Only a body that was read to its end lets the connection be used again."""
    with anyio.move_on_after(_DRAIN_SECONDS):
        async for _ in chunks:
            pass
