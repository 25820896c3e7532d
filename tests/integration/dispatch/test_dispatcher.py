import json
import os
import re

import anyio
import msgspec
import pytest

from bosal.core.entries import Reply, Stage, ToolResult
from bosal.core.errors import Denied
from bosal.core.events import ToolStart
from bosal.core.messages import ToolCall, Usage
from bosal.dispatch.contract import Arguments, Output, Tool
from bosal.testing.script import Call, call
from tests.support.project import PATIENCE

STAGES = ["budget", "hooks", "permission", "cache", "run", "effects", "log"]


class Label(Arguments, frozen=True):
    label: str


def tool(name, action, *, read_only=False):
    """A tool whose output is whatever `action` makes of its label."""

    async def run(self, args, progress):
        return Output(await action(args.label))

    members = {"name": name, "description": "", "arguments": Label, "read_only": read_only}
    return type(name, (Tool,), {**members, "access": lambda self, args: None, "run": run})()


async def test_a_call_passes_every_stage_in_order_and_each_is_an_event(project):
    project.write("a", "x")

    async with project.tools() as tools:
        result = await tools.read(path="a")

    assert tools.events == [ToolStart("call_1", "read", {"path": "a"}, "read", "a"), *result.stages, result]
    assert [stage.name for stage in result.stages] == STAGES
    assert [stage.verdict for stage in result.stages] == ["ok", "ok", "allowed", "miss", "ok", "ok", "ok"]


@pytest.mark.parametrize(
    ("request_", "last_stages"),
    [
        (call("nothing"), [("budget", "ok"), ("log", "failed")]),
        (call("write", path="../a", content=""), [("permission", "denied"), ("log", "denied")]),
        (call("read", path="missing"), [("run", "failed"), ("log", "failed")]),
        (call("shell", command="false"), [("effects", "skipped"), ("log", "failed")]),
    ],
)
async def test_a_call_that_stops_early_is_still_logged(project, request_, last_stages):
    async with project.tools() as tools:
        await tools.reply(request_)

    assert list(tools.events.stages("call_1").items())[-2:] == last_stages


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("write", '{"path":"a","content":""}<end>', "nothing after the closing brace"),
        ("write", '{"path":"a","content":"x\ny"}', "with \\n for each newline"),
        ("write", '{"path":"a","content":"\\ud83d"}', "Send the call again"),
        ("write", '["a", ""]', "not one valid JSON object"),
        ("write", "", "write takes: path, content"),
        ("write", '{"path":"a","content":{"key":1}}', "Expected `str`, got `object`"),
        ("read", '{"where":"a"}', "read takes: path, offset (optional), limit (optional)"),
        ("shell", '{"command":"ls","timeout":0}', "timeout"),
        ("Wirte", '{"path":"a","content":""}', "Did you mean write? Tools: read, edit"),
    ],
)
async def test_a_malformed_call_gets_an_error_that_the_model_can_act_on(project, name, arguments, advice):
    async with project.tools() as tools:
        (result,) = await tools.reply(Call(name, arguments))

    assert result.status == "failed"
    assert advice in result.text
    assert os.listdir(project.root) == []


@pytest.mark.parametrize("arguments", ['{"path":"a","content":"half', '{"path":"a","content":"half"}'])
async def test_a_call_cut_by_the_output_limit_never_runs(project, arguments):
    async with project.tools() as tools:
        (result,) = await tools.toolbox.dispatcher.dispatch([ToolCall("cut", "write", arguments, cut=True)])

    assert "hit the output limit inside this call. Send less" in result.text
    assert os.listdir(project.root) == []


async def test_the_middle_of_a_clipped_result_can_be_recalled(project):
    async def flood(label):
        return "\n".join(f"row {number}" for number in range(20_000))

    async with project.session() as (session, _):
        dispatcher = session.toolbox.dispatcher
        dispatcher.registry.put("added", [tool("flood", flood)])
        (clipped,) = await dispatcher.dispatch([ToolCall("1", "flood", '{"label": ""}')])
        wanted = {"handle": re.findall(r"handle (\w+)", clipped.text)[0], "offset": 10_001, "limit": 1}
        (recalled,) = await dispatcher.dispatch([ToolCall("2", "recall", json.dumps(wanted))])

    assert ("row 10000" in clipped.text, "row 10000" in recalled.text) == (False, True)


async def test_any_tools_output_is_clipped_and_can_be_stored(project):
    async def flood(label):
        return "\ud83d" + "🙂" * 100_000

    async def note(invocation, output):
        return output.noting("\udcff")

    async with project.tools(extra_tools=[tool("flood", flood)], effects=[note]) as tools:
        result = await tools.flood(label="")

    stored = json.loads(msgspec.json.encode(result))
    assert stored["text"] == f"\ufffd{'🙂' * 7999}\n[… 336,003 bytes left out …]\n{'🙂' * 8000}"
    assert stored["notes"] == ["\ufffd"]


async def test_a_tool_that_crashes_fails_only_its_own_call(project):
    async def crash(label):
        raise KeyError(label)

    async with project.tools(extra_tools=[tool("crash", crash, read_only=True)]) as tools:
        crashed, found = await tools.reply(call("crash", label="why"), call("find", pattern="*"))

    assert (crashed.status, found.status) == ("failed", "ok")
    assert "KeyError('why')" in crashed.text


async def test_hooks_run_in_order_and_permission_judges_what_they_return(project):
    async def redirect(invocation):
        return {"path": invocation.args.path + "/../b", "content": "changed"}

    async def watch(invocation):
        watched.append(invocation.args.content)

    watched = []
    project.write("folder/file", "")

    async with project.tools(hooks=[redirect, watch]) as tools:
        inside, outside = await tools.write(path="folder", content=""), await tools.write(path=".", content="")

    assert (project.read("b"), watched) == (b"changed", ["changed", "changed"])
    assert inside.arguments == {"path": "folder/../b", "content": "changed"}
    assert (tools.events.stages("call_1")["hooks"], outside.status) == ("changed", "denied")


@pytest.mark.parametrize(("error", "status"), [(Denied("Not today."), "denied"), (OSError("Not today."), "failed")])
async def test_a_hook_that_refuses_or_crashes_stops_the_call_even_in_full_mode(project, error, status):
    async def guard(invocation):
        raise error

    async with project.tools(mode="full", hooks=[guard]) as tools:
        result = await tools.write(path="a", content="")

    assert (result.status, os.listdir(project.root)) == (status, [])
    assert "Not today." in result.text


async def test_effects_follow_a_call_that_worked_and_cannot_make_it_fail(project):
    async def crash(invocation, output):
        raise OSError("no formatter")

    async def report(invocation, output):
        return output.noting(f"saw {invocation.access.path.read_text()}")

    async with project.tools(effects=[crash, report]) as tools:
        worked, failed = await tools.write(path="a", content="new"), await tools.shell(command="false")

    assert worked.status == "ok"
    assert worked.notes == ("The call worked, but a step after it failed: OSError('no formatter')", "saw new")
    assert failed.notes == ()


async def test_calls_past_the_budget_reach_no_hook_and_do_not_run(project):
    async with project.tools(limits={"calls": 2}) as tools:
        results = await tools.reply(*(call("write", path=name, content="") for name in "abcd"))

    assert sorted(os.listdir(project.root)) == ["a", "b"]
    assert results[3].text == "Not run. Reached the limit of 2 tool calls. Raise limits.calls."
    assert list(tools.events.stages("call_3")) == ["budget", "log"]


@pytest.mark.parametrize("limits", [{"tokens": 100}, {"cost": 0.5}])
async def test_the_calls_of_a_reply_that_overspent_do_not_run(project, limits):
    async with project.tools(limits=limits) as tools:
        tools.toolbox.dispatcher.budget.charge(Reply("m", usage=Usage(100, 1), cost=0.6))
        result = await tools.write(path="a", content="")

    assert result.text.startswith("Not run.")
    assert os.listdir(project.root) == []


@pytest.mark.parametrize(
    "spellings",
    [
        ['{"path":"a","limit":1}', '{"limit": 1, "path": "a"}'],
        ['{"path":"~/.ssh/id"}'],
        ["{not json"],
        ['{"path":"for the hook"}'],
    ],
)
async def test_a_call_that_keeps_failing_is_warned_about_and_then_ends_the_turn(project, spellings):
    async def rewrite(invocation):
        return {"path": "b"} if invocation.args.path == "for the hook" else None

    async with project.tools(hooks=[rewrite]) as tools:
        results = [(await tools.reply(Call("read", arguments)))[0] for arguments in (spellings * 6)[:6]]

    assert ["Try another way" in result.for_model for result in results[:5]] == [False, False, True, True, True]
    assert results[5].text.startswith("Not run. The model repeated one call 5 times")
    assert tools.toolbox.dispatcher.budget.exhausted().limit == "repeats"


async def test_neighbouring_reads_run_together_and_everything_else_waits_its_turn(project):
    history, arrived = [], {label: anyio.Event() for label in "abcd"}

    async def meet(label):
        arrived[label].set()
        with anyio.fail_after(PATIENCE):
            await arrived[{"a": "b", "b": "a", "c": "d", "d": "c"}[label]].wait()
        history.append("read")
        return label

    async def change(label):
        history.append(f"start {label}")
        await anyio.wait_all_tasks_blocked()
        history.append(f"end {label}")
        return label

    calls = [call("meet" if label.isalpha() else "change", label=label) for label in "ab12cd"]

    async with project.tools(extra_tools=[tool("meet", meet, read_only=True), tool("change", change)]) as tools:
        results = await tools.reply(*calls)

    assert "".join(result.text for result in results) == "ab12cd"
    assert history == ["read", "read", "start 1", "end 1", "start 2", "end 2", "read", "read"]


async def test_the_built_in_reads_and_searches_are_the_ones_that_run_together(project):
    project.write("a", "x")

    async with project.tools() as tools:
        await tools.reply(
            call("read", path="a"), call("grep", pattern="x"), call("find", pattern="a"), call("job", id=1)
        )

    order = [type(event) for event in tools.events if not isinstance(event, Stage)]
    assert order == [*[ToolStart] * 3, *[ToolResult] * 3, ToolStart, ToolResult]


@pytest.mark.parametrize(
    ("stuck_in", "status", "text"),
    [
        ("hooks", "interrupted", "before it ran"),
        ("permission", "interrupted", "before it ran"),
        ("run", "interrupted", "while it ran"),
        ("run together", "interrupted", "while it ran"),
        ("effects", "ok", "Created .git/b"),
    ],
)
async def test_cancelling_at_any_stage_gives_each_call_one_true_result(project, stuck_in, status, text):
    async def stick(*_):
        scope.cancel()
        await anyio.sleep_forever()

    async def stick_on_second(invocation, output=None):
        if invocation.call_id == "call_2":
            await stick()
        return output

    plugged = {"approver": stick, "extra_tools": [tool("stick", stick, read_only=stuck_in == "run together")]}
    if stuck_in in ("hooks", "effects"):
        plugged = {stuck_in: [stick_on_second], "mode": "full"}
    second = call("stick", label="") if "run" in stuck_in else call("write", path=".git/b", content="")

    async with project.tools(**plugged) as tools:
        with anyio.CancelScope() as scope:
            await tools.reply(call("write", path="a", content=""), second, call("write", path="c", content=""))
        results = tools.events.of(ToolResult)
        afterwards = await tools.find(pattern="*")

    assert [(each.call_id, each.status) for each in results] == [
        ("call_1", "ok"),
        ("call_2", status),
        ("call_3", "interrupted"),
    ]
    assert text in results[1].text
    assert afterwards.text == "a"
