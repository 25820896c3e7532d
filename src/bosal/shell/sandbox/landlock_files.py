"""The supervisor's checks on files, which stand in for mounts: Landlock cannot take a right away inside a tree.

Like the launcher, it runs in a bare interpreter. A call that passes is then carried out by the kernel, under Landlock.
"""

import os
from _struct import unpack_from

_EACCES, _EBUSY, _EXDEV, _EROFS = 13, 16, 18, 30
_HERE, _LONGEST_PATH, _MOST_LINKS = -100, 4096, 40
_NO_FOLLOW, _FOLLOW = 0x100, 0x400
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_OWN = (("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd/"))

# The numbers on x86-64 and ARM64, what it does, and its arguments: a folder's or file's (d)escriptor, a (p)ath,
# (f)lags, or where the flags are (s)tored.
_CALLS = {
    "open": (2, None, "open", "pf"),
    "openat": (257, 56, "open", "dpf"),
    "openat2": (437, 437, "open", "dps"),
    "creat": (85, None, "write", "p"),
    "truncate": (76, 45, "change", "p"),
    "chmod": (90, None, "change", "p"),
    "fchmod": (91, 52, "change", "d"),
    "fchmodat": (268, 53, "change", "dp"),
    "fchmodat2": (452, 452, "change", "dp-f"),
    "utimensat": (280, 88, "change", "dp-f"),
    "unlink": (87, None, "remove", "p"),
    "unlinkat": (263, 35, "remove", "dp"),
    "rmdir": (84, None, "remove", "p"),
    "mkdir": (83, None, "make", "p"),
    "mkdirat": (258, 34, "make", "dp"),
    "mknod": (133, None, "make", "p"),
    "mknodat": (259, 33, "make", "dp"),
    "symlink": (88, None, "make", "-p"),
    "symlinkat": (266, 36, "make", "-dp"),
    "link": (86, None, "link", "pp"),
    "linkat": (265, 37, "link", "dpdpf"),
    "rename": (82, None, "rename", "pp"),
    "renameat": (264, 38, "rename", "dpdp"),
    "renameat2": (316, 276, "rename", "dpdp"),
}
CALLS = {
    number: (action, form)
    for on_x86, on_arm, action, form in _CALLS.values()
    if (number := on_x86 if os.uname().machine == "x86_64" else on_arm)
}


class Checks:
    def __init__(self, rules: list[str]) -> None:
        """Each rule is a letter and a path: (W)ritable, (R)ead-only, (H)idden, kept in its (P)lace, or (O)pened."""
        self._areas = {rule[1:].rstrip("/"): rule[0] for rule in rules if rule[0] in "WRH"}
        self._immovable = {rule[1:] for rule in rules if rule[0] == "P"}
        self._opened = [rule[1:] for rule in rules if rule[0] == "O"]

    def end_command(self) -> None:
        """What was opened to the command is read-only to its daemons."""
        self._areas |= dict.fromkeys(self._opened, "R")

    def refusal(self, pid: int, number: int, arguments: tuple[int, ...]) -> int:
        """The error that the call gets, or 0."""
        action, form = CALLS[number]
        try:
            paths, flags = _read(pid, form, arguments)
        except (OSError, OverflowError):  # What cannot be checked does not happen.
            return _EACCES
        if action == "open":
            follows = not flags & (os.O_NOFOLLOW | os.O_EXCL)
            action = "" if flags & os.O_PATH else "write" if flags & WRITING else "read"
            if action == "write" and flags & os.O_TRUNC and not flags & os.O_ACCMODE:
                action = "change"
        else:
            follows = bool(flags & _FOLLOW) if action == "link" else action in ("write", "change")
            follows = follows and not flags & _NO_FOLLOW
        try:
            found = [_resolve(paths[0], follows), *(_resolve(path, False) for path in paths[1:])]
        except (FileNotFoundError, NotADirectoryError):  # The kernel will find the same.
            return 0
        except OSError as error:
            return error.errno or _EACCES
        return self._judge(action, *found) if action else 0

    def _judge(self, action: str, path: str, second: str = "") -> int:
        area = self._area(path)
        if action == "read":
            return _EACCES if area == "H" and os.path.exists(path) and not os.path.isdir(path) else 0
        if action == "change":  # Landlock has no say in these, so they are checked everywhere.
            return _EROFS if area != "W" and not path.startswith(("/proc/", "/dev/")) and os.path.lexists(path) else 0
        if action == "link":
            return _EXDEV if area in ("R", "H") else self._judge("make", second)
        if area in ("R", "H"):
            error = _EACCES if area == "H" else _EROFS
        elif path in self._immovable and (action != "write" or not os.path.lexists(path)):
            error = _EBUSY if os.path.lexists(path) else _EROFS
        else:
            return self._judge("replace", second) if second else 0
        # Programs count on "it exists" from mkdir, and on "there is none" from unlink.
        fails_anyway = os.path.lexists(path) if action == "make" else not os.path.lexists(path)
        return 0 if fails_anyway and action not in ("write", "replace") else error

    def _area(self, path: str) -> str | None:
        while path and path not in self._areas:
            path = path.rpartition("/")[0]
        return self._areas.get(path)


def _read(pid: int, form: str, arguments: tuple[int, ...]) -> tuple[list[str], int]:
    """The call's paths, spelled so that they lead to the same places from here, and its flags."""
    paths, flags, process = [], 0, f"/proc/{pid}/"
    memory = os.open(f"{process}mem", os.O_RDONLY)
    try:
        start = "cwd"
        for kind, value in zip(form, arguments):  # noqa: B905 - there are always six.
            if kind == "d":
                start = "cwd" if value & 0xFFFFFFFF == _HERE & 0xFFFFFFFF else f"fd/{value & 0xFFFFFFFF}"
            elif kind == "p":
                text = os.fsdecode(os.pread(memory, _LONGEST_PATH, value).partition(b"\0")[0]) if value else ""
                paths.append(_from_here(text, process, start))
            elif kind != "-":
                flags = value if kind == "f" else unpack_from("Q", os.pread(memory, 8, value))[0]
    finally:
        os.close(memory)
    return paths or [process + start], flags


def _from_here(path: str, process: str, start: str) -> str:
    if not path.startswith("/"):
        return f"{process}{start}/{path}"
    for own, within in _OWN:
        if path.startswith(own):
            return process + within + path[len(own) :]
    return path


def _resolve(path: str, follows: bool) -> str:
    """The real path, whether or not its last part exists."""
    for _ in range(_MOST_LINKS):
        folder, _slash, name = path.rstrip("/").rpartition("/")
        if name in ("", ".", ".."):
            return _real(path)
        path = f"{_real(folder or '/').rstrip('/')}/{name}"
        try:
            target = os.readlink(path) if follows else ""
        except OSError:
            break
        if not target or target.startswith("/proc/self/"):  # As from /dev/stdout. It is open already.
            break
        path = os.path.join(os.path.dirname(path), target)
    return path


def _real(path: str) -> str:
    opened = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{opened}")
    finally:
        os.close(opened)
