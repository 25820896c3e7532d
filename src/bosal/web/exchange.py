"""One request and its reply, within limits on size and time. Nothing is followed, and nothing is remembered."""

import zlib
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from math import inf

import anyio
import httpx
from msgspec import Struct

from bosal import __version__
from bosal.core.errors import ToolError, UsageError
from bosal.core.text import one_line
from bosal.net.address import host_of
from bosal.net.http import CONNECT_TIMEOUT, new_client, proxy_variable, tls_problem
from bosal.web.marking import with_tags_escaped

# httpx would unpack a whole chunk before its size could be checked, so only what zlib can bound is asked for.
_HEADERS = {"user-agent": f"bosal/{__version__}", "accept-encoding": "gzip"}
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Body(Struct, frozen=True):
    url: httpx.URL
    status: int
    headers: httpx.Headers
    data: bytes


class Unreachable(ToolError):
    """No connection was made, so another address may do better."""


@contextmanager
def time_limit(seconds: float) -> Iterator[anyio.CancelScope]:
    with anyio.move_on_after(seconds) as scope:
        yield scope
    if scope.cancelled_caught:
        raise ToolError(f"Gave up after {seconds:g} s (the setting web.timeout).")


@contextmanager
def paused(limit: anyio.CancelScope) -> Iterator[None]:
    left, limit.deadline = limit.deadline - anyio.current_time(), inf
    try:
        yield
    finally:
        limit.deadline = anyio.current_time() + left


async def send(request: httpx.Request, max_mb: int, address: str = "", patience: float = CONNECT_TIMEOUT) -> Body:
    """With `address`, connect there and not to whatever the host's name gives. Raises ToolError."""
    url, proxy = request.url, proxy_variable(request.url)
    request.headers.update(_HEADERS)
    request.extensions["timeout"] = httpx.Timeout(None, connect=patience).as_dict()
    if address and not proxy:
        # The Host header is already set, and the certificate is checked against this name.
        request.url, request.extensions["sni_hostname"] = url.copy_with(host=address), host_of(url)
    try:
        # A client of its own, so that no cookie is kept, and no connection serves a name that it was not checked for.
        client = new_client(direct=not proxy)
        async with client, aclosing(await client.send(request, stream=True)) as response:
            data = b"" if response.has_redirect_location else await _read(response, max_mb)
            return Body(url, response.status_code, response.headers, data)
    except (httpx.HTTPError, httpx.InvalidURL, UsageError, UnicodeError, OSError) as error:
        tls = tls_problem(error)
        cause = (
            "it did not answer" if isinstance(error, httpx.TimeoutException) else str(error) or "the connection broke"
        )
        route = f" through the proxy in {proxy}" if proxy else ""
        unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and not (tls or proxy)
        why = tls or with_tags_escaped(one_line(cause, 200)).rstrip(".")
        problem = f"The request to {host_of(url)}{route} failed: {why}."
        raise (Unreachable if unreachable else ToolError)(problem) from error


async def _read(response: httpx.Response, max_mb: int) -> bytes:
    packing = response.headers.get("content-encoding", "").strip().lower()
    if packing not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise ToolError("The reply is compressed in a way that was not asked for, and cannot be read.")
    most, data = max_mb * 1_000_000, bytearray()
    async for chunk in response.aiter_raw():
        data += chunk
        if len(data) > most:
            break
    whole = bytes(data) if packing in ("", "identity") or len(data) > most else _unpacked(bytes(data), most + 1)
    if len(whole) > most:
        raise ToolError(f"The reply is larger than {max_mb} MB (the setting web.max_mb), so it was not read.")
    return whole


def _unpacked(data: bytes, most: int) -> bytes:
    unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        whole = unpacker.decompress(data, most)
    except zlib.error as error:
        raise ToolError(f"The reply is damaged: {error}.") from error
    if data and not unpacker.eof and len(whole) < most:
        raise ToolError("The reply is damaged: it ends too early.")
    return whole
