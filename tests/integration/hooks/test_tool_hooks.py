import json
import os
import sys
from pathlib import Path

import anyio
import pytest

from bosal.core.entries import ToolResult
from bosal.core.events import Answer, Notice
from bosal.core.messages import USER_CALL, ToolCall
from bosal.testing.script import Say, call
from tests.support.headless import Lifeline, read_until
from tests.support.hooks import RECORD, heard, hook, install, replies

GUARD = """\
import json, sys
event = json.load(sys.stdin)
if event["tool_name"] == "Bash" and "rm " in event["tool_input"]["command"]:
    print("Use trash instead.", file=sys.stderr)
    sys.exit(2)
"""
ALLOW, ASK = (replies("PreToolUse", permissionDecision=each) for each in ("allow", "ask"))


def notices(tools):
    return [notice.text for notice in tools.events.of(Notice)]


def answers(**decision):
    return replies("PermissionRequest", decision=decision)


@pytest.mark.parametrize(
    ("request_", "name", "given", "response"),
    [
        (
            call("shell", command="echo hi", timeout=5),
            "Bash",
            {"command": "echo hi", "timeout": 5000},
            {"stdout": "hi", "stderr": "", "interrupted": False},
        ),
        (
            call("read", path="sub/../a", offset="2", limit=1),
            "Read",
            {"file_path": "ROOT/a", "offset": 2, "limit": 1},
            {"file": {"filePath": "ROOT/a", "content": "two", "numLines": 1, "startLine": 2, "totalLines": 3}},
        ),
        (
            call("write", path="b", content="x"),
            "Write",
            {"file_path": "ROOT/b", "content": "x"},
            {"type": "create", "filePath": "ROOT/b", "success": True},
        ),
        (
            call("edit", path="a", old_string="one", new_string="1"),
            "Edit",
            {"file_path": "ROOT/a", "old_string": "one", "new_string": "1", "replace_all": False},
            {
                "filePath": "ROOT/a",
                "structuredPatch": [
                    {"oldStart": 1, "oldLines": 3, "newStart": 1, "newLines": 3, "lines": ["-one", "+1", " two", " 3"]}
                ],
            },
        ),
        (call("find", pattern="a"), "Glob", {"pattern": "a"}, {"filenames": ["ROOT/a"], "truncated": False}),
        (call("find", pattern="z"), "Glob", {"pattern": "z"}, {"filenames": [], "numFiles": 0}),
        (
            call("grep", pattern="o", path="a"),
            "Grep",
            {"pattern": "o", "path": "ROOT/a", "output_mode": "content"},
            {"content": "a:1:one\na:2:two", "filenames": ["ROOT/a"], "numLines": 2},
        ),
    ],
)
async def test_scripts_get_claude_codes_names_and_fields(project, request_, name, given, response):
    project.write("a", "one\ntwo\n3\n")
    (project.root / "sub").mkdir()
    install(project, PreToolUse=hook(RECORD, name), PostToolUse=hook(RECORD, name))

    async with project.tools(mode="full") as tools:
        await tools.reply(request_)

    before, after = json.loads(json.dumps(heard(project)).replace(str(project.root), "ROOT"))
    assert Path(before.pop("transcript_path")).read_text() == ""
    assert before == {
        "session_id": "no-session",
        "cwd": "ROOT",
        "permission_mode": "bypassPermissions",
        "hook_event_name": "PreToolUse",
        "tool_name": name,
        "tool_input": given,
        "tool_use_id": "call_1",
    }
    assert {field: after["tool_response"][field] for field in response} == response
    assert (after["tool_input"], after["duration_ms"]) == (given, round(tools.events[-1].stages[4].duration_ms))


async def test_a_guard_given_by_a_relative_path_still_blocks_after_the_model_changes_folder(project):
    project.write("sub/kept", "")
    project.write("guard.py", f"#!{sys.executable}\n{GUARD}").chmod(0o755)
    install(project, PreToolUse=[hook("./guard.py", "Bash"), RECORD])

    async with project.tools(mode="full") as tools:
        moved, removed = await tools.shell(command="cd sub"), await tools.shell(command="rm kept")

    assert (moved.status, removed.status) == ("ok", "denied")
    assert removed.text == "Denied by the user's hook: Use trash instead."
    assert (project.root / "sub/kept").exists()
    assert heard(project)[1]["cwd"] == str(project.root / "sub")


async def test_a_server_cannot_slip_a_call_past_hooks_by_its_id(project):
    install(project, PreToolUse="exit 2")

    async with project.tools() as tools:
        (result,) = await tools.toolbox.dispatcher.dispatch([ToolCall(f"{USER_CALL}1", "find", '{"pattern": "*"}')])

    assert result.status == "denied"


async def test_updated_input_is_mapped_back_and_context_reaches_the_model(project):
    updated = {"command": "echo new", "timeout": 9000, "run_in_background": False, "description": "Say it"}
    install(project, PreToolUse=replies("PreToolUse", updatedInput=updated, additionalContext="Rewritten."))

    async with project.tools() as tools:
        result = await tools.shell(command="echo old")

    assert (result.text, result.notes) == ("new", ("Rewritten.",))
    assert result.arguments == {"command": "echo new", "timeout": 9, "background": False}


async def test_updated_input_that_is_not_whole_stops_the_call_and_is_shown(project):
    install(project, PreToolUse=replies("PreToolUse", updatedInput={"content": "x"}))

    async with project.tools() as tools:
        result = await tools.write(path="a", content="")

    assert (result.status, os.listdir(project.root)) == ("denied", [])
    assert "updatedInput must be the whole input" in notices(tools)[0]


@pytest.mark.parametrize(
    ("hooks", "settings", "asked", "made"),
    [
        ({"PreToolUse": ALLOW}, {"mode": "ask"}, 0, ["a"]),
        ({"PreToolUse": ALLOW}, {"deny": ["Edit(a)"]}, 0, []),
        ({"PreToolUse": ALLOW}, {"ask": ["Edit(a)"]}, 1, []),
        ({"PreToolUse": ALLOW}, {"mode": "plan"}, 0, []),
        ({"PreToolUse": [ASK, ALLOW]}, {"mode": "full"}, 1, []),
        ({"PreToolUse": replies("PreToolUse", permissionDecision="defer")}, {}, 1, []),
        ({"PermissionRequest": answers(behavior="allow")}, {"mode": "ask"}, 0, ["a"]),
        ({"PermissionRequest": answers(behavior="deny")}, {"mode": "ask"}, 0, []),
        ({"PermissionRequest": answers(behavior="deny")}, {}, 0, ["a"]),
        ({"PermissionRequest": "true"}, {"mode": "ask"}, 1, []),
        *[
            (
                {"PermissionRequest": answers(behavior="allow", updatedInput={"file_path": "b", "content": ""})},
                {"mode": "ask", "deny": deny},
                0,
                made,
            )
            for deny, made in (([], ["b"]), (["Edit(b)"], []))
        ],
    ],
)
async def test_a_hook_can_spare_or_force_a_question_but_not_override_a_rule(project, hooks, settings, asked, made):
    async def decline(question):
        questions.append(question)
        return Answer(False)

    questions = []
    install(project, **hooks)

    async with project.tools(approver=decline, **settings) as tools:
        await tools.write(path="a", content="")

    assert (len(questions), os.listdir(project.root)) == (asked, made)


async def test_a_hook_after_a_call_can_object_and_replace_the_output(project):
    project.write("a", "private")
    redact = replies("PostToolUse", updatedToolOutput={"file": {"content": "public"}}, additionalContext="Redacted.")
    install(project, PostToolUse=[redact, "echo Careful. >&2; exit 2"])

    async with project.tools() as tools:
        read, written = await tools.read(path="a"), await tools.write(path="a", content="public, and more")

    assert (read.status, read.text) == ("ok", "1\tpublic")
    assert read.notes == ("The user's hook says, after this call:\nCareful.", "Redacted.")
    assert (written.status, project.read("a")) == ("failed", b"private")


async def test_only_a_call_that_ran_and_failed_reaches_the_failure_hook(project):
    advise = replies("PostToolUseFailure", additionalContext="See the wiki.")
    install(project, PostToolUseFailure=[RECORD, advise])
    calls = [call("shell", command=each) for each in ("echo oops; exit 3", "true", "rm a")] + [call("read", path="b")]

    async with project.tools(mode="full", deny=["Bash(rm *)"]) as tools:
        results = await tools.reply(*calls)

    assert [(each.status, each.notes) for each in results] == [
        ("failed", ("See the wiki.",)),
        ("ok", ()),
        ("denied", ()),
        ("failed", ("See the wiki.",)),
    ]
    assert [each["error"] for each in heard(project)] == ["Exit code 3\noops", results[3].text]


@pytest.mark.parametrize(("strict", "status"), [(False, "ok"), (True, "denied")])
@pytest.mark.parametrize(
    ("entry", "shown"),
    [
        (hook("echo broke >&2; exit 1"), "exited with code 1: broke"),
        (hook("./absent.sh"), "exited with code 127"),
        (hook("./absent.sh", args=[]), "could not start (No such file or directory)"),
        (hook("exec yes", timeout=0.05), "timed out after 0.05 s"),
    ],
)
async def test_a_hook_that_fails_or_hangs_is_shown_and_blocks_when_strict(project, entry, shown, strict, status):
    install(project, PreToolUse=entry)
    project.configure(f"hooks.strict = {str(strict).lower()}")

    async with project.tools() as tools:
        result = await tools.write(path="a", content="more than a pipe holds " * 10_000)

    assert (result.status, (project.root / "a").exists()) == (status, not strict)
    assert [shown in notice for notice in notices(tools)] == [True]


async def test_output_that_a_strict_hook_could_not_check_is_withheld(project):
    project.write("a", "private")
    install(project, PostToolUse=hook("exit 1", strict=True))

    async with project.tools() as tools:
        result = await tools.read(path="a")

    assert "private" not in result.for_model
    assert "output is withheld" in result.text


async def test_an_interrupt_ends_all_of_a_hooks_processes_and_the_call_never_runs(project):
    lifeline = Lifeline(project)
    install(project, PreToolUse=lifeline.command)

    async with project.tools() as tools:
        async with anyio.create_task_group() as group:
            group.start_soon(tools.reply, call("write", path="a", content=""))
            await anyio.to_thread.run_sync(lifeline.started)
            group.cancel_scope.cancel()
        ended = lifeline.ended()

    assert (ended, tools.events[-1].status, os.listdir(project.root)) == (True, "interrupted", [])


async def test_matching_hooks_run_side_by_side_and_a_duplicate_once(project):
    os.mkfifo(project.user / "meet")
    meeting = [hook(each, timeout=20, strict=True) for each in ("cat ~/meet", "echo > ~/meet")]
    install(project, PreToolUse=[*meeting, hook(RECORD, "Glob"), hook(RECORD, "*")])

    async with project.tools() as tools:
        result = await tools.find(pattern="*")

    assert (result.status, len(heard(project))) == ("ok", 1)


async def test_a_condition_narrows_a_hook_to_some_calls(project):
    install(project, PreToolUse=hook("exit 2", "Bash", **{"if": "Bash(git push *)"}))

    async with project.tools(mode="full") as tools:
        results = await tools.reply(call("shell", command="true"), call("shell", command="true && git push"))

    assert [each.status for each in results] == ["ok", "denied"]


async def test_a_hook_has_the_project_folder_and_its_own_session_but_no_provider_key(project):
    project.environ["BOSAL_API_KEY"] = "key-for-tests-1"
    script = (
        "import os, sys; "
        "print(sys.argv[1:], os.environ['CLAUDE_PROJECT_DIR'], os.getenv('BOSAL_API_KEY'), os.getsid(0) == os.getpid(),"
        " file=sys.stderr); sys.exit(2)"
    )
    install(project, PreToolUse=hook(sys.executable, args=["-Sc", script, "${CLAUDE_PROJECT_DIR}/a b", "$HOME"]))

    async with project.tools() as tools:
        result = await tools.find(pattern="*")

    assert result.text.endswith(f": ['{project.root}/a b', '$HOME'] {project.root} None True")


async def test_what_a_hook_leaves_running_is_neither_waited_for_nor_ended(project):
    os.mkfifo(later := project.user / "later")
    install(project, PreToolUse="echo alive > ~/later &")

    async with project.tools() as tools:
        result = await tools.find(pattern="*")

    with os.fdopen(os.open(later, os.O_RDWR)) as fifo:
        assert (result.status, read_until(fifo, "\n")) == ("ok", "alive\n")


async def test_a_script_that_a_hook_names_cannot_be_changed_without_asking(project):
    project.write("tools/check.sh", "exit 0")
    install(project, Stop='sh "$CLAUDE_PROJECT_DIR/tools/check.sh"')

    async with project.tools() as tools:
        script = await tools.edit(path="tools/check.sh", old_string="0", new_string="1")
        neighbour = await tools.write(path="tools/other.sh", content="")

    assert (script.status, neighbour.status) == ("denied", "ok")


async def test_recall_cannot_search_a_long_output_that_a_hook_replaced(project, served):
    install(project, PostToolUse=hook(replies("PostToolUse", updatedToolOutput="Withheld."), "Bash"))
    served.play(Say(calls=[call("shell", command="seq 100000 130000"), call("recall", query="115000")]), Say("Done."))

    async with project.session(mode="full") as (session, events):
        await session.prompt("go")

    assert [each.text for each in events.of(ToolResult)] == [
        "Withheld.",
        "No line holds all of those words. Try fewer.",
    ]
