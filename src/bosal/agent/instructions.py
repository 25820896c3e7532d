"""What the model is told of instruction files: the user's, then each folder's from the git root down."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from bosal.agent.imports import imports_in
from bosal.agent.instruction_files import File, InstructionFiles
from bosal.core.entries import Entry, ToolResult, standing
from bosal.core.events import Emit, Notice
from bosal.core.text import clean
from bosal.dispatch.contract import Invocation, Output, Reads, Writes
from bosal.workspace.paths import git_root, real

MAX_BYTES = 32 << 10
_HEADING = "# Instructions from "
_MOST_IMPORT_DEPTH = 4


def _heading(text: str) -> str:
    return text.partition("\n")[0]


class Instructions:
    def __init__(
        self,
        root: Path,
        user_folder: Path,
        may_read: Callable[[Path], bool],
        emit: Emit,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        self._root = root
        self._user_folder = user_folder
        self._environ = environ
        self._files = InstructionFiles(root, may_read, self._warn)
        self._emit = emit
        self._loaded: set[Path] = set()
        self._waiting: list[File] = []
        """The rules that are for some files only."""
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
        files = self._files.of_user(self._user_folder, self._environ)
        for folder in reversed([each for each in (self._root, *self._root.parents) if each.is_relative_to(top)]):
            files += self._files.of_folder(folder)
        found = self._gather([file for file in files if not file.patterns], set())
        self._loaded, self._waiting = set(found), [file for file in files if file.patterns]
        return "\n\n".join(found.values())

    async def on_touch(self, invocation: Invocation, output: Output) -> Output:
        """The effect that brings in a subfolder's file, or a rule, when a file that it is for is read or written."""
        access = invocation.access
        if not isinstance(access, Reads | Writes):
            return output
        paths = [real(each) for each in (access.paths if isinstance(access, Writes) else [access.path])]
        folders = dict.fromkeys(each for path in paths for each in reversed(path.parents) if self._root in each.parents)
        files = [*self._waiting, *(file for folder in folders for file in self._files.of_folder(folder))]
        due = [file for file in files if not file.patterns or any(map(file.covers, paths))]
        news = [text for text in self._gather(due, self._loaded).values() if self._told.get(_heading(text)) != text]
        self._told |= {_heading(text): text for text in news}
        return output.noting("\n\n".join(news))

    def _gather(self, starts: list[File], skip: set[Path]) -> dict[Path, str]:
        """Each file's text under its heading, by real path."""
        files: dict[Path, File] = {}
        for file in starts:
            self._add(file, files, 0)
        # The nearest file matters most, so it has the first claim on the room.
        gathered, room = {}, MAX_BYTES
        for target, (path, text, *_) in reversed(files.items()):
            if target in skip or not text:
                continue
            data = text.encode()
            if len(data) > room:
                self._warn(f"Instructions are capped at {MAX_BYTES >> 10} KiB, so {path} is cut short. Trim it.")
                text = data[:room].decode(errors="ignore") + "\n[Cut short. Read the file for the rest.]"
            room = max(0, room - len(data))
            gathered[target] = clean(f"{_HEADING}{path}\n\n{text}")
        return dict(reversed(gathered.items()))

    def _add(self, file: File, files: dict[Path, File], depth: int) -> None:
        """Add a file, then those that it imports. A line that is only an import has nothing more to say."""
        if real(file.path) in files:
            return
        imports = self._imports(file, depth)
        lines = (line for line in file.text.split("\n") if line.rstrip() not in imports)
        files[real(file.path)] = File(file.path, "\n".join(lines).strip())
        for path in imports.values():
            self._add(File(path, self._files.text(path)), files, depth + 1)

    def _imports(self, file: File, depth: int) -> dict[str, Path]:
        """By how each is written. A linked file may mean those beside the link, or those beside its target."""
        found = {}
        for each in imports_in(file.text):
            places = (start.parent / os.path.expanduser(each.path) for start in (file.path, real(file.path)))
            if not (path := next(filter(os.path.isfile, places), None)):
                if each.is_sure:
                    self._files.leave_out(f"{file.path} imports {each.path}, which is not there")
            elif depth == _MOST_IMPORT_DEPTH:
                self._files.leave_out(f"{file.path} imports {each.path}, but imports go only {depth} levels deep")
            else:
                found[each.written] = path
        return found

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._emit(Notice(clean(text)))
