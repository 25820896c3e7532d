"""The pipes to the editor. Nothing else in the process, and no child, can read or write them."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress

import anyio

from bosal.core.messages import Json
from bosal.net.jsonrpc import Disconnected, framed


class Pipes:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._unsent = bytearray()
        self._writing = anyio.Lock(fast_acquire=True)

    async def chunks(self) -> AsyncIterator[bytes]:
        while True:
            with suppress(OSError):  # A plain file cannot be waited for, and need not be.
                await anyio.wait_readable(self._incoming)
            try:
                chunk = os.read(self._incoming, 1 << 16)
            except BlockingIOError:  # One socket can serve as both pipes.
                continue
            except OSError:
                return
            if not chunk:
                return
            yield chunk

    async def send(self, message: Json) -> None:
        """If it is cancelled halfway, the next one writes the rest first, so that no line is ever cut."""
        self._unsent += framed(message)
        async with self._writing:
            while self._unsent:
                try:
                    del self._unsent[: os.write(self._outgoing, self._unsent)]
                except BlockingIOError:
                    await anyio.wait_writable(self._outgoing)
                except OSError as error:
                    self._unsent.clear()
                    raise Disconnected(f"Cannot write to the editor: {error.strerror}.") from error


@contextmanager
def taken_over() -> Iterator[Pipes]:
    """Meanwhile stdin is empty, and whatever is printed goes to stderr."""
    incoming, outgoing = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    # An editor that has stopped reading must not keep bosal from hearing a signal.
    os.set_blocking(outgoing, os.isatty(outgoing))
    try:
        yield Pipes(incoming, outgoing)
    finally:
        os.set_blocking(outgoing, True)
        os.close(incoming)
        os.close(outgoing)
