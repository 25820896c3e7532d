"""How a turn ends when a reply is cut short, is blank, or costs more than it seems to."""

import json

import pytest

from bosal.core.entries import ToolResult
from bosal.session.result import ResultBuilder
from bosal.testing.routes import BASE_URL
from bosal.testing.script import Raw, Say, call
from tests.support.providers import each_dialect, extends, parse, sse

HALF = "The answer is"


def stream(dialect, reason, usage=None):
    events = {
        "chat": [{"choices": [{"delta": {"content": HALF}, "finish_reason": reason}], "usage": usage}],
        "anthropic": [
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": HALF}},
            {"type": "message_delta", "delta": {"stop_reason": reason}},
            {"type": "message_stop"},
        ],
        "responses": [
            {"type": "response.output_text.delta", "delta": HALF},
            {"type": "response.completed", "response": {"status": reason, "usage": usage}},
        ],
        "gemini": [{"candidates": [{"content": {"parts": [{"text": HALF}]}, "finishReason": reason}]}],
    }
    return Raw(sse(*events[dialect]))


def ticking(text, *statuses):
    return Say(text, [call("tasks", items=[{"text": "Work", "status": status} for status in statuses])])


async def turn(project, **settings):
    tally = ResultBuilder()
    async with project.session(**settings) as (session, events):
        end = await session.prompt("Go")
    for event in events:
        tally.hear(event)
    return tally.result(end), events


@each_dialect
@pytest.mark.parametrize("reason", ["insufficient_system_resource", "pause_turn", "cancelled", "sensitive", 7])
async def test_a_reason_that_is_not_known_to_be_good_gives_no_answer(project, fake, dialect, reason):
    project.use(BASE_URL, dialect)
    fake.play(stream(dialect, reason))

    result, _ = await turn(project, retries=0)

    assert (result.outcome, result.text) == ("failed", "")


@pytest.mark.parametrize("dialect", ["chat", "anthropic", "responses"])
async def test_a_reply_that_stopped_early_is_asked_for_again(project, fake, dialect):
    project.use(BASE_URL, dialect)
    fake.play(stream(dialect, "aborted"), Say("Whole."))

    result, _ = await turn(project)

    assert (result.outcome, result.text) == ("done", "Whole.")


@pytest.mark.parametrize(("reason", "stop"), [("eos", "end"), ("STOP", "end"), ("max_tokens", "length")])
def test_another_vendors_word_for_an_ending_is_understood(reason, stop):
    parser, _ = parse("chat", stream("chat", reason).chunks)

    assert (parser.complete, parser.stop) == (True, stop)


@pytest.mark.parametrize(("dialect", "reason"), [("chat", "stop"), ("responses", "completed")])
@pytest.mark.parametrize(
    ("own_key", "upstream", "cost"), [(True, 0.5, 0.75), (False, 0.5, 0.25), (None, 0.5, 0.25), (True, None, None)]
)
async def test_the_vendors_bill_is_added_only_for_the_users_own_key(
    project, fake, dialect, reason, own_key, upstream, cost
):
    project.use(BASE_URL, dialect)
    usage = {"cost": 0.25, "is_byok": own_key, "cost_details": {"upstream_inference_cost": upstream}}
    fake.play(stream(dialect, reason, usage))

    result, _ = await turn(project)

    assert (result.outcome, result.cost) == ("done", cost)


@each_dialect
async def test_a_model_that_goes_blank_is_nudged_back_to_work_each_time(project, fake, dialect):
    project.use(BASE_URL, dialect)
    look = Say(calls=[call("find", pattern="*")])
    fake.play(look, Say(""), Say(" ", reasoning="Hm."), look, Say(""), Say("Done."))

    result, events = await turn(project)

    assert (result.outcome, result.text, len(events.of(ToolResult))) == ("done", "Done.", 2)
    assert "Your reply was empty" in json.dumps(fake.requests[2])
    assert extends(fake.requests[2], fake.requests[1])


@pytest.mark.parametrize(
    ("opening", "outcome", "text", "requests"),
    [
        (ticking("It is 42.", "done", "done"), "done", "It is 42.", 2),
        (ticking("It is 42.", "done", "doing"), "failed", "It is 42.", 4),
        (ticking("", "done"), "failed", "", 4),
        (Say("Let me look.", [call("find", pattern="*")]), "failed", "", 4),
    ],
    ids=["all-ticked-off", "work-left", "no-words", "on-the-way"],
)
async def test_a_model_that_stays_blank_fails_unless_it_answered_as_it_finished_its_tasks(
    project, fake, opening, outcome, text, requests
):
    fake.play(opening, *[Say("")] * 5)

    result, _ = await turn(project)

    assert (result.outcome, result.text, result.requests) == (outcome, text, requests)


async def test_a_nudge_keeps_within_the_limit_on_requests(project, fake):
    fake.play(Say(""), Say("Late."))

    result, _ = await turn(project, limits={"turns": 1})

    assert (result.outcome, result.requests) == ("limit", 1)
