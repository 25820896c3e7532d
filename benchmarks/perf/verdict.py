"""From timings to the baseline file and to a pass or a failure. No I/O."""

from math import ceil
from statistics import median

THRESHOLD = 0.2
"""A median that is slower by more than this share is a regression..."""
FLOOR_MS = 1.0
"""...unless it is slower by less than this, which nobody feels and the scheduler alone can cause."""

Timings = dict[str, list[float]]
"""Milliseconds of each run, by scenario."""


def baseline(timings: Timings) -> dict[str, object]:
    return {"scenarios": {name: _scenario([round(run, 3) for run in runs]) for name, runs in timings.items()}}


def _scenario(runs: list[float]) -> dict[str, object]:
    return {"summary": {"medianMs": round(median(runs), 3), "p95Ms": _p95(runs)}, "runs": runs}


def _p95(runs: list[float]) -> float:
    """By nearest rank, so with fewer than twenty runs it is the slowest."""
    return sorted(runs)[ceil(0.95 * len(runs)) - 1]


def regressions(now: Timings, base: Timings, threshold: float) -> list[str]:
    medians = {name: (median(runs), median(base[name])) for name, runs in now.items() if name in base}
    return [name for name, (new, old) in medians.items() if new - old > max(old * threshold, FLOOR_MS)]


def table(now: Timings, base: Timings, slower: list[str]) -> str:
    rows = [f"{'':<18}{'runs':>5}{'median ms':>11}{'p95 ms':>10}{'base ms':>10}{'change':>8}"]
    for name, runs in now.items():
        row = f"{name:<18}{len(runs):>5}{median(runs):>11.1f}{_p95(runs):>10.1f}"
        if name in base:
            row += f"{median(base[name]):>10.1f}{median(runs) / median(base[name]) - 1:>+8.0%}"
        rows.append(row + "  REGRESSION" * (name in slower))
    return "\n".join(rows)
