import base64
import json

import acp
import pytest
from acp import schema

from bosal.net.jsonrpc import framed
from bosal.testing.script import Refuse, Say, call
from tests.support.editor import editing
from tests.support.images import png

PNG = base64.b64encode(png()).decode()
KEY = "sk-proj-" + "a1B2c3D4e5" * 5


def embedded(uri, **held):
    return schema.EmbeddedResourceContentBlock.model_validate({"type": "resource", "resource": {"uri": uri, **held}})


def image(data):
    return schema.ImageContentBlock(data=data, mime_type="image/png")


async def test_reasoning_and_text_stream_in_pieces(project, fake):
    fake.play(Say("The answer, in several words.", reasoning="Let me think it over."))

    async with editing(project, context_window=50_000) as editor:
        stop = await editor.say(await editor.open(), "hi")

    assert (stop, editor.text()) == ("end_turn", "The answer, in several words.")
    assert editor.text("agent_thought_chunk") == "Let me think it over."
    assert len(editor.updates("agent_message_chunk")) > 1
    assert [(each["used"], each["size"]) for each in editor.updates("usage_update")] == [(110, 50_000)]


async def test_an_edit_shows_the_whole_file_before_and_after_and_where_it_changed(project, fake):
    before = "".join(f"line {number}\n" for number in range(1, 30))
    path = str(project.write("a.txt", before))
    edit = call("edit", path="a.txt", old_string="line 20", new_string="twenty")
    fake.play(Say(calls=[call("read", path="a.txt", offset=5), edit]), Say("Done."))

    async with editing(project) as editor:
        await editor.say(await editor.open(), "go")

    read, changed = editor.calls()
    assert (read["kind"], read["title"], read["locations"]) == ("read", "read a.txt", [{"path": path, "line": 5}])
    assert (changed["kind"], changed["locations"]) == ("edit", [{"path": path, "line": 20}])
    after = before.replace("line 20", "twenty")
    assert changed["content"] == [{"type": "diff", "path": path, "oldText": before, "newText": after}]
    its_own = (each for each in editor.updates() if each.get("toolCallId") == changed["toolCallId"])
    assert [each["status"] for each in its_own] == ["pending", "in_progress", "completed"]


async def test_a_secret_elsewhere_in_an_edited_file_is_masked_in_the_diff(project, fake):
    project.write("a.py", f"key = '{KEY}'\n" + "\n" * 10 + "size = 1\n")
    fake.play(Say(calls=[call("edit", path="a.py", old_string="size = 1", new_string="size = 2")]), Say("Done."))

    async with editing(project) as editor:
        await editor.say(await editor.open(), "go")

    assert editor.calls()[0]["content"][0]["newText"].startswith("key = ")
    assert KEY not in json.dumps(editor.heard)


async def test_a_command_shows_its_output_as_it_runs_and_is_stopped_by_a_cancel(project, fake):
    waiting = call("shell", command="echo wor''king; sleep 999")
    fake.play(Say(calls=[waiting, call("write", path="after", content="")]), Say("Still here."))

    async with editing(project, mode="full") as editor:
        turn = editor.start(session := await editor.open(), "go")
        await editor.until("tool_call_update", "working")
        await editor.agent.cancel(session_id=session)
        stops = [await turn, await editor.say(session, "again")]

    assert stops == ["cancelled", "end_turn"]
    assert [(each["kind"], each["status"]) for each in editor.calls()] == [("execute", "failed"), ("edit", "failed")]
    assert not (project.root / "after").exists()


async def test_a_cancel_in_the_same_read_as_its_prompt_stops_it_and_it_is_never_sent(project, fake):
    fake.play(Say("Hello."))

    async with editing(project) as editor:
        params = {"sessionId": (session := await editor.open()), "prompt": [{"type": "text", "text": "withdrawn"}]}
        prompt = {"jsonrpc": "2.0", "id": "early", "method": "session/prompt", "params": params}
        editor.write(framed(prompt) + framed({"jsonrpc": "2.0", "method": "session/cancel", "params": params}))
        reply = await editor.until('"early"')
        await editor.say(session, "hi")

    assert reply["result"] == {"stopReason": "cancelled"}
    assert "withdrawn" not in json.dumps(fake.requests)


@pytest.mark.parametrize(
    ("step", "reason", "said"),
    [
        (Say("Cut of", length=True), "max_tokens", "output limit"),
        (Say(calls=[call("find", pattern="*")]), "max_turn_requests", "Raise --max-turns"),
    ],
)
async def test_a_limit_is_a_stop_reason_and_is_explained(project, fake, step, reason, said):
    fake.play(step)

    async with editing(project, limits={"turns": 1}) as editor:
        stop = await editor.say(await editor.open(), "go")

    assert stop == reason
    assert said in editor.text()


@pytest.mark.parametrize(("status", "code", "said"), [(401, -32000, "bosal auth login"), (400, -32603, "No way")])
async def test_a_failed_request_is_an_error_and_the_session_goes_on(project, fake, status, code, said):
    fake.play(Refuse(status, "No way."), Say("Better."))

    async with editing(project) as editor:
        with pytest.raises(acp.RequestError, match=said) as raised:
            await editor.say(session := await editor.open(), "go")
        stop = await editor.say(session, "again")

    assert (raised.value.code, stop) == (code, "end_turn")


async def test_a_retry_is_a_notice_where_the_editor_takes_those(project, fake):
    fake.play(Say("A first try that breaks.", fault="cut"), Say("Whole."))

    async with editing(project, {"session": {"notices": {}}}) as editor:
        await editor.say(await editor.open(), "go")

    first, *_, last = editor.updates("agent_message_chunk")
    assert "The reply starts again" in editor.updates("notice")[0]["title"]
    assert first["messageId"] != last["messageId"]
    assert "bosal" not in editor.text()


async def test_a_link_is_read_and_an_embedded_selection_and_an_image_reach_the_model(project, fake):
    linked, selected = project.write("my notes.txt", "linked words"), project.write("b.py", "saved")
    project.write("private.txt", "never asked for")
    selection = embedded(f"{selected.as_uri()}#L3:4", text="unsaved, see @private.txt")
    blocks = [schema.ResourceContentBlock(name="notes", uri=linked.as_uri()), "with ", selection, "."]
    fake.play(Say("Seen."))

    async with editing(project) as editor:
        await editor.say(await editor.open(), "Compare", *blocks, image(PNG))

    sent = json.dumps(fake.requests[0])
    assert r"Compare @\"my notes.txt\" with `b.py (lines 3-4)`." in sent
    assert ("linked words" in sent, "unsaved, see" in sent, "never asked for" in sent) == (True, True, False)
    assert f"data:image/png;base64,{PNG}" in sent


async def test_a_prompt_that_cannot_be_sent_whole_is_refused_with_the_cause(project, fake):
    guarded = embedded(project.write("guarded.txt", "x").as_uri(), text="x")
    archive = embedded("file:///a.zip", blob=base64.b64encode(b"PK\x03\x04\0\0\x01\xff").decode())
    causes = {
        "is empty": " ",
        "not valid base64": image("not base64!"),
        "damaged or cut short": image(PNG[:40]),
        "of type 'audio'": schema.AudioContentBlock(data=PNG, mime_type="audio/wav"),
        "a.zip is not a PNG": archive,
        r"guarded.txt was not sent.*Read\(./guarded.txt\)": guarded,
    }

    async with editing(project, deny=["Read(./guarded.txt)"]) as editor:
        session = await editor.open()
        for cause, block in causes.items():
            with pytest.raises(acp.RequestError, match=cause) as raised:
                await editor.say(session, block)
            assert raised.value.code == -32602

    assert not fake.requests


async def test_the_projects_commands_are_offered_after_the_reply_and_expanded(project, fake):
    project.write(".claude/commands/greet.md", "---\ndescription: Say hello\nargument-hint: NAME\n---\nHail $ARGUMENTS")
    fake.play(Say("Hello."))

    async with editing(project) as editor:
        await editor.say(await editor.open(), "/greet world")

    offered = await editor.until("available_commands_update")
    assert editor.heard.index(await editor.until("availableModes")) < editor.heard.index(offered)
    greet = {"name": "greet", "description": "Say hello", "input": {"hint": "NAME"}}
    assert greet in offered["params"]["update"]["availableCommands"]
    assert "Hail world" in json.dumps(fake.requests[0])


async def test_a_skill_is_a_command(project, fake):
    project.write(".agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up\n---\nSort the imports.")
    fake.play(Say("Sorted."))

    async with editing(project) as editor:
        await editor.say(await editor.open(), "/tidy")

    assert "tidy" in [each["name"] for each in editor.updates("available_commands_update")[-1]["availableCommands"]]
    assert "Sort the imports." in json.dumps(fake.requests[0])


async def test_compact_summarises_and_is_not_sent_as_a_prompt(project, fake):
    fake.play(Say("word " * 3000), Say("Two."), Say("A summary of the talk."))

    async with editing(project, {"session": {"notices": {}}}) as editor:
        await editor.say(session := await editor.open(), "one")
        await editor.say(session, "two")
        stop = await editor.say(session, "/compact the names")

    assert (stop, editor.updates("notice")[-1]["title"][:10]) == ("end_turn", "Summarised")
    assert "/compact" not in json.dumps(fake.requests)
    assert "A summary of the talk." not in editor.text()


async def test_the_task_list_is_the_plan(project, fake):
    items = [{"text": "Look", "status": "done"}, {"text": "Fix", "status": "doing"}, {"text": "Test"}]
    fake.play(Say(calls=[call("tasks", items=items)]), Say("Going."))

    async with editing(project) as editor:
        await editor.say(await editor.open(), "go")

    (plan,) = editor.updates("plan")
    shown = [(each["content"], each["status"]) for each in plan["entries"]]
    assert shown == [("Look", "completed"), ("Fix", "in_progress"), ("Test", "pending")]
