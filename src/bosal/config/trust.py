"""What a project's own settings may do before the user has accepted them.

A fresh clone must not be able to run code, redirect a key, widen what runs unasked, or raise a limit. Trust is
kept outside the project, as a digest of each thing that needs it, so it lapses when any of them changes.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from bosal.config.mcp import SERVERS
from bosal.config.paths import Home
from bosal.config.schema import Key
from bosal.config.vendors import MANAGED
from bosal.core.errors import BosalError
from bosal.core.messages import Mode

SCRIPT: Key = ("hook script",)
_HARMLESS = {"model", "effort", "ask", "deny", "context_window", "append_system_prompt"}
_STRICTEST_FIRST = ("plan", "ask", "auto", "full")

Reply = Literal["accepted", "declined"]


class Request(Struct, frozen=True):
    """One thing that a project asks for: a setting, one allow rule, a file's hooks, a script or a server."""

    file: Path
    key: Key
    value: Any

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([str(self.file), self.key, self.value], sort_keys=True).encode()).hexdigest()


def needs_trust(key: Key, value: Any, usual_mode: Mode = "auto") -> bool:
    if key == ("mode",):
        return _STRICTEST_FIRST.index(value) > _STRICTEST_FIRST.index(usual_mode)
    if key[:2] == SERVERS and key[3:] == ("enabled",):
        return bool(value)
    downloads = key == ("model",) and value.lower().startswith(f"{MANAGED}/")
    return downloads or key[0] not in _HARMLESS


class Record:
    """What the user has said about one project. Each has its own files, so two instances never contend for one."""

    def __init__(self, home: Home, root: Path) -> None:
        self._stem = home.trust_folder / hashlib.sha256(bytes(root)).hexdigest()[:32]

    @property
    def approvals_file(self) -> Path:
        """Holds the rules that "always" saved. No tool may write in this folder, and no clone can ship it."""
        return self._stem.with_suffix(".toml")

    def digests(self, reply: Reply) -> set[str]:
        try:
            return set(self._stem.with_suffix(f".{reply}").read_text("ascii", "replace").split())
        except OSError:
            return set()

    def says(self, reply: Reply, requests: Iterable[Request]) -> bool:
        return self.digests(reply) == {request.digest for request in requests}

    def keep(self, reply: Reply, requests: Iterable[Request]) -> None:
        self._write(reply, {request.digest for request in requests})

    def withdraw(self, request: Request) -> None:
        """For one that the user removed. The rest stay accepted, and nothing else becomes so."""
        if request.digest in (accepted := self.digests("accepted")):
            self._write("accepted", accepted - {request.digest})

    def _write(self, reply: Reply, digests: set[str]) -> None:
        try:
            self._stem.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._stem.with_suffix(f".{reply}").write_text("\n".join(sorted(digests)))
        except OSError as error:
            raise BosalError(f"Cannot write to {self._stem.parent}: {error.strerror}.") from error
