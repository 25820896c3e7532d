"""The rows that Codex writes under `~/.codex/sessions`. Only the wording of a result tells what became of a call."""

import os.path
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress

from bosal.core.messages import Json
from bosal.core.text import json_object
from bosal.testing.transcripts.calls import Call, Calls, Fate, text_of

_SHELLS = ("exec_command", "shell_command", "shell")
_PATCH = re.compile(r"""apply_patch <<\s*['"]?(\w+)['"]?\n(.*\n)\1\s*""", re.DOTALL)
_RAN = re.compile(r'Chunk ID: |Wall time: |Exit code: |Success\. |\{"output":')
_EXIT_CODE = re.compile(r'(?m)(?:^Process exited with code |^Exit code: |"exit_code":)(-?\d+)')
_BY_HOOK = re.compile(r"(Command|Tool call) blocked by PreToolUse hook")
_BY_RULE = re.compile(r"(\w+ failed|`).*` rejected: ", re.DOTALL)
_NOT_CALLED = re.compile(r"(Wall time: .*\nOutput:\n)?\W*(user (rejected|cancelled) |unsupported call|aborted by user)")


def is_start(row: Json) -> bool:
    return row.get("type") == "session_meta"


def read(rows: Iterable[Json]) -> Calls:
    calls, folder = Calls(), ""
    for row in rows:
        match row.get("type"), row.get("payload"):
            case "session_meta" | "turn_context", {"cwd": str(folder)}:
                calls.root = calls.root or folder
            case "response_item", {"type": "message", "role": "user", "content": content}:
                if not (text := text_of(content)).startswith("# AGENTS.md"):
                    calls.prompt(text)
            case "response_item", {"type": "function_call" | "custom_tool_call", "call_id": str(call_id)}:
                calls.add(call_id, _call(row["payload"], folder))
            case "response_item", {"call_id": str(call_id), "output": output} if call_id in calls.waiting:
                call = calls.waiting.pop(call_id)
                call.text = text_of(output)
                call.fate = _fate(call)
    return calls


def _call(item: Json, folder: str) -> Call:
    name = text_of(item.get("name"))
    given: Json = {}
    with suppress(ValueError):  # Codex did not run such a call, and its result says so.
        given = json_object(text_of(item.get("arguments")))
    if space := text_of(item.get("namespace")):
        name = f"{space.removesuffix('__')}__{name}"
    if name == "apply_patch":
        return Call(name, name, {"patch": item.get("input", given.get("input"))})
    if name not in _SHELLS:
        return Call(name, name if name.startswith("mcp__") else "", given)
    match given.get("cmd", given.get("command")):
        case str(command) | [_, "-c" | "-lc", str(command)]:
            pass
        case other:
            command = shlex.join(map(str, other)) if isinstance(other, list) else ""
    if patch := _PATCH.fullmatch(command):
        return Call(name, "apply_patch", {"patch": patch[2]})
    outside = {"outside_sandbox": True} if given.get("sandbox_permissions") == "require_escalated" else {}
    return Call(name, "shell", {"command": command} | outside, os.path.join(folder, text_of(given.get("workdir"))))


def _fate(call: Call) -> Fate:
    if _BY_HOOK.match(call.text):
        return "hook"
    if call.tool.startswith("mcp__"):
        return "undecided" if _NOT_CALLED.match(call.text) else "ok"
    if _RAN.match(call.text):
        return "failed" if (code := _EXIT_CODE.search(call.text)) and int(code[1]) else "ok"
    return "rule" if _BY_RULE.match(call.text) else "undecided"
