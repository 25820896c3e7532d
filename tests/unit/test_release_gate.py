from datetime import UTC, datetime

import pytest

from bosal.core.errors import UsageError
from scripts.release.gate import Release, SignOff, describe, judge, with_reviewers, with_sign_off, with_waiver
from scripts.release.ledger import Ledger
from scripts.release.plan import Check
from scripts.release.records import Record
from scripts.release.summary import render

CHECKS = [Check("acme", "streaming", "acme"), Check("zeta-chat", "streaming", "zeta"), Check("wheel", "checklist")]
ACME, ZETA, WHEEL = (check.name for check in CHECKS)
RELEASE = Release("2.0")
SOURCE = "of-2.0"


def on(day):
    return datetime(2030, 1, day, tzinfo=UTC)


def result(test, outcome="passed", version="2.0", day=1, **rest):
    return Record(test, test.partition("/")[0], "m", version, on(day), outcome, source=f"of-{version}", **rest)


ALL_PASSED = [result(check.name) for check in CHECKS]


def test_the_gate_lists_what_is_failed_stale_not_run_and_not_signed():
    records = [result(ACME, "failed", error_kind="auth"), result(ZETA, version="1.9")]

    verdict = judge(RELEASE, SOURCE, ["reviewer-a"], CHECKS, records)

    assert describe("2.0", verdict).splitlines() == [
        "Failed:",
        "  acme/streaming (auth)",
        "Recorded for another version:",
        "  zeta-chat/streaming (1.9)",
        "Not run:",
        "  wheel/checklist",
        "Not signed:",
        "  reviewer-a",
        "The gate for 2.0 is not met: 4 open, 0 passed.",
    ]


def test_the_gate_is_met_once_all_has_passed_and_all_have_signed():
    release = with_sign_off(RELEASE, ["reviewer-a"], SignOff("reviewer-a", on(2), "fine", SOURCE))

    verdict = judge(release, SOURCE, ["reviewer-a"], CHECKS, ALL_PASSED)

    assert describe("2.0", verdict) == "The gate for 2.0 is met: nothing open, 3 passed."


def test_a_change_to_the_source_reopens_every_check_and_sign_off():
    release = with_sign_off(RELEASE, ["reviewer-a"], SignOff("reviewer-a", on(2), "fine", SOURCE))

    verdict = judge(release, "changed", ["reviewer-a"], CHECKS, ALL_PASSED)

    assert verdict.blockers == {
        "Not run": [f"{name} (the source has changed since)" for name in (ACME, ZETA, WHEEL)],
        "Not signed": ["reviewer-a (the source has changed since)"],
    }


def test_the_latest_result_for_this_version_counts_in_whatever_order_they_are_stored():
    records = [result(ACME, "failed", day=2), result(ZETA, "failed", "2.1", day=3), *ALL_PASSED]

    assert judge(RELEASE, SOURCE, [], CHECKS, records).blockers == {"Failed": [ACME]}


def test_a_documented_refusal_is_shown_and_neither_passes_nor_blocks():
    verdict = judge(RELEASE, SOURCE, [], CHECKS, [*ALL_PASSED, result(ACME, "refused", day=2)])

    assert (verdict.passed, verdict.blockers) == ([ZETA, WHEEL], {})
    assert verdict.notes[0].endswith(f"so not passed: {ACME}")


@pytest.mark.parametrize("scope", ["zeta", "zeta-chat", ZETA])
def test_a_waived_check_is_shown_with_its_reason_and_does_not_block(scope):
    verdict = judge(with_waiver(RELEASE, CHECKS, scope, "no account"), SOURCE, [], CHECKS, [])

    assert verdict.blockers == {"Not run": [ACME, WHEEL]}
    assert f"Waived: {scope} (no account)" in verdict.notes


@pytest.mark.parametrize(
    ("scope", "reason", "message"),
    [("acne", "x", "Did you mean acme"), ("", "x", "no provider"), ("acme", " ", "reason")],
)
def test_a_waiver_needs_a_known_check_and_a_reason(scope, reason, message):
    with pytest.raises(UsageError, match=message):
        with_waiver(RELEASE, CHECKS, scope, reason)


def test_a_reviewer_named_twice_counts_once():
    release = with_reviewers(with_reviewers(RELEASE, ["Second One", " "]), ["second  one ", "FIRST"])

    verdict = judge(release, SOURCE, ["First", "first"], CHECKS, ALL_PASSED)

    assert verdict.blockers == {"Not signed": ["First", "Second One"]}


def test_signing_again_replaces_the_reviewers_earlier_sign_off():
    signed = with_sign_off(RELEASE, ["First"], SignOff("First", on(1), "early"))

    again = with_sign_off(signed, ["First"], SignOff("first", on(2), "late"))

    assert again.sign_offs == (SignOff("First", on(2), "late"),)


def test_only_a_named_reviewer_can_sign():
    with pytest.raises(UsageError, match="It names First"):
        with_sign_off(RELEASE, ["First"], SignOff("Frist", on(1), ""))


def test_the_summary_shows_each_checks_latest_result_and_who_was_never_tried():
    records = [result(ACME), result(ACME, "failed", day=2, error_kind="rate", duration_s=1.23, tokens=1500)]

    lines = render(CHECKS, records).splitlines()

    assert "| acme/streaming | failed (rate) | m | 2.0 | of-2.0 | 2030-01-02 | 1.2 | 1,500 |" in lines
    assert "| zeta-chat/streaming | not run |  |  |  |  |  |  |" in lines
    assert {"- Tried live: acme.", "- Never tried live: zeta."} <= set(lines)


@pytest.mark.parametrize("outcome", ["failed", "refused"])
def test_only_a_pass_counts_as_tried(outcome):
    assert "- Tried live: none." in render(CHECKS, [result(ACME, outcome)]).splitlines()


def test_the_committed_summary_is_up_to_date():
    ledger = Ledger()

    assert ledger.summary_file.read_text() == ledger.summary(), "Run `make release ARGS=summary`."
