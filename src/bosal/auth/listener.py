"""The loopback address that the browser comes back to."""

from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

import anyio
from anyio.abc import SocketAttribute, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.stapled import MultiListener

from bosal.auth.errors import SignInError
from bosal.auth.oauth import CALLBACK_PATH, Stray

USUAL_PORT = 1455
# Browsers send along the cookies of every other server that has run on this host.
_MAX_HEAD_BYTES = 256 << 10
_HANG_UPS = (anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError, OSError)

Listener = MultiListener[SocketStream]


async def listen(only_port: int = 0) -> tuple[Listener, int]:
    """On the usual port if it is free, so that `ssh -L` can be set up beforehand."""
    for port in (only_port,) if only_port else (USUAL_PORT, 0):
        with suppress(OSError):
            listener = await anyio.create_tcp_listener(local_host="127.0.0.1", local_port=port)
            return listener, listener.extra(SocketAttribute.local_port)
    address = f"127.0.0.1:{only_port}" if only_port else "127.0.0.1"
    raise SignInError(f"Cannot listen on {address}, where the browser has to come back to.")


async def serve(listener: Listener, offer: Callable[[str], None]) -> None:
    """Pass each visit to the callback address to `offer`, which may raise Stray. Runs until cancelled."""

    async def visit(stream: SocketStream) -> None:
        with suppress(*_HANG_UPS):
            async with stream:
                head = await BufferedByteReceiveStream(stream).receive_until(b"\r\n\r\n", _MAX_HEAD_BYTES)
                # The right redirect ends the listening, and its page must still go out.
                with anyio.move_on_after(1, shield=True):
                    await stream.send(_page(*_answer(head.decode("latin-1"), offer)))

    await listener.serve(visit)


def _answer(head: str, offer: Callable[[str], None]) -> tuple[HTTPStatus, str]:
    match head.split(" ", 2):
        case ["GET", target, _] if target.partition("?")[0] == CALLBACK_PATH:
            try:
                offer(target)
            except Stray as stray:
                return HTTPStatus.BAD_REQUEST, str(stray)
            return HTTPStatus.OK, "You can close this tab. bosal shows the result in your terminal."
    return HTTPStatus.NOT_FOUND, "Not found."


def _page(status: HTTPStatus, text: str) -> bytes:
    body = f"{text}\n".encode()
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}",
        "content-type: text/plain; charset=utf-8",
        f"content-length: {len(body)}",
        "cache-control: no-store",
        "connection: close",
    )
    return "\r\n".join(head).encode() + b"\r\n\r\n" + body
