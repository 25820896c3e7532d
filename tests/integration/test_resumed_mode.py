import pytest

from bosal.runtime.session import LATEST, open_session
from bosal.runtime.setup import Setup
from bosal.testing.script import Say, call


async def begin(project, fake, mode, then=None):
    fake.play(Say("Ready."))
    async with project.session(mode=mode) as (session, _):
        await session.prompt("Look around")
        session.mode = then or mode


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


async def test_a_mode_that_is_given_for_the_run_wins(project, fake):
    await begin(project, fake, "plan")

    async with open_session(Setup.load({"--mode": (("mode",), "auto")}, project.root, project.environ), LATEST) as run:
        assert run.mode == "auto"


@pytest.mark.parametrize(("stored", "left"), [("plan", "auto"), ("auto", "plan")])
async def test_changing_sessions_in_one_run_takes_the_stricter_mode(project, fake, stored, left):
    await begin(project, fake, stored)

    async with open_session(project.setup(), LATEST, mode=left) as session:
        assert session.mode == "plan"
