"""Ports on loopback: the sandbox's servers are offered to the user, and the user's to the sandbox, behind a question.

Under bubblewrap the sandbox has a loopback of its own, so bosal listens on each side for the other. Under Landlock
there is only one, and each command's supervisor asks bosal where a connection should go.
"""

import asyncio
import os
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, aclosing, suppress
from functools import partial

import anyio
from anyio.abc import TaskGroup

from bosal.net.tunnel import Stream, relay

NewSocket = Callable[[int, int, int], socket.socket]
"""Makes one on some network, from its family, type and protocol."""
Handler = Callable[[socket.socket], Awaitable[None]]

_LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_MOST_CONNECTIONS = 256
# From sock_diag(7). /proc/net/tcp has the same facts, but takes milliseconds to read.
_NETLINK, _DIAGNOSIS, _BY_FAMILY, _DUMP, _LISTENING = 16, 4, 20, 0x301, 1 << 10


def listeners(new_socket: NewSocket = socket.socket) -> dict[int, set[int]]:
    """The inodes of the sockets that listen on each TCP port. Empty where the system cannot tell."""
    found: dict[int, set[int]] = {}
    with suppress(OSError), new_socket(_NETLINK, socket.SOCK_RAW, _DIAGNOSIS) as kernel:
        for family in _LOOPBACKS:
            kernel.send(struct.pack("IHH8xBB2xI48x", 72, _BY_FAMILY, _DUMP, family, socket.IPPROTO_TCP, _LISTENING))
            data = kernel.recv(1 << 16)
            while (header := struct.unpack_from("IH", data))[1] == _BY_FAMILY:
                found.setdefault(int.from_bytes(data[20:22]), set()).add(struct.unpack_from("I", data, 84)[0])
                data = data[header[0] :] or kernel.recv(1 << 16)
    return found


class Acceptor:
    """Runs a task for each connection to the sockets that it is given."""

    def __init__(self, tasks: TaskGroup, warn: Callable[[str], None]) -> None:
        self._tasks, self._warn = tasks, warn
        self._open = 0

    def listen(self, server: socket.socket, address: object, handle: Handler, closing: ExitStack) -> None:
        """Until `closing` is closed. Raises OSError."""
        closing.enter_context(server)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind(address)  # type: ignore[arg-type]
        server.listen(socket.SOMAXCONN)
        server.setblocking(False)
        # anyio would let go of the descriptor only after the close, when its number may be another waiter's.
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(server, ready.set)
        closing.callback(ready.set)
        closing.callback(loop.remove_reader, server)
        self._tasks.start_soon(self._accept, server, ready, handle)

    async def _accept(self, server: socket.socket, ready: asyncio.Event, handle: Handler) -> None:
        while server.fileno() >= 0:
            try:
                await ready.wait()
                ready.clear()
                connection = server.accept()[0]
            except BlockingIOError:
                continue
            except OSError:  # It may be out of descriptors for a while.
                await anyio.sleep(0.05)
                continue
            if self._open < _MOST_CONNECTIONS:
                self._open += 1
                self._tasks.start_soon(self._serve, connection, handle)
            else:
                connection.close()

    async def _serve(self, connection: socket.socket, handle: Handler) -> None:
        try:
            with suppress(OSError):
                if connection.family in _LOOPBACKS:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await handle(connection)
        except Exception as error:  # A fault in one connection must not cost the user the session.
            self._warn(f"A connection failed inside bosal: {error!r}.")
        finally:
            self._open -= 1
            connection.close()


class Ports:
    """Where nothing stands between the sandbox and the user's loopback, as under Seatbelt."""

    new_socket: NewSocket = socket.socket
    """On the sandbox's network."""
    supervisors = ""
    """The name at which Landlock's supervisors reach bosal."""
    offers = True
    """Whether a port of the sandbox's own network is forwarded to the user's."""

    def __init__(self, acceptor: Acceptor, to_user: Callable[[int, int, socket.socket], Awaitable[None]]) -> None:
        """`to_user` takes a command's number or else 0, a port of the user's, and a connection that is meant for it."""
        self.served: set[int] = set()
        """The sandbox listens on these, and the user can reach them."""
        self.clashes: set[int] = set()
        """The sandbox listens on these, but the user would reach something else."""
        self.users: set[int] = set()
        self.reserved: set[int] = set()
        """The user's, even while nothing listens there. A command that took one would be sent a credential."""
        self.proxy = 0
        self._acceptor, self._to_user = acceptor, to_user
        self._closing = ExitStack()

    def open(self, proxy: Handler) -> None:
        server = self.new_socket(socket.AF_INET, socket.SOCK_STREAM, 0)
        self._acceptor.listen(server, ("127.0.0.1", 0), proxy, self._closing)
        self.proxy = server.getsockname()[1]

    def refresh(self) -> None:
        """Catch up with what listens now."""

    def close(self) -> None:
        self._closing.close()


class SeparatePorts(Ports):
    """A port of the user's is taken inside too, so a server that wants it fails as it would outside."""

    def open(self, proxy: Handler) -> None:
        super().open(proxy)
        self._inside: dict[int, ExitStack] = {}
        self._outside: dict[int, ExitStack] = {}

    def refresh(self) -> None:
        own = listeners(self.new_socket).keys() - self._inside.keys() - {self.proxy}
        self.users = listeners().keys() - self._outside.keys() | self.reserved
        offered = own if self.offers else set()
        for held, wanted in ((self._inside, self.users), (self._outside, offered)):
            for port in held.keys() - wanted:
                held.pop(port).close()
        for port in self.users - own - self._inside.keys() - {self.proxy}:
            self._hold(self._inside, self.new_socket, port, partial(self._to_user, 0, port))
        for port in offered - self.users - self._outside.keys():
            self._hold(self._outside, socket.socket, port, partial(self._to_sandbox, port))
        self.served, self.clashes = {*self._outside}, offered - self._outside.keys()

    def _hold(self, held: dict[int, ExitStack], new_socket: NewSocket, port: int, handle: Handler) -> None:
        with ExitStack() as closing:
            for family, address in _LOOPBACKS.items():
                try:
                    self._acceptor.listen(new_socket(family, socket.SOCK_STREAM, 0), (address, port), handle, closing)
                except OSError:
                    if family == socket.AF_INET:  # Not every machine has IPv6.
                        return
            held[port] = closing.pop_all()

    async def _to_sandbox(self, port: int, connection: socket.socket) -> None:
        for family, address in _LOOPBACKS.items():
            with self.new_socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as inner:
                inner.setblocking(False)
                try:
                    await asyncio.get_running_loop().sock_connect(inner, (address, port))
                except ConnectionRefusedError:
                    continue
                async with (
                    aclosing(await Stream.accepted(inner)) as server,
                    aclosing(await Stream.accepted(connection)) as client,
                ):
                    await relay(client, server)
                return

    def close(self) -> None:
        for each in (*self._inside.values(), *self._outside.values()):
            each.close()
        super().close()


class SharedPorts(Ports):
    """The supervisors' side of this is in `landlock_sockets.py`."""

    def open(self, proxy: Handler) -> None:
        super().open(proxy)
        self._own: set[int] = set()
        """The inodes of the sandbox's listening sockets."""
        self._detours: dict[int, ExitStack] = {}
        self.supervisors = f"bosal-{os.urandom(8).hex()}"
        self._acceptor.listen(socket.socket(socket.AF_UNIX), f"\0{self.supervisors}", self._answer, self._closing)

    def refresh(self) -> None:
        found = listeners()
        self.served = {port for port, inodes in found.items() if inodes & self._own}
        self.users = {port for port, inodes in found.items() if inodes - self._own} - {self.proxy} | self.reserved
        self.served, self.clashes = self.served - self.users, self.served & self.users

    async def _answer(self, connection: socket.socket) -> None:
        """With the port to use, or 0 to refuse."""
        user = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
        connection.setblocking(False)
        if user == os.geteuid() and (said := await asyncio.get_running_loop().sock_recv(connection, 64)):
            command, port, inode = map(int, said.split())
            self._own |= {inode} - {0}
            self.refresh()
            if port in self.users:
                port = 0 if inode else self._detour(command, port)
            elif not (inode or port in self.served or port == self.proxy):
                port = 0
            connection.send(b"%d" % port)

    def _detour(self, command: int, port: int) -> int:
        """A port for just this connection, since anyone on the machine could call it."""

        async def handle(connection: socket.socket) -> None:
            if closing := self._detours.pop(detour, None):
                closing.close()
                await self._to_user(command, port, connection)

        closing, server = ExitStack(), socket.socket()
        self._acceptor.listen(server, ("127.0.0.1", 0), handle, closing)
        self._detours[detour := server.getsockname()[1]] = closing
        return int(detour)

    def close(self) -> None:
        for each in self._detours.values():
            each.close()
        super().close()
