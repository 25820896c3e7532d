import pytest

from bosal.core.entries import ToolResult
from bosal.testing.script import call
from bosal.view.trace import trace


async def go_back(session, only=None):
    await session.undo.carry_out(await session.undo.propose(only=only))


def said(fake):
    """The last request's messages, after the system prompt."""
    return [each["content"] for each in fake.requests[-1]["messages"][1:]]


async def test_a_rewound_prompt_leaves_the_request_and_stays_in_the_log_and_the_trace(project, fake, turn):
    async with project.session() as (session, _):
        await turn(session, prompt="one")
        await turn(session, call("write", path="a", content="x"), prompt="two")
        log = list(session.entries)
        await go_back(session, "conversation")
    async with project.session(resume=session.id) as (session, _):
        await turn(session, prompt="three")

    assert said(fake) == ["one", "Done.", "three"]
    assert (session.entries[: len(log)], project.read("a")) == (log, b"x")
    assert "rewind   Went back 1 prompt. No file was restored." in "\n".join(trace(session.entries))


async def test_a_redo_gives_the_model_the_very_request_that_it_would_have_had(project, fake, turn):
    async with project.session() as (session, _):
        await turn(session, call("write", path="a", content="x"), prompt="one")
        earlier = said(fake)
        await go_back(session, "files")
        await go_back(session)
        for _ in range(2):
            await session.undo.carry_out(await session.undo.propose_redo())
        await turn(session, prompt="two")

    assert (said(fake), project.read("a")) == ([*earlier, "Done.", "two"], b"x")


async def test_the_model_is_told_when_only_files_go_back(project, fake, turn):
    async with project.session() as (session, _):
        await turn(session, call("write", path="a.txt", content="x"))
        await go_back(session, "files")
        await turn(session, prompt="next")

    assert said(fake)[-1].startswith("<bosal-note>\nThe user undid your latest changes")
    assert "\n  a.txt\n" in said(fake)[-1]


async def test_the_mode_and_nested_instructions_are_told_again_once_their_telling_is_rewound(project, fake, turn):
    project.write("sub/AGENTS.md", "Use tabs.")
    project.write("sub/a", "x")

    async with project.session() as (session, _):
        await turn(session, prompt="one")
        await turn(session, call("read", path="sub/a"), prompt="two")
        session.choose(mode="plan")
        await turn(session, prompt="three")
        await session.undo.carry_out(await session.undo.propose(2))
        await turn(session, call("read", path="sub/a"), prompt="four")

    assert "Mode: plan" in said(fake)[2]
    assert "Use tabs." in said(fake)[-1]


@pytest.mark.parametrize("resumed", [False, True])
async def test_a_file_read_only_in_a_rewound_turn_must_be_read_again_before_it_is_overwritten(project, turn, resumed):
    project.write("a", "one two")
    write, read = call("write", path="a", content="new"), call("read", path="a")
    calls = write, call("edit", path="a", old_string="one", new_string="1"), write, read, write

    async with project.session() as (session, events):
        await turn(session, read)
        await go_back(session)
        if not resumed:
            await turn(session, *calls)
    if resumed:
        async with project.session(resume=session.id) as (session, events):
            await turn(session, *calls)

    assert [each.status for each in events.of(ToolResult)[-5:]] == ["failed", "ok", "failed", "ok", "ok"]
