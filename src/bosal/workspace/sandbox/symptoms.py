"""Telling from a command's output that the sandbox is what stopped it.

Most of these errors also have ordinary causes, so each counts only with evidence: a path that is barred,
a port that is served outside, or a command that failed.
"""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec import Struct

from bosal.workspace.sandbox.layout import Layout

_OFFLINE = re.compile(
    r"(?i)network is unreachable|could(n't| not) resolve (host|proxy)|failure in name resolution|failure resolving"
    r"|name or service not known|nodename nor servname|EAI_AGAIN|ENOTFOUND\b|ENETUNREACH|dial tcp: lookup|dns error"
    r"|failed to lookup address|UnknownHostException|failed to connect to (?!127\.|0\.)\d+\.\d+\.\d+\.\d+"
)
_UNANSWERED = re.compile(r"(?i)connection refused|ECONNREFUSED|(failed to|couldn't|could not|cannot|unable to) connect")
_NO_AGENT = re.compile(r"(?i)gpg failed to sign|your authentication agent|(cannot|can't|unable to) open display")
_READ_ONLY = re.compile(r"(?i)read-only file system|\bEROFS\b")
_REFUSED = re.compile(r"(?i)permission denied|not permitted|EACCES|EPERM|resource busy|EBUSY|cross-device")
_ABSENT = re.compile(r"(?i)no such file|ENOENT|cannot connect")
_WORD = re.compile(r"""[^\s'"`‘’:,()\[\]]+""")
# As in `make 2>&1 | tail`, which ends well whatever make does.
_STATUS_LOST = re.compile(r"2>&1\s*\|")


class Circumstances(Struct, frozen=True):
    layout: Layout
    folder: Path
    mounted: bool
    """Writes are barred by read-only mounts, so "permission denied" has some other cause."""
    ports_outside: Callable[[], Collection[int]]
    resolve: Callable[[Path], Path]


def obstacle(command: str, output: str, failed: bool, within: Circumstances) -> str:
    """The limit that the output points to, or ""."""
    failed = failed or bool(_STATUS_LOST.search(command))
    for line in reversed(output.splitlines()[-200:]):
        if found := _of_files(line[:1000], failed, within):
            return found
    if not failed:
        return ""
    if _NO_AGENT.search(output):
        return "it hides keys, key agents and the display"
    if not within.mounted and "cache folder contains root-owned files" in output:  # npm's guess at any refusal.
        return "it cannot write to npm's cache"
    if within.layout.network:
        return ""
    if _OFFLINE.search(output):
        return "it has no outside network"
    if _UNANSWERED.search(output):
        named = {int(port) for port in re.findall(r"\b\d{2,5}\b", f"{command}\n{output}")}
        if ports := named.intersection(within.ports_outside()):
            return f"the server on port {max(ports)} was started outside it"
    return ""


def _of_files(line: str, failed: bool, within: Circumstances) -> str:
    layout, refused, read_only = within.layout, _REFUSED.search(line), _READ_ONLY.search(line)
    error = read_only or refused or _ABSENT.search(line)
    # A command that ended well may only be showing some source, so the line must end as an error does.
    if not error or not (failed or line.endswith(f": {error[0]}")):
        return ""
    for path in map(within.resolve, _paths(line, within.folder)):
        access = layout.access(path)
        if access == "hide":
            return f"it hides {path}"
        if (refused or read_only) and any(map(path.is_relative_to, layout.guarded)):
            return f"it guards {path}, which can make programs run later"
        if access != "write" and (read_only or (refused and not within.mounted)):
            return f"it cannot write to {path}"
    return "it may write only in the workspace and the temporary folder" if read_only else ""


def _paths(line: str, folder: Path) -> list[Path]:
    # The first word is the program that complains.
    words = [word.rstrip(".") for word in _WORD.findall(line)[1:]]
    return [Path(os.path.normpath(folder / word)) for word in words if "/" in word or word.startswith(".")]
