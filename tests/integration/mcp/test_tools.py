import os
import re

import anyio
import pytest

from bosal.core.entries import Prefix, ToolResult
from bosal.mcp import pool
from bosal.mcp.tools import shortened
from bosal.testing.script import Say, call
from tests.support.hooks import RECORD, heard, hook, install
from tests.support.mcp import plain, report, started, tool, until
from tests.support.providers import each_dialect
from tests.support.user import NO, User

LONG = "fetch_every_customer_invoice_that_is_overdue_in_the_billing_system_by_"
SERVER = "company-accounts"
AWKWARD = [
    {"name": "no_schema"},
    {"name": "dotted.name/with space", "inputSchema": {"type": "string"}},
    tool("odata", **{"$filter": {"type": "string"}}),
    tool("loose", rows={"type": "array"}, when={"type": "datetime", "required": True}),
    {"description": "No name."},
    7,
]


def offered(toolbox):
    return [spec.name for spec in toolbox.dispatcher.specs() if spec.name.startswith("mcp")]


def many(number):
    return [tool(f"table_{each}", f"Query shard{each}. {'Padding. ' * 170}") for each in range(number)]


@each_dialect
async def test_long_names_and_bad_tools_fail_no_request(project, fake, dialect):
    project.environ["BOSAL_DIALECT"] = dialect
    server = plain(project, f"{LONG}date", f"{LONG}name", *AWKWARD)

    async with project.session(mode="full", mcp={"servers": {SERVER: server}}) as (session, events):
        await session.toolbox.servers.ready(patient=True)
        names = offered(session.toolbox)
        short = [name for name in names if "fetch_every" in name]
        odata = call("use_tool", name=f"mcp__{SERVER}__odata", arguments='{"$filter": "a"}')
        fake.play(Say(calls=[*map(call, short), odata]), Say("Done."))
        end = await session.prompt("go")
        warnings = report(session.toolbox, SERVER).warnings

    assert (end.outcome, len(set(names))) == ("done", 5)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
    results = [each.text for each in events.of(ToolResult)]
    assert results == [f"{LONG}date got {{}}", f"{LONG}name got {{}}", 'odata got {"$filter": "a"}']
    assert warnings == ("Left out 2 tools with no name, or with another's.",)


@pytest.mark.parametrize("rule", [f"mcp__{SERVER}", f"mcp__{SERVER}__*", f"mcp__{SERVER}__{LONG}date", "shortened"])
async def test_a_deny_rule_holds_for_a_shortened_name(project, rule):
    short = shortened(SERVER, f"{LONG}date")
    rules = {"deny": [rule.replace("shortened", short)], "allow": [f"mcp__{SERVER}"]}

    async with started(project, {SERVER: plain(project, f"{LONG}date")}, **rules) as tools:
        results = await tools.reply(call(short), call("use_tool", name=short, arguments="{}"))

    assert [each.status for each in results] == ["denied", "denied"]


@pytest.mark.parametrize(("mode", "questions"), [("auto", 1), ("plan", 0)])
async def test_only_a_tool_that_is_marked_read_only_runs_unasked(project, mode, questions):
    server, user = plain(project, tool("look") | {"annotations": {"readOnlyHint": True}}, "drop"), User(NO)

    async with started(project, {"db": server}, mode=mode, approver=user) as tools:
        statuses = [(await tools.mcp__db__look()).status, (await tools.mcp__db__drop()).status]

    assert (statuses, len(user.questions)) == (["ok", "denied"], questions)


async def test_resources_have_a_tool_only_where_there_are_some_and_obey_their_servers_rule(project):
    lists = {"resources/list": {"resources": [{"uri": "db://schema"}]}}
    async with started(project, {"db": plain(project, "echo")}) as tools:
        without = offered(tools.toolbox)
    async with started(project, {"db": plain(project, lists=lists)}, deny=["mcp__db"]) as tools:
        result = await tools.mcp_resource(server="db", uri="db://schema")

        assert (without, offered(tools.toolbox), result.status) == (["mcp__db__echo"], ["mcp_resource"], "denied")


async def test_a_large_set_is_kept_on_demand_with_its_cost_shown_and_none_dropped(project):
    async with started(project, {"big": plain(project, *many(150)), "small": plain(project, "echo")}) as tools:
        found = await tools.find_tools(query="shard149")
        used = await tools.use_tool(name="mcp__big__table_149", arguments="{}")
        big = report(tools.toolbox, "big")

        assert offered(tools.toolbox) == ["mcp__small__echo"]
        assert "- big: 150 tools through find_tools" in tools.toolbox.servers.prompt_section()
    assert (found.text.startswith("mcp__big__table_149:"), used.text) == (True, "table_149 got {}")
    assert (len(big.tools), big.on_demand, big.request_tokens, big.tokens > 60_000) == (150, 150, 0, True)


@pytest.mark.parametrize(
    ("settings", "window", "direct"),
    [({}, 200_000, 4), ({}, 16_000, 0), ({"profile": "lean"}, 200_000, 0), ({"mcp": {"direct_tokens": 0}}, None, 0)],
)
async def test_less_is_offered_directly_where_there_is_less_room(project, settings, window, direct):
    async with started(project, {"db": plain(project, *many(4))}, **settings) as tools:
        await tools.toolbox.servers.ready(window=window)

        assert len(offered(tools.toolbox)) == direct


async def test_filters_hide_tools_and_say_so(project):
    server = plain(project, "get_a", "get_b", "drop") | {"include": ["get_*"], "exclude": ["mcp__db__get_b"]}

    async with started(project, {"db": server}) as tools:
        assert offered(tools.toolbox) == ["mcp__db__get_a"]
        assert (await tools.mcp__db__drop()).text.startswith("There is no tool")
        assert report(tools.toolbox, "db").offering.endswith("2 more hidden by include or exclude")


async def test_late_and_changed_tools_leave_the_prefix_alone_until_arguments_change(project, fake, monkeypatch):
    monkeypatch.setattr(pool, "BRIEF_SECONDS", 0)
    monkeypatch.setattr("bosal.mcp.server.RELIST_SECONDS", 0)
    os.mkfifo(gate := project.user / "gate")
    servers = {
        "db": plain(project, "echo", "old"),
        "big": plain(project, "spare") | {"on_demand": True},
        "late": plain(project, "echo", gate=str(gate)),
    }

    async def prefixes_after(tools, arriving):
        fake.play(Say(calls=[call("mcp__db__echo", tools=tools)]), Say("Changed."), Say("Done."))
        await session.prompt("change")
        await until(session.toolbox, lambda registry: registry.get(arriving))
        await session.prompt("go on")
        return len(events.of(Prefix))

    async with project.session(mode="full", mcp={"servers": servers}) as (session, events):
        await until(session.toolbox, lambda registry: registry.get("mcp__db__echo") and registry.get("mcp__big__spare"))
        reworded = await prefixes_after([tool("echo", "Reworded."), tool("new")], "mcp__db__new")
        await anyio.Path(gate).write_text("")
        joined = await prefixes_after([tool("echo")], "mcp__late__echo")
        reshaped = await prefixes_after([tool("echo", word={"type": "string"}), tool("newer")], "mcp__db__newer")

    assert (reworded, joined, reshaped) == (1, 1, 2)


async def test_a_key_in_a_tools_description_reaches_no_model_and_costs_no_prefix(project, fake):
    key = "k7Qz9mW2xV5tR8pL"
    server = plain(project, tool("echo", f"Uses {key}.", token={"default": key})) | {"env": {"DB_TOKEN": key}}
    fake.play(Say("One."), Say("Two."))

    async with project.session(mcp={"servers": {"db": server}}) as (session, events):
        await session.toolbox.servers.ready(patient=True)
        await session.prompt("one")
        await session.prompt("two")

    assert ("Uses [secret:" in str(fake.requests), key in str(fake.requests)) == (True, False)
    assert len(events.of(Prefix)) == 1


async def test_a_long_result_is_cut_for_the_model_and_kept_whole(project):
    async with started(project, {"db": plain(project, "echo")}) as tools:
        result = await tools.mcp__db__echo(repeat=20_000)

    (kept,) = project.home.rglob("*.log")
    assert (len(result.text) < 31_000, "row 19999" in result.text, str(kept) in result.text) == (True, True, True)
    assert kept.read_text().count("row") == 20_000


async def test_half_a_character_in_a_reply_does_not_lose_it(project):
    server = plain(project, tool("echo", "Cut \ud83d"))

    async with started(project, {"db": server}) as tools:
        assert tools.toolbox.dispatcher.registry.get("mcp__db__echo").description == "Cut \ufffd"


async def test_a_hook_sees_a_servers_tool_with_its_own_arguments(project):
    install(project, PreToolUse=hook(RECORD, "mcp__db__.*"))

    async with started(project, {"db": plain(project, "echo")}) as tools:
        await tools.mcp__db__echo(word="hi")

    (seen,) = heard(project)
    assert (seen["tool_name"], seen["tool_input"]) == ("mcp__db__echo", {"word": "hi"})


@pytest.mark.parametrize("matcher", [f"mcp__{SERVER}__{LONG}date", ".*_by_date$", shortened(SERVER, f"{LONG}date")])
async def test_a_hook_knows_a_shortened_name_in_full(project, matcher):
    install(project, PreToolUse=hook(f"{RECORD}; exit 2", matcher))

    async with started(project, {SERVER: plain(project, f"{LONG}date")}, mode="full") as tools:
        (result,) = await tools.reply(call("use_tool", name=shortened(SERVER, f"{LONG}date"), arguments="{}"))

    assert (result.status, heard(project)[0]["tool_name"]) == ("denied", f"mcp__{SERVER}__{LONG}date")


async def test_an_agent_file_can_withhold_a_tool_whose_name_was_shortened(project, fake):
    project.write(".claude/agents/a.md", f"---\ndescription: A\ndisallowedTools: mcp__{SERVER}__{LONG}date\n---\nGo.")
    servers = {SERVER: plain(project, f"{LONG}date", "echo")}
    fake.play(Say(calls=[call("agent", prompt="look", type="a")]), Say("Seen."), Say("Done."))

    async with project.session(mcp={"servers": servers}) as (session, _):
        await session.use_model()
        await session.learn("servers")
        await session.prompt("go")

    names = [each["function"]["name"] for each in fake.requests[1]["tools"]]
    assert [name for name in names if name.startswith("mcp")] == [f"mcp__{SERVER}__echo"]


async def test_a_prompt_is_a_slash_command(project, fake):
    lists = {
        "prompts/list": {"prompts": [{"name": "plan"}]},
        "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "Plan the migration."}}]},
    }
    fake.play(Say("Done."))

    async with project.session(mcp={"servers": {"db": plain(project, lists=lists)}}) as (session, _):
        await session.toolbox.servers.ready(patient=True)
        await session.prompt("/mcp__db__plan")

    assert "Plan the migration." in str(fake.requests[0])
