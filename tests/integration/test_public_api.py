import ast
import asyncio
import json
import os
import runpy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

import bosal
from bosal.session.interface import FrontEnd
from bosal.testing.script import Say, call

EXAMPLES = Path(__file__).parents[2] / "examples"


def opened(project, **options):
    return bosal.open_session(project.root, environ=project.environ, **options)


@pytest.fixture
def example(project, fake, monkeypatch):
    for name, value in project.environ.items():
        monkeypatch.setenv(name, value)
    return lambda name: runpy.run_path(str(EXAMPLES / name))["main"](str(project.root))


def test_the_public_names_are_the_same_for_a_type_checker():
    stub = ast.parse(Path(bosal.__file__).with_suffix(".pyi").read_text())

    typed = {name.name: line.module for line in stub.body if isinstance(line, ast.ImportFrom) for name in line.names}

    assert typed == {name: getattr(bosal, name).__module__ for name in bosal.__all__}


async def test_the_example_that_asks_for_json_prints_its_fields(example, fake, capsys):
    fake.play(Say('{"language": "Python", "test_command": "make test"}'))

    await example("ask_for_json.py")

    assert capsys.readouterr().out == "Python: make test\n"


async def test_the_example_with_its_own_tool_approves_only_markdown(example, project, fake, capsys):
    writes = [call("write", path="README.md", content="make test"), call("write", path="a.py", content="")]
    fake.play(Say(calls=[call("ticket", number=7)]), Say(calls=writes), Say("Documented."))

    await example("own_tool.py")

    assert capsys.readouterr().out == "ticket: ok\nwrite: ok\nwrite: denied\nDocumented.\ndone\n"
    assert "how to run the tests" in fake.requests[1]["messages"][-1]["content"]
    assert os.listdir(project.root) == ["README.md"]


async def test_a_result_has_the_answer_the_usage_and_what_was_denied(project, fake):
    fake.play(Say(calls=[call("write", path="a", content="x")]), Say("Could not."))

    async with opened(project, settings={"deny": ["Edit(a)"]}) as session:
        result = await session.run("write a")

    assert (result.outcome, result.text, result.requests, result.cost) == ("done", "Could not.", 2, None)
    assert (result.usage.input_tokens, [each.name for each in result.denials]) == (200, ["write"])


async def test_a_session_can_be_resumed_by_its_id(project, fake):
    fake.play(Say("One."), Say("Two."))
    async with opened(project) as first:
        await first.run("first")

    async with opened(project, resume=first.id) as second:
        await second.run("second")

    assert [each["content"] for each in fake.requests[1]["messages"][1:]] == ["first", "One.", "second"]


@dataclass
class Point:
    x: int
    y: int


async def test_a_function_gets_typed_arguments_and_may_return_data_or_raise(project, fake):
    async def shift(point: Point, by: int | None = 1):
        return {"x": point.x + by}

    calls = [call("shift", point={"x": "2", "y": 0}), call("shift", point={"x": 1, "y": 1}, by=None), call("shift")]
    fake.play(Say(calls=calls), Say("Done."))

    async with opened(project, tools=[bosal.Tool(shift)]) as session:
        await session.run("go")

    worked, raised, wrong = (each["content"] for each in fake.requests[1]["messages"][-3:])
    assert json.loads(worked) == {"x": 3}
    assert raised.startswith("TypeError: unsupported operand")
    assert "missing required field `point`" in wrong


@pytest.mark.parametrize("options", [{"mode": "plan"}, {"mode": "ask"}, {"settings": {"deny": "Tool(launch)"}}])
async def test_a_programs_tool_meets_the_modes_and_the_rules(project, fake, options):
    launched = []
    fake.play(Say(calls=[call("launch")]), Say("No."))

    async with opened(project, tools=[bosal.Tool(lambda: launched.append(1), name="launch")], **options) as session:
        result = await session.run("go")

    assert (launched, len(result.denials)) == ([], 1)


async def test_leaving_a_turn_interrupts_it_and_the_session_goes_on(project, fake):
    fake.play(Say("Half of an answer", fault="stall"), Say("Again."))

    async with opened(project) as session:
        async with session.start("one") as turn:
            await anext(aiter(turn))
        second = await session.run("two")

    assert ((await turn.result()).outcome, second.text) == ("interrupted", "Again.")


async def test_cancelling_the_callers_task_still_ends_the_command(project, fake):
    fake.play(Say(calls=[call("shell", command="echo $$ > pid; echo up; sleep 999")]))
    running = asyncio.Event()

    async def work():
        async with opened(project, mode="full") as session:
            session._session.attach(
                FrontEnd(lambda event: getattr(event, "text", "").startswith("up") and running.set())
            )
            await session.run("go")

    task = asyncio.create_task(work())
    await running.wait()
    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    with pytest.raises(ProcessLookupError):
        os.kill(int(project.read("pid")), 0)


async def test_a_callers_own_exception_comes_back_as_it_is(project, fake):
    fake.play(Say("Hello there."))

    async def work():
        async with opened(project) as session, session.start("hi") as turn:
            async for _ in turn:
                raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        await work()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"mode": "fast"}, "mode must be one of"),
        ({"settings": {"limits": {"turnz": 1}}}, "Did you mean turns"),
        ({"model": "nobody/x"}, "no provider"),
        ({"tools": [bosal.Tool(lambda *all: 1, name="a")]}, "cannot be given by name"),
        ({"tools": [bosal.Tool(len, name="a")] * 2}, "already a tool named a"),
        ({"tools": [len]}, r"takes bosal.Tool\(function\)"),
        ({"tools": bosal.Tool(len)}, "`tools` must be a list of bosal.Tool, and is Tool"),
        ({"trust": "false"}, "`trust` must be True or False, and is str"),
        ({"resume": True}, "`resume` must be a session's id"),
        ({"approve": True}, "`approve` must be an async function, and is bool"),
        ({"settings": ["deny"]}, "`settings` must be a dict"),
        ({"settings": {"denny": []}}, "^denny is not a setting"),
    ],
)
async def test_a_mistake_is_a_bosal_error_that_names_it(project, fake, options, problem):
    with pytest.raises(bosal.BosalError, match=problem):
        async with opened(project, **options) as session:
            await session.run("hi")


async def test_a_wrong_root_variable_or_prompt_is_a_bosal_error(project, fake):
    with pytest.raises(bosal.BosalError, match="`root` must be a path, and is NoneType"):
        await bosal.open_session(None).__aenter__()
    with pytest.raises(bosal.BosalError, match=r"`environ\['PORT'\]` must be text, and is int"):
        await bosal.open_session(project.root, environ=project.environ | {"PORT": 80}).__aenter__()
    async with opened(project) as session:
        with pytest.raises(bosal.BosalError, match="`prompt` must be text, and is list"):
            await session.run(["go"])


def yielding():
    yield 1


async def yielding_later():
    yield 1


@pytest.mark.parametrize(
    ("function", "options", "problem"),
    [(len, {"read_only": "false"}, "True or False"), (yielding, {}, "yields"), (yielding_later, {}, "yields")],
)
def test_a_tool_that_would_not_do_what_it_says_is_refused(function, options, problem):
    with pytest.raises(bosal.BosalError, match=problem):
        bosal.Tool(function, **options)


async def test_tools_may_come_from_a_generator(project, fake):
    def ping():
        return "pong"

    fake.play(Say(calls=[call("ping")]), Say("Done."))

    async with opened(project, tools=map(bosal.Tool, [ping])) as session:
        await session.run("go")

    assert fake.requests[1]["messages"][-1]["content"] == "pong"


async def test_a_tool_that_awaits_something_cancelled_fails_and_the_turn_goes_on(project, fake):
    async def wait():
        (future := asyncio.Future()).cancel()
        await future

    fake.play(Say(calls=[call("wait")]), Say("Done."))

    async with opened(project, tools=[bosal.Tool(wait)]) as session:
        result = await session.run("go")

    assert result.text == "Done."
    assert fake.requests[1]["messages"][-1]["content"].startswith("CancelledError")


async def test_an_interrupt_cancels_an_async_tool(project, fake):
    async def wait():
        turn.interrupt()
        await asyncio.Future()

    fake.play(Say(calls=[call("wait")]))

    async with opened(project, tools=[bosal.Tool(wait)]) as session, session.start("go") as turn:
        statuses = [each.status async for each in turn if isinstance(each, bosal.ToolResult)]

    assert statuses == ["interrupted"]


async def saying_no_in_words(question):
    return bosal.Answer("no")


async def raising(question):
    raise KeyError("mine")


async def saying_true(question):
    return True


@pytest.mark.parametrize(
    ("callback", "error", "problem"),
    [
        ({"approve": raising}, KeyError, "mine"),
        ({"approve": saying_true}, bosal.BosalError, "must return an Answer"),
        ({"approve": lambda question: bosal.Answer(True)}, bosal.BosalError, "must be an async function"),
        ({"approve": saying_no_in_words}, bosal.BosalError, "`Answer.allow` must be True or False"),
        ({"ask": saying_true}, bosal.BosalError, "must return text or None"),
    ],
)
async def test_a_fault_in_a_callback_stops_the_turn_and_comes_back(project, fake, callback, error, problem):
    fake.play(Say(calls=[call("ask", question="Which?"), call("write", path="a", content="x")]), Say("Next."))

    async with opened(project, mode="ask", **callback) as session:
        with pytest.raises(error, match=problem):
            await session.run("go")
        after = await session.run("again")

    assert (after.text, os.listdir(project.root)) == ("Next.", [])


async def test_closing_a_session_ends_its_turn_and_refuses_another(project, fake):
    fake.play(Say(calls=[call("wait")]))
    waiting = asyncio.Event()

    async def wait():
        waiting.set()
        await asyncio.Event().wait()

    async with opened(project, tools=[bosal.Tool(wait)]) as session:
        elsewhere = asyncio.create_task(session.run("go"))
        await waiting.wait()

    assert (await elsewhere).outcome == "interrupted"
    with pytest.raises(bosal.BosalError, match="is closed"):
        await session.run("again")


async def test_a_read_only_subagent_cannot_use_a_programs_tool_that_changes_things(project, fake):
    launched = []
    fake.play(
        Say(calls=[call("agent", prompt="look", type="explore")]), Say(calls=[call("launch")]), Say("a"), Say("b")
    )

    async with opened(project, tools=[bosal.Tool(lambda: launched.append(1), name="launch")]) as session:
        result = await session.run("go")

    assert (launched, [each.name for each in result.denials]) == ([], ["launch"])


async def test_what_partial_binds_is_out_of_the_models_reach(project, fake):
    def orders(folder: "Path", user: int, states: list[str] = ["open"], out: Path = Path("o")):  # noqa: B006
        """List orders."""
        return [folder.name, user, states, out]

    fake.play(Say(calls=[call("orders", folder="a/b", out=None), call("orders", folder="a", user=2)]), Say("Done."))

    async with opened(project, tools=[bosal.Tool(partial(orders, user=1))], settings={"add_dirs": [project.user]}) as s:
        await s.run("go")

    offered = fake.requests[0]["tools"][-1]["function"]
    worked, refused = (each["content"] for each in fake.requests[1]["messages"][-2:])
    assert (offered["description"], [*offered["parameters"]["properties"]]) == (
        "List orders.",
        ["folder", "states", "out"],
    )
    assert (json.loads(worked), "unknown field `user`" in refused) == (["b", 1, ["open"], "o"], True)


async def test_a_programs_tool_may_have_a_built_in_ones_name_and_other_arguments(project, fake):
    def tasks(items: list[str]):
        return "filed"

    fake.play(Say(calls=[call("tasks", items=["a"])]), Say("Done."))

    async with opened(project, tools=[bosal.Tool(tasks)]) as session:
        result = await session.run("go")

    assert (result.outcome, fake.requests[1]["messages"][-1]["content"]) == ("done", "filed")


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        (Point, "as a dict"),
        ({"items": {"$ref": "#/$defs/gone"}}, "refers to #/.defs/gone"),
        ({"$ref": "#/required", "required": ["a"]}, "refers to #/required"),
        ({"$schema": "http://[x"}, "not valid at ...schema"),
        ({"language": "string", "title": "A"}, "any answer would fit.* language"),
        ({"name": "a", "strict": True, "schema": {"type": "array"}}, "any answer would fit"),
    ],
)
async def test_a_schema_that_cannot_work_costs_no_request(project, fake, schema, problem):
    async with opened(project) as session:
        with pytest.raises(bosal.BosalError, match=problem):
            await session.run("go", output_schema=schema)

    assert fake.requests == []


async def test_a_value_can_always_be_written_as_json_again(project, fake):
    fake.play(Say("[1e999]"), Say('["\\ud800"]'))
    schema = {"items": {"$ref": "#/$defs/any"}, "$defs": {"any": {}}}

    async with opened(project) as session:
        result = await session.run("go", output_schema=schema)

    assert result.value == ["\ufffd"]


async def test_a_mistyped_command_is_raised_and_not_sent(project, fake):
    async with bosal.open_session(project.root, environ=project.environ) as session:
        with pytest.raises(bosal.BosalError, match="Did you mean review"):
            await session.run("/revew")

    assert fake.requests == []
