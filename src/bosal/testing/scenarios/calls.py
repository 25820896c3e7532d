"""Comparing a session's calls with the one that is expected."""

import json
import re
from collections.abc import Sequence

from bosal.core.entries import ToolResult
from bosal.core.text import nearest, one_line
from bosal.testing.scenarios import matching
from bosal.testing.scenarios.model import Called, Denier
from bosal.view.calls import subject

VERBS = {"ok": "ran", "failed": "failed", "denied": "was denied", "interrupted": "was interrupted"}
_RULE = re.compile(r"Denied\. (?:.* )?The deny rule (.+?) from ", re.DOTALL)
_HOOK = re.compile(r"Denied by (the user's|a) hook|A \w+ hook ended the turn|Denied\. A hook changed")
_BY: dict[Denier, str] = {"rule": "a rule", "hook": "a hook", "user": "the user", "policy": "bosal's own policy"}


def denier(call: ToolResult) -> Denier:
    if _RULE.match(call.text):
        return "rule"
    if call.text.startswith("The user declined"):
        return "user"
    return "hook" if _HOOK.match(call.text) else "policy"


def fits(expected: Called, call: ToolResult) -> bool:
    rule = _RULE.match(call.text)
    return (
        call.status == expected.status
        and expected.tool in ("", call.name)
        and all(key in call.arguments and call.arguments[key] == value for key, value in expected.arguments.items())
        and matching.holds(expected.output, "\n\n".join((call.text, *call.notes)))
        and expected.rule in ("", rule and rule[1].strip())
        and expected.by in (None, denier(call))
    )


def describe(expected: Called) -> str:
    words = [expected.tool or "a call"]
    if expected.arguments:
        words.append(f"with {json.dumps(expected.arguments, ensure_ascii=False)}")
    words.append({"ok": "runs", "failed": "fails", "denied": "is denied"}[expected.status])
    if expected.rule:
        words.append(f"by the rule {expected.rule}")
    elif expected.by:
        words.append(f"by {_BY[expected.by]}")
    output = matching.describe(expected.output)
    return " ".join(words) + (f", and its output {output}" if output else "")


def evidence(expected: Called, calls: Sequence[ToolResult]) -> str:
    if same := [each for each in calls if expected.tool in ("", each.name)]:
        return "\n".join(summary(each, in_full=bool(expected.arguments)) for each in same[-5:])
    names = list(dict.fromkeys(each.name for each in calls))
    if not names:
        return "There was no call."
    return f"There was no call of {expected.tool}, only of {', '.join(names)}.{nearest(expected.tool, names)}"


def summary(call: ToolResult, *, in_full: bool = False) -> str:
    what = json.dumps(call.arguments, ensure_ascii=False) if in_full else f"`{subject(call.name, call.arguments)}`"
    by = f" by {_BY[denier(call)]}" if call.status == "denied" else ""
    text = matching.quoted(one_line(" ".join((call.text, *call.notes)), 300))
    return f"{call.name} {one_line(what, 300)} {VERBS[call.status]}{by}: {text}"
