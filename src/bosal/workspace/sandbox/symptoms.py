"""Telling from a command's output that the sandbox is what stopped it."""

import os
import re
from pathlib import Path

from bosal.workspace.sandbox.layout import Layout

_OFFLINE = re.compile(
    r"network is unreachable|could(n't| not) resolve (host|proxy)|failure in name resolution|temporary failure resolv"
    r"|name or service not known|nodename nor servname|EAI_AGAIN|ENOTFOUND|ENETUNREACH|dial tcp: lookup|dns error"
    r"|failed to lookup address|UnknownHostException",
    re.IGNORECASE,
)
_UNCALLED = re.compile(
    r"connection refused|ECONNREFUSED|(failed to|couldn't|could not|cannot|unable to) connect", re.IGNORECASE
)
_READ_ONLY = re.compile(r"read-only file system|\bEROFS\b", re.IGNORECASE)
_REFUSED = re.compile(r"permission denied|not permitted|EACCES|EPERM|resource busy|EBUSY|cross-device", re.IGNORECASE)
_ABSENT = re.compile(r"no such file|not found|ENOENT|cannot connect|is a directory", re.IGNORECASE)
_WORD = re.compile(r"""[^\s'"`‘’:,()\[\]]+""")


def obstacle(output: str, layout: Layout, folder: Path, *, failed: bool, namespaces: bool) -> str:
    """The limit that the output points to, or "". Common errors count only if they name a path that is barred."""
    for line in output.splitlines()[-200:]:
        refused = _REFUSED.search(line)
        if refused or _ABSENT.search(line):
            for path in _paths(line[:1000], folder):
                access = layout.access(path)
                if access == "hide" and (failed or refused):
                    return f"it hides {path}"
                if refused and any(map(path.is_relative_to, layout.guarded)):
                    return f"it guards {path}"
                if refused and failed and access != "write" and not namespaces:
                    return f"it cannot write to {path}"
        # A command that succeeded may only be showing a log or some source, so it must end as an error does.
        if (found := _READ_ONLY.search(line)) and (failed or line.endswith(f": {found[0]}")):
            return "it writes only to the workspace and the temporary folder, and not to git's or bosal's settings"
    if failed and not layout.network:
        if _OFFLINE.search(output):
            return "it has no outside network"
        if namespaces and _UNCALLED.search(output):
            return "it reaches only servers that were started inside it"
    return ""


def _paths(line: str, folder: Path) -> list[Path]:
    # The first word is the program that complains.
    words = [word.rstrip(".") for word in _WORD.findall(line)[1:]]
    return [Path(os.path.normpath(folder / word)) for word in words if "/" in word or word.startswith(".")]
