"""Loopback servers for what the fake provider's own cannot do: misbehave below HTTP, speak TLS, or be a proxy."""

import re
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address

import anyio
from anyio.abc import SocketAttribute
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.tls import TLSStream

_HUNG_UP = (anyio.EndOfStream, anyio.IncompleteRead, anyio.BrokenResourceError, OSError)


@asynccontextmanager
async def listening(handle):
    """Yields the port. `handle` is given each connection, which is closed when it returns."""

    async def guarded(stream):
        with suppress(*_HUNG_UP):
            async with stream:
                await handle(stream)

    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener, anyio.create_task_group() as group:
        group.start_soon(listener.serve, guarded)
        yield listener.extra(SocketAttribute.local_port)
        group.cancel_scope.cancel()


async def read_request(stream):
    """Returns the request's head."""
    buffered = BufferedByteReceiveStream(stream)
    head = await buffered.receive_until(b"\r\n\r\n", 1 << 16)
    if length := re.search(rb"(?i)content-length: (\d+)", head):
        await buffered.receive_exactly(int(length[1]))
    return head.decode()


async def pipe(one, other):
    async def forward(source, sink):
        with suppress(*_HUNG_UP):
            async for data in source:
                await sink.send(data)
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(forward, one, other)
        group.start_soon(forward, other, one)


def tls_before(port, context):
    """A handler that puts TLS in front of a plain server."""

    async def handle(stream):
        secure = await TLSStream.wrap(stream, server_side=True, ssl_context=context, standard_compatible=False)
        async with await anyio.connect_tcp("127.0.0.1", port) as upstream:
            await pipe(secure, upstream)

    return handle


def proxy_to(port, seen):
    """A handler that sends all it is asked for to one port, and notes the first line of each connection."""

    async def handle(stream):
        opening = await stream.receive()
        seen.append(opening.partition(b" HTTP/")[0].decode())
        async with await anyio.connect_tcp("127.0.0.1", port) as upstream:
            if opening.startswith(b"CONNECT"):
                await stream.send(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                await upstream.send(opening)
            await pipe(stream, upstream)

    return handle


def socks_to(port, seen, login=None):
    """The same as a SOCKS proxy of either version. It notes the version, host and port, and replies byte by byte."""

    async def handle(stream):
        buffered = BufferedByteReceiveStream(stream)
        take = buffered.receive_exactly

        async def counted():
            return await take((await take(1))[0])

        if (version := (await take(1))[0]) == 4:
            _, wanted, address = await take(1), await take(2), await take(4)
            await buffered.receive_until(b"\0", 256)
            named = address.startswith(b"\0\0\0")
            host = (await buffered.receive_until(b"\0", 256)).decode() if named else str(ip_address(address))
            granted = b"\0\x5a" + bytes(6)
        else:
            await counted()
            await stream.send(b"\5\2" if login else b"\5\0")
            if login:
                _, *given = await take(1), await counted(), await counted()
                await stream.send(b"\1\0" if given == login else b"\1\1")
            size = {1: 4, 4: 16}.get((await take(4))[3])
            host = str(ip_address(await take(size))) if size else (await counted()).decode()
            wanted, granted = await take(2), b"\5\0\0\3\5proxy\0\0"
        seen.append((version, host, int.from_bytes(wanted)))
        for byte in granted:
            await stream.send(bytes([byte]))
        async with await anyio.connect_tcp("127.0.0.1", port) as upstream:
            await pipe(stream, upstream)

    return handle
