"""How a run's secrets are kept out of its log."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from bosal.core import variables
from bosal.core.entries import Stage, ToolResult, UserMessage
from bosal.core.events import Event, Notice, ReasoningDelta, TextDelta, ToolStart
from bosal.core.masking import masked
from bosal.core.secrets import MARK
from bosal.runtime.known_secrets import learn_env_file
from bosal.runtime.setup import Setup

_MOST_ENV_BYTES = 1 << 20
_MOST_FOLDERS = 200
_MOST_ENTRIES = 2_000
_NOT_THE_PROJECTS = ("node_modules", "venv", "target", "vendor", "__pycache__")
_FOR_THE_MODEL = (
    f"Each {MARK}…] hides a secret; the real value is intact. In edit and write, copy the placeholder exactly "
    "to keep the value in that same file. It works nowhere else."
)
_FOR_THE_USER = (
    "A secret in your prompt was masked, so the model cannot see or use it. "
    "Put it in a variable or a file, and name that."
)


def _is_the_projects_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", *_NOT_THE_PROJECTS))


class _EnvFiles:
    """The workspace's `.env` files, which may appear and change while a session runs."""

    def __init__(self, setup: Setup) -> None:
        self._root = str(setup.root)
        self._setup = setup
        self._read: dict[str, tuple[int, int] | None] = {}

    def refresh(self, folders: int = 1, named: object = None) -> None:
        """Look in that many folders, the nearest to the root first, and at a path that a call has `named`."""
        paths = [*self._read, *self._find(folders)]
        if isinstance(named, str) and variables.is_env_file(os.path.basename(named)):
            paths.append(os.path.join(self._root, os.path.expanduser(named)))
        for path in dict.fromkeys(paths):
            with suppress(OSError, ValueError):
                self._load(path)

    def _find(self, most: int) -> Iterator[str]:
        folders = [self._root]
        for folder in folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in islice(entries, _MOST_ENTRIES):
                    if "env" in entry.name and variables.is_env_file(entry.name):
                        yield entry.path
                    elif len(folders) < most and _is_the_projects_folder(entry):
                        folders.append(entry.path)

    def _load(self, path: str) -> None:
        status = os.stat(path)
        version = (status.st_ctime_ns, status.st_size)
        # Password managers serve `.env` as a pipe, which would wait for the user.
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MOST_ENV_BYTES and self._read.get(path) != version:
            learn_env_file(self._setup.secrets, Path(path).read_bytes(), self._setup.settings)
            self._read[path] = version


class Masker:
    """Turns an event into those that may be logged in its place."""

    def __init__(self, setup: Setup) -> None:
        self._secrets = setup.secrets
        self._env_files = _EnvFiles(setup)
        self._env_files.refresh()
        self._searched = False
        self._explained = False

    def __call__(self, event: Event) -> list[Event]:
        # Only the model's client knows where a stream of deltas ends, so it masks them, with the same secrets.
        if isinstance(event, TextDelta | ReasoningDelta | Stage):
            return [event]
        self._keep_up(event)
        safe = masked(event, self._secrets)
        if isinstance(safe, UserMessage) and safe is not event:
            return [safe, Notice(_FOR_THE_USER)]
        if isinstance(safe, ToolResult) and MARK in safe.text and not self._explained:
            self._explained = True
            return [replace(safe, notes=(*safe.notes, _FOR_THE_MODEL))]
        return [safe]

    def _keep_up(self, event: Event) -> None:
        """Subfolders are searched once a prompt, at its first call, so that the first request does not wait."""
        if isinstance(event, ToolStart):
            self._env_files.refresh(1 if self._searched else _MOST_FOLDERS, event.arguments.get("path"))
            self._searched = True
        elif isinstance(event, ToolResult):
            self._env_files.refresh(1, event.arguments.get("path"))
        elif isinstance(event, UserMessage):
            self._env_files.refresh()
            self._searched = False
