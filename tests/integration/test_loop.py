from bosal.testing.script import Say, call


async def test_a_tool_result_reaches_the_model_which_then_answers(project, fake):
    project.write("notes.txt", "buy milk\n")
    fake.play(Say(calls=[call("read", path="notes.txt")]), Say("It says to buy milk."))

    async with project.session() as (session, _):
        end = await session.prompt("What do my notes say?")

    assert end.outcome == "done"
    assert fake.requests[1]["messages"][-1]["content"] == "1\tbuy milk"
