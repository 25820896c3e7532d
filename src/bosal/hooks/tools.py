"""Tools and their inputs under Claude Code's names, both ways. A guard that reads a renamed field passes everything."""

import os.path
from collections.abc import Collection
from pathlib import Path

import msgspec

from bosal.core.messages import Json
from bosal.dispatch.contract import Arguments

NAMES = {"shell": "Bash", "read": "Read", "write": "Write", "edit": "Edit", "find": "Glob", "grep": "Grep"}
_FIELDS = {
    "shell": {"background": "run_in_background", "outside_sandbox": "dangerouslyDisableSandbox"},
    **{tool: {"path": "file_path"} for tool in ("read", "write", "edit")},
}
_ALWAYS: dict[str, Json] = {"edit": {"replace_all": False}, "grep": {"output_mode": "content"}}


def name_of(tool: str) -> str:
    return NAMES.get(tool, tool)


def given(args: Arguments) -> Json:
    """The arguments as the tool understood them, less those that are at their default."""
    defaults = {field.encode_name: field.default for field in msgspec.structs.fields(args)}
    values: Json = msgspec.to_builtins(args)
    return {name: value for name, value in values.items() if value != defaults.get(name)}


def input_of(tool: str, arguments: Json, root: Path) -> Json:
    """The `tool_input` for a call's arguments."""
    if tool not in NAMES:
        return arguments
    arguments = dict(arguments)
    if isinstance(path := arguments.get("path"), str) and "\0" not in path:
        arguments["path"] = str(_absolute(path, root))
    if isinstance(seconds := arguments.get("timeout"), int | float):
        arguments["timeout"] = round(min(seconds, 1e9) * 1000)
    names = _FIELDS.get(tool, {})
    return _ALWAYS.get(tool, {}) | {names.get(name, name): value for name, value in arguments.items()}


def arguments_of(tool: str, tool_input: Json, known: Collection[str]) -> Json:
    """The arguments for an `updatedInput`. Fields that only Claude Code has, such as `description`, are dropped."""
    if tool not in NAMES:
        return tool_input
    names = {theirs: ours for ours, theirs in _FIELDS.get(tool, {}).items()}
    arguments = {names.get(name, name): value for name, value in tool_input.items()}
    if isinstance(milliseconds := arguments.get("timeout"), int | float):
        arguments["timeout"] = milliseconds / 1000
    return {name: value for name, value in arguments.items() if name in known}


def _absolute(written: str, root: Path) -> Path:
    path = root / os.path.expanduser(written)
    # After a link, `..` leads somewhere else than it seems to, and a guard must see where.
    return Path(os.path.realpath(path.parent), path.name) if ".." in path.parts else path
