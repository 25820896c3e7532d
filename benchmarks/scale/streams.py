"""A reply that goes on for far longer than anyone would read. The size is what the server has on offer."""

import re
import time
from functools import partial

from benchmarks.scale.trial import Case, Trial, chunk, expect, opening, require
from bosal.testing.script import Call, Raw

_REFUSAL = "without ending"
_REPEATED = {
    "words": chunk({"content": "word "}),
    "pages": chunk({"content": "A sentence of a few words.\n\n" * 200}),
    "reasoning": chunk({"reasoning_content": "hmm, "}),
    "arguments": chunk({"tool_calls": [{"index": 0, "function": {"arguments": "word "}}]}),
    "comments": b": keep-alive\n\n",
    "blanks": chunk({"content": "\n"}),
    "line": b"word ",
    "large-arguments": chunk({"tool_calls": [{"index": 0, "function": {"arguments": "word " * 2000}}]}),
}


def _play(kind: str, trial: Trial, gigabytes: int) -> None:
    burst = _REPEATED[kind] * (64_000 // len(_REPEATED[kind]))
    first = chunk({"tool_calls": [opening(Call("write", '{"content": "'))]} if "arguments" in kind else {})
    first += b'data: {"choices": [{"delta": {"content": "' if kind == "line" else b""
    trial.fake.play(Raw([first, *[burst] * (gigabytes * 10**9 // len(burst))]))


def headless(kind: str, trial: Trial, gigabytes: int) -> str:
    _play(kind, trial, gigabytes)
    limit = re.search(r"(?:passed|of over) ([\d,]+ \w+)", told := trial.bosal("run", "Go", status=1)[-300:])
    require(limit, f"No limit is named in {told!r}")
    trial.run(flags=["--continue"])
    return f"Stopped at {limit and limit[1]}; the session goes on"


def trickle(trial: Trial, seconds: int) -> str:
    trial.environ["BOSAL_IDLE_TIMEOUT"] = "0.25"
    trial.fake.play(Raw([_REPEATED["comments"]] * seconds * 50, pace=0.02))
    expect("only keep-alives", trial.bosal("run", "Go", status=1))
    return "Stopped after 12 idle timeouts of 0.25 s"


def in_the_app(kind: str, trial: Trial, gigabytes: int) -> str:
    _play(kind, trial, gigabytes)
    with trial.app() as app:
        app.type(b"Go\r")
        app.drawn(_REFUSAL.encode(), time.perf_counter())
    return "Stopped, with the limit"


CASES = {
    **{f"endless-{kind}": Case(10, "GB", partial(headless, kind), grows=False) for kind in _REPEATED},
    "endless-trickle": Case(1000, "s", trickle, grows=False),
    **{
        f"endless-app-{kind}": Case(10, "GB", partial(in_the_app, kind), grows=False)
        for kind in ("words", "pages", "reasoning")
    },
}
