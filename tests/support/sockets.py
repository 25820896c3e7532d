"""Loopback servers for what the fake provider's own cannot do: misbehave below HTTP, speak TLS, or be a proxy."""

import re
from contextlib import asynccontextmanager, suppress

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
