"""`edit`, `write`, and the base of tools that change several files. Each works out the whole change before it saves."""

import json
import os.path
import re
from abc import abstractmethod
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio
from msgspec import Struct

from bosal.core.errors import ToolError
from bosal.core.facts import Facts
from bosal.core.messages import Json
from bosal.core.text import count
from bosal.dispatch.changes import Changed, ChangesFiles, joined_diff, moves_once
from bosal.dispatch.contract import A, Aliases, Arguments, Output, Progress, Tool, Writes
from bosal.secrets.placeholders import FileSecrets
from bosal.secrets.values import Secrets
from bosal.tools.seen import Seen
from bosal.workspace import files
from bosal.workspace.batch import FileChange, commit
from bosal.workspace.files import TextFile
from bosal.workspace.paths import Workspace, real

_JSON_NAME = re.compile(r"(?i)(json[c5]?|\.(ipynb|webmanifest|(babel|eslint|prettier|swc)rc))$")


class _PathArguments(Arguments, frozen=True):
    path: str


class EditArguments(_PathArguments, frozen=True):
    old_string: str
    new_string: str
    replace_all: bool = False


class WriteArguments(_PathArguments, frozen=True):
    content: str


P = TypeVar("P", bound=_PathArguments)


class _Change(Struct, frozen=True):
    path: Path
    before: TextFile
    data: bytes
    diff: str


class _ChangeTool(Tool[P]):
    def __init__(self, workspace: Workspace, seen: Seen, secrets: Secrets) -> None:
        self._workspace = workspace
        self._seen = seen
        self._secrets = secrets

    def access(self, args: P) -> Writes:
        return Writes(self._workspace.locate(args.path))

    @abstractmethod
    def _texts(self, path: Path, args: P) -> tuple[TextFile, str]:
        """The file as it is, and its text as it should be."""

    def _plan(self, args: P) -> _Change:
        from bosal.workspace import damage, lines

        path = real(self.access(args).path)
        before, after = self._texts(path, args)
        old, new = self._secrets.mask(before.text), self._secrets.mask(after)
        damage.refuse_damage(self._workspace.show(path), old, new)
        return _Change(path, before, before.encode(after, args.path), lines.diff(old, new))

    async def preview(self, args: P) -> str:
        return (await anyio.to_thread.run_sync(self._plan, args)).diff

    async def run(self, args: P, progress: Progress) -> Output:
        # A thread that has started is waited for, so an interrupt never leaves a write unreported.
        return await anyio.to_thread.run_sync(self._apply, args)

    def _apply(self, args: P) -> Output:
        change = self._plan(args)
        is_new = not os.path.exists(change.path)
        try:
            if change.diff or is_new:
                files.save(change.path, change.data)
        except OSError as error:
            raise ToolError(
                f"Cannot write {args.path}: {error.strerror}. It is unchanged. Check the path, or tell the user."
            ) from error
        before = None if is_new else change.before.data
        seen = self._seen.after_change(change.path, before if change.before.text else None, change.path, change.data)
        if change.diff or is_new:
            text = _summary(FileChange(change.path, args.path, before, change.data, change.diff))
        else:
            text = f"{args.path} already has this content."
        return Output(text, diff=change.diff, seen=seen, before=before, facts=Facts(paths=(args.path,)))


class Edit(_ChangeTool[EditArguments]):
    name, kind = "edit", "edit"
    known_as = Aliases(
        "Edit",
        granted_by=("multiedit",),
        opencode=("multiedit",),
        called=("str_replace",),
        claude_arguments={"path": "file_path"},
        arguments={"old_string": ("old_text", "old_str"), "new_string": ("new_text", "new_str")},
    )
    description = (
        "Replace text in a file. Copy old_string exactly, without line numbers, and with just enough "
        "context to be unique, or set replace_all. Several edits in one reply apply in order."
    )
    arguments = EditArguments
    lean = True

    def _texts(self, path: Path, args: EditArguments) -> tuple[TextFile, str]:
        from bosal.workspace.notebooks import edited

        file = files.load(path, args.path, self._workspace.encoding_of(path))
        return file, edited(path.name, file.text, partial(self._replaced, args), self._secrets.mask, args.old_string)

    def _replaced(self, args: EditArguments, text: str) -> str:
        from bosal.workspace.edits import replace

        file_secrets = FileSecrets(self._secrets, text, args.old_string, args.new_string)
        old, new = file_secrets.hide(args.old_string), file_secrets.hide(args.new_string)
        try:
            return file_secrets.reveal(replace(file_secrets.text, old, new, everywhere=args.replace_all))
        except ToolError as error:
            raise ToolError(file_secrets.explain(str(error))) from None


class Write(_ChangeTool[WriteArguments]):
    name, kind = "write", "edit"
    known_as = Aliases(
        "Write",
        opencode=("edit",),
        called=("write_file",),
        claude_arguments={"path": "file_path"},
        arguments={"content": ("contents", "file_text")},
    )
    description = (
        "Create a file, and its folders, or replace a file that you have read in full. Not for a small change."
    )
    arguments = WriteArguments
    lean = True

    def repair(self, arguments: Json) -> str:
        # For any other file, a list could as well be its lines.
        if isinstance(arguments.get("content"), dict | list) and _JSON_NAME.search(str(arguments.get("path"))):
            arguments["content"] = json.dumps(arguments["content"], indent=2, ensure_ascii=False) + "\n"
        return ""

    def _texts(self, path: Path, args: WriteArguments) -> tuple[TextFile, str]:
        from bosal.workspace.lines import keep_endings

        if args.path.endswith("/"):
            raise ToolError(f"{args.path} names a folder. Give a file's path; its folders are made for you.")
        data = files.read_bytes(path, args.path) if os.path.exists(path) else b""
        file = files.decode(data, args.path, self._workspace.encoding_of(path))
        if file.text:
            self._seen.require_whole(path, data, args.path)
        file_secrets = FileSecrets(self._secrets, file.text, args.content)
        return file, file_secrets.reveal(keep_endings(file_secrets.text, file_secrets.hide(args.content)))


class SeveralFiles(ChangesFiles[A]):
    def __init__(self, workspace: Workspace, seen: Seen, secrets: Secrets) -> None:
        self._workspace = workspace
        self._seen = seen
        self._secrets = secrets

    @abstractmethod
    def _plan(self, args: A) -> list[FileChange]:
        """Blocks. Raises ToolError."""

    async def changes(self, args: A) -> list[FileChange]:
        return await anyio.to_thread.run_sync(self._plan, args)

    async def run(self, args: A, progress: Progress) -> Output:
        # A thread that has started is waited for, so an interrupt never leaves the work half done or unreported.
        return await anyio.to_thread.run_sync(self._apply, args)

    def _apply(self, args: A) -> Output:
        changes = self._plan(args)
        commit(changes)
        seen: dict[str, str] = {}
        for each in changes:
            if each.after is not None:
                source = real((each.origin or each).path)
                seen |= self._seen.after_change(source, each.basis, real(each.path), each.after)
        text = "\n".join(map(_summary, moves_once(changes))) or "The files already have this content."
        facts = Facts(paths=tuple(each.name for each in changes))
        return Changed(text, diff=joined_diff(changes), seen=seen, facts=facts, files=tuple(changes))


def _summary(change: FileChange) -> str:
    added, removed = (change.diff.count(f"\n{sign}") for sign in "+-")  # The first line is a hunk's header.
    tally = f"(+{added} -{removed})"
    if change.after is None:
        return f"Deleted {change.name}."
    if change.origin:
        return f"Moved {change.origin.name} to {change.name} {tally}."
    if change.before is None:
        return f"Created {change.name} ({count(added, 'line')})."
    return f"Changed {change.name} {tally}."
