"""A tool call in a few words."""

from bosal.core.entries import ToolResult
from bosal.core.messages import Json
from bosal.core.text import count, one_line, printable


def subject(name: str, arguments: Json) -> str:
    """What the call is about, on one line."""
    if name == "memory" and "text" in arguments:  # A note steers later sessions, so none of it is cut.
        reach = " for every project" * (arguments.get("scope") == "user" and arguments.get("action") == "save")
        return printable(" ".join(f"{arguments.get('action', '')}{reach}: {arguments['text']}"[:1_100].split()))
    main = next((arguments[key] for key in ("command", "pattern", "path") if key in arguments), None)
    if main is None:
        main = " ".join(f"{key}={value}" for key, value in arguments.items())
    elif "pattern" in arguments and (within := arguments.get("glob") or arguments.get("path")):
        main = f"{main} in {within}"
    return printable(one_line(str(main), 200))


def outcome(result: ToolResult) -> str:
    """How it went, in a word or two."""
    if result.status != "ok":
        return result.status
    if result.diff:
        signs = [line[:1] for line in result.diff.split("\n")]
        return f"+{signs.count('+')} -{signs.count('-')}"
    rows = [row for row in result.text.split("\n") if not row.startswith(("[", "No matches."))]
    nouns = {"read": ("line", ""), "grep": ("match", "matches"), "find": ("file", "")}
    return count(len(rows), *nouns[result.name]) if result.name in nouns else ""
