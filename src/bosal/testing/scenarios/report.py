"""Results: for a person, as JSON, and as JUnit XML, which CI systems show."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bosal.core.entries import Compaction, Note, Reply, ToolResult, TurnEnd, UserMessage
from bosal.core.events import Notice, Retry
from bosal.core.messages import Json
from bosal.core.text import one_line, printable
from bosal.testing.scenarios import matching, report
from bosal.testing.scenarios.record import HELD_BACK, Exchange, Moment, Result, Status
from bosal.view.usage import headline

LABELS: dict[Status, str] = {"passed": "pass ", "failed": "FAIL ", "error": "ERROR", "not_judged": "-    "}
_CELLS: dict[Status, str] = {"passed": "pass", "failed": "FAIL", "error": "ERROR", "not_judged": "not judged"}


def heading(result: Result) -> str:
    unjudged = "not judged: " if result.status == "not_judged" else ""
    return printable(f"{LABELS[result.status]} {unjudged}{_name(result)}  ({result.path}:{result.line})")


def _name(result: Result) -> str:
    return result.name if result.agent == "bosal" else f"{result.name} [{result.agent}]"


def by_agent(results: Sequence[Result]) -> list[list[str]]:
    """The rows of a table, with a column for each agent. Each has run the same scenarios, in the same order."""
    agents = list(dict.fromkeys(each.agent for each in results))
    columns = [[each for each in results if each.agent == agent] for agent in agents]
    rows = zip(*columns, strict=False)
    return [["", *agents], *([printable(row[0].name), *(_CELLS[each.status] for each in row)] for row in rows)]


def is_green(results: Sequence[Result]) -> bool:
    return all(each.status in ("passed", "not_judged") for each in results)


def details(result: Result) -> str:
    """Why it did not pass, and what happened."""
    blocks = [each for each in (result.error, result.unjudged) if each]
    for problem in result.problems:
        sides = (*_labelled("expected", problem.expected), *_labelled("actual", problem.actual))
        blocks.append("\n".join((f"{result.path}:{problem.line}", *(f"  {line}" for line in sides))))
    if lines := trace(result):
        blocks.append("\n".join(("trace", *(f"  {line}" for line in lines))))
    return _tidy("\n\n".join(blocks), result)


def trace(result: Result) -> list[str]:
    return [_tidy(line, result) for each in result.moments for pair in _describe(each) for line in _labelled(*pair)]


def remarks(result: Result) -> list[str]:
    """What the user should hear once in a run, though it fails nothing."""
    notices = (each for each in result.moments if isinstance(each, Notice))
    return [_tidy(each.text, result) for each in notices if each.kind == "unsupported"]


def summary(results: Sequence[Result], seconds: float, not_run: int = 0) -> str:
    tally = counts(each.status for each in results)
    parts = [f"{tally['passed']} passed"]
    others = [(tally["failed"], "failed"), (tally["errors"], "could not run")]
    others += [(_unjudged(results), "not judged"), (not_run, "not run")]
    return f"{', '.join(parts + [f'{number} {words}' for number, words in others if number])} in {seconds:.1f} s"


def counts(statuses: Iterable[Status]) -> dict[str, int]:
    tally = Counter(statuses)
    return {"passed": tally["passed"], "failed": tally["failed"], "errors": tally["error"]}


def _unjudged(results: Sequence[Result]) -> int:
    return sum(each.status == "not_judged" for each in results)


def as_json(results: Sequence[Result], seconds: float, *, error: str = "") -> Json:
    """`error` is why the run as a whole stopped short."""
    return {
        "ok": not error and is_green(results),
        "error": error or None,
        **counts(each.status for each in results),
        "not_judged": _unjudged(results),
        "duration_ms": round(seconds * 1e3),
        "scenarios": list(map(_json, results)),
    }


def _json(result: Result) -> Json:
    problems = [
        {"line": each.line, "expected": each.expected, "actual": _tidy(each.actual, result)} for each in result.problems
    ]
    return {
        "name": result.name,
        "file": str(result.path),
        "line": result.line,
        "agent": result.agent,
        "status": result.status,
        "not_judged": result.unjudged or None,
        "error": _tidy(result.error, result) or None,
        "problems": problems,
        "duration_ms": round(result.seconds * 1e3),
        "trace": trace(result),
    }


def _tidy(text: str, result: Result) -> str:
    """The copy is gone by now, and the same files are in the project."""
    return printable(text.replace(f"{result.root}/", "") if result.root else text)


def _labelled(label: str, text: str) -> Iterator[str]:
    for number, line in enumerate(text.split("\n")):
        yield f"{'' if number else label:<10}{line}"


def _describe(moment: Moment) -> Iterator[tuple[str, str]]:
    match moment:
        case UserMessage():
            yield "user", one_line(moment.text, 300)
        case Note():
            yield "note", one_line(moment.text, 300)
        case Notice():
            yield "shown", moment.text
        case Exchange():
            yield "asked", f"{one_line(moment.question, 300)} → {moment.answer}"
        case Retry():
            yield "retry", moment.reason
        case Reply() if moment.text.strip():
            yield "model", one_line(moment.text, 300)
        case ToolResult() if moment.facts.failure == HELD_BACK:
            yield "call", matching.summary(moment)
        case ToolResult():
            yield from (("subagent", matching.summary(each)) for each in moment.refused)
            stages = " → ".join(f"{each.name} {each.verdict}" for each in moment.stages[:-1])
            yield "call", f"{matching.summary(moment)}\n{stages}".rstrip()
        case Compaction():
            yield "compact", headline(moment)
        case TurnEnd():
            yield "end", f"{moment.outcome}: {moment.message}" if moment.message else moment.outcome


def as_xml(results: Sequence[Result], seconds: float, stopped: str = "", command: str = "bosal test") -> bytes:
    """`stopped` is why the command ended early. It is a case of its own, so that such a run is no pass."""
    if stopped:
        results = [*results, Result(command, Path("."), 1, error=stopped)]
    tally = report.counts(each.status for each in results)
    numbers = {
        "tests": len(results),
        "failures": tally["failed"],
        "errors": tally["errors"],
        "skipped": _unjudged(results),
    }
    totals = {**{name: str(number) for name, number in numbers.items()}, "time": f"{seconds:.3f}"}
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", {"name": "bosal", **totals})
    for result in results:
        file = _legal(str(result.path))
        where = {"classname": file, "file": file, "line": str(result.line)}
        case = SubElement(suite, "testcase", where, name=_legal(_name(result)), time=f"{result.seconds:.3f}")
        if result.status == "not_judged":
            SubElement(case, "skipped", message=_legal(f"Not judged: {one_line(result.unjudged, 300)}"))
        elif not result.passed:
            message = result.error or f"Expected: {result.problems[0].expected}"
            fault = SubElement(case, "error" if result.error else "failure", message=_legal(one_line(message, 300)))
            fault.text = _legal(report.details(result))
    indent(suites)
    xml: bytes = tostring(suites, "utf-8", xml_declaration=True)
    return xml + b"\n"


def _legal(text: str) -> str:
    """XML cannot carry control characters or these two, even as entities."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
