"""Plain connections to a host, straight or through the user's proxy, for traffic that bosal only passes on."""

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
import httpcore
import httpx

from bosal.net import socks
from bosal.net.address import authority
from bosal.net.http import CONNECT_TIMEOUT, SOCKS

_BUFFER = 1 << 18
_LAST_SECONDS = 60
"""How long a connection that one side has closed may stay silent."""


class Stream(httpcore.AsyncNetworkStream):
    """asyncio's TLS reads many records at once. anyio's takes one at a time, which is too slow for a large download."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self._transport = writer.transport
        self._socket = writer.get_extra_info("socket")  # A TLS transport can no longer tell once it is closed.

    @classmethod
    async def accepted(cls, connection: socket.socket, tls: ssl.SSLContext | None = None) -> "Stream":
        made: list[Stream] = []
        protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader(_BUFFER), lambda *ends: made.append(cls(*ends)))
        await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection, ssl=tls)
        return made[0]

    @classmethod
    async def to(cls, addresses: Sequence[str], port: int) -> "Stream":
        """To the first of them that answers."""
        *others, last = addresses
        for address in others:
            with suppress(OSError), anyio.move_on_after(CONNECT_TIMEOUT / len(addresses)):
                return cls(*await asyncio.open_connection(address, port, limit=_BUFFER))
        return cls(*await asyncio.open_connection(last, port, limit=_BUFFER))

    async def read(self, max_bytes: int = _BUFFER, timeout: float | None = None) -> bytes:
        with anyio.fail_after(timeout):
            return await self.reader.read(max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self.writer.write(buffer)
        await self.writer.drain()

    async def aclose(self) -> None:
        """Sends what is left, unless the caller is cancelled or the other side has stopped reading."""
        self.writer.close()
        try:
            with suppress(OSError), anyio.move_on_after(_LAST_SECONDS):
                await self.writer.wait_closed()
        finally:
            if self._socket.fileno() >= 0:
                self._transport.abort()


@asynccontextmanager
async def connected(addresses: Sequence[str], port: int) -> AsyncIterator[Stream]:
    with anyio.fail_after(CONNECT_TIMEOUT):
        stream = await Stream.to(addresses, port)
    try:
        yield stream
    finally:
        await stream.aclose()


def proxy_port(proxy: httpx.URL) -> int:
    return proxy.port or {"http": 80, "https": 443}.get(proxy.scheme, socks.USUAL_PORT)


def proxy_login(proxy: httpx.URL) -> list[tuple[bytes, bytes]]:
    login = b64encode(f"{proxy.username}:{proxy.password}".encode())
    return [(b"proxy-authorization", b"Basic " + login)] if proxy.userinfo else []


async def open_tunnel(stream: Stream, proxy: httpx.URL, host: str, port: int) -> None:
    """Has the proxy at the other end of the stream connect it to a host. Raises httpx.ProxyError."""
    if proxy.scheme in SOCKS:
        await socks.tunnel(stream, proxy, host, port, CONNECT_TIMEOUT)
        return
    place = authority(host, port).encode()
    headers = b"".join(b"%b: %b\r\n" % each for each in [(b"host", place), *proxy_login(proxy)])
    await stream.write(b"CONNECT %b HTTP/1.1\r\n%b\r\n" % (place, headers))
    try:
        with anyio.fail_after(CONNECT_TIMEOUT):
            status = (await stream.reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3]
    except (EOFError, asyncio.LimitOverrunError) as error:
        raise httpx.ProxyError("The proxy does not answer as an HTTP proxy") from error
    if not status.startswith(b"2"):
        raise httpx.ProxyError(f"The proxy answered with status {status.decode(errors='replace')}")


async def relay(one: Stream, other: Stream) -> None:
    """Until both sides have finished, or either fails."""

    async def pump(source: Stream, sink: Stream) -> None:
        try:
            while data := await source.reader.read(_BUFFER):
                await sink.write(data)
                if sink.reader.at_eof():
                    scope.deadline = anyio.current_time() + _LAST_SECONDS
            if sink.writer.can_write_eof():
                sink.writer.write_eof()
                scope.deadline = anyio.current_time() + _LAST_SECONDS
                return
        except OSError:
            pass
        scope.cancel()

    async with anyio.create_task_group() as group:
        scope = group.cancel_scope
        group.start_soon(pump, one, other)
        group.start_soon(pump, other, one)
