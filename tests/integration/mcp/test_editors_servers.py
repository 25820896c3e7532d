import json

import pytest
from acp import schema

from bosal.testing.script import Say, call
from tests.support.editor import editing
from tests.support.mcp import plain, share


@pytest.mark.parametrize(("kind", "path"), [(schema.HttpMcpServer, "events/mcp"), (schema.SseMcpServer, "old/sse")])
async def test_an_editors_remote_server_gives_tools_and_commands(project, served, official, kind, path):
    served.play(Say(calls=[call("mcp__s__add", a=2, b=3), call("mcp__s__picture")]), Say("Five."))

    async with editing(project, mode="full") as editor:
        server = kind(name="s", url=f"{official}/{path}", headers=[])
        assert getattr(editor.greeting.agent_capabilities.mcp_capabilities, server.type)
        session = await editor.open(mcp_servers=[server])
        await editor.until("available_commands_update", "mcp__s__review")
        await editor.say(session, "/mcp__s__review a.py")

    added, picture = ([each["content"] for each in made["content"]] for made in editor.calls())
    assert (added[0]["text"], picture[-1]["mimeType"]) == ("```\n5\n```", "image/png")
    assert "Review a.py" in json.dumps(served.requests[0])


async def test_an_editors_server_needs_no_trust_and_its_key_is_masked(project, fake):
    share(project, theirs=plain(project, "show"))
    key = schema.EnvVariable(name="DB_TOKEN", value="a1B2c3D4e5f6G7h8")
    fake.play(Say(calls=[call("mcp__own__show", show="environ")]), Say("Seen."))

    async with editing(project, mode="full") as editor:
        editor.answers = ["Work without"]
        own = schema.McpServerStdio(name="own", env=[key], **plain(project, "show"))
        await editor.say(await editor.open(mcp_servers=[own]), "go")

    sent = json.dumps([fake.requests, editor.heard])
    assert (key.name in sent, key.value in sent, "mcp__theirs" in sent) == (True, False, False)


async def test_an_editors_server_that_cannot_start_is_named_and_the_session_works(project, fake):
    wrong = schema.HttpMcpServer(name="wrong", url="nowhere", headers=[])
    missing = schema.McpServerStdio(name="missing", command="no-such-program", args=[], env=[])
    fake.play(Say("Hello."))

    async with editing(project) as editor:
        stop = await editor.say(await editor.open(mcp_servers=[wrong, missing]), "hi")

    assert (stop, ".mcp.json" in editor.text()) == ("end_turn", False)
    assert "The editor's MCP server wrong is left out. It needs a url" in editor.text()
    assert "MCP server missing: " in editor.text()
