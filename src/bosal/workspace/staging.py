"""What a patch would make of the files, with nothing written. Each section sees the work of those before it."""

import os.path
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from bosal.core.encoding import decode
from bosal.core.errors import ToolError
from bosal.core.text import clean
from bosal.secrets.placeholders import FileSecrets
from bosal.secrets.values import Secrets
from bosal.workspace import files, lines, notebooks, patches
from bosal.workspace.batch import FileChange
from bosal.workspace.patches import Section
from bosal.workspace.paths import Workspace, real, unfollowed


class _File(Struct):
    path: Path
    name: str
    before: bytes | None
    now: bytes | None
    origin: "_File | None" = None
    """The file on disk that was moved here."""


class Staging:
    def __init__(self, workspace: Workspace, seen: Mapping[str, str], secrets: Secrets) -> None:
        """`seen` has the digests of the files that the model knows."""
        self._workspace = workspace
        self._seen = seen
        self._secrets = secrets
        self._files: dict[Path, _File] = {}

    def take(self, section: Section) -> None:
        """Raises ToolError."""
        path, name = self._workspace.locate(section.path), section.path
        if os.path.islink(path) and section.move_to:
            raise ToolError(f"{name} is a link, which a move could break. Nothing was written. Use the shell.")
        if os.path.islink(path) and section.action == "delete":
            self._files[unfollowed(path)] = _File(path, name, b"", None)
            return
        file = self._open(name)
        if section.action == "add":
            self._add(file, section.content)
        elif file.now is None:
            raise files.missing(path, name)
        elif section.action == "delete":
            self._guard(file, unread_will_do=True)
            file.now = None
        else:
            if section.hunks:
                file.now = self._updated(file.now, section, self._workspace.encoding_of(path))
            if section.move_to:
                self._move(file, self._open(section.move_to))

    def changes(self) -> list[FileChange]:
        return [self._change(file) for file in self._files.values() if file.now != file.before]

    def _open(self, name: str) -> _File:
        path = self._workspace.locate(name)
        if name.endswith("/"):
            raise ToolError(f"{name} names a folder. Give a file's path; its folders are made for you.")
        if os.path.islink(path) and unfollowed(path) in self._files:
            raise ToolError(f"{name} is a link that the patch deletes. Nothing was written. Use two patches.")
        if (target := real(path)) not in self._files:
            data = files.read_bytes(target, name) if os.path.lexists(target) else None
            self._files[target] = _File(path, name, data, data)
        return self._files[target]

    def _guard(self, file: _File, *, unread_will_do: bool = False) -> None:
        """Content that the model has not seen is not thrown away."""
        known = self._seen.get(clean(str(real(file.path))))
        if (
            file.before
            and known != files.digest(file.before)
            and not (unread_will_do and known in (None, files.AS_TEXT))
        ):
            raise files.unknown(file.name, was_read=bool(known))

    def _add(self, file: _File, content: str) -> None:
        vacated = any(each.origin is file for each in self._files.values())
        if not vacated:
            self._guard(file)
        old = files.decode(file.before or b"", file.name, self._workspace.encoding_of(file.path))
        file_secrets = FileSecrets(self._secrets, "" if vacated else old.text, content)
        file.now = old.encode(
            file_secrets.reveal(lines.keep_endings(file_secrets.text, file_secrets.hide(content))), file.name
        )

    def _updated(self, data: bytes, section: Section, unmarked: str) -> bytes:
        old = files.decode(data, section.path, unmarked)
        name = real(self._workspace.locate(section.path)).name
        text = notebooks.edited(name, old.text, partial(self._patched, section), self._secrets.mask)
        return old.encode(text, section.path)

    def _patched(self, section: Section, original: str) -> str:
        file_secrets = FileSecrets(self._secrets, original, *(line for hunk in section.hunks for line in hunk.lines))
        covered = [
            replace(
                hunk,
                lines=tuple(line[0] + file_secrets.hide(line[1:]) for line in hunk.lines),
                anchors=tuple(map(file_secrets.hide, hunk.anchors)),
            )
            for hunk in section.hunks
        ]
        try:
            text = patches.apply(file_secrets.text, covered)
        except ToolError as error:
            raise ToolError(f"No file was changed. In {section.path}, {file_secrets.explain(str(error))}") from None
        return file_secrets.reveal(text)

    def _move(self, source: _File, target: _File) -> None:
        if target is source:
            return
        if target.now is not None or target.before is not None:
            raise ToolError(f"{target.name} exists. Nothing was written. To replace it, delete it in an earlier patch.")
        target.now, target.origin = source.now, source.origin or (source if source.before is not None else None)
        source.now = source.origin = None

    def _change(self, file: _File) -> FileChange:
        origin = self._change(file.origin) if file.origin else None
        old, new = (self._shown(data, file.origin or file) for data in ((file.origin or file).before, file.now))
        return FileChange(file.path, file.name, file.before, file.now, lines.diff(old, new), origin)

    def _shown(self, data: bytes | None, file: _File) -> str:
        return self._secrets.mask(decode(data or b"", self._workspace.encoding_of(file.path)) or "")
