"""Agents written for OpenCode: how they load, and that their restrictions hold."""

import json

import pytest

from bosal.testing.script import Say, call
from tests.support.mcp import plain
from tests.support.user import YES

CHANGING = {"edit", "write", "apply_patch", "ast_rewrite"}


def define(project, front, name=".opencode/agents/review.md"):
    return project.write(name, f"---\ndescription: Reviews\n{front}\n---\nBe harsh.")


async def loaded(project):
    async with project.session() as (session, _):
        return session.toolbox.skills.report(), list(filter(None, session.warnings))


async def outcomes(project, served, *calls, approver=None, **settings):
    """What the subagent hears of its calls."""
    served.play(Say(calls=[call("agent", prompt="judge", type="review")]), Say(calls=calls), Say("Fine."), Say("Done."))
    async with project.session(approver=approver, **{"mode": "full", **settings}) as (session, _):
        await session.prompt("lead")
    return [each["content"] for each in served.requests[2]["messages"] if each["role"] == "tool"]


async def denied(project, served, *calls, **settings):
    return [text.startswith("Denied") for text in await outcomes(project, served, *calls, **settings)]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        (".opencode/agent/review.md", "review"),
        (".opencode/Agents/team/Review.MD", "team/review"),
        ("../user/.config/opencode/agent/review.md", "review"),
        ("../user/.config/opencode/agents/review.md", "review"),
    ],
)
async def test_an_agent_is_named_after_its_file_however_it_was_saved(project, file, name):
    project.write(file, "\ufeff---\r\ndescription: Reviews\r\nmode: all\r\ntools:\r\n  bash: false\r\n---\r\nBe harsh.")

    (agent,), warnings = await loaded(project)

    assert (agent.name, agent.description, agent.remarks, warnings) == (name, "Reviews", [], [])


@pytest.mark.parametrize(
    ("front", "reason"),
    [
        ("disable: true", "it is disabled"),
        ("disabled: true", "it is disabled"),
        ("mode: primary", "its mode is primary"),
        ("mode: helper", "its mode must be"),
        ("tools:\n  write: never", "its tools.write must be true or false, not 'never'"),
        ("tools:\n  - write: false", "its tools must be lines such as"),
        ("tools:\nwrite: false", "its write must be indented"),
        ("permission:\ndb_drop: deny", "must be indented"),
        ('permission:\n  edit: ask\n"*": deny', "its permission is not valid YAML"),
        ("permission:\n  bash:\n    *: deny", "its permission is not valid YAML"),
        ("permission:\n  edit: denied", "its permission for edit must be allow or ask or deny, not 'denied'"),
        ("permissions:\n  edit: deny", "its permissions must be a list"),
        ("steps: 0", "its steps must be a whole number above 0"),
    ],
)
async def test_an_agent_that_is_left_out_is_named_with_the_reason(project, front, reason):
    file = define(project, front)

    agents, (warning,) = await loaded(project)

    assert (agents, warning.startswith(f"{file} is not loaded: "), reason in warning) == ([], True, True)


async def test_what_is_not_obeyed_is_said(project):
    define(project, "temperature: 0.1\ntop_p: 1\ncolor: red\nmodel: custom/small#high\npermission: allow")

    (agent,), _ = await loaded(project)

    assert agent.remarks == [
        "What it allows still answers to your mode and rules.",
        "bosal does not obey its temperature, top_p, model's variant.",
    ]


async def test_a_copy_that_loses_its_restrictions_to_claude_codes_folder_is_named(project):
    copy = define(project, "permission: deny", ".claude/agents/review.md")
    define(project, "permission: deny")

    _, (warning,) = await loaded(project)

    assert warning.startswith(f"{copy} is not loaded: bosal cannot obey its permission")


@pytest.mark.parametrize(
    ("front", "gone", "kept"),
    [
        ("tools:\n  write: false\n  edit: true", {"write", "apply_patch"}, {"edit", "shell"}),
        ("tools: {edit: false, bash: false}", {*CHANGING, "shell", "job"}, {"read", "grep"}),
        ('tools:\n  "*": false\n  read: true', {*CHANGING, "shell", "grep", "mcp__db__look"}, {"read", "recall"}),
        ('tools:\n  "*": false\n  write: true', {"edit", "apply_patch"}, {"write"}),
        ("tools:\n  db_*: false", {"mcp__db__look"}, {"write"}),
        ("tools: {}", set(), {"write", "shell"}),
        ("tools: Read, Bash(git diff:*)", CHANGING, {"read", "shell"}),
        ("tools: {write: true}\npermission: {edit: deny, webfetch: deny}", {*CHANGING, "fetch"}, {"mcp__db__look"}),
        ('permissions:\n- action: shell\n  resource: "*"\n  effect: deny', {"shell", "job"}, {"write"}),
    ],
)
async def test_a_tool_that_is_switched_off_is_not_offered(project, served, front, gone, kept):
    define(project, f"{front}\nmodel: custom/small#high")
    servers = {"db": plain(project, "look")} if "mcp__db__look" in gone | kept else {}
    served.play(Say(calls=[call("agent", prompt="judge", type="review")]), Say("Fine."), Say("Done."))

    async with project.session(mcp={"servers": servers}) as (session, _):
        await session.use_model()
        await session.learn("servers")
        await session.prompt("lead")

    request = served.requests[1]
    offered = {each["function"]["name"] for each in request["tools"]}
    assert (offered & gone, kept - offered) == (set(), set())
    assert (request["model"], request["messages"][0]["content"].endswith("Be harsh.")) == ("small", True)


@pytest.mark.parametrize(
    ("patterns", "passing", "refused"),
    [
        (
            {"*": "deny", "echo *": "allow", "echo no*": "deny", "* > *": "deny"},
            ["echo", "echo a && echo b"],
            ["ls", "echo no", "echo a; ls", "echo $(ls)", "X=1 echo a", "echo a > b", "echo 'a", ">b"],
        ),
        (
            {"touch *": "deny", "touch ok": "allow"},
            ["ls", "env ls", "touch ok"],
            ["touch a", "/bin/touch a", "env touch a", "sh -c 'touch a'", "ls | xargs touch", "$T a"],
        ),
    ],
)
async def test_the_last_pattern_that_matches_decides_each_command(project, served, patterns, passing, refused):
    define(project, f"permission:\n  bash: {json.dumps(patterns)}")

    heard = await denied(project, served, *(call("shell", command=each) for each in passing + refused))

    assert dict(zip(passing + refused, heard, strict=True)) == {each: each in refused for each in passing + refused}


async def test_paths_are_held_to_their_patterns_through_links_too(project, served):
    define(project, 'permission:\n  edit:\n    "*": deny\n    docs/*: allow\n  read:\n    "**/plan.txt": deny')
    project.write("plan.txt", "hidden")
    project.write("docs/a.md", "")
    (project.root / "docs/up").symlink_to(project.root)
    writes = [call("write", path=path, content="") for path in ("docs/b.md", "c", "docs/../c", "docs/up/c")]

    heard = await denied(project, served, *writes, call("read", path="plan.txt"), call("read", path="docs/a.md"))

    assert heard == [False, True, True, True, True, False]


async def test_what_lies_outside_the_project_can_be_denied(project, served):
    define(project, 'permission:\n  external_directory:\n    "*": deny\n    "~/open/*": allow')
    shut, opened = (str(project.write(f"../user/{name}/a", "text")) for name in ("shut", "open"))
    lines = [f"cat {shut}", "cd .. && ls", "cat $FILE", f"cat {opened}", "ls . 2>/dev/null"]

    heard = await denied(project, served, call("read", path=shut), *(call("shell", command=each) for each in lines))

    assert heard == [True, True, True, True, False, False]


async def test_a_third_identical_call_can_be_denied(project, served):
    define(project, "permission: {doom_loop: deny}")

    assert await denied(project, served, *[call("shell", command="true")] * 3) == [False, False, True]


async def test_ask_asks_even_in_full_mode(project, served):
    define(project, "permission: {bash: ask}")
    asked = []

    async def approve(question):
        asked.append(question.subject)
        return YES

    heard = await outcomes(project, served, call("shell", command="echo hi"), approver=approve)

    assert (asked, heard) == (["echo hi"], ["hi"])


async def test_allow_gains_nothing(project, served):
    define(project, "permission: allow")
    calls = call("write", path="a", content=""), call("shell", command="echo hi")

    assert await denied(project, served, *calls, mode="ask", deny=["Bash(echo *)"]) == [True, True]


async def test_a_file_that_adjusts_the_explorer_leaves_it_read_only(project):
    define(project, "model: custom/small", ".opencode/agent/explore.md")

    async with project.session() as (session, _):
        assert [each.plan_mode for each in session.toolbox.skills.agents()] == [True]


async def test_it_is_told_of_its_steps_and_stopped_after_them(project, served):
    define(project, "steps: 2")
    looks = [Say(calls=[call("find", pattern=pattern)]) for pattern in "ab"]
    served.play(Say(calls=[call("agent", prompt="judge", type="review")]), *looks, Say("Done."))

    async with project.session() as (session, _):
        end = await session.prompt("lead")

    assert "You have 2 replies at most" in served.requests[1]["messages"][0]["content"]
    assert "It has taken the 2 steps that its file allows" in served.requests[3]["messages"][-1]["content"]
    assert end.outcome == "done"
