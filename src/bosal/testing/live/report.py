"""Trials, model beside model. All that comes from here is redacted."""

from collections.abc import Sequence
from pathlib import Path

from bosal import __version__
from bosal.core.entries import Reply, Totals, TurnEnd
from bosal.core.messages import Json
from bosal.core.text import one_line
from bosal.testing.live.trials import Plan, Trial
from bosal.testing.redaction import Redactor
from bosal.testing.scenarios import report
from bosal.testing.scenarios.record import Problem, Result
from bosal.view import numbers

_UNKNOWN = "unknown"


def reason(trial: Trial) -> str:
    """Why it did not pass, uncut."""
    if trial.status != "failed":
        return "" if trial.status == "passed" else trial.error
    ends = [each.message for each in trial.result.entries if isinstance(each, TurnEnd) and each.outcome == "limit"]
    problem = trial.result.problems[0]
    said = problem.actual.strip().split("\n")[-1]
    return " ".join([*ends, said if "\n" in problem.expected else f"Expected: {problem.expected}. {said}"])


def _spent(trials: Sequence[Trial]) -> Json:
    entries = [entry for trial in trials for entry in trial.result.entries]
    totals = Totals.of(entries)
    answered = [each for each in entries if isinstance(each, Reply) and each.finished]
    counted = answered and all(each.usage for each in answered)
    return {
        "steps": totals.requests,
        "input_tokens": totals.usage.input_tokens if counted else None,
        "output_tokens": totals.usage.output_tokens if counted else None,
        "cost_usd": totals.cost,
        "duration_ms": round(sum(each.result.seconds for each in trials) * 1e3),
    }


def _score(trials: Sequence[Trial]) -> Json:
    """A run that the provider spoilt says nothing of the model, so it is in no rate."""
    tally = report.counts(each.status for each in trials)
    judged = tally["passed"] + tally["failed"]
    return {**tally, "pass_rate": tally["passed"] / judged if judged else None}


def _of(model: str, trials: Sequence[Trial]) -> list[Trial]:
    return sorted((each for each in trials if each.model == model), key=lambda each: (each.task, each.run))


def as_json(plan: Plan, trials: Sequence[Trial], redact: Redactor, error: str = "") -> Json:
    """`error` is why the whole stopped short."""

    def run(trial: Trial) -> Json:
        outcome = {"status": trial.status, "reason": reason(trial) or None}
        kind = trial.fault.kind if trial.fault and trial.status == "error" else None
        return {"task": trial.result.name, "run": trial.run, **outcome, "error_kind": kind, **_spent([trial])}

    by_model = {model: _of(model, trials) for model in plan.models}
    whole = {
        "ok": not error and all(each.status == "passed" for each in trials),
        "error": error or None,
        "version": __version__,
        "models": [
            {"model": model, **_score(its), **_spent(its), "runs": list(map(run, its))}
            for model, its in by_model.items()
        ],
    }
    return dict(redact.value(whole, keys=False))


def as_rows(plan: Plan, trials: Sequence[Trial], redact: Redactor) -> list[list[str]]:
    columns = [_of(model, trials) for model in plan.models]
    rows = [["task", *map(redact.text, plan.models)]]
    for number, task in enumerate(plan.tasks):
        tallies = (_tally([each for each in its if each.task == number]) for its in columns)
        rows.append([redact.text(task.name), *tallies])
    figures = list(map(_figures, columns))
    return [*rows, [""] * len(rows[0]), *([name, *(each[name] for each in figures)] for name in figures[0])]


def _tally(trials: Sequence[Trial]) -> str:
    score = _score(trials)
    parts = [] if score["pass_rate"] is None else [f"{score['passed']}/{score['passed'] + score['failed']}"]
    if score["errors"]:
        parts.append(f"{score['errors']} not judged")
    return ", ".join(parts) or "-"


def _figures(trials: Sequence[Trial]) -> dict[str, str]:
    """Means are of the runs that were judged, and the cost is of all."""
    judged = [each for each in trials if each.status != "error"]
    score, spent, cost = _score(trials), _spent(judged), _spent(trials)["cost_usd"]

    def mean(name: str, form: str, unit: float = 1) -> str:
        if not judged:
            return "-"
        return _UNKNOWN if spent[name] is None else form.format(spent[name] / len(judged) / unit)

    return {
        "pass rate": f"{score['pass_rate']:.0%} ({score['passed']}/{len(judged)})" if judged else "-",
        "not judged": str(score["errors"]),
        "mean steps": mean("steps", "{:.1f}"),
        "mean tokens in": mean("input_tokens", "{:,.0f}"),
        "mean tokens out": mean("output_tokens", "{:,.0f}"),
        "mean time": mean("duration_ms", "{:.1f} s", 1e3),
        "total cost": _UNKNOWN if cost is None else numbers.dollars(cost),
    }


def progress(trial: Trial, redact: Redactor, *, verbose: bool) -> str:
    why = one_line(redact.text(reason(trial)), 160)
    line = f"{report.LABELS[trial.status]} {redact.text(_name(trial))}  {why}".rstrip()
    return "\n".join([line, *(f"  {each}" for each in _trace(trial, redact) if verbose)])


def _name(trial: Trial) -> str:
    return f"{trial.result.name} [{trial.model}, run {trial.run}]"


def _trace(trial: Trial, redact: Redactor) -> list[str]:
    """Masked before its lines are cut, since half a secret cannot be recognised."""
    return [redact.text(line) for line in report.trace(redact.masked(trial.result))]


def as_junit(trials: Sequence[Trial], seconds: float, redact: Redactor, error: str = "") -> bytes:
    def case(trial: Trial) -> Result:
        given = trial.result
        told = "\n".join([redact.text(reason(trial)), "", *_trace(trial, redact)])
        problems = (Problem("the task's checks pass", told, given.line),) if trial.status == "failed" else ()
        name, path = redact.text(_name(trial)), Path(redact.text(str(given.path)))
        return Result(name, path, given.line, problems, told if trial.status == "error" else "", seconds=given.seconds)

    return report.as_xml([*map(case, trials)], seconds, redact.text(error), "bosal test --live")
