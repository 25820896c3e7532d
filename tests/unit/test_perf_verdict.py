from itertools import chain, repeat

import pytest

from benchmarks.perf.comparison import Comparison
from benchmarks.perf.verdict import THRESHOLD, baseline


def runs(*first, then):
    return chain(first, repeat(then)).__next__


def test_the_baseline_has_each_scenarios_summary_and_runs():
    times = [float(each) for each in range(40, 0, -1)]

    assert baseline({"a": times}) == {"scenarios": {"a": {"summary": {"medianMs": 20.5, "p95Ms": 38}, "runs": times}}}


@pytest.mark.parametrize(
    ("now", "base", "slower"),
    [
        (runs(then=121), 100, ["a"]),
        (runs(then=119), 100, []),
        (runs(then=2.9), 2, []),
        (runs(900, 100, 900, then=100), 100, []),
        (runs(100, 150, 150, then=100), 100, []),
    ],
    ids=["past the threshold", "within it", "under the floor", "a cold start and an outlier", "a passing burst"],
)
def test_only_a_lasting_slowdown_past_the_threshold_is_a_regression(now, base, slower):
    comparison = Comparison(3, THRESHOLD)

    comparison.measure("a", now, runs(then=base))

    assert comparison.slower == slower


def test_the_sides_take_turns_at_going_first():
    order = []

    Comparison(3, THRESHOLD).measure("a", lambda: order.append("n") or 1, lambda: order.append("b") or 1)

    assert "".join(order) == "nb" + "nbbnnb"


def test_a_scenario_that_the_base_cannot_run_is_named_and_still_measured():
    def missing():
        raise RuntimeError("No such module")

    comparison = Comparison(2, THRESHOLD)

    comparison.measure("a", runs(then=5), missing)

    assert (comparison.now, comparison.base) == ({"a": [5, 5]}, {})
    assert comparison.notes == ["a was not compared, since the base cannot run it: No such module"]
