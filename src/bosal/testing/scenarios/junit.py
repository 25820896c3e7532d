"""Results as JUnit XML, which CI systems show."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bosal.core.text import one_line, printable
from bosal.testing.scenarios import report
from bosal.testing.scenarios.record import Result


def as_xml(results: Sequence[Result], seconds: float, stopped: str = "", command: str = "bosal test") -> bytes:
    """`stopped` is why the command ended early. It is a case of its own, so that such a run is no pass."""
    if stopped:
        results = [*results, Result(command, Path("."), 1, error=stopped)]
    tally = report.counts(each.status for each in results)
    numbers = {"tests": len(results), "failures": tally["failed"], "errors": tally["errors"], "skipped": 0}
    totals = {**{name: str(number) for name, number in numbers.items()}, "time": f"{seconds:.3f}"}
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", {"name": "bosal", **totals})
    for result in results:
        file = _legal(str(result.path))
        where = {"classname": file, "file": file, "line": str(result.line)}
        case = SubElement(suite, "testcase", where, name=_legal(result.name), time=f"{result.seconds:.3f}")
        if not result.passed:
            message = result.error or f"Expected: {result.problems[0].expected}"
            fault = SubElement(case, "error" if result.error else "failure", message=_legal(one_line(message, 300)))
            fault.text = _legal(report.details(result))
    indent(suites)
    xml: bytes = tostring(suites, "utf-8", xml_declaration=True)
    return xml + b"\n"


def _legal(text: str) -> str:
    """XML cannot carry control characters or these two, even as entities."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
