"""The loop, in each dialect. The fake rejects any history that a strict server would, which fails the test."""

import json
from itertools import pairwise, permutations

import anyio
import pytest

from bosal.core.entries import Reply, Stage, ToolResult, TurnEnd
from bosal.core.events import Notice, ReasoningDelta, Retry, TextDelta, ToolProgress, ToolStart
from bosal.core.messages import Usage
from bosal.session.running import LATEST
from bosal.testing.fake import FAILURE
from bosal.testing.routes import BASE_URL
from bosal.testing.script import Call, Refuse, Say, call
from tests.support.providers import DIALECTS, extends, history, said

THINK_AND_READ = Say("Reading.", [call("read", path="notes.txt"), call("find", pattern="*.txt")], "Private thoughts.")
WRITE = call("write", path="new.txt", content="made by the model\n")
SIGNED = {
    "chat": "Private thoughts",
    "responses": '"encrypted_content": "',
    "anthropic": '"signature"',
    "gemini": '"ZmFr',
}


@pytest.fixture(params=DIALECTS)
def dialect(request, project, fake):
    project.use(BASE_URL, request.param)
    project.write("notes.txt", "buy milk\n")
    return request.param


def sent(fake, number=-1):
    return json.dumps(history(fake.requests[number]), ensure_ascii=False)


def only_grew(fake):
    return all(extends(later, earlier) for earlier, later in pairwise(fake.requests))


async def run(project, text="Go", **options):
    async with project.session(**options) as (session, events):
        return await session.prompt(text), events


def on(session, kind, action):
    """Act once, at the very moment of the first event of a kind."""
    pending = [action]
    session.attach(lambda event: isinstance(event, kind) and pending and pending.pop()())


async def test_results_and_signed_reasoning_reach_the_model_which_then_answers(project, fake, dialect):
    fake.play(THINK_AND_READ, Say("It says to buy milk.", usage=Usage(900, 40, 600, 25)))

    end, events = await run(project)

    assert end.outcome == "done"
    assert said(events, TextDelta) == "Reading.It says to buy milk."
    assert said(events, ReasoningDelta) == "Private thoughts."
    assert events.of(Reply)[-1].usage == Usage(900, 40, 600, 25)
    assert "1\\tbuy milk" in sent(fake)
    assert SIGNED[dialect] in sent(fake)


@pytest.mark.parametrize(
    ("fault", "reason"), [("stall", "sent nothing for"), ("error", FAILURE), ("cut", "closed before the reply")]
)
async def test_a_broken_reply_is_dropped_and_asked_for_again(project, fake, dialect, fault, reason):
    fake.play(Say("I will write it.", [WRITE], fault=fault), Say("Nothing to do."))

    end, events = await run(project, idle_timeout=0.01 if fault == "stall" else 600)

    assert end.outcome == "done"
    assert [reason in retry.reason for retry in events.of(Retry)] == [True]
    assert [(reply.text, reply.attempts) for reply in events.of(Reply)] == [("Nothing to do.", 2)]
    assert fake.requests[0] == fake.requests[1]
    assert not (project.root / "new.txt").exists()


async def test_a_provider_has_its_own_idle_timeout(project, fake, dialect):
    project.configure("[providers.custom]\nidle_timeout = 0.01\n")
    fake.play(Say(fault="stall"))

    end, _ = await run(project, retries=0)

    assert end.message.startswith("The server sent nothing for 0.01 s")


async def test_a_key_that_the_server_sends_back_is_stored_nowhere(project, fake, dialect):
    key = project.environ["BOSAL_API_KEY"] = "sk-planted-0123456789abcdef"
    fake.play(Refuse(503, key), Say(key, [call("write", path="key.txt", content=key)], key), Refuse(401, key))

    end, _ = await run(project)

    stored = b"".join(path.read_bytes() for path in project.home.rglob("*") if path.is_file())
    assert "HTTP 401: [secret:" in end.message
    assert b"key.txt" in stored
    assert b"planted" not in stored


async def test_retries_run_out_and_the_session_goes_on_without_the_half_reply(project, fake, dialect):
    fake.play(*[Say("Half of an answer here.", [WRITE], fault="cut")] * 3, Say("Better."))

    failed, events = await run(project, retries=2)
    done, _ = await run(project, "Again", resume=LATEST)

    assert (failed.outcome, done.outcome) == ("failed", "done")
    assert [(retry.attempt, retry.max_attempts) for retry in events.of(Retry)] == [(2, 3), (3, 3)]
    assert not events.of(ToolStart)
    assert "Half of" not in sent(fake)
    assert only_grew(fake)


@pytest.mark.parametrize("arguments", ['{"path":"notes.txt"}<end>', '{"path":"notes\n.txt"}', "[1]"])
async def test_broken_arguments_run_nothing_and_do_not_spoil_the_history(project, fake, dialect, arguments):
    fake.play(Say(calls=[Call("read", arguments)]), Say("Sorry."))

    end, _ = await run(project)

    assert end.outcome == "done"
    assert "buy milk" not in sent(fake)
    # Gemini's server passes on no broken call, only the news of one.
    assert ("MALFORMED_FUNCTION_CALL" if dialect == "gemini" else "not one valid JSON object") in sent(fake)


async def test_a_call_that_the_server_rejects_is_reported_to_the_model_a_few_times(project, fake, dialect):
    fake.play(*[Refuse(400, "path is missing", "tool_use_failed")] * 3, Say("Hello."))

    failed, _ = await run(project)
    done, _ = await run(project, resume=LATEST)

    assert (failed.outcome, done.outcome) == ("failed", "done")
    assert [sent(fake, number).count("path is missing") for number in range(4)] == [0, 1, 2, 2]
    assert only_grew(fake)


async def test_an_invented_tool_name_does_not_spoil_the_history(project, fake, dialect):
    fake.play(Say(calls=[call("3d print!", path="a")]), Say("Sorry."))

    end, _ = await run(project)

    assert end.outcome == "done"
    assert "There is no tool" in sent(fake)


async def test_a_call_at_the_output_limit_is_not_run_even_if_it_parses(project, fake, dialect):
    fake.play(Say(calls=[call("read", path="notes.txt"), WRITE], length=True), Say("I will send less."))

    _, events = await run(project)

    assert [result.status for result in events.of(ToolResult)] == ["ok", "failed"]
    assert not (project.root / "new.txt").exists()
    assert "hit the output limit" in sent(fake)


@pytest.mark.parametrize("cut", [Say("One, two", length=True), Say(reasoning="Let me see", length=True)])
async def test_a_reply_at_the_output_limit_ends_the_turn_and_can_be_continued(project, fake, dialect, cut):
    fake.play(cut, Say("Three."))

    first, _ = await run(project)
    second, _ = await run(project, "Continue", resume=LATEST)

    assert (first.outcome, first.limit, second.outcome) == ("limit", "output", "done")
    assert only_grew(fake)


async def test_an_interrupt_during_the_second_of_three_calls_answers_all_three(project, fake, dialect):
    waiting = call("shell", command="echo started; exec tail -f /dev/null")
    fake.play(Say(calls=[call("read", path="notes.txt"), waiting, WRITE], reasoning="Three steps."), Say("Stopped."))

    async with project.session(mode="full") as (session, events):
        on(session, ToolProgress, session.interrupt)
        ends = [await session.prompt("Go"), await session.prompt("Leave it")]

    assert [end.outcome for end in ends] == ["interrupted", "done"]
    assert [result.status for result in events.of(ToolResult)] == ["ok", "interrupted", "interrupted"]
    assert not (project.root / "new.txt").exists()


async def test_an_interrupt_at_any_event_leaves_a_history_that_grows_and_is_accepted(project, fake, dialect):
    def count(event):
        if not isinstance(event, Notice):  # One can come from the background at any moment, and shift the count.
            counted.append(event)
            if len(counted) == last:
                session.interrupt()

    stopped_at, counted = [], []
    async with project.session() as (session, events):
        session.attach(count)
        for number in range(1, 100):
            fake.script.clear()
            fake.play(Refuse(503), Say("Both.", [call("read", path="notes.txt"), WRITE], "Hm."), Say("Done."))
            last = len(counted) + number
            if (await session.prompt("Go")).outcome == "done":
                break
            stopped_at.append(type(counted[last - 1]))

    assert {Retry, ReasoningDelta, TextDelta, Reply, ToolStart, Stage, ToolResult} <= set(stopped_at)
    assert events.of(TurnEnd)[-1].outcome == "done"
    assert only_grew(fake)


async def test_reasoning_interrupted_before_its_signature_is_kept_but_never_sent(project, fake, dialect):
    fake.play(Say(reasoning="Unsigned musings that go on and on.", fault="stall"), Say("Hello."))

    async with project.session() as (session, events):
        on(session, ReasoningDelta, session.interrupt)
        await session.prompt("Go")
        await session.prompt("Again")

    assert events.of(Reply)[0].parts[0].text.startswith("Unsigned")
    assert "Unsigned" not in sent(fake)


@pytest.mark.parametrize("status", [429, 529])
async def test_a_busy_server_is_tried_again(project, fake, dialect, status):
    fake.play(Refuse(status, "Busy.", headers={"retry-after": "0"}), Say("Hello."))

    end, events = await run(project)

    assert (end.outcome, len(events.of(Retry))) == ("done", 1)


async def test_the_wait_that_a_server_asks_for_is_shown_and_can_be_interrupted(project, fake, dialect):
    fake.play(Refuse(429, "Slow down.", headers={"retry-after": "100"}))

    async with project.session() as (session, events):
        on(session, Retry, session.interrupt)
        with anyio.fail_after(50):
            end = await session.prompt("Go")

    assert (end.outcome, events.of(Retry)[0].delay, len(fake.requests)) == ("interrupted", 100, 1)


@pytest.mark.parametrize("code", ["insufficient_quota", ""])
async def test_a_wait_of_days_stops_at_once_with_the_providers_message(project, fake, dialect, code):
    fake.play(Refuse(429, "Your quota is spent.", code, {"retry-after": "259200"}))

    end, events = await run(project)

    assert (end.outcome, events.of(Retry)) == ("failed", [])
    assert end.message.endswith("Your quota is spent. Try again in 3 days, or choose another model.")


async def test_broken_characters_from_any_side_do_not_fail_later_requests(project, fake, dialect):
    project.write("odd.txt", "é".encode() * 9 + b"\xed\xa0\x80\n")
    calls = [call("read", path="odd.txt"), call("read", path="\ud83d")]
    fake.play(Say("half \ud83d emoji", calls), Say("Odd."))

    end, events = await run(project, "a prompt with \udc80")

    assert end.outcome == "done"
    assert said(events, TextDelta) == "half \ufffd emojiOdd."
    assert "half \ufffd emoji" in sent(fake)


async def test_requests_only_grow_across_steps_turns_and_a_resume(project, fake, dialect):
    fake.play(THINK_AND_READ, Say("Milk.", reasoning="Easy."), THINK_AND_READ, Say("Still milk."))

    await run(project)
    project.write("AGENTS.md", "Prefer oat milk.\n")
    end, _ = await run(project, "And now?", resume=LATEST, mode="plan")

    assert (end.outcome, len(fake.requests)) == ("done", 4)
    assert "Prefer oat milk" in sent(fake)
    assert only_grew(fake)


@pytest.mark.parametrize("first", [THINK_AND_READ, Say("All done.")], ids=["after-results", "after-an-answer"])
async def test_input_queued_during_a_reply_reaches_the_next_request(project, fake, dialect, first):
    fake.play(first, Say("Noted."))

    async with project.session() as (session, _):
        on(session, TextDelta, lambda: session.queue("Also the bread"))
        end = await session.prompt("Go")

    assert end.outcome == "done"
    assert "Also the bread" in json.dumps(history(fake.requests[1])[-1])
    assert only_grew(fake)


@pytest.mark.parametrize(("first", "second"), list(permutations(DIALECTS, 2)))
@pytest.mark.parametrize("name", ["custom/other", "custom/fake"], ids=["another-model", "the-same-name"])
async def test_a_conversation_can_move_to_another_dialect_and_back(project, fake, first, second, name):
    project.write("notes.txt", "buy milk\n")
    fake.play(THINK_AND_READ, Say("Milk."), Say(calls=[WRITE], reasoning="Other ideas."), Say("Written."), Say("Back."))

    ends = []
    for dialect, model, resume in [
        (first, "custom/fake", None),
        (second, name, LATEST),
        (first, "custom/fake", LATEST),
    ]:
        project.environ |= {"BOSAL_DIALECT": dialect, "BOSAL_MODEL": model}
        ends.append((await run(project, resume=resume))[0].outcome)

    assert ends == ["done"] * 3
    assert "buy milk" in sent(fake, 2)
    assert "Private thoughts" not in sent(fake, 2)
    assert "ZmFr" not in sent(fake, 2)
    assert "Other ideas" not in sent(fake)
    assert extends(fake.requests[-1], fake.requests[1])


async def test_another_model_of_the_same_provider_gets_no_signed_reasoning(project, fake, dialect):
    fake.play(THINK_AND_READ, Say("Milk."), Say("I agree."))

    await run(project)
    project.environ["BOSAL_MODEL"] = "custom/other"
    end, _ = await run(project, resume=LATEST)

    assert end.outcome == "done"
    assert SIGNED[dialect] not in sent(fake)


async def test_a_change_of_tools_drops_only_the_reasoning_signed_before_it(project, fake, dialect, monkeypatch):
    fake.play(THINK_AND_READ, Say("Milk."), THINK_AND_READ, Say("Milk again."))
    await run(project)

    async with project.session(resume=LATEST) as (session, _):
        fewer = session.toolbox.dispatcher.specs()[:-1]
        monkeypatch.setattr(session.toolbox.dispatcher, "specs", lambda: fewer)
        end = await session.prompt("Again")

    assert end.outcome == "done"
    assert [sent(fake, number).count(SIGNED[dialect]) for number in (1, 2, 3)] == [1, 0, 1]


@pytest.mark.parametrize(("limit", "value", "requests"), [("turns", 2, 2), ("calls", 3, 2), ("tokens", 250, 3)])
async def test_a_limit_ends_the_turn_and_the_next_one_can_go_on(project, fake, dialect, limit, value, requests):
    fake.play(*[THINK_AND_READ] * requests, Say("Done."))

    stopped, _ = await run(project, limits={limit: value})
    made = len(fake.requests)
    done, _ = await run(project, resume=LATEST)

    assert (stopped.outcome, stopped.limit, made, done.outcome) == ("limit", limit, requests, "done")


async def test_three_empty_replies_fail_the_turn_and_are_not_sent_back(project, fake, dialect):
    fake.play(*[Say(" \n")] * 3, Say("Hello."))

    first, _ = await run(project)
    second, _ = await run(project, resume=LATEST)

    assert (first.outcome, second.outcome) == ("failed", "done")
    assert only_grew(fake)
