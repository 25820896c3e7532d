"""Tools and their inputs under Claude Code's names, both ways. A guard that reads a renamed field passes everything."""

import os.path
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import msgspec

from bosal.core.messages import Json
from bosal.core.tasks import OTHER_STATUSES, own_status
from bosal.dispatch.contract import ALIASES, Aliases, Arguments, Freeform, Tool
from bosal.workspace.paths import as_on_disk

_ALWAYS: dict[str, Json] = {
    "Edit": {"replace_all": False},
    "Grep": {"output_mode": "content"},
    "WebFetch": {"prompt": ""},
    "Agent": {"description": "", "subagent_type": "general-purpose"},
    "TodoWrite": {"todos": []},
}


def _known_as(tool: str) -> Aliases:
    return ALIASES.get(tool, Tool.known_as)


def name_of(tool: str) -> str:
    return _known_as(tool).claude or tool


def names_of(tool: str, shortened: str = "") -> tuple[str, ...]:
    """All that a matcher may know it by."""
    alias = _known_as(tool).matched_by if shortened in ("", tool) else shortened
    return (name_of(tool), alias) if alias else (name_of(tool),)


def given(args: Arguments) -> Json:
    """The arguments as the tool understood them, less those that are at their default."""
    if isinstance(args, Freeform):
        return args.values
    defaults = {field.encode_name: field.default for field in msgspec.structs.fields(args)}
    values: Json = msgspec.json.decode(msgspec.json.encode(args))  # With lists for tuples, as a hook sends them back.
    return {name: value for name, value in values.items() if value != defaults.get(name)}


def input_of(tool: str, arguments: Json, root: Path) -> Json:
    """The `tool_input` for a call's arguments, which need not be valid."""
    names = _known_as(tool).claude_arguments
    if not (tool := _known_as(tool).claude):
        return arguments
    if tool == "AskUserQuestion":
        return {"questions": [_their_question(arguments)]}
    arguments = dict(arguments)
    if isinstance(path := arguments.get("path"), str) and "\0" not in path:
        arguments["path"] = str(_absolute(path, root))
    if isinstance(seconds := arguments.get("timeout"), int | float):
        arguments["timeout"] = round(min(seconds, 1e9) * 1000)
    if tool == "TodoWrite":
        arguments["items"] = _each(arguments.get("items"), _their_task)
    return _ALWAYS.get(tool, {}) | {names.get(name, name): value for name, value in arguments.items()}


def arguments_of(tool: str, tool_input: Json, known: Collection[str]) -> Json:
    """The arguments for an `updatedInput`. Fields that only Claude Code has, such as `description`, are dropped."""
    names = {theirs: ours for ours, theirs in _known_as(tool).claude_arguments.items()}
    if not (tool := _known_as(tool).claude):
        return tool_input
    if tool == "AskUserQuestion":
        return _our_question(tool_input)
    arguments = {names.get(name, name): value for name, value in tool_input.items()}
    if isinstance(milliseconds := arguments.get("timeout"), int | float):
        arguments["timeout"] = milliseconds / 1000
    if tool == "TodoWrite":
        arguments["items"] = _each(arguments.get("items"), _our_task)
    return {name: value for name, value in arguments.items() if name in known}


def _each(values: Any, convert: Callable[[Json], Any]) -> Any:
    """What has the wrong shape is left as it is, for the tool to name."""
    if not isinstance(values, list):
        return values
    return [convert(each) if isinstance(each, dict) else each for each in values]


def _their_task(task: Json) -> Json:
    status = str(task.get("status", "todo"))
    return {"content": task.get("text"), "status": OTHER_STATUSES.get(status, status), "activeForm": task.get("text")}


def _our_task(todo: Json) -> Json:
    return {"text": todo.get("content"), "status": own_status(todo.get("status", "pending"))}


def _their_question(arguments: Json) -> Json:
    labels = arguments.get("options")
    options = [{"label": each, "description": ""} for each in labels] if isinstance(labels, list) else []
    return {"question": arguments.get("question"), "header": "", "options": options, "multiSelect": False}


def _our_question(tool_input: Json) -> Json:
    match tool_input.get("questions"):
        case [dict(only)]:
            return {
                "question": only.get("question"),
                "options": _each(only.get("options"), lambda each: each.get("label")),
            }
    return {}


def _absolute(written: str, root: Path) -> Path:
    path = as_on_disk(root / os.path.expanduser(written))
    # After a link, `..` leads somewhere else than it seems to, and a guard must see where.
    return Path(os.path.realpath(path.parent), path.name) if ".." in path.parts else path
