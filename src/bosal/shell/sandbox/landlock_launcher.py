"""Starts a command under Landlock and seccomp, with a supervisor that answers for what Landlock cannot.

It is run by a bare interpreter, before every command, so it imports as little as it can.
Arguments: Landlock's ABI version, `network` or else where to ask bosal about a port, `reads` or `writes` for the opens
to check, rules such as `r/usr` for Landlock and `R/project/.claude` for the supervisor, `--`, the command.
With none, it waits for them on its input, which is a socket.

The supervisor reads paths from the memory of the caller, which Yama allows only to an ancestor. So it is the command's
parent, and adopts its orphans. It outlives the command for their sake, and the launcher ends in the command's place.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import marshal
import os
import select
import sys
from _struct import pack, unpack_from

from bosal.shell.sandbox.landlock_files import CALLS, WRITING, Checks
from bosal.shell.sandbox.landlock_sockets import PASS, Sockets

# The audit architecture, and the numbers of seccomp, socket, connect, listen, sendto, sendmsg and sendmmsg.
MACHINES = {
    "x86_64": (0xC000003E, 317, 41, 42, 50, 44, 46, 307),
    "aarch64": (0xC00000B7, 277, 198, 203, 201, 206, 211, 269),
}
CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _IO_URING_SETUP = 444, 445, 446, 425
PORTS_ABI, SCOPES_ABI, SOCKET_FILES_ABI = 4, 6, 9

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _MAKE_CHAR, _MAKE_BLOCK = 1, 2, 4, 8, 1 << 6, 1 << 11
_TRUNCATE, _CONNECT = 1 << 14, 1 << 16
_CONNECT_TCP, _FAST_OPEN = 2, 0x20000000
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT
_WRITE = ((1 << 15) - 1) & ~(_MAKE_CHAR | _MAKE_BLOCK)
_RIGHTS = {"l": _READ_DIR, "r": _EXECUTE | _READ_FILE, "w": _WRITE, "s": _WRITE | _CONNECT}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _REFUSE, _UNKNOWN = 0x7FFF0000, 0x7FC00000, 0x50000 | 13, 0x50000 | 38
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_NEW_LISTENER, _WAIT_KILLABLE, _CONTINUE, _SYNC_WAKE_UP = 8, 32, 1, 1
_NO_NEW_PRIVILEGES, _ADOPT_ORPHANS = 38, 36
_INVALID = 22

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char] | None) -> int:
    result: int = getattr(libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _restrict(abi: int, offline: bool, rules: list[str]) -> None:
    handled = ((1 << 14) - 1) | (_TRUNCATE if abi >= 3 else 0) | (_CONNECT if abi >= SOCKET_FILES_ABI else 0)
    abstract_sockets_and_signals = 3 if abi >= SCOPES_ABI else 0
    ports = _CONNECT_TCP if offline and abi >= PORTS_ABI else 0
    ruleset = call("syscall", CREATE_RULESET, pack("QQQ", handled, ports, abstract_sockets_and_signals), 24, 0)
    for rule in (rule for rule in rules if rule[0] in _RIGHTS):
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


def _restrict_calls(abi: int, offline: bool, reads: bool) -> int:
    """Returns the descriptor on which the calls for the supervisor arrive."""
    architecture, seccomp, socket, connect, listen, *sends = MACHINES[os.uname().machine]
    internet = _NOTIFY if offline else _ALLOW
    families = {_socket.AF_INET: internet, _socket.AF_INET6: internet, _socket.AF_NETLINK: _ALLOW}
    families[_socket.AF_UNIX] = _ALLOW if abi >= SOCKET_FILES_ABI else _REFUSE
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, _UNKNOWN), (_LOAD, 0, 0, 0)]
    # The x32 calls and io_uring are other ways to a socket.
    program += [(_IF_AT_LEAST, 1, 0, 1 << 30), (_IF_EQUAL, 0, 1, _IO_URING_SETUP), (_RETURN, 0, 0, _UNKNOWN)]
    for number, (action, form) in CALLS.items():
        steps = [(_RETURN, 0, 0, _NOTIFY)]
        if action == "open" and "f" in form and not reads:
            flags = (_LOAD, 0, 0, 16 + 8 * form.index("f"))
            steps = [flags, (_IF_ANY_BIT, 1, 0, WRITING), (_RETURN, 0, 0, _ALLOW), *steps]
        program += [(_IF_EQUAL, 0, len(steps), number), *steps]
    if offline:
        for number in (connect, listen):
            program += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _NOTIFY)]
        for number, place in zip(sends, (3, 2, 3), strict=True):  # With this flag, a send connects.
            program += [(_IF_EQUAL, 0, 4, number), (_LOAD, 0, 0, 16 + 8 * place), (_IF_ANY_BIT, 0, 1, _FAST_OPEN)]
            program += [(_RETURN, 0, 0, _REFUSE), (_RETURN, 0, 0, _ALLOW)]
    program += [(_IF_EQUAL, 1, 0, socket), (_RETURN, 0, 0, _ALLOW), (_LOAD, 0, 0, 16)]
    for family, verdict in families.items():
        program += [(_IF_EQUAL, 0, 1, family), (_RETURN, 0, 0, verdict)]
    program.append((_RETURN, 0, 0, _REFUSE))
    code = ctypes.create_string_buffer(b"".join(pack("HBBI", *step) for step in program))
    options = _NEW_LISTENER | _WAIT_KILLABLE
    return call("syscall", seccomp, 1, options, pack("HP", len(program), ctypes.addressof(code)))


def _become_command(arguments: list[str], supervisor: _socket.socket) -> None:
    abi, offline, end = int(arguments[0]), arguments[1] != "network", arguments.index("--")
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _restrict(abi, offline, arguments[3:end])
    listener = _restrict_calls(abi, offline, arguments[2] == "reads")
    supervisor.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, pack("i", listener))])
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        _signal.signal(number, _signal.SIG_DFL)
    os.execv(arguments[end + 1], arguments[end + 1 :])


def _become_supervisor(arguments: list[str], launcher: int) -> None:
    call("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)
    ours, theirs = _socket.socketpair()
    if not (command := os.fork()):
        _become_command(arguments, theirs)
    try:
        os.setsid()  # So as not to count as a job.
        theirs.close()
        listener = unpack_from("i", ours.recvmsg(1, _socket.CMSG_SPACE(4))[1][0][2])[0]
        for each in {*map(int, os.listdir("/proc/self/fd"))} - {listener, launcher}:
            libc.close(each)
        _supervise(listener, Checks(arguments[3 : arguments.index("--")]), Sockets(arguments[1]), command, launcher)
    finally:
        os._exit(0)


def _supervise(listener: int, checks: Checks, sockets: Sockets, command: int, launcher: int) -> None:
    """Lasts until the command and all that it started have ended."""
    libc.ioctl(listener, ctypes.c_ulong(_SET_FLAGS), ctypes.c_ulong(_SYNC_WAKE_UP))  # Quicker, from Linux 6.6.
    endings, on_ending = os.pipe2(os.O_NONBLOCK)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.set_wakeup_fd(on_ending, warn_on_full_buffer=False)
    os.write(on_ending, b".")  # It may have ended already.
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    waiting.register(endings, select.POLLIN)
    while True:
        for source, events in waiting.poll():
            if source == endings:
                os.read(endings, 4096)
                _reap(command, launcher, checks)
            elif events & select.POLLIN:
                _serve(listener, checks, sockets)
            else:
                waiting.unregister(listener)


def _reap(command: int, launcher: int, checks: Checks) -> None:
    """Raises ChildProcessError once no child is left."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == command:
            checks.end_command()
            libc.write(launcher, pack("i", ended[1]), 4)  # The launcher may have been killed, which is no fault.


def _serve(listener: int, checks: Checks, sockets: Sockets) -> None:
    request = ctypes.create_string_buffer(80)
    if libc.ioctl(listener, ctypes.c_ulong(_RECEIVE), request):  # The caller was interrupted or killed.
        return
    ticket, pid, number, *arguments = unpack_from("QI4xi12x6Q", request)
    socket, connect = MACHINES[os.uname().machine][2:4]
    first, second, third = (each & 0xFFFFFFFF for each in arguments[:3])
    result = error = 0
    try:
        if number in CALLS:
            error = checks.refusal(pid, number, tuple(arguments)) or PASS
        elif number == socket:
            made = sockets.make(first, second, third)
            order = pack("Q4I", ticket, 0, made.fileno(), 0, second & os.O_CLOEXEC)
            sockets.keep(made, pid, result := call("ioctl", listener, _ADD_DESCRIPTOR, order))
        elif number == connect:
            error = sockets.connect(pid, first, arguments[1], third)
        else:
            error = sockets.listen(pid, first, second)
    except (OSError, ValueError, OverflowError) as failure:
        error = getattr(failure, "errno", 0) or _INVALID
    answer = pack("QqiI", ticket, 0, 0, _CONTINUE) if error == PASS else pack("QqiI", ticket, result, -error, 0)
    libc.ioctl(listener, ctypes.c_ulong(_SEND), answer)


def _await_command() -> list[str]:
    """Leaves this process as if it had been started for the command, and returns the arguments."""
    bosal = _socket.socket(fileno=0)
    if not (given := bosal.recvmsg(1, _socket.CMSG_SPACE(12))[1]):
        os._exit(0)
    arguments, environ, folder, number = marshal.loads(b"".join(iter(lambda: bosal.recv(1 << 16), b"")))
    bosal.detach()
    stdin, output, report = received = unpack_from("3i", given[0][2])
    for source, target in ((stdin, 0), (output, 1), (output, 2), (report, number)):
        os.dup2(source, target)
    for each in received:
        os.close(each)
    os.chdir(folder)
    os.environb.clear()
    os.environb.update(environ)
    return [*map(os.fsdecode, arguments)]


def main(arguments: list[str]) -> None:
    _drop_capabilities()
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    hearing, telling = os.pipe()
    if not os.fork():
        _become_supervisor(arguments, telling)
    os.close(telling)
    said = os.read(hearing, 4)
    status = os.waitstatus_to_exitcode(unpack_from("i", said)[0]) if said else 1
    os._exit(status if status >= 0 else 128 - status)  # As a shell reports a signal, and bubblewrap.


if __name__ == "__main__":
    main(sys.argv[1:] or _await_command())
