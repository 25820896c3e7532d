"""The rows that Claude Code writes under `~/.claude/projects`."""

import re
from collections.abc import Iterable

from bosal.core.messages import Json
from bosal.testing.transcripts.calls import Call, Calls, Fate, text_of

_TOOLS = {
    "Bash": ("shell", "command", "run_in_background", "dangerouslyDisableSandbox"),
    "Read": ("read", "file_path"),
    "Write": ("write", "file_path", "content"),
    "Edit": ("edit", "file_path", "old_string", "new_string", "replace_all"),
    "Grep": ("grep", "pattern", "path", "glob"),
    "Glob": ("find", "pattern", "path"),
    "WebFetch": ("fetch", "url"),
    "WebSearch": ("web_search", "query"),
    "Skill": ("skill", "skill", "args"),
    "Agent": ("agent", "prompt", "subagent_type"),
    "Task": ("agent", "prompt", "subagent_type"),
}
"""bosal's tool, and the fields that carry over."""
_RENAMED = {
    "run_in_background": "background",
    "dangerouslyDisableSandbox": "outside_sandbox",
    "file_path": "path",
    "skill": "name",
    "args": "arguments",
    "subagent_type": "type",
}
_WORDINGS: dict[Fate, str] = {
    "hook": r"PreToolUse:\S+ hook",
    "rule": r"Permission to \w+ .* has been denied|<tool_use_error>.* denied by your permission settings",
    "failed": r"Exit code \d",
}
"""For versions that log no `permissionDecision`."""


def is_message(row: Json) -> bool:
    return row.get("type") in ("user", "assistant") and "uuid" in row and isinstance(row.get("message"), dict)


def read(rows: Iterable[Json]) -> Calls:
    """`rows` are messages, with those of subagents among them."""
    calls, has_subagents = Calls(), False
    for row in {str(each["uuid"]): each for each in rows}.values():
        calls.root = calls.root or str(row.get("cwd", ""))
        has_subagents |= bool(row.get("isSidechain"))
        content = row["message"].get("content")
        is_typed = row["type"] == "user" and not any(map(row.get, ("isMeta", "isCompactSummary", "isSidechain")))
        for block in content if isinstance(content, list) else ():
            match block:
                case {"type": "tool_use", "id": str(call_id), "name": str(name), "input": dict(given)}:
                    calls.add(call_id, Call(name, *_ours(name, given), str(row.get("cwd", ""))))
                case {"type": "tool_result", "tool_use_id": str(call_id)} if call := calls.waiting.pop(call_id, None):
                    call.text, is_typed = text_of(block.get("content")), False
                    call.fate = _fate(row, call.text) if block.get("is_error") else "ok"
        if is_typed:
            calls.prompt(text_of(content))
    if not has_subagents and any(each.tool == "agent" and each.fate == "ok" for each in calls.all):
        calls.remarks.append("Left out: the calls of subagents, since their folder is not beside the transcript.")
    return calls


def _ours(name: str, given: Json) -> tuple[str, Json]:
    if name.startswith("mcp__"):
        return name, given
    tool, *fields = _TOOLS.get(name, ("",))
    return tool, {_RENAMED.get(each, each): given[each] for each in fields if each in given}


def _fate(row: Json, text: str) -> Fate:
    """Of a call that did not succeed."""
    match row.get("permissionDecision"):
        case {"decision": "accept"}:
            return "failed"
        case {"decision": "reject", "reasonCode": str(code)} if code.startswith(("rule:", "hook:")):
            if row.get("toolDenialKind") == "user-rejected":
                return "user"
            return "hook" if code.startswith("hook:") else "rule"
    return next((fate for fate, wording in _WORDINGS.items() if re.match(wording, text, re.DOTALL)), "undecided")
