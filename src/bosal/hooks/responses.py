"""A tool's output in the shapes that scripts expect as `tool_response`, and the way back."""

import re
from pathlib import Path
from typing import Any

from bosal.core.encoding import read_text
from bosal.core.messages import Json
from bosal.core.text import json_text
from bosal.dispatch.contract import Output

_NO_OUTPUT = "[No output. Exit code 0.]"
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def response_of(tool: str, given: Json, output: Output, root: Path) -> Any:
    """`given` is the call's `tool_input`. A program's tool may have the name of one of these, and other fields."""
    text = output.text
    match tool:
        case "shell":
            return {"stdout": "" if text == _NO_OUTPUT else text, "stderr": "", "interrupted": False, "isImage": False}
        case "read" if output.images:
            return {"type": "image", "file": {"base64": output.images[0].data, "type": output.images[0].media_type}}
        case "read" if "file_path" in given:
            return {"type": "text", "file": {"filePath": given["file_path"], **_page(text)}}
        case "write" if given.keys() >= {"file_path", "content"}:
            kind = "create" if output.before is None else "update"
            return {"type": kind, "content": given["content"], **_change(given, output)}
        case "edit" if given.keys() >= {"file_path", "old_string", "new_string"}:
            strings = {"oldString": given["old_string"], "newString": given["new_string"]}
            return {**strings, "replaceAll": given["replace_all"], "userModified": False, **_change(given, output)}
        case "find":
            rows, truncated = _rows(text)
            files = _files([str(root / row) for row in rows])
            return {**files, "truncated": truncated, "durationMs": round(output.duration_ms)}
        case "grep" | "ast_search":
            rows, _ = _rows(text)
            files = _files([str(root / re.split(r":\d+:", row)[0]) for row in rows])
            return {"mode": "content", **files, "content": "\n".join(rows), "numLines": len(rows)}
    return text


def error_of(output: Output) -> str:
    """Scripts look for a command's exit code on the first line."""
    code = re.search(r"(?m)^\[(Exit code \d+)\.\]((?:\n\[.*\])*)\Z", output.text)
    return f"{code[1]}\n{output.text[: code.start()]}".rstrip("\n") if code else output.text


def text_of(tool: str, response: Any) -> str | None:
    """What the model gets for an `updatedToolOutput`. None leaves the output as it is."""
    match tool, response:
        case _, None | str():
            return None if response is None else str(response)
        case "shell", {"stdout": str(stdout)}:
            return "\n".join(filter(None, (stdout, str(response.get("stderr") or "")))) or _NO_OUTPUT
        case "read", {"file": {"content": str(content)} as file}:
            start = file["startLine"] if isinstance(file.get("startLine"), int) else 1
            return "\n".join(f"{number}\t{line}" for number, line in enumerate(content.split("\n"), start))
        case "read", {"type": "image"}:  # An image cannot be replaced by another.
            return None
        case "grep" | "ast_search", {"content": str(content)}:
            return content
        case "find" | "grep" | "ast_search", {"filenames": list(names)}:
            return "\n".join(map(str, names))
        case "edit" | "write", {"filePath": _}:  # The model gets only a line about the change, which stands.
            return None
    return json_text(response)


def _page(text: str) -> Json:
    rows = re.findall(r"(?m)^(\d+)\t(.*)$", text)
    start = int(rows[0][0]) if rows else 1
    more = re.search(r"(?m)^\[Lines \S+ of ([\d,]+)", text)
    return {
        "content": "\n".join(line for _, line in rows),
        "numLines": len(rows),
        "startLine": start,
        "totalLines": int(more[1].replace(",", "")) if more else start + len(rows) - 1,
    }


def _change(given: Json, output: Output) -> Json:
    hunks: list[Json] = []
    for line in output.diff.split("\n"):
        if header := _HUNK.match(line):
            numbers = (int(number or 1) for number in header.groups())
            hunks.append(dict(zip(("oldStart", "oldLines", "newStart", "newLines"), numbers, strict=True), lines=[]))
        elif hunks and line:
            hunks[-1]["lines"].append(line)
    original = None if output.before is None else read_text(output.before)
    return {"filePath": given["file_path"], "success": True, "originalFile": original, "structuredPatch": hunks}


def _rows(text: str) -> tuple[list[str], bool]:
    """A search's findings, and whether there were more."""
    rows = [] if text.startswith("No matches. ") else re.sub(r"\n\[Skipped: .*\Z", "", text).split("\n")
    return (rows[:-1], True) if rows and rows[-1].startswith("[Only the first ") else (rows, False)


def _files(names: list[str]) -> Json:
    distinct = list(dict.fromkeys(names))
    return {"filenames": distinct, "numFiles": len(distinct)}
