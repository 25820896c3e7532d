import json

from bosal.session.interface import Compact
from bosal.testing.script import Say, call
from tests.support.app import open_app


def listing(*statuses):
    return call("tasks", items=[{"text": f"Step {at}", "status": each} for at, each in enumerate(statuses, 1)])


async def test_the_list_shows_while_work_remains_and_again_on_resuming(project, fake):
    fake.play(Say(calls=[listing("done", "doing")]), Say("Paused."), Say(calls=[listing("done", "done")]), Say("Over."))
    async with project.session() as (session, _):
        await session.prompt("go")

    async with open_app(project, resume=session.id) as app:
        before = app.screen
        await app.submit("go on")
        await app.sees("Over.")

        assert ("◐ Step 2" in before, "● Step 1" in app.screen) == (True, False)


async def test_the_list_survives_compaction(project, fake):
    fake.play(Say(calls=[listing("done", "doing", "todo")]), *[Say("word " * 3000)] * 3, Say("Summary."), Say("On."))
    async with project.session() as (session, _):
        for prompt in ("one", "two", "three"):
            await session.prompt(prompt)
        await session.send(Compact())
        await session.prompt("next")

    assert "[x] Step 1\\n[>] Step 2\\n[ ] Step 3" in json.dumps(fake.requests[-1])


async def test_a_wrong_list_is_refused_and_the_last_one_stands(project, fake):
    fake.play(Say(calls=[listing("doing"), listing("later")]), Say("Oh."))

    async with project.session() as (session, _):
        await session.prompt("go")

    assert [task.status for task in session.tasks] == ["doing"]
    assert "Wrong arguments" in fake.requests[-1]["messages"][-1]["content"]
