import json
import os
import signal

import anyio
import pytest
from acp import schema

from bosal.testing.script import Say, call
from tests.support.editor import spawned
from tests.support.headless import Lifeline
from tests.support.mcp import plain


@pytest.mark.parametrize(
    ("leave", "status"),
    [
        (lambda process: process.stdin.close(), 0),
        (lambda process: process.send_signal(signal.SIGTERM), 143),
        (lambda process: os.killpg(process.pid, signal.SIGKILL), -signal.SIGKILL),
    ],
    ids=["EOF", "TERM", "KILL"],
)
async def test_leaving_in_mid_command_answers_the_prompt_and_leaves_no_process(project, served, leave, status):
    lifeline = Lifeline(project)
    large = call("write", path="large", content="a line of it\n" * 15_000)  # More than a pipe holds.
    served.play(Say(calls=[large, call("shell", command="cat; echo out"), call("shell", command=lifeline.command)]))

    async with spawned(project, "--mode", "full") as (editor, process):
        turn = editor.start(await editor.open(), "go")
        await anyio.to_thread.run_sync(lifeline.started)
        leave(process)
        ended = await turn, await process.wait(), await process.stderr.read()

    assert ended == ("cancelled", status, b"")
    assert [each["status"] for each in editor.calls()] == ["completed", "completed", "failed"]
    assert lifeline.ended()


def test_requests_that_came_just_before_the_end_of_input_are_answered(project, served):
    requests = [("initialize", {"protocolVersion": 99}), ("session/new", {"cwd": str(project.root)})]
    lines = [{"jsonrpc": "2.0", "id": method, "method": method, "params": params} for method, params in requests]

    done = project.cli("acp", stdin="\r\n".join(map(json.dumps, lines)))

    replies = {each["id"]: each["result"] for each in map(json.loads, done.stdout.splitlines()) if "id" in each}
    assert (done.returncode, done.stderr) == (0, "")
    assert (replies["initialize"]["protocolVersion"], replies["session/new"]["modes"]["currentModeId"]) == (1, "auto")


async def test_a_whole_task_runs_on_the_fake_provider_and_its_server_and_job_end_with_the_editor(project):
    lifeline = Lifeline(project)
    replies = [
        {"write": {"path": "a.txt", "content": "new"}},
        {"shell": {"command": lifeline.command, "background": True}},
        {"mcp__own__show": {"show": "pid"}},
        "All done.",
    ]
    server = schema.McpServerStdio(name="own", env=[], **plain(project, "show"))  # It prints a line that is not JSON.

    async with spawned(project, "--mode", "ask", script=project.write("s.yaml", json.dumps(replies))) as (
        editor,
        bosal,
    ):
        editor.answers = ["Allow once"] * 3
        stop = await editor.say(await editor.open(mcp_servers=[server]), "go")
        await anyio.to_thread.run_sync(lifeline.started)
        bosal.stdin.close()
        ended = await bosal.wait(), await bosal.stderr.read()

    assert (stop, editor.text(), project.read("a.txt"), ended) == ("end_turn", "All done.", b"new", (0, b""))
    assert lifeline.ended()
    with pytest.raises(ProcessLookupError):
        os.kill(int(editor.calls()[-1]["content"][0]["content"]["text"].strip("`\n")), 0)
