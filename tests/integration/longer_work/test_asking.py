import pytest

from bosal.core.events import Inquiry
from bosal.testing.script import Say, call
from tests.support.app import open_app

QUESTION = call("ask", question="Which [b]database?", options=["SQLite", "PostgreSQL"])
PLAN = call("plan", plan="## Steps\n1. Write `a`")
WRITE = call("write", path="a", content="x")


def heard(fake):
    return [each["content"] for each in fake.requests[-1]["messages"] if each["role"] == "tool"]


@pytest.mark.parametrize(("asking", "advice"), [(QUESTION, "Nobody can answer"), (PLAN, "Nobody can accept")])
async def test_a_headless_run_never_waits(project, fake, asking, advice):
    fake.play(Say(calls=[asking]), Say("Done."))

    async with project.session(mode="plan") as (session, _):
        end = await session.prompt("go")

    assert (end.outcome, session.mode, heard(fake)[0].startswith(advice)) == ("done", "plan", True)


@pytest.mark.parametrize(
    ("keys", "answer"), [([], "SQLite"), (["down"], "PostgreSQL"), (["2"], "PostgreSQL"), ([*"2 of them"], "2 of them")]
)
async def test_the_user_picks_an_option_or_answers_in_their_own_words(project, fake, keys, answer):
    fake.play(Say(calls=[QUESTION]), Say("Thanks."))

    async with open_app(project, prompt="go") as app:
        await app.sees("Or your own words")
        app.now += 1
        await app.press(*keys, "enter")
        await app.sees("Thanks.")

    assert heard(fake) == [f"The user answered: {answer}"]


async def test_enter_pressed_before_anyone_could_read_a_plan_does_not_accept_it(project, fake):
    fake.play(Say(calls=[PLAN]))

    async with open_app(project, prompt="go", mode="plan") as app:
        await app.sees("Carry out this plan?")
        await app.press("enter", "escape")
        await app.sees("Interrupted.")

        assert app.app_run.conversation.session.state().mode == "plan"


async def test_an_accepted_plan_is_carried_out_without_a_new_prefix(project, fake):
    fake.play(Say(calls=[WRITE]), Say(calls=[PLAN]), Say(calls=[WRITE]), Say("Written."))

    async with open_app(project, prompt="go", mode="plan") as app:
        await app.sees("Carry out this plan?")
        app.now += 1
        await app.press("enter")
        await app.sees("Written.")

        assert app.ui.state.status.mode == "auto"
    first, *_, last = fake.requests
    assert [text[:7] for text in heard(fake)] == ["Denied.", "The use", "Created"]
    assert (first["tools"], first["messages"]) == (last["tools"], last["messages"][:2])
    assert "Mode: auto" in fake.requests[2]["messages"][-1]["content"]


async def test_words_in_answer_to_a_plan_keep_plan_mode(project, fake):
    asked = []
    fake.play(Say(calls=[PLAN, WRITE]), Say("Rethinking."))

    async def asker(inquiry):
        asked.append(inquiry)
        return "yes, but use b"

    async with project.session(mode="plan") as (session, _):
        session.attach(lambda event: None, None, asker)
        await session.prompt("go")

    assert [type(each) for each in asked] == [Inquiry]
    assert heard(fake)[0].endswith("They said: yes, but use b")
    assert not (project.root / "a").exists()
