"""The facts of a row that format 1 stored, worked out from its wording as it is read. The row is never rewritten.

This is the only place that parses bosal's own English. It is frozen: the wording here is that of format 1, whatever
the tools say today, and a new tool needs no line in it.
"""

import re
from typing import Any, TypeVar

from msgspec.structs import replace

from bosal.core.entries import Compaction, Entry, Note, Prefix, ToolResult
from bosal.core.facts import INSTRUCTIONS, NO_FACTS, Facts, Noted, default_title
from bosal.core.messages import Json
from bosal.core.text import count, one_line, printable

E = TypeVar("E", bound=Entry)
_KINDS = {
    "read": "read", "grep": "search", "find": "search", "ast_search": "search", "edit": "edit", "write": "edit",
    "apply_patch": "patch", "ast_rewrite": "patch", "shell": "execute", "job": "execute", "fetch": "fetch",
    "web_search": "web", "recall": "load", "find_tools": "load", "mcp_resource": "load", "skill": "skill",
    "tasks": "tasks", "agent": "delegate", "ask": "ask", "plan": "plan", "memory": "remember",
}  # fmt: skip
_HEADING = "# Instructions from "
_REMARK = re.compile(
    r"\[(Lines \d|The file is empty\.|Only the first |Skipped: |… [\d,]+ bytes|The whole result |The call ran, but)"
    r"|No matches\."
)


def with_facts(entry: E) -> E:
    """An entry that has its facts is returned as it is."""
    if isinstance(entry, ToolResult) and entry.facts is NO_FACTS:
        kind, title = _KINDS.get(entry.name, "other"), _title(entry.name, entry.arguments)
        refused = tuple(map(with_facts, entry.refused))
        return replace(entry, kind=kind, title=title, facts=_facts(entry, kind), refused=refused)
    if isinstance(entry, Compaction):
        return replace(entry, kept=tuple(map(with_facts, entry.kept)))
    if isinstance(entry, Prefix) and not entry.root:
        return replace(entry, **_told(entry.sections))
    if isinstance(entry, Note) and not (entry.root or entry.mode or entry.file or entry.hook):
        return replace(entry, **_told({entry.topic: entry.text}))
    return entry


def _first(pattern: str, text: str) -> str:
    return found[1] if (found := re.search(pattern, text)) else ""


def _told(texts: dict[str, str]) -> Json:
    place = re.search(r"paths start: (.+?) \(\w+\)\.(?: You may also write in: (.+)\.)?$", texts.get("workspace", ""))
    told = {
        "root": place and place[1],
        "add_dirs": place and place[2] and tuple(re.split(", (?=/)", place[2])),
        "mode": _first(r"^Mode: (plan|ask|auto|full)\b", texts.get("mode", "")),
        "file": _first(f"^{_HEADING}(.*)", texts.get(INSTRUCTIONS, "")),
        "hook": _first("^The user's (Stop) hook says", texts.get("hook", "")),
    }
    return {name: value for name, value in told.items() if value}


def _title(name: str, arguments: Json) -> str:
    title = default_title(arguments)
    if name == "memory" and "text" in arguments:
        reach = " for every project" * (arguments.get("scope") == "user" and arguments.get("action") == "save")
        return printable(" ".join(f"{arguments.get('action', '')}{reach}: {arguments['text']}"[:1_100].split()))
    if name == "tasks":
        items = (
            [each for each in items if isinstance(each, dict)] if type(items := arguments.get("items")) is list else []
        )
        title = ", ".join(str(each.get("text", "")) for each in items if each.get("status") == "doing")
    elif name == "apply_patch":
        title = ", ".join(
            re.findall(r"(?m)^\*\*\* (?:\w+ File|Move to): (.+)", str(next(iter(arguments.values()), "")))
        )
    elif name == "agent":
        title = f"{arguments.get('type') or 'general'}: {title}"
    return printable(one_line(title, 200))


def _facts(result: ToolResult, kind: str) -> Facts:
    text, end = result.text, result.text[-5_000:]
    notes = [Noted("placeholders", note) for note in result.notes if note.startswith("Each [secret:")]
    for note in (each for each in result.notes if each.startswith(_HEADING)):
        files = re.split(f"\n\n(?={_HEADING})", note)
        notes += [Noted(INSTRUCTIONS, each, _first(f"{_HEADING}(.*)", each)) for each in files]
    known: dict[str, Any] = {"artifacts": tuple(re.findall(r"\bhandle (a[0-9a-f]{12})\b", text[-1_000:]))}
    if kind == "execute":
        code = _first(r"(?m)^\[(?:No output\. )?Exit code (\d{1,3})\.\]$", end)
        job = _first(r"(?m)^\[(?:Started|The user sent this .* as|It left processes running, as) job (\d{1,9})", end)
        known |= {"exit_code": int(code) if code else None, "job": int(job) if job else None}
        own = re.sub(r"(?m)\n?^\[(No output\. )?Exit code \d+\.\](\n\[.*\])*\Z", "", text)
        known |= {"rows": own.count("\n") + bool(own), "silent": text == "[No output. Exit code 0.]"}
        known["timed_out"] = bool(re.search(r"(?m)^\[Timed out after", end))
        known["folder"] = _first(r"(?m)^\[The shell is now in (.+)\. Other tools still start", end)
    if result.status != "ok":
        known |= _denial(text) if result.status == "denied" else {"failure": _failure(text)}
    elif result.diff:
        added, removed = (f"\n{result.diff}".count(f"\n{sign}") for sign in "+-")
        known["summary"] = "a large change" if "\n[… " in result.diff else f"+{added} -{removed}"
    elif kind == "tasks":
        known["summary"] = text.rstrip(".")
    elif kind in ("read", "search") and not result.images:
        known |= _listing(result.name, text)
    return Facts(notes=tuple(notes), **known)


def _listing(name: str, text: str) -> Json:
    rows = [row for row in text.split("\n") if not _REMARK.match(row)]
    if name == "read":
        first, total = int(_first(r"^(\d{1,12})\t", text) or 1), _first(r"of (\d[\d,]{0,15})\. For more.*$", text[-99:])
        last = int(total.replace(",", "") or first + len(rows) - 1)
        return {
            "summary": count(len(rows), "line"),
            "rows": len(rows),
            "first": first,
            "total": last,
            "more": bool(total),
        }
    paths = tuple(dict.fromkeys(rows if name == "find" else (re.split(r":\d+:", row)[0] for row in rows)))
    summary = count(len(rows), "file") if name == "find" else count(len(rows), "match", "matches")
    return {"summary": summary, "rows": len(rows), "paths": paths, "more": "\n[Only the first " in text}


def _denial(text: str) -> Json:
    if rule := re.match(r"(?s)Denied\. (?:.* )?The deny rule (.+?) from (.+?) forbids", text):
        return {"denied_by": "rule", "rule": rule[1].strip(), "rule_source": rule[2]}
    if text.startswith("The user declined"):
        return {"denied_by": "user", "user_said": text.partition("They said: ")[2].strip()}
    if re.match(r"Denied by (the user's|a) hook|A \w+ hook ended the turn|Denied\. A hook changed", text):
        return {"denied_by": "hook"}
    return {"denied_by": "nobody" if "Nobody can approve it in this run" in text else "policy"}


def _failure(text: str) -> str:
    if text.startswith("Not run. "):
        return "cost" if "max-cost" in text else "tokens" if "limits.tokens" in text else ""
    if text.startswith("Nothing was written") and "these lines were left out of your window" in text:
        return "out_of_window"
    return "unknown_tool" if text.startswith("There is no tool") else ""
