"""The supervisor's handling of internet sockets, for a command that has no outside network.

Landlock's rules know ports but not addresses, and are fixed when a command starts. So the command may connect to no
port at all, and the supervisor connects for it, to where bosal says. For that it makes each socket, and keeps a
descriptor until the socket is connected or listens. Like the launcher, it runs in a bare interpreter.

Each socket is tied to the loopback device, and untying it takes a capability that the command does not have. A
datagram can name another device all the same, so those sockets are also shut for sending.
"""

import _socket
import os
import select

_EACCES, _EADDRINUSE, _ENETUNREACH, _EISCONN, _ECONNREFUSED, _EINPROGRESS = 13, 98, 101, 106, 111, 115
_MAPPED = bytes(10) + b"\xff\xff"
PASS = -1
"""In place of an error: the kernel is to carry the call out, under Landlock."""


class Sockets:
    def __init__(self, bosal: str) -> None:
        """`bosal` is the name of its socket, a space, and the command's number. It may be empty."""
        self._name, _, self._command = bosal.partition(" ")
        self._held: dict[str, tuple[_socket.socket, str]] = {}
        self._own: set[int] = set()

    def make(self, family: int, kind: int, protocol: int) -> _socket.socket:
        """Raises OSError."""
        for name, (held, path) in list(self._held.items()):
            if _link(path) != name:  # The command has closed it, and may want its port again.
                held.close()
                del self._held[name]
        if protocol not in (0, _socket.IPPROTO_TCP, _socket.IPPROTO_UDP) or kind & 0xF > _socket.SOCK_DGRAM:
            raise PermissionError(_EACCES, "Only TCP and UDP")
        made = _socket.socket(family, kind, protocol)
        made.setsockopt(_socket.SOL_SOCKET, _socket.SO_BINDTODEVICE, b"lo")
        if made.type == _socket.SOCK_STREAM:  # The supervisor waits for each connection, so give up in seconds.
            made.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_SYNCNT, 1)
        else:
            try:  # noqa: SIM105 - contextlib is slow to load.
                made.shutdown(_socket.SHUT_WR)
            except OSError:  # It reports that there is no connection, and takes effect. Java lists devices with it.
                pass
        return made

    def keep(self, made: _socket.socket, pid: int, descriptor: int) -> None:
        if made.type == _socket.SOCK_STREAM:
            self._held[_link(f"/proc/self/fd/{made.fileno()}")] = made, f"/proc/{pid}/fd/{descriptor}"

    def connect(self, pid: int, descriptor: int, pointer: int, size: int) -> int:
        """Returns the call's error, or 0."""
        path = f"/proc/{pid}/fd/{descriptor}"
        if (name := _link(path)) not in self._held:  # Some programs connect again, to learn how the first went.
            return _EISCONN if os.getxattr(path, "system.sockprotoname").startswith(b"TCP") else PASS
        held = self._held[name][0]
        with open(f"/proc/{pid}/mem", "rb", 0) as memory:
            wanted = os.pread(memory.fileno(), min(size, 28), pointer)
        packed = wanted[4:8] if held.family == _socket.AF_INET else wanted[8:24]
        bare = packed.removeprefix(_MAPPED)
        if not (bare[:1] == b"\x7f" and len(bare) == 4) and bare not in (bytes(4), bytes(16), bytes(15) + b"\1"):
            return _ENETUNREACH
        host, port = _socket.inet_ntop(held.family, packed), int.from_bytes(wanted[2:4])
        if not (given := self._ask(port, 0)):
            return _ECONNREFUSED
        if given != port:
            host = "127.0.0.1" if held.family == _socket.AF_INET else "::ffff:127.0.0.1"
        if (error := held.connect_ex((host, given))) == _EINPROGRESS:
            waiting = select.poll()
            waiting.register(held, select.POLLOUT)
            waiting.poll()
            error = held.getsockopt(_socket.SOL_SOCKET, _socket.SO_ERROR)
        if not error:
            self._held.pop(name)[0].close()
        return error

    def listen(self, pid: int, descriptor: int, backlog: int) -> int:
        """bosal refuses a port that the user has, which the kernel would let both have with SO_REUSEPORT."""
        if (name := _link(f"/proc/{pid}/fd/{descriptor}")) not in self._held:
            return PASS
        held = self._held[name][0]
        port = held.getsockname()[1]
        if not self._ask(port, os.fstat(held.fileno()).st_ino) and port:
            return _EADDRINUSE
        held.listen(min(backlog, 1 << 16))
        self._own.add(held.getsockname()[1])
        self._held.pop(name)[0].close()
        return 0

    def _ask(self, port: int, inode: int) -> int:
        """With an inode, about listening. Returns the port to use, or 0."""
        if not self._name:  # With nobody to ask, the command has only its own servers.
            return port if inode or port in self._own else 0
        line = _socket.socket(_socket.AF_UNIX)
        try:
            line.connect(f"\0{self._name}")
            line.send(f"{self._command} {port} {inode}".encode())
            return int(line.recv(8) or 0)
        except OSError:
            return 0
        finally:
            line.close()


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""
