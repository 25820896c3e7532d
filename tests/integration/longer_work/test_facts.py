from bosal.core.entries import Note
from bosal.testing.script import Say, call
from tests.support.sandbox import confine, prepare


async def test_the_branch_and_the_sandbox_are_appended_once_each_time_that_they_change(project, fake):
    prepare(confine(project, "bubblewrap"), "git init -qb trunk")
    commands = ["git switch -c topic", "true"]
    fake.play(*(Say(calls=[call("shell", command=each)]) for each in commands), Say("Done."), Say("Again."))

    async with project.session() as (session, events):
        await session.prompt("go")
        await session.prompt("more")

    first, second, *_, last = (each["messages"] for each in fake.requests)
    assert [each.topic for each in events.of(Note)] == ["branch", "sandbox", "branch"]
    assert ("trunk" in first[0]["content"], "'trunk'" in first[1]["content"]) == (False, True)
    assert all(fact in second[-1]["content"] for fact in ("bubblewrap sandbox", "'topic'"))
    assert (second[: len(first)], last[: len(second)]) == (first, second)


async def test_a_model_with_no_sandbox_is_told_so(project, fake):
    fake.play(Say("Done."))

    async with project.session() as (session, _):
        await session.prompt("go")

    assert "There is no sandbox, so" in fake.requests[0]["messages"][0]["content"]
