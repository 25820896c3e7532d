"""The paths that users feel. Each checks that its work was done, since a failure is quick, and raises RuntimeError."""

import json
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from benchmarks.long_session import LAST
from benchmarks.perf.revisions import Revision
from benchmarks.support import TimedProvider
from benchmarks.terminal import resumed
from bosal.testing.script import Call, Raw, Say, Step, call
from bosal.testing.server import serve

STEPS, DELTAS, FILES, SEARCHES = 30, 20_000, 2_000, 5


def _run(revision: Revision, *script: Step, project: str = "empty") -> tuple[TimedProvider, str, float, float]:
    """The model, the answer, and when bosal was launched and had ended."""
    with serve((fake := TimedProvider(*script)).answer) as url:
        launched = time.perf_counter()
        answer = revision.python("-m", "bosal", "run", "--mode", "full", "Go", project=project, url=url)
        ended = time.perf_counter()
    _require(len(fake.requests) == len(script), "The script was not played to its end.")
    return fake, answer, launched, ended


def _step_ms(revision: Revision, calls: list[Call], expected: str, project: str) -> float:
    fake, *_ = _run(revision, *(Say(calls=[each]) for each in calls), Say("Done."), project=project)
    results = [each["content"] for each in fake.requests[-1]["messages"] if each["role"] == "tool"]
    _require(sum(expected in each for each in results) == len(calls), f"A call failed: {str(results[-1:])[:200]}")
    return fake.step_ms()


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise RuntimeError(problem)


def _inside(revision: Revision, job: str, home: Path) -> float:
    return float(revision.python("-m", "benchmarks.perf.inside", job, str(home), project="long"))


@cache
def _filled(revision: Revision, job: str) -> Path:
    _inside(revision, job, home := revision.folder / job)
    return home


@cache
def _sources(revision: Revision) -> str:
    for number in range(FILES):
        text = "".join(f"total_{line} = measure(items, {number})\n" for line in range(120))
        (revision.project(f"sources/package{number // 50}") / f"module{number}.py").write_text(
            f"{text}# mark{number};\n"
        )
    return "sources"


def startup(revision: Revision) -> float:
    fake, _, launched, _ = _run(revision, Say("Done."))
    return (fake.arrivals[0] - launched) * 1e3


def tool_step(revision: Revision) -> float:
    for number in range(STEPS):
        (revision.project("small") / f"{number}.txt").write_text(f"{number:>63}\n" * 64 + "the end\n")
    return _step_ms(revision, [call("shell", command=f"cat {n}.txt") for n in range(STEPS)], "the end", "small")


def long_stream(revision: Revision) -> float:
    words = [f"word{number} " for number in range(DELTAS)]
    choices = [*({"delta": {"content": word}} for word in words), {"delta": {}, "finish_reason": "stop"}]
    events = "".join(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n" for choice in choices)
    fake, answer, _, ended = _run(revision, Raw([f"{events}data: [DONE]\n\n".encode()]))
    _require(answer == "".join(words).strip(), "The answer is not what was streamed.")
    return (ended - fake.departures[0]) * 1e3


def _in_the_app(revision: Revision, *, typing: bool) -> float:
    home = {"BOSAL_HOME": str(_filled(revision, "conversation"))}
    with serve(TimedProvider().answer) as url, resumed(revision.project("long"), revision.environ(url) | home) as app:
        resume = app.drawn(LAST, app.launched)
        return app.key_ms() if typing else resume


def search_files(revision: Revision) -> float:
    calls = [call("grep", pattern=f"mark{number};") for number in range(SEARCHES)]
    return _step_ms(revision, calls, "# mark", _sources(revision))


SCENARIOS: dict[str, Callable[[Revision], float]] = {
    "startup": startup,
    "tool-step": tool_step,
    "long-stream": long_stream,
    "key-press": lambda revision: _in_the_app(revision, typing=True),
    "resume": lambda revision: _in_the_app(revision, typing=False),
    "projection": lambda revision: _inside(revision, "projection", revision.home),
    "search-files": search_files,
    "search-sessions": lambda revision: _inside(revision, "search", _filled(revision, "history")),
}
"""Each gives the milliseconds of one run."""
