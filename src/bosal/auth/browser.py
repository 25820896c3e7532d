"""The browser's part in a sign-in: opening the link, and the loopback address that the browser comes back to."""

import shutil
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from http import HTTPStatus

import anyio
from anyio.abc import SocketAttribute, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.stapled import MultiListener

from bosal.auth.errors import SignInError
from bosal.auth.oauth import CALLBACK_PATH, Attempt, Stray

WAIT_SECONDS = 15 * 60
USUAL_PORT = 1455
# Browsers send along the cookies of every other server that has run on this host.
_MAX_HEAD_BYTES = 256 << 10
_HANG_UPS = (anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError, OSError)
Listener = MultiListener[SocketStream]


async def await_redirect(
    attempt: Attempt,
    sockets: Listener,
    pasted: Callable[[], Awaitable[str]],
    warn: Callable[[str], None],
) -> dict[str, str]:
    """A browser on another machine cannot come back here, so meanwhile `pasted` is awaited for its last address.

    That raises EOFError if there can be none, and is cancelled if the browser does come back. After a wrong paste,
    `warn` gets the reason and `pasted` is awaited again.
    """
    redirects = []

    def offer(address: str) -> None:
        redirects.append(attempt.redirect(address))
        race.cancel_scope.cancel()

    with anyio.move_on_after(WAIT_SECONDS):
        async with anyio.create_task_group() as race:
            race.start_soon(_serve, sockets, offer)
            with suppress(EOFError):
                while not redirects:
                    try:
                        offer(await pasted())
                    except Stray as stray:
                        warn(str(stray))
                    await anyio.lowlevel.checkpoint()
    if not redirects:
        raise SignInError(f"The browser did not come back within {WAIT_SECONDS // 60} minutes. Try again.")
    return redirects[0]


async def listen(only_port: int = 0) -> tuple[Listener, int]:
    """On the usual port if it is free, so that `ssh -L` can be set up beforehand."""
    for port in (only_port,) if only_port else (USUAL_PORT, 0):
        with suppress(OSError):
            listener = await anyio.create_tcp_listener(local_host="127.0.0.1", local_port=port)
            return listener, listener.extra(SocketAttribute.local_port)
    address = f"127.0.0.1:{only_port}" if only_port else "127.0.0.1"
    raise SignInError(f"Cannot listen on {address}, where the browser has to come back to.")


async def _serve(listener: Listener, offer: Callable[[str], None]) -> None:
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


def open_browser(url: str, environ: Mapping[str, str]) -> bool:
    """Returns whether one was started.

    The standard `webbrowser` falls back to text browsers and shares the terminal with them, which would
    wreck the app's screen.
    """
    program = shutil.which(_opener(environ), path=environ.get("PATH"))
    if not program:
        return False
    quiet = subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            [program, url], stdin=quiet, stdout=quiet, stderr=quiet, env=environ, start_new_session=True
        )
    except OSError:
        return False
    threading.Thread(target=process.wait, daemon=True).start()
    return True


def _opener(environ: Mapping[str, str]) -> str:
    if chosen := environ.get("BROWSER"):
        return chosen
    if environ.get("SSH_CONNECTION"):
        return ""
    if sys.platform == "darwin":
        return "open"
    return "xdg-open" if environ.get("DISPLAY") or environ.get("WAYLAND_DISPLAY") else ""
