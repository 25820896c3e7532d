"""`AGENTS.md` files: the user's, then one per folder from the git root down, so that the nearest wins."""

import os.path
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from bosal.core.encoding import read_text
from bosal.core.entries import Entry, ToolResult, standing
from bosal.core.errors import ToolError
from bosal.core.events import Emit, Notice
from bosal.core.text import clean
from bosal.dispatch.contract import Invocation, Output, Reads, Writes
from bosal.workspace.files import read_bytes
from bosal.workspace.paths import git_root, real

NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
MAX_BYTES = 32 << 10
_HEADING = "# Instructions from "
_MOST_IMPORT_DEPTH = 4
_IMPORT = re.compile(r"(?m)^@(\S+)[ \t]*$")


def _heading(text: str) -> str:
    return text.partition("\n")[0]


class Instructions:
    def __init__(self, root: Path, user_folder: Path, may_read: Callable[[Path], bool], emit: Emit) -> None:
        self._root = root
        self._user_folder = user_folder
        self._may_read = may_read
        self._emit = emit
        self._loaded: set[Path] = set()
        self._told: dict[str, str] = {}
        """The latest text that the model has of each nested file, by its heading."""
        self._warned: set[str] = set()

    def remember(self, entries: Sequence[Entry]) -> None:
        """A resumed session already has the nested files that it was given, and a rewound one has lost some."""
        self._told = {}
        for note in (note for entry in standing(entries) if isinstance(entry, ToolResult) for note in entry.notes):
            self._told |= {_heading(text): text for text in re.split(f"\n\n(?={_HEADING})", note)}

    def standing(self) -> str:
        """The ones that hold everywhere in the workspace."""
        top = git_root(self._root) or self._root
        folders = [folder for folder in (self._root, *self._root.parents) if folder.is_relative_to(top)]
        found = self._gather([self._user_folder, *reversed(folders)], set())
        self._loaded = set(found)
        return "\n\n".join(found.values())

    async def on_touch(self, invocation: Invocation, output: Output) -> Output:
        """The effect that brings in a subfolder's file when a file below it is first read or written."""
        if not isinstance(invocation.access, Reads | Writes):
            return output
        path = real(invocation.access.path)
        folders = [each for each in reversed(path.parents) if self._root in each.parents]
        news = [text for text in self._gather(folders, self._loaded).values() if self._told.get(_heading(text)) != text]
        self._told |= {_heading(text): text for text in news}
        return output.noting("\n\n".join(news))

    def _gather(self, folders: list[Path], skip: set[Path]) -> dict[Path, str]:
        """Each file's text under its heading, by real path."""
        files: dict[Path, tuple[Path, str]] = {}
        for path, text in filter(None, map(self._first_in, folders)):
            self._add(path, text, files, 0)
        # The nearest file matters most, so it has the first claim on the room.
        gathered, room = {}, MAX_BYTES
        for target, (path, text) in reversed(files.items()):
            if target in skip or not text:
                continue
            data = text.encode()
            if len(data) > room:
                self._warn(f"Instructions are capped at {MAX_BYTES >> 10} KiB, so {path} is cut short. Trim it.")
                text = data[:room].decode(errors="ignore") + "\n[Cut short. Read the file for the rest.]"
            room = max(0, room - len(data))
            gathered[target] = clean(f"{_HEADING}{path}\n\n{text}")
        return dict(reversed(gathered.items()))

    def _add(self, path: Path, text: str, files: dict[Path, tuple[Path, str]], depth: int) -> None:
        """Add a file, then those that it names on a line such as `@docs/style.md`."""
        if real(path) in files:
            return
        named = {line[0]: path.parent / os.path.expanduser(line[1]) for line in _IMPORT.finditer(text)}
        imports = {line: file for line, file in named.items() if os.path.isfile(file) and depth < _MOST_IMPORT_DEPTH}
        files[real(path)] = path, _IMPORT.sub(lambda line: "" if line[0] in imports else line[0], text).strip()
        for file in imports.values():
            self._add(file, self._text(file), files, depth + 1)

    def _first_in(self, folder: Path) -> tuple[Path, str] | None:
        try:
            present = sorted(os.listdir(folder))
        except OSError:
            return None
        if self._root in folder.parents:  # Down there, `agents.md` or `claude.md` is a page of documentation.
            present = [each for each in present if not each.islower()]
        for name in NAMES:
            for path in (folder / each for each in present if each.lower() == name.lower()):
                if text := self._text(path):
                    return path, text
        return None

    def _text(self, path: Path) -> str:
        try:
            # A link in a fresh clone could point anywhere.
            if not self._may_read(path):
                raise ToolError(f"{path} may not be read.")
            text = read_text(read_bytes(path, str(path)))
            if text is None:
                raise ToolError(f"{path} is not a text file.")
        except ToolError as error:
            self._warn(f"Instructions left out: {str(error).partition('. ')[0].rstrip('.')}.")
            return ""
        return clean(text).strip()

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._emit(Notice(clean(text)))
