"""A tool call as an editor shows it: a kind for its icon, a title, the files to follow and what came of it."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from bosal.acp import content, diffs
from bosal.core.entries import ToolResult
from bosal.core.events import ToolStart
from bosal.core.messages import Json
from bosal.core.text import printable

_ICONS = {
    "read": "read", "load": "read", "skill": "read", "edit": "edit", "patch": "edit", "search": "search",
    "web": "search", "execute": "execute", "fetch": "fetch", "delegate": "think", "tasks": "think",
    "plan": "switch_mode",
}  # fmt: skip
"""The protocol's kind for each of bosal's."""


class Files(Struct, frozen=True):
    locate: Callable[[str], Path]
    """From a path as the model wrote it, to an absolute one."""
    read: diffs.Read


def described(call: ToolStart | ToolResult, files: Files) -> Json:
    about, name = "" if call.kind in ("plan", "tasks") else call.title, printable(call.name)
    title = about if call.kind == "execute" and "command" in call.arguments and about else f"{name} {about}".strip()
    fields = {"title": title, "name": call.name, "kind": _ICONS.get(call.kind, "other"), "rawInput": call.arguments}
    # Only a tool of a known kind has a place: another's `path` need not be on this machine.
    return fields | {"locations": _locations(call.arguments, files) if call.kind in _ICONS else []}


def _locations(arguments: Json, files: Files) -> list[Json]:
    if not (path := _path(arguments)):
        return []
    line = arguments.get("offset")
    return [{"path": str(files.locate(path))} | ({"line": line} if type(line) is int and line > 0 else {})]


def _path(arguments: Json) -> str:
    path = arguments.get("path")
    return path if isinstance(path, str) and path.strip() and "\0" not in path else ""


def output(text: str) -> list[Json]:
    return [content.in_call(content.text(content.fenced(text)))] if text.strip() else []


def change(diff: str, arguments: Json, files: Files, *, applied: bool) -> Json:
    """The `content` and `locations` of a call that makes this change."""
    changed = {files.locate(path): hunks for path, hunks in diffs.hunks_by_file(diff, _path(arguments)).items()}
    if not changed:
        return {"content": [content.in_call(content.text(content.fenced(diff, "diff")))]}
    shown = (diffs.as_content(path, hunks, files.read, applied=applied) for path, hunks in changed.items())
    return {
        "content": [*output(diffs.moves_and_the_like(diff)), *(block for blocks in shown for block in blocks)],
        "locations": [{"path": str(path), "line": hunks[0].line} for path, hunks in changed.items()],
    }


def finished(result: ToolResult, files: Files) -> Json:
    if result.diff:
        fields = change(result.diff, result.arguments, files, applied=True)
    else:
        fields = {"content": output(result.text)}
    if result.facts.runs_on:  # The call is over, and its command is not.
        fields["title"] = f"Started job {result.facts.job}: {result.title}"
    fields["content"] += [content.in_call(content.image(each)) for each in result.images]
    fields["content"] += output("\n\n".join(result.notes))
    return {"status": "completed" if result.status == "ok" else "failed", **fields}
