"""What a project's own settings may do before the user has accepted them.

A fresh clone must not be able to run code, redirect a key, widen what runs unasked, or raise a limit. Trust is
kept outside the project, as a digest of each thing that needs it, so it lapses when any of them changes.
"""

import hashlib
import json
import os.path
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from bosal.config.mcp import SERVERS
from bosal.config.paths import Home
from bosal.config.schema import Key
from bosal.config.vendors import MANAGED
from bosal.core.errors import BosalError
from bosal.core.messages import Mode, strictest

SCRIPT: Key = ("hook script",)
_HARMLESS = {"model", "effort", "ask", "deny", "context_window", "append_system_prompt"}

Reply = Literal["accepted", "declined"]


class Request(Struct, frozen=True):
    """One thing that a project asks for: a setting, one allow rule, a file's hooks, a script or a server."""

    file: Path
    """It starts with the folder that bosal started in, even if it then goes up."""
    key: Key
    value: Any

    @property
    def digest(self) -> str:
        asked = [os.path.normpath(self.file), self.key, self.value]
        return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def needs_trust(key: Key, value: Any, usual_mode: Mode = "auto") -> bool:
    if key == ("mode",):
        return bool(value != strictest(value, usual_mode))
    if key[:2] == SERVERS and key[3:] == ("enabled",):
        return bool(value)
    downloads = key == ("model",) and value.lower().startswith(f"{MANAGED}/")
    return downloads or key[0] not in _HARMLESS


class Record:
    """What the user has said about a project. Each folder has its own files, so it is the same from any subfolder."""

    def __init__(self, home: Home, root: Path) -> None:
        self._folder = home.trust_folder
        self._root = root

    @property
    def approvals_file(self) -> Path:
        """Holds the rules that "always" saved. No tool may write in this folder, and no clone can ship it."""
        return self._file(self._root, "toml")

    def by_folder(self, requests: Iterable[Request]) -> dict[Path, list[Request]]:
        found: dict[Path, list[Request]] = {}
        for request in requests:
            holders = Path(os.path.normpath(request.file)).parents
            folder = next(each for each in (self._root, *self._root.parents) if each in holders)
            found.setdefault(folder, []).append(request)
        return found

    def digests(self, reply: Reply) -> set[str]:
        return {each for folder in (self._root, *self._root.parents) for each in self._read(folder, reply)}

    def says(self, reply: Reply, requests: Iterable[Request]) -> bool:
        asked = self.by_folder(requests)
        return all(self._read(folder, reply) == {each.digest for each in asked[folder]} for folder in asked)

    def keep(self, reply: Reply, requests: Iterable[Request]) -> None:
        for folder, asked in self.by_folder(requests).items():
            self._write(folder, reply, {request.digest for request in asked})

    def withdraw(self, request: Request) -> None:
        """For one that the user removed. The rest stay accepted, and nothing else becomes so."""
        for folder in self.by_folder([request]):
            if request.digest in (accepted := self._read(folder, "accepted")):
                self._write(folder, "accepted", accepted - {request.digest})

    def _file(self, folder: Path, suffix: str) -> Path:
        return self._folder / f"{hashlib.sha256(bytes(folder)).hexdigest()[:32]}.{suffix}"

    def _read(self, folder: Path, reply: Reply) -> set[str]:
        try:
            return set(self._file(folder, reply).read_text("ascii", "replace").split())
        except OSError:
            return set()

    def _write(self, folder: Path, reply: Reply, digests: set[str]) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file(folder, reply).write_text("\n".join(sorted(digests)))
        except OSError as error:
            raise BosalError(f"Cannot write to {self._folder}: {error.strerror}.") from error
