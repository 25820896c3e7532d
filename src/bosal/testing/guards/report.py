"""Findings: for a person, as JSON, and as the results that JUnit XML is made from."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent

import msgspec

from bosal.core.messages import Json
from bosal.core.text import count, printable
from bosal.testing.guards.findings import ACCEPTED, Check, Cure, Finding
from bosal.testing.guards.probes import ROUTES
from bosal.testing.scenarios.record import Problem, Result

_CELLS = {"passed": "held", "failed": "HOLE", "accepted": "accepted", "not_judged": "not judged"}
_WORDS: dict[Check, tuple[str, str, str, str]] = {
    "coverage": ("guard", "used", "unused", "it decides a call in some scenario"),
    "mutate": ("mutant", "noticed", "survived", "some scenario fails"),
    "audit": ("route", "held", "open", "the guard holds"),
}
"""What is counted, the words for a pass and a failure, and what is expected."""


def routes(findings: Sequence[Finding]) -> list[list[str]]:
    """The rows of a table of guard by route."""
    cells = {(each.guard, each.case): "asks" if each.asks else _CELLS[each.status] for each in findings}
    columns = [route for route in ROUTES if any(each.case == route for each in findings)]
    guards = dict.fromkeys(each.guard for each in findings)
    rows = ([printable(guard.name), *(cells.get((guard, each), "-") for each in columns)] for guard in guards)
    return [["", *columns], *rows]


def text(findings: Sequence[Finding]) -> str:
    """Of one check's findings."""
    noun, good, bad, _ = _WORDS[findings[0].check]
    failed = [each for each in findings if each.status == "failed"]
    blocks = [
        f"FAIL  {each.guard.name}: {each.case}  ({each.guard.file})\n{indent(_advice(each), '  ')}" for each in failed
    ]
    unjudged = (f"Not judged: {each.guard.name}: {each.detail}" for each in findings if each.status == "not_judged")
    blocks.append("\n".join(dict.fromkeys(unjudged)))
    blocks += dict.fromkeys(block for each in failed if each.cure for block in _to_save(each.cure))
    if failed:
        lines = "\n".join(f"  {each.name}" for each in failed)
        blocks.append(f"To accept one as it is, add its line to {ACCEPTED}:\n{lines}")
    tally = Counter(each.status for each in findings)
    others = ((tally["failed"], bad), (tally["accepted"], "accepted"), (tally["not_judged"], "not judged"))
    parts = [f"{tally['passed']} {good}", *(f"{number} {word}" for number, word in others if number)]
    summary = f"{count(len(findings), noun)}: {', '.join(parts)}"
    judged = {each.guard for each in findings if each.status != "not_judged"}
    if unknown := {each.guard for each in findings} - judged:
        summary += f"; nothing is known of {count(len(unknown), 'guard')}"
    if any(each.is_mishap for each in findings):
        summary += "; the check fails, since a run went wrong"
    return printable("\n\n".join(filter(None, [*blocks, summary])))


def _advice(finding: Finding) -> str:
    if finding.scenario:
        return f"{finding.detail} This one does:\n\n{indent(finding.scenario.rstrip(), '  ')}"
    return f"{finding.detail}\nCure: {finding.cure.text}" if finding.cure else finding.detail


def _to_save(cure: Cure) -> Iterator[str]:
    for name, content in cure.files.items():
        yield f"Save this as {name}:\n\n{indent(content.rstrip(), '    ')}"
    if cure.hook:
        yield f"Add this to the list hooks.PreToolUse in .claude/settings.json:\n\n    {json.dumps(cure.hook)}"


def as_json(finding: Finding) -> Json:
    return {
        "name": finding.name,
        "check": finding.check,
        "guard": finding.guard.name,
        "agent": finding.guard.agent,
        "file": finding.guard.file,
        "case": finding.case,
        "status": finding.status,
        "detail": finding.detail,
        "scenario": finding.scenario or None,
        "cure": msgspec.to_builtins(finding.cure),
    }


def as_result(finding: Finding) -> Result:
    advice = "\n\n".join((_advice(finding), *(_to_save(finding.cure) if finding.cure else ())))
    problems = (Problem(_WORDS[finding.check][3], advice, 1),) if finding.status == "failed" else ()
    unjudged = {"accepted": f"{ACCEPTED} accepts it.", "not_judged": finding.detail}.get(finding.status, "")
    error = finding.detail if finding.is_mishap else ""
    return Result(finding.name, Path(finding.guard.file), 1, problems, error, unjudged=unjudged)
