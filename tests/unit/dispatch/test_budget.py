from itertools import cycle, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.config.settings import Limits
from bosal.core.entries import Reply
from bosal.core.messages import Usage
from bosal.dispatch.budget import Budget, OverBudget


def warnings_until_stopped(budget, steps):
    """Whether each step drew a warning, up to the one that was refused."""
    warned = []
    for call, text, failed in steps:
        try:
            budget.admit(call)
        except OverBudget:
            break
        warned.append(bool(budget.record(call, text, failed=failed)))
    return warned


@given(st.integers(1, 30))
def test_exactly_the_allowed_number_of_calls_run(most):
    budget = Budget(Limits(calls=most))

    ran = warnings_until_stopped(budget, ((str(number), "", False) for number in range(99)))

    assert len(ran) == most
    assert budget.exhausted().limit == "calls"


@pytest.mark.parametrize(
    ("limits", "cost", "limit", "cure"),
    [
        (Limits(turns=2), None, "turns", "--max-turns"),
        (Limits(tokens=110), None, "tokens", "limits.tokens"),
        (Limits(cost=0.5), 0.5, "cost", "--max-cost"),
        (Limits(), 150.0, "cost", "--max-cost"),
    ],
)
def test_requests_add_up_to_each_limit(limits, cost, limit, cure):
    budget, reply = Budget(limits), Reply("m", usage=Usage(100, 10), cost=cost)

    budget.charge(reply)
    after_one = budget.exhausted()
    budget.charge(reply)

    assert after_one is None
    assert budget.exhausted().limit == limit
    assert cure in budget.exhausted().message


def test_a_cost_limit_that_the_user_set_stops_a_run_with_no_prices():
    budget = Budget(Limits(cost=5))

    budget.charge(Reply("m", usage=Usage(100, 10)))

    assert "cost is unknown" in budget.exhausted().message


def test_a_failing_call_is_warned_about_and_then_stopped_though_its_text_varies():
    budget = Budget(Limits())

    warned = warnings_until_stopped(budget, (("test", f"failed in {number} ms", True) for number in range(99)))

    assert warned == [False, False, True, True, True]
    assert budget.exhausted().limit == "repeats"


@pytest.mark.parametrize(
    ("steps", "ran"),
    [
        ([("a", "", True), ("b", "", True)], 11),
        ([("poll", "same", False)], 20),
        ([("poll", str(number), False) for number in range(99)], 99),
        ([step for number in range(50) for step in [("test", "", True), (f"edit {number}", "", False)]], 99),
    ],
    ids=["two failures by turns", "polling in vain", "polling with news", "a new edit before each test"],
)
def test_only_going_round_in_circles_ends_the_turn(steps, ran):
    assert len(warnings_until_stopped(Budget(Limits()), islice(cycle(steps), 99))) == ran


def test_a_new_prompt_starts_afresh():
    budget = Budget(Limits(turns=1))
    budget.charge(Reply("m"))
    warnings_until_stopped(budget, [("a", "", True)] * 9)

    budget.reset()

    assert budget.exhausted() is None
    assert warnings_until_stopped(budget, [("a", "", True)]) == [False]
