import pytest

import bosal
from bosal.session.running import LATEST
from bosal.testing.script import Say, call
from tests.support.app import open_app
from tests.support.editor import editing


async def begin(project, fake, mode, then=None):
    fake.play(Say("Ready."))
    async with project.session(mode=mode) as (session, _):
        await session.prompt("Look around")
        session.choose(mode=then or mode)
    return session.id


async def test_a_session_that_was_planning_still_changes_nothing(project, fake):
    await begin(project, fake, "plan")
    fake.play(Say(calls=[call("write", path="a", content="")]), Say("Done."))

    async with project.session(resume=LATEST) as (session, _):
        await session.prompt("Go on")

    assert (session.mode, (project.root / "a").exists()) == ("plan", False)


@pytest.mark.parametrize(
    ("first", "then", "default", "expected"),
    [
        ("ask", None, "auto", "ask"),
        ("full", None, "auto", "auto"),
        ("auto", None, "full", "auto"),
        ("auto", None, "plan", "plan"),
        ("auto", "plan", "auto", "plan"),
        ("plan", "auto", "auto", "auto"),
        ("plan", "ask", "plan", "ask"),
        ("plan", "full", "plan", "auto"),
    ],
)
async def test_the_last_mode_is_kept_if_it_is_stricter_than_the_default(project, fake, first, then, default, expected):
    await begin(project, fake, first, then)
    project.configure(f'mode = "{default}"')

    async with project.session(resume=LATEST) as (session, _):
        assert session.mode == expected


@pytest.mark.parametrize(("given", "expected"), [(None, "plan"), ("auto", "auto")])
async def test_a_program_gets_the_kept_mode_unless_it_gives_one(project, fake, given, expected):
    await begin(project, fake, "plan")
    fake.play(Say(calls=[call("write", path="a", content="")]), Say("Done."))

    async with bosal.open_session(project.root, resume="", mode=given, environ=project.environ) as session:
        await session.run("Go on")

    assert (project.root / "a").exists() is (expected == "auto")


@pytest.mark.parametrize(("stored", "left"), [("plan", "auto"), ("auto", "plan")])
async def test_resuming_in_the_app_takes_the_stricter_mode(project, fake, stored, left):
    wanted = await begin(project, fake, stored)
    project.configure(f'mode = "{left}"')

    async with open_app(project) as app:
        await app.submit("/resume")
        await app.sees("Ready.")
        await app.press("enter")
        await app.until(lambda: app.app_run.conversation.session.state().id == wanted)

        assert app.app_run.conversation.session.state().mode == "plan"


async def test_an_editor_is_told_the_kept_mode(project, fake):
    wanted = await begin(project, fake, "ask")

    async with editing(project) as editor:
        loaded = await editor.agent.load_session(cwd=editor.root, session_id=wanted)

    assert loaded.modes.current_mode_id == "ask"
