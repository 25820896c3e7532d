"""A reply that goes on for far longer than anyone would read. The size is what the server has on offer."""

import time
from functools import partial

from benchmarks.scale.trial import Case, Trial, chunk, expect, opening
from bosal.testing.script import Call, Raw

_REFUSAL = "without ending"
_REPEATED = {
    "words": chunk({"content": "word "}),
    "pages": chunk({"content": "A sentence of a few words.\n\n" * 200}),
    "reasoning": chunk({"reasoning_content": "hmm, "}),
    "arguments": chunk({"tool_calls": [{"index": 0, "function": {"arguments": "word "}}]}),
    "comments": b": keep-alive\n\n",
}


def _play(kind: str, trial: Trial, gigabytes: int) -> None:
    burst = _REPEATED[kind] * (64_000 // len(_REPEATED[kind]))
    first = chunk({"tool_calls": [opening(Call("write", '{"content": "'))]} if kind == "arguments" else {})
    trial.fake.play(Raw([first, *[burst] * (gigabytes * 10**9 // len(burst))]))


def headless(kind: str, trial: Trial, gigabytes: int) -> str:
    _play(kind, trial, gigabytes)
    expect(_REFUSAL, trial.bosal("run", "Go", status=1))
    return "Stopped, with the limit"


def in_the_app(kind: str, trial: Trial, gigabytes: int) -> str:
    _play(kind, trial, gigabytes)
    with trial.app() as app:
        app.type(b"Go\r")
        app.drawn(_REFUSAL.encode(), time.perf_counter())
    return "Stopped, with the limit"


CASES = {
    **{f"endless-{kind}": Case(10, "GB", partial(headless, kind)) for kind in _REPEATED},
    **{f"endless-app-{kind}": Case(10, "GB", partial(in_the_app, kind)) for kind in ("words", "pages", "reasoning")},
}
