"""A tool call in a few words."""

import re

from bosal.core.entries import ToolResult
from bosal.core.messages import Json
from bosal.core.text import count, one_line, printable

_MAIN_ARGUMENTS = ("command", "pattern", "path", "url", "query", "prompt", "question", "plan")


def subject(name: str, arguments: Json) -> str:
    """What the call is about, on one line."""
    if name == "memory" and "text" in arguments:  # A note steers later sessions, so none of it is cut.
        reach = " for every project" * (arguments.get("scope") == "user" and arguments.get("action") == "save")
        return printable(" ".join(f"{arguments.get('action', '')}{reach}: {arguments['text']}"[:1_100].split()))
    if name == "tasks":
        return _current_task(arguments.get("items"))
    main = next((arguments[key] for key in _MAIN_ARGUMENTS if key in arguments), None)
    if name == "apply_patch":
        main = ", ".join(re.findall(r"(?m)^\*\*\* (?:\w+ File|Move to): (.+)", str(next(iter(arguments.values()), ""))))
    elif name == "agent":
        main = f"{arguments.get('type') or 'general'}: {main}"
    if main is None:
        main = " ".join(f"{key}={value}" for key, value in arguments.items())
    elif "pattern" in arguments and (within := arguments.get("glob") or arguments.get("path")):
        main = f"{main} in {within}"
    return printable(one_line(str(main), 200))


def _current_task(items: object) -> str:
    doing = (
        (each for each in items if isinstance(each, dict) and each.get("status") == "doing")
        if isinstance(items, list)
        else ()
    )
    return printable(one_line(", ".join(str(each.get("text", "")) for each in doing), 200))


def outcome(result: ToolResult) -> str:
    """How it went, in a word or two."""
    if result.status != "ok":
        return result.status
    if "\n[… " in result.diff:  # The log has only its ends, so a count of their lines would be wrong.
        return "a large change"
    if result.diff:
        signs = [line[:1] for line in result.diff.split("\n")]
        return f"+{signs.count('+')} -{signs.count('-')}"
    if result.name == "tasks":
        return result.text.rstrip(".")
    if result.images:
        return count(len(result.images), "image")
    if result.replies:
        return count(len(result.replies), "request")
    rows = [row for row in result.text.split("\n") if not row.startswith(("[", "No matches."))]
    nouns = {
        "read": ("line", ""),
        "grep": ("match", "matches"),
        "ast_search": ("match", "matches"),
        "find": ("file", ""),
    }
    return count(len(rows), *nouns[result.name]) if result.name in nouns else ""
