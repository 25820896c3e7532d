"""A tool call as an editor shows it: a kind for its icon, a title, the files to follow and what came of it."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from bosal.acp import content, diffs
from bosal.core.entries import ToolResult
from bosal.core.messages import Json
from bosal.core.text import one_line, printable
from bosal.view.calls import subject

_KINDS = {
    "read": ("read", "recall", "skill", "mcp_resource"),
    "edit": ("edit", "write", "apply_patch", "ast_rewrite"),
    "search": ("grep", "find", "find_tools", "ast_search", "web_search"),
    "execute": ("shell", "job"),
    "fetch": ("fetch",),
    "think": ("agent", "tasks"),
    "switch_mode": ("plan",),
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names}
_TITLED_BY = {"ask": "question", "agent": "prompt", "fetch": "url", "web_search": "query", "skill": "name"}
_TOO_LONG_TO_TITLE = ("plan", "tasks", "apply_patch")


class Files(Struct, frozen=True):
    locate: Callable[[str], Path]
    """From a path as the model wrote it, to an absolute one."""
    read: diffs.Read


def described(name: str, arguments: Json, files: Files) -> Json:
    fields = {"title": _title(name, arguments), "name": name, "kind": _KIND_OF.get(name, "other")}
    return {**fields, "rawInput": arguments, "locations": _locations(name, arguments, files)}


def _title(name: str, arguments: Json) -> str:
    if name in _TOO_LONG_TO_TITLE:
        return name
    main = arguments.get(_TITLED_BY[name]) if name in _TITLED_BY else None
    about = printable(one_line(str(main), 200)) if main else subject(name, arguments)
    return about if name == "shell" and about else f"{printable(name)} {about}".strip()


def _locations(name: str, arguments: Json, files: Files) -> list[Json]:
    """Only for bosal's own tools: another's `path` need not be on this machine."""
    if name not in _KIND_OF or not (path := _path(arguments)):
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
    fields["content"] += [content.in_call(content.image(each)) for each in result.images]
    fields["content"] += output("\n\n".join(result.notes))
    return {"status": "completed" if result.status == "ok" else "failed", **fields}
