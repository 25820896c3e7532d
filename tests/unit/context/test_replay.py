import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from bosal.context import recall
from bosal.core.entries import Compaction, ToolResult, UserMessage
from bosal.core.errors import UsageError
from bosal.testing.context_replay.__main__ import main
from bosal.testing.context_replay.evaluate import Lost, evaluate, export, production
from bosal.testing.context_replay.fixture import parse

FOLDER = Path(__file__).parents[3] / "fixtures" / "context-replay"
SCENARIOS = [
    "fact-in-the-middle",
    "failing-test-in-noise",
    "huge-output",
    "missing-artifact",
    "model-switch",
    "repeated-compaction",
    "repeated-reads",
    "superseded-file",
]


def load(scenario):
    return parse((FOLDER / f"{scenario}.json").read_bytes())


def forget_the_user(window, limit):
    made = production(window, limit)
    return replace(made, kept=tuple(each for each in made.kept if not isinstance(each, UserMessage)))


def drop_output_with_no_handle(window, limit):
    made = production(window, limit)
    kept = (replace(each, text="[Cut.]") if isinstance(each, ToolResult) else each for each in made.kept)
    return replace(made, kept=tuple(kept))


def free_nothing(window, limit):
    return Compaction(tuple(window.entries))


@pytest.mark.parametrize("scenario", sorted({*SCENARIOS, *(path.stem for path in FOLDER.glob("*.json"))}))
def test_nothing_that_matters_is_lost(scenario):
    fixture = load(scenario)

    report = evaluate(fixture)

    assert (report.scenario, report.compactions > 0) == (scenario, True)
    assert report.largest_estimate < fixture.window


@pytest.mark.parametrize(
    ("policy", "problem"),
    [
        (forget_the_user, r"task is not in request \d+"),
        (drop_output_with_no_handle, "recovering old-timeout from old-read gave no handle"),
        (free_nothing, "a request was over its limit"),
    ],
)
def test_a_lossy_policy_fails_and_gets_no_report(policy, problem):
    with pytest.raises(Lost, match=problem):
        evaluate(load("superseded-file"), policy)


def test_paging_that_stops_early_fails_a_recovery(monkeypatch):
    page = recall.page
    monkeypatch.setattr(recall, "page", lambda *arguments: page(*arguments).partition("\n[For more")[0])

    with pytest.raises(Lost, match="recovering failure from tests gave nothing"):
        evaluate(load("failing-test-in-noise"))


def test_an_artifact_that_goes_missing_fails_a_recovery():
    fixture = load("fact-in-the-middle")
    items = tuple(replace(item, artifact="missing") if item.artifact else item for item in fixture.items)

    with pytest.raises(Lost, match="gave missing, not found"):
        evaluate(replace(fixture, items=items))


def test_a_report_is_the_same_every_time():
    first, second = (export([evaluate(load("repeated-compaction"))]) for _ in range(2))

    assert first == second


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("context-replay-v1", "context-replay-v2", "schema_version"),
        ('"id": "more-work"', '"id": "log"', "ids must be unique"),
        ('"fact_ids": ["port"]', '"fact_id": ["port"]', "unknown field"),
        ("worker bound to port 48213", "worker started", "log does not hold a required fact port"),
        ('"item_id": "log"', '"item_id": "task"', "the artifact of log has no recovery case"),
        ('"id": "log"', '"id": "log", "usage": {"input_tokens": 9}', "no recording is named"),
    ],
)
def test_a_fixture_that_would_prove_less_than_it_says_is_refused(old, new, problem):
    text = (FOLDER / "fact-in-the-middle.json").read_text().replace(old, new)

    with pytest.raises(UsageError, match=problem):
        parse(text.encode())


def test_the_command_prints_a_report_only_if_every_fixture_holds(capsys):
    good = str(FOLDER / "superseded-file.json")

    failed, nothing = main([good, str(FOLDER / "absent.json")]), capsys.readouterr().out
    passed, printed = main([good]), capsys.readouterr().out

    assert (failed, nothing, passed) == (1, "", 0)
    assert json.loads(printed)[0]["facts"] == ["task", "old-timeout", "new-timeout"]
