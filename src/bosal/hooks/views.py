"""A call as hooks see it. One that changes several files is an Edit or a Write of each, so no guard is passed by."""

from contextlib import suppress
from pathlib import Path

import anyio
from msgspec import Struct

from bosal.core.encoding import read_text
from bosal.core.errors import ToolError
from bosal.core.messages import Json
from bosal.dispatch.changes import Changed, ChangesFiles
from bosal.dispatch.contract import Access, Invocation, Output, Writes
from bosal.hooks import tools
from bosal.workspace import lines
from bosal.workspace.batch import FileChange

_CONTEXT = 3


class View(Struct, frozen=True):
    tool: str
    given: Json
    """The `tool_input`."""
    access: Access
    output: Output | None = None
    alias: str = ""
    """The name that the model has for it."""


def whole(invocation: Invocation, output: Output | None, root: Path) -> View:
    tool = invocation.tool
    given = tools.input_of(tool.name, tools.given(invocation.args), root)
    return View(tool.full_name, given, invocation.access, output, tool.name)


async def by_file(invocation: Invocation, output: Output | None, root: Path) -> list[View]:
    tool, access = invocation.tool, invocation.access
    if not (isinstance(tool, ChangesFiles) and isinstance(access, Writes)):
        return []
    # Of a call that cannot work, only the paths are known. Its error may quote a file, so it waits for permission.
    changes = [FileChange(path, "", b"", b"") for path in access.paths]
    if isinstance(output, Changed):
        changes = list(output.files)
    elif output is None:
        with suppress(ToolError):
            changes = await tool.changes(invocation.args)
    return await anyio.to_thread.run_sync(lambda: [_view(each, output, root) for each in changes])


def _view(change: FileChange, output: Output | None, root: Path) -> View:
    old, new = (read_text(data or b"") or "" for data in (change.before, change.after))
    if change.before is None:
        tool, arguments = "write", dict[str, object](content=new)
    else:
        old, new = _changed_span(old, new)
        tool, arguments = "edit", {"old_string": old, "new_string": new}
    arguments |= {"path": str(change.path)} | ({"deleted": True} if change.after is None else {})
    if output and not output.failed:
        output = Output(output.text, diff=change.diff, before=change.before, duration_ms=output.duration_ms)
    return View(tool, tools.input_of(tool, arguments, root), Writes(change.path), output)


def _changed_span(before: str, after: str) -> tuple[str, str]:
    """From a little above the first change to a little below the last, or all of it if that is not unique."""
    old, new = lines.split(before), lines.split(after)
    head = _shared(old, new)
    tail = max(0, _shared(old[head:][::-1], new[head:][::-1]) - _CONTEXT)
    head = max(0, head - _CONTEXT)
    quoted = "".join(old[head : len(old) - tail])
    return (quoted, "".join(new[head : len(new) - tail])) if before.count(quoted) == 1 else (before, after)


def _shared(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(old), len(new)))
