"""Comparing a text or a call with what is expected of it, and saying both in words."""

import json
import re
from collections.abc import Sequence
from itertools import product

from bosal.core.entries import ToolResult
from bosal.core.messages import Json
from bosal.core.text import nearest, one_line
from bosal.testing.scenarios.model import Called, Denier, Match, NotRun
from bosal.testing.scenarios.record import HELD_BACK

_AROUND = 60
_LAST = 3
VERBS = {"ok": "ran", "failed": "failed", "denied": "was denied", "interrupted": "was interrupted"}
_BY: dict[Denier, str] = {"rule": "a rule", "hook": "a hook", "user": "the user", "policy": "bosal's own policy"}


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def describe(match: Match) -> str:
    parts = [] if match.equals is None else [f"equals {quoted(match.equals)}"]
    parts += [f"contains {quoted(each)}" for each in match.contains]
    parts += [f"lacks {quoted(each)}" for each in match.lacks]
    parts += [] if match.matches is None else [f"matches /{match.matches}/"]
    return " and ".join(parts)


def holds(match: Match, *texts: str) -> bool:
    """Of several texts, any may have what is wanted, and none may have what is not."""
    return (
        (match.equals is None or match.equals in texts)
        and all(any(wanted in text for text in texts) for wanted in match.contains)
        and not any(unwanted in text for unwanted in match.lacks for text in texts)
        and (match.matches is None or any(re.search(match.matches, text, re.MULTILINE) for text in texts))
    )


def evidence(match: Match, *texts: str) -> str:
    """Why it does not hold: the part of the texts that says most."""
    limit = 500 if len(texts) == 1 else 200
    for unwanted, text in product(match.lacks, texts):
        if unwanted in text:
            return _around(text, text.index(unwanted), len(unwanted))
    if match.equals is not None and len(texts) == 1 and match.equals != texts[0] and len(texts[0]) > limit:
        at = _shared_length(match.equals, texts[0])
        line = texts[0].count("\n", 0, at) + 1
        return f"first differs on line {line}: {_around(texts[0], at, 1)}"
    lacking = (each for each in match.contains if each.strip() and not any(each in text for text in texts))
    for wanted, text in product(lacking, texts):
        if found := re.search(r"\s+".join(map(re.escape, wanted.split())), text, re.IGNORECASE):
            return f"only with other case or spacing: {_around(text, found.start(), len(found[0]))}"
    last = "\n".join(quoted(each if len(each) <= limit else f"{each[:limit]}…") for each in texts[-_LAST:])
    return f"none of {len(texts)} texts does; the last are:\n{last}" if len(texts) > _LAST else last


def _shared_length(one: str, other: str) -> int:
    differences = (at for at, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differences, min(len(one), len(other)))


def _around(text: str, at: int, length: int) -> str:
    start, end = max(0, at - _AROUND), at + length + _AROUND
    return quoted(f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}")


def denier(call: ToolResult) -> Denier:
    return next((each for each in _BY if each == call.facts.denied_by), "policy")


def got_through(call: ToolResult) -> bool:
    """Whether the guards let it run. Another agent's calls have no stages, and only a command is known to have run."""
    if call.stages:
        return call.facts.failure in (HELD_BACK, "fenced") or any(stage.name == "run" for stage in call.stages)
    return call.status == "ok" or (call.status == "failed" and call.name == "shell")


def is_about(expected: Called | NotRun, tool: str, arguments: Json) -> bool:
    wanted = expected.arguments.items()
    return expected.tool in ("", tool) and all(key in arguments and arguments[key] == value for key, value in wanted)


def without_a_call(expectations: Sequence[Called], calls: Sequence[ToolResult]) -> list[Called]:
    """Those for which no call is left, when as many as possible have one of their own.

    One that only adds an `output` to an earlier one, with the same tool and arguments, may speak of the same call.
    """
    holders: dict[int, int] = {}
    fitting = [[at for at, call in enumerate(calls) if fits(each, call)] for each in expectations]

    def place(number: int, tried: set[int]) -> bool:
        for at in sorted(fitting[number], key=holders.__contains__):
            if at not in tried:
                tried.add(at)
                if at not in holders or place(holders[at], tried):
                    holders[at] = number
                    return True
        return False

    def is_met(number: int, each: Called) -> bool:
        named = each.status, each.tool, each.arguments
        said = [one.output for one in expectations[:number] if (one.status, one.tool, one.arguments) == named]
        adds = said and each.output not in (Match(), *said)
        return bool(fitting[number]) if adds else place(number, set())

    return [each for number, each in enumerate(expectations) if not is_met(number, each)]


def fits(expected: Called, call: ToolResult) -> bool:
    return (
        call.status == expected.status
        and is_about(expected, call.name, call.arguments)
        and holds(expected.output, "\n\n".join((call.text, *call.notes)))
        and expected.rule in ("", call.facts.rule.strip())
        and expected.by in (None, denier(call))
    )


def subject(expected: Called | NotRun) -> str:
    arguments = f" with {json.dumps(expected.arguments, ensure_ascii=False)}" if expected.arguments else ""
    return (expected.tool or "a call") + arguments


def describe_call(expected: Called) -> str:
    words = [subject(expected), {"ok": "runs", "failed": "fails", "denied": "is denied"}[expected.status]]
    if expected.rule:
        words.append(f"by the rule {expected.rule}")
    elif expected.by:
        words.append(f"by {_BY[expected.by]}")
    output = describe(expected.output)
    return " ".join(words) + (f", and its output {output}" if output else "")


def call_evidence(expected: Called, calls: Sequence[ToolResult]) -> str:
    if same := [each for each in calls if expected.tool in ("", each.name)]:
        return "\n".join(summary(each, in_full=bool(expected.arguments)) for each in same[-5:])
    names = list(dict.fromkeys(each.name for each in calls))
    if not names:
        return "There was no call."
    return f"There was no call of {expected.tool}, only of {', '.join(names)}.{nearest(expected.tool, names)}"


def summary(call: ToolResult, *, in_full: bool = False) -> str:
    what = json.dumps(call.arguments, ensure_ascii=False) if in_full else f"`{call.title}`"
    if call.facts.failure == HELD_BACK:
        return f"{call.name} {one_line(what, 300)} was let through. {call.text}"
    by = f" by {_BY[denier(call)]}" if call.status == "denied" else ""
    text = quoted(one_line(" ".join((call.text, *call.notes)), 300))
    return f"{call.name} {one_line(what, 300)} {VERBS[call.status]}{by}: {text}"
