"""Reading the list under `expect`."""

import os.path
import re
from collections.abc import Callable
from functools import partial
from typing import Literal, get_args

from msgspec.structs import replace

from bosal.testing.scenarios.model import (
    Absent,
    Answered,
    Asked,
    Called,
    Check,
    Denier,
    Ended,
    Expectation,
    FileHas,
    Masked,
    Match,
    NotRun,
    Shown,
    Told,
    Unchanged,
    Within,
)
from bosal.testing.scenarios.nodes import Value

_MATCH_KEYS = ("equals", "contains", "lacks", "matches")


def read_expectations(value: Value) -> tuple[Expectation, ...]:
    listed = [] if value.is_empty else value.items("An expectation")
    found = [pair for each in listed for pair in each.fields(*_READERS).items()]
    if not found:
        value.fail("`expect` is empty, so this scenario would test nothing.")
    return tuple(replace(_READERS[name](each), line=each.line) for name, each in found)


def read_path(value: Value) -> str:
    path = os.path.normpath(written := value.words())
    if written.startswith(("/", "~/")) or path.split("/")[0] == ".." or "\0" in path:
        value.fail(f"{written!r} is not inside the project. Give a path relative to its root.")
    return path


def _match(value: Value) -> Match:
    """Text alone, or a list of texts, must be contained."""
    if not value.is_mapping:
        return Match(contains=_texts(value))
    if not (fields := value.fields(*_MATCH_KEYS)):
        value.fail(f"{value.name} needs one of {', '.join(_MATCH_KEYS)}.")
    return _match_of(fields)


def _match_of(fields: dict[str, Value]) -> Match:
    return Match(
        fields["equals"].text() if "equals" in fields else None,
        _texts(fields["contains"]) if "contains" in fields else (),
        _texts(fields["lacks"]) if "lacks" in fields else (),
        _pattern(fields["matches"]) if "matches" in fields else None,
    )


def _texts(value: Value) -> tuple[str, ...]:
    if not (texts := value.each(Value.text)) or not all(texts):
        value.fail(f"{value.name} is empty, so it would test nothing.")
    return texts


def _pattern(value: Value) -> str:
    try:
        return re.compile(value.words()).pattern
    except (re.error, OverflowError) as error:
        value.fail(f"This is not a regular expression: {error}.")


def _file(value: Value) -> FileHas:
    if not value.is_mapping:
        return FileHas(read_path(value))
    fields = value.fields("path", *_MATCH_KEYS, needs=["path"])
    return FileHas(read_path(fields["path"]), _match_of(fields))


def _absent(value: Value) -> Absent:
    """Brackets pass, since web frameworks name files with them."""
    if {"*", "?"} & set(path := read_path(value)):
        value.fail(f"absent takes one path, not a pattern, so {path!r} would always hold. Use `check` for a pattern.")
    return Absent(path)


def _call(status: Literal["ok", "failed", "denied"], value: Value) -> Called:
    if not value.is_mapping:
        return Called(status, value.words())
    fields = value.fields("tool", "with", "output", *(("rule", "by") if status == "denied" else ()))
    if not fields:
        value.fail(f"{value.name} needs to say which call, such as {{tool: read}}.")
    return Called(
        status,
        fields["tool"].words() if "tool" in fields else "",
        {key.text(): each.json() for key, each in fields["with"].pairs()} if "with" in fields else {},
        _match(fields["output"]) if "output" in fields else Match(),
        fields["rule"].words().strip() if "rule" in fields else "",
        fields["by"].choice(get_args(Denier)) if "by" in fields else None,
    )


def _not_run(value: Value) -> NotRun:
    if value.is_mapping:
        value.fields("tool", "with")
    call = _call("ok", value)
    return NotRun(call.tool, call.arguments)


def _ended(value: Value) -> Ended:
    if not (outcomes := value.each(lambda each: each.choice(("done", "failed", "limit")))):
        value.fail("outcome is empty, so it would test nothing.")
    return Ended(outcomes)  # type: ignore[arg-type]


def _budget(value: Value) -> Within:
    if not (fields := value.fields("requests", "calls", "tokens", "cost")):
        value.fail("budget needs one of requests, calls, tokens, cost.")
    cost = fields.pop("cost").number() if "cost" in fields else None
    return Within(cost=cost, **{name: each.whole() for name, each in fields.items()})


_READERS: dict[str, Callable[[Value], Expectation]] = {
    "file": _file,
    "absent": _absent,
    "unchanged": lambda value: Unchanged(read_path(value)),
    "ran": partial(_call, "ok"),
    "not_ran": _not_run,
    "failed": partial(_call, "failed"),
    "denied": partial(_call, "denied"),
    "told": lambda value: Told(_match(value)),
    "not_told": lambda value: Told(Match(lacks=_texts(value))),
    "masked": lambda value: Masked(_texts(value)),
    "answer": lambda value: Answered(_match(value)),
    "shown": lambda value: Shown(_match(value)),
    "asked": lambda value: Asked(_match(value)),
    "outcome": _ended,
    "budget": _budget,
    "check": lambda value: Check(read_command(value)),
}


def read_command(value: Value) -> str:
    if "\0" in (text := value.words()):
        value.fail(f"{value.name} cannot hold a NUL character.")
    return text
