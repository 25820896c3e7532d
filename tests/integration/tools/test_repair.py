import json
from itertools import pairwise

import pytest

from bosal.core.entries import ToolResult
from bosal.core.messages import ToolCall
from bosal.core.tasks import Task, tasks_set_by
from bosal.dispatch.contract import Output, SchemaTool, Uses
from bosal.mcp.schemas import normalised
from bosal.testing.script import Say, call
from tests.support.providers import extends


class Echo(SchemaTool):
    description, read_only = "Says what it got.", True

    def __init__(self, name="mcp__db__query", **schema):
        self.name, self.schema = name, normalised(schema)

    def access(self, args):
        return Uses(self.name)

    async def run(self, args, progress):
        return Output(json.dumps(args.values))


async def made(project, *calls, **options):
    project.write("a.txt", "Alpha\n")
    project.write("sub/b.txt", "Beta\n")
    async with project.tools(**options) as tools:
        sent = [ToolCall(f"c{at}", name, json.dumps(arguments)) for at, (name, arguments) in enumerate(calls)]
        return await tools.toolbox.dispatcher.dispatch(sent)


async def test_a_call_in_another_agents_words_runs_and_is_logged_as_it_ran(project):
    read = "read", {"path": "a.txt"}
    edit = "edit", {"path": "a.txt", "old_string": "A", "new_string": "AA", "replace_all": True}
    cases = [
        (("Read", {"file_path": "a.txt"}), read),
        (("read<|channel|>commentary", {"filePath": "a.txt", "path": None}), read),
        (("functions.read_file", {"PATH": "a.txt", "file_path": "a.txt"}), read),
        (("READ", '{"path": "a.txt"}'), read),
        (("use_tool<|channel|>", {"name": "Read", "arguments": '{"file_path": "a.txt"}'}), read),
        (("edit", {"filePath": "a.txt", "oldString": "A", "newText": "AA", "replaceAll": "True"}), edit),
        (("Bash", {"command": "echo 1", "description": "Say one"}), ("shell", {"command": "echo 1"})),
        (("exec_command", {"cmd": "echo 2", "workdir": "."}), ("shell", {"command": "echo 2"})),
        (("shell", {"command": ["bash", "-lc", "echo 3"]}), ("shell", {"command": "echo 3"})),
        (("shell", {"command": ["echo", "a; b"]}), ("shell", {"command": "echo 'a; b'"})),
        (("shell", {"command": "echo 4", "timeout_ms": 9500}), ("shell", {"command": "echo 4", "timeout": 9.5})),
        (("bash", {"command": "true", "run_in_background": True}), ("shell", {"command": "true", "background": True})),
        (("Glob", {"pattern": "*.txt"}), ("find", {"pattern": "*.txt"})),
        (
            ("Grep", {"pattern": "BETA", "-i": True, "-n": True, "include": "*.txt", "-C": "1"}),
            ("grep", {"pattern": "(?i)BETA", "glob": "*.txt", "context": 1}),
        ),
    ]  # fmt: skip

    results = await made(project, *(sent for sent, _ in cases))

    assert [(each.status, (each.name, each.arguments)) for each in results] == [("ok", ran) for _, ran in cases]
    assert "sub/b.txt:1:Beta" in results[-1].text


async def test_what_would_change_the_meaning_is_refused_and_never_dropped(project):
    touch = {"command": "touch made"}
    cases = [
        ("read", {"path": "a.txt", "file_path": "sub/b.txt"}, "`path` and `file_path` are one argument"),
        ("shell", touch | {"cmd": "true"}, "they differ"),
        ("shell", touch | {"timeout": 5, "timeout_ms": 9000}, "they differ"),
        ("shell", touch | {"env": {"A": "1"}}, "unknown field `env`"),
        ("shell", touch | {"workdir": "absent"}, "absent is not a folder"),
        ("shell", touch | {"workdir": ["sub"]}, "unknown field `workdir`"),
        ("grep", {"pattern": "a", "-i": "maybe"}, "unknown field `-i`"),
        ("grep", {"pattern": "a", "multiline": True}, "unknown field `multiline`"),
        ("write", {"path": "made", "content": ["a", "b"]}, "Expected `str`"),
        ("MultiEdit", {"file_path": "a.txt", "edits": []}, "There is no tool"),
    ]

    results = await made(project, *(case[:2] for case in cases))

    for result, (*_, said) in zip(results, cases, strict=True):
        assert (result.status, said in result.text) == ("failed", True), result.text
    assert not list(project.root.rglob("made"))


async def test_workdir_holds_for_the_whole_of_one_call_and_starts_at_the_root(project):
    inside, after, _, back = await made(
        project,
        ("shell", {"command": "false; cat - b.txt <<END # )\nhere\nEND", "workdir": "sub"}),
        ("shell", {"command": "cat a.txt"}),
        ("shell", {"command": "cd sub"}),
        ("shell", {"command": "cat ./a.txt", "workdir": "."}),
        mode="full",
    )

    assert [inside.text, after.text, back.text] == ["here\nBeta", "Alpha", "Alpha"]


async def test_hooks_and_rules_judge_the_repaired_call(project):
    project.configure('deny = ["Read(a.txt)", "Bash(touch *)"]')
    heard = []

    async def hook(invocation):
        heard.append(invocation.access)

    *denied, _ = await made(
        project,
        ("Read", {"file_path": "a.txt"}),
        ("exec_command", {"cmd": ["touch", "x"], "workdir": "sub"}),
        ("Bash", {"command": "cat ../a.txt", "workdir": "sub"}),
        ("Bash", {"command": "true", "dangerouslyDisableSandbox": "true"}),
        hooks=[hook],
    )

    assert [each.status for each in denied] == ["denied"] * 3
    assert (heard[0].path.name, heard[-1].outside) == ("a.txt", True)


async def test_a_timeout_that_can_only_be_milliseconds_is_taken_so_and_a_doubtful_one_gets_a_remark(project):
    results = await made(project, *(("shell", {"command": "true", "timeout": each}) for each in (120_000, 2000, 7200)))

    assert [(each.arguments["timeout"], each.notes) for each in results] == [
        (120, ("timeout is in seconds, at most 3600. Yours was taken as 120 s.",)),
        (2000, ("timeout is in seconds, at most 3600. Yours was taken as 2000 s.",)),
        (7200, ()),
    ]


async def test_an_object_is_written_as_json_and_json_in_a_string_stays_as_it_is(project):
    await made(
        project,
        ("write", {"path": "package.json", "content": {"name": "é"}}),
        ("write", {"path": "b.json", "content": '{"a":1}'}),
    )

    assert (project.read("package.json"), project.read("b.json")) == ('{\n  "name": "é"\n}\n'.encode(), b'{"a":1}')


@pytest.mark.parametrize(
    ("schema", "sent", "got"),
    [
        ({"type": "integer"}, "3", 3),
        ({"type": "integer"}, "3.5", "3.5"),
        ({"type": "integer"}, "true", "true"),
        ({"type": "number"}, "3", 3),
        ({"type": "string"}, "3", "3"),
        ({}, "3", "3"),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": ["integer", "string"]}, "3", "3"),
        ({"anyOf": [{"type": "array", "items": {"type": "integer"}}, {"type": "null"}]}, '["1"]', [1]),
        ({"type": "array", "items": {"type": "string"}}, '["1"]', ["1"]),
        ({"type": "object", "properties": {"on": {"type": "boolean"}}}, '{"on": "false"}', {"on": False}),
        pytest.param({"type": "array"}, "[" * 5000, "[" * 5000, id="deep"),
    ],
)
async def test_a_string_is_decoded_only_where_a_servers_schema_rules_one_out(project, schema, sent, got):
    tool = Echo(properties={"v": schema})

    (result,) = await made(project, (tool.name, {"v": sent, "description": "kept"}), extra_tools=[tool])

    assert result.text == json.dumps({"v": got, "description": "kept"})


async def test_a_real_name_wins_over_another_agents(project):
    own = Echo("Bash", properties={"userId": {}, "user_id": {}})

    (result,) = await made(project, ("Bash", {"userId": 1, "user_id": 2, "USERID": 3}), extra_tools=[own])

    assert (result.name, json.loads(result.text)) == ("Bash", {"userId": 1, "user_id": 2, "USERID": 3})


async def test_other_agents_task_lists_and_questions_work_and_requests_only_grow(project, fake):
    question = {"question": "Which?", "header": "Pick", "options": [{"label": "A", "description": "fast"}]}
    fake.play(
        Say(calls=[call("TodoWrite", todos='[{"content": "a", "status": "in_progress", "activeForm": "A"}]')]),
        Say(calls=[call("update_plan", explanation="So", plan=[{"step": "a", "status": "completed"}])]),
        Say(calls=[call("AskUserQuestion", questions=[question])]),
        Say("Done."),
    )

    async with project.session() as (session, events):
        await session.prompt("Go")

    *lists, asked = events.of(ToolResult)
    assert [tasks_set_by(each) for each in lists] == [[Task("a", "doing")], [Task("a", "done")]]
    assert (asked.status, asked.arguments) == ("ok", {"question": "Which?", "options": ["A: fast"]})
    assert all(extends(later, earlier) for earlier, later in pairwise(fake.requests))
