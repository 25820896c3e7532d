"""Confines its own process with Landlock and seccomp, and then becomes the command.

It is run by a bare interpreter, before every command, so it imports as little as it can.
Arguments: Landlock's ABI version, `network` or `offline`, rules such as `r/usr` and `w/tmp`, `--`, the command.

Landlock's network rules know ports but not addresses, so they cannot allow loopback alone. Instead, seccomp
hands each request for an internet socket to an attendant, which answers with one that is tied to the loopback
device. Untying it takes a capability that the command does not have. A datagram can name another device all
the same, so those sockets are also shut for sending.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import os
import select
import sys
from _struct import pack, unpack_from

# The audit architecture, and the numbers of socket and seccomp.
MACHINES = {"x86_64": (0xC000003E, 41, 317), "aarch64": (0xC00000B7, 198, 277)}
CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _IO_URING_SETUP = 444, 445, 446, 425
SCOPES_ABI, SOCKET_FILES_ABI = 6, 9

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _MAKE_CHAR, _MAKE_BLOCK = 1, 2, 4, 8, 1 << 6, 1 << 11
_TRUNCATE, _CONNECT = 1 << 14, 1 << 16
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT
_WRITE = ((1 << 15) - 1) & ~(_MAKE_CHAR | _MAKE_BLOCK)
_RIGHTS = {"l": _READ_DIR, "r": _EXECUTE | _READ_FILE, "w": _WRITE, "s": _WRITE | _CONNECT}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _NOTIFY, _REFUSE, _UNKNOWN = 0x7FFF0000, 0x7FC00000, 0x50000 | 13, 0x50000 | 38
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char] | None) -> int:
    result: int = getattr(libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _restrict_files(abi: int, rules: list[str]) -> None:
    handled = ((1 << 14) - 1) | (_TRUNCATE if abi >= 3 else 0) | (_CONNECT if abi >= SOCKET_FILES_ABI else 0)
    abstract_sockets_and_signals = 3 if abi >= SCOPES_ABI else 0
    ruleset = call("syscall", CREATE_RULESET, pack("QQQ", handled, 0, abstract_sockets_and_signals), 24, 0)
    for rule in rules:
        try:
            target = os.open(rule[1:], os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        is_folder = os.fstat(target).st_mode & 0o170000 == 0o040000
        rights = _RIGHTS[rule[0]] & handled & (-1 if is_folder else _FOR_FILES)
        call("syscall", _ADD_RULE, ruleset, 1, pack("=Qi", rights, target), 0)
        os.close(target)
    call("syscall", _RESTRICT_SELF, ruleset, 0)


def _drop_capabilities() -> None:
    """Root keeps only its say over who owns and may open a file, which Landlock still bounds."""
    kept = 0b1011 if os.geteuid() == 0 else 0
    header, held = pack("Ii", 0x20080522, 0), ctypes.create_string_buffer(24)
    call("capget", header, held)
    kept &= unpack_from("II", held)[1]
    call("capset", header, pack("6I", kept, kept, 0, 0, 0, 0))


def _restrict_sockets(abi: int, offline: bool) -> int:
    """Returns the descriptor on which requests for internet sockets arrive."""
    architecture, socket, seccomp = MACHINES[os.uname().machine]
    internet = _NOTIFY if offline else _ALLOW
    families = {_socket.AF_INET: internet, _socket.AF_INET6: internet, _socket.AF_NETLINK: _ALLOW}
    families[_socket.AF_UNIX] = _ALLOW if abi >= SOCKET_FILES_ABI else _REFUSE
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, _UNKNOWN), (_LOAD, 0, 0, 0)]
    # The x32 calls and io_uring are other ways to a socket.
    program += [(_IF_AT_LEAST, 1, 0, 1 << 30), (_IF_EQUAL, 0, 1, _IO_URING_SETUP), (_RETURN, 0, 0, _UNKNOWN)]
    program += [(_IF_EQUAL, 1, 0, socket), (_RETURN, 0, 0, _ALLOW), (_LOAD, 0, 0, 16)]
    for family, verdict in families.items():
        program += [(_IF_EQUAL, 0, 1, family), (_RETURN, 0, 0, verdict)]
    program.append((_RETURN, 0, 0, _REFUSE))
    code = ctypes.create_string_buffer(b"".join(pack("HBBI", *step) for step in program))
    with_listener = 8 if offline else 0
    return call("syscall", seccomp, 1, with_listener, pack("HP", len(program), ctypes.addressof(code)))


def _start_attendant() -> _socket.socket:
    """It is forked before the restrictions, and leaves the command's family and session so as not to count as a job."""
    ours, theirs = _socket.socketpair()
    if os.fork():
        theirs.close()
        return ours
    try:
        os.setsid()
        if not os.fork():
            os.closerange(0, theirs.fileno())
            os.closerange(theirs.fileno() + 1, 1024)
            _attend(unpack_from("i", theirs.recvmsg(1, _socket.CMSG_SPACE(4))[1][0][2])[0])
    finally:
        os._exit(0)


def _attend(listener: int) -> None:
    """Lasts until the command and all that it started have ended."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        request = ctypes.create_string_buffer(80)
        try:
            call("ioctl", listener, _RECEIVE, request)
            call("ioctl", listener, _SEND, _answer(listener, request.raw))
        except OSError:  # The caller was interrupted or killed.
            continue


def _answer(listener: int, request: bytes) -> bytes:
    (ticket,), (family, kind, protocol) = unpack_from("Q", request), unpack_from("i4xi4xi", request, 32)
    stream = kind & 0xF == _socket.SOCK_STREAM
    try:
        if protocol not in (0, _socket.IPPROTO_TCP, _socket.IPPROTO_UDP) or kind & 0xF > _socket.SOCK_DGRAM:
            raise PermissionError(13, "Only TCP and UDP")
        made = call("socket", family, kind, protocol)
        try:
            call("setsockopt", made, _socket.SOL_SOCKET, _socket.SO_BINDTODEVICE, b"lo", 2)
            if stream:  # Packets for elsewhere just vanish, so give up in seconds.
                call("setsockopt", made, _socket.IPPROTO_TCP, _socket.TCP_SYNCNT, pack("i", 1), 4)
            else:  # It reports that there is no connection, and takes effect. Java needs the socket to list devices.
                libc.shutdown(made, _socket.SHUT_WR)
            given = call("ioctl", listener, _ADD_DESCRIPTOR, pack("Q4I", ticket, 0, made, 0, kind & os.O_CLOEXEC))
        finally:
            os.close(made)
    except OSError as error:
        return pack("QqiI", ticket, 0, -(error.errno or 1), 0)
    return pack("QqiI", ticket, given, 0, 0)


def main(arguments: list[str]) -> None:
    abi, offline, end = int(arguments[0]), arguments[1] == "offline", arguments.index("--")
    _drop_capabilities()
    attendant = _start_attendant() if offline else None
    no_new_privileges = 38
    call("prctl", no_new_privileges, 1, 0, 0, 0)
    _restrict_files(abi, arguments[2:end])
    listener = _restrict_sockets(abi, offline)
    if attendant:
        attendant.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, pack("i", listener))])
        os.wait()  # For the attendant's short-lived parent.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        _signal.signal(number, _signal.SIG_DFL)
    os.execv(arguments[end + 1], arguments[end + 1 :])


if __name__ == "__main__":
    main(sys.argv[1:])
