"""Telling from a command's output that the sandbox is what stopped it.

Most of these errors also have ordinary causes, so each counts only with evidence: a path that is barred,
or a command that failed.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from bosal.shell.sandbox.mechanism import Layout

_OFFLINE = re.compile(
    r"(?i)network is unreachable|could(n't| not) resolve (host|proxy)|failure in name resolution|failure resolving"
    r"|name or service not known|nodename nor servname|EAI_AGAIN|ENOTFOUND\b|ENETUNREACH|dial tcp: lookup|dns error"
    r"|failed to lookup address|UnknownHostException|failed to connect to (?!127\.|0\.)\d+\.\d+\.\d+\.\d+"
)
_NO_AGENT = re.compile(r"(?i)gpg failed to sign|your authentication agent|(cannot|can't|unable to) open display")
_READ_ONLY = re.compile(r"(?i)read-only file system|\bEROFS\b")
_REFUSED = re.compile(r"(?i)permission denied|not permitted|EACCES|EPERM|cross-device")
_BUSY = re.compile(r"(?i)(device or )?resource busy|EBUSY")
_ABSENT = re.compile(r"(?i)no such file|ENOENT|cannot connect")
_WORD = re.compile(r"""[^\s'"`‘’:,;()\[\]\0]+""")
_GIT_HELD_BACK = re.compile(r"^git: nothing was changed, since (.+) is read-only here\.$", re.MULTILINE)
# From a git that was not found through PATH. It carries on, and a later `commit -a` would record what it left.
_GIT_LEFT_A_FILE = re.compile(r"(error|warning): (unable to (unlink|rmdir|create (file|symlink))|cannot create dir)")
_MENDING = ". Git left it as it was, so check `git status` before any commit"
# As in `make 2>&1 | tail`, which ends well whatever make does.
_STATUS_LOST = re.compile(r"2>&1\s*\|")


class Circumstances(Struct, frozen=True):
    layout: Layout
    folder: Path
    mounted: bool
    """Writes are barred by read-only mounts, so "permission denied" has some other cause."""
    resolve: Callable[[Path], Path]


def obstacle(command: str, output: str, failed: bool, within: Circumstances) -> str:
    """The limit that the output points to, or ""."""
    if held_back := _GIT_HELD_BACK.search(output):
        return _kept([Path(held_back[1])], within.layout) or f"it keeps {held_back[1]} read-only"
    failed = failed or bool(_STATUS_LOST.search(command))
    for line in reversed(output.splitlines()[-200:]):
        if found := _of_files(command[:1000], line[:1000], failed, within):
            return found
    if not failed:
        return ""
    if _NO_AGENT.search(output):
        return "it hides keys, key agents and the display"
    if _OFFLINE.search(output) and not within.layout.network:
        return "it reaches other hosts only through the proxy in HTTPS_PROXY"
    return ""


def _of_files(command: str, line: str, failed: bool, within: Circumstances) -> str:
    if not failed and ": " not in line:  # Most lines of most commands, and much quicker than the patterns.
        return ""
    layout, busy, read_only = within.layout, _BUSY.search(line), _READ_ONLY.search(line)
    refused = busy or _REFUSED.search(line)
    error = read_only or refused or _ABSENT.search(line)
    # A command that ended well may only be showing some source, so the line must end as an error does.
    if not error or not (failed or line.endswith(f": {error[0]}")):
        return ""
    words = _words(line)
    named = [word for word in words if "/" in word or word.startswith(".")]
    paths = _paths(named, [within.folder], within)
    if hidden := [path for path in paths if layout.access(path) == "hide"]:
        return f"it hides {hidden[0]}"
    # `sed -i` names only its temporary file, when it cannot put that in a guarded one's place.
    suspects = [*_WORD.findall(line), *words, *_words(command)] if busy or read_only else words
    if (refused or read_only) and (kept := _kept(_paths(suspects, _folders(within), within), layout)):
        return kept + (_MENDING if _GIT_LEFT_A_FILE.match(line) else "")
    if (busy or read_only) and (kept := _kept(_inside(_paths(words, [within.folder], within), layout), layout)):
        return kept
    for path in paths:
        if layout.access(path) != "write" and (read_only or (refused and not within.mounted)):
            return f"it cannot write to {path}"
    if read_only and layout.access(within.folder) != "write":
        return f"it cannot write to {within.folder}"
    return "it may write only in the workspace and the temporary folder" if read_only else ""


def _folders(within: Circumstances) -> list[Path]:
    """Git names paths from the top of the repository, wherever it is run."""
    return [within.folder, *(each for each in within.folder.parents if within.layout.access(each / ".git") == "write")]


def _inside(folders: list[Path], layout: Layout) -> list[Path]:
    """What is protected in these, and so keeps them from being moved or removed."""
    ordinary = [each for each in folders if each not in layout.areas and layout.access(each) == "write"]
    protected = (*layout.guarded, *layout.frozen, *layout.having("deny"))
    return [path for folder in ordinary for path in protected if path.is_relative_to(folder)]


def _kept(paths: list[Path], layout: Layout) -> str:
    """Why the first protected one is so."""
    denied, frozen = {*layout.having("deny")}, {*layout.frozen}
    for path in paths:
        for each in (path, *path.parents):
            if each in denied:
                return f"it lets nothing read or change {each}, since {layout.reasons[each]}"
            if each in frozen:
                return f"it keeps {each} read-only, since {layout.reasons[each]}"
            if each in layout.guarded:
                return f"it guards {path}, which can make programs run later"
    return ""


def _words(line: str) -> list[str]:
    """Without the first, which is the program."""
    return [word.rstrip(".") for word in _WORD.findall(line)[1:]]


def _paths(words: list[str], folders: list[Path], within: Circumstances) -> list[Path]:
    return [within.resolve(Path(os.path.normpath(folder / word))) for folder in folders for word in words]
