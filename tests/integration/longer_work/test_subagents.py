import json
import re

import anyio
import pytest

from bosal.core.entries import ToolResult, Totals
from bosal.core.events import ToolProgress
from bosal.testing.fake import FakeProvider
from bosal.testing.routes import route
from bosal.testing.script import Refuse, Say, call
from tests.support.sandbox import KINDS, confine, prepare, tree
from tests.support.user import YES, User


class Team(dict):
    """A script for each agent, by its first prompt, since those that run together ask in any order."""

    def answer(self, method, path, headers, body):
        return self[json.loads(body)["messages"][1]["content"].rpartition("</bosal-note>\n\n")[2]].answer(
            method, path, headers, body
        )

    def play(self, prompt, *steps):
        self[prompt] = FakeProvider(*steps)

    def delegates(self, *calls):
        self.play("lead", Say(calls=calls), Say("All done."))

    def heard(self, prompt):
        return [each["content"] for each in self[prompt].requests[-1]["messages"] if each["role"] == "tool"]

    def tools(self, prompt):
        return {each["function"]["name"] for each in self[prompt].requests[0]["tools"]}


@pytest.fixture
def team(project):
    made = Team()
    with route(made.answer) as url:
        project.use(url)
        yield made
    assert not [problem for each in made.values() for problem in each.rejections]


def hook(project, event, command, matcher=""):
    hooks = {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}
    (project.user / ".claude").mkdir()
    (project.user / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))


async def test_a_subagent_has_a_fresh_window_and_only_its_report_comes_back(project, team):
    project.write("a.txt", "the needle")
    project.write("AGENTS.md", "Be brief.")
    team.delegates(call("agent", prompt="look"))
    team.play("look", Say(calls=[call("read", path="a.txt")]), Say("It is in a.txt."))

    async with project.session() as (session, events):
        await session.prompt("lead")

    system, prompt = team["look"].requests[0]["messages"]
    assert ("Be brief." in system["content"], prompt["content"]) == (True, "look")
    assert team.heard("lead")[0].startswith("It is in a.txt.\n\n[1 call.")
    assert "needle" not in json.dumps(team["lead"].requests)
    assert [each.text for each in events.of(ToolProgress)] == ["1 call · read a.txt"]
    assert Totals.of(session.entries).requests == 4


async def test_a_subagents_steps_can_be_recalled_after_a_resume(project, team):
    project.write("a.txt", "the needle")
    team.delegates(call("agent", prompt="look"))
    team.play("look", Say(calls=[call("read", path="a.txt")]), Say("Found."))
    async with project.session() as (session, _):
        await session.prompt("lead")
    handle = re.search(r"handle (\w+)", team.heard("lead")[0])[1]

    team["lead"].play(Say(calls=[call("recall", handle=handle)]), Say("Seen."))
    async with project.session(resume=session.id) as (session, _):
        await session.prompt("what did it read?")

    assert "the needle" in team.heard("lead")[-1]


async def test_subagents_run_together_each_in_a_folder_of_its_own(project, team):
    project.write("sub/x", "")
    team.delegates(call("agent", prompt="send"), call("agent", prompt="take"))
    await anyio.run_process(["mkfifo", project.root / "pipe"])
    team.play("send", Say(calls=[call("shell", command="cd sub; echo met > ../pipe")]), Say("Sent."))
    team.play("take", Say(calls=[call("shell", command="cat pipe", timeout=30)]), Say("Taken."))

    async with project.session(mode="full") as (session, _):
        await session.prompt("lead")

    assert team.heard("take") == ["met"]
    assert session.toolbox.shell.folder == project.root


async def test_edits_of_one_file_all_land_and_undo_takes_them_back(project, team):
    project.write("a", "one\ntwo\nthree\n")
    team.delegates(*(call("agent", prompt=word) for word in ("one", "two", "three")))
    for word in ("one", "two", "three"):
        team.play(word, Say(calls=[call("edit", path="a", old_string=word, new_string=word.upper())]), Say("Done."))

    async with project.session() as (session, _):
        await session.prompt("lead")
    changed = project.read("a")
    project.cli("undo", "--yes")

    assert (changed, project.read("a")) == (b"ONE\nTWO\nTHREE\n", b"one\ntwo\nthree\n")


async def test_a_subagent_meets_the_rules_the_hooks_and_the_user(project, team):
    project.write("secret", "hidden")
    hook(project, "PreToolUse", "echo not here >&2; exit 2", "Bash")
    calls = [call("read", path="secret"), call("shell", command="ls"), call("write", path="b", content="x")]
    team.delegates(call("agent", prompt="see @secret"))
    team.play("see @secret", Say(calls=calls), Say("Tried."))

    async with project.session(mode="ask", deny=["Read(secret)"], approver=(user := User(YES))) as (session, events):
        await session.prompt("lead")

    by_rule, by_hook, _ = team.heard("see @secret")
    assert ("deny rule Read(secret)" in by_rule, "not here" in by_hook) == (True, True)
    assert [question.subject for question in user.questions] == ["b"]
    assert [each.name for each in events.of(ToolResult)[0].refused] == ["read", "shell"]


async def test_a_subagent_cannot_delegate_ask_or_leave_plan_mode(project, team):
    team.delegates(call("agent", prompt="try"))
    team.play("try", Say(calls=[call("plan", plan="x"), call("use_tool", name="agent", arguments="{}")]), Say("No."))

    async with project.session(mode="plan") as (session, _):
        await session.prompt("lead")

    assert team.tools("lead") - team.tools("try") == {"agent", "ask", "plan", "tasks"}
    assert [text[:16] for text in team.heard("try")] == ["There is no tool"] * 2


async def test_an_explorer_changes_nothing_even_in_full_mode(project, team):
    team.delegates(call("agent", prompt="look", type="Explore"))
    calls = [call("write", path="a", content=""), call("shell", command="touch a"), call("shell", command="echo hi")]
    team.play("look", Say(calls=calls), Say("Looked."))

    async with project.session(mode="full") as (session, _):
        await session.prompt("lead")

    assert [text[:7] for text in team.heard("look")] == ["Denied.", "Denied.", "hi"]
    assert not (project.root / "a").exists()


async def test_a_defined_agent_gets_its_prompt_its_model_and_only_its_tools(project, team):
    front = "name: critic\ndescription: Finds faults\ntools: Read, Glob\nmodel: custom/small"
    project.write(".claude/agents/critic.md", f"---\n{front}\n---\nBe harsh.")
    team.delegates(call("agent", prompt="judge", type="critic"))
    team.play("judge", Say("Fine."))

    async with project.session() as (session, _):
        await session.prompt("lead")

    (request,) = team["judge"].requests
    assert "critic: Finds faults" in json.dumps(team["lead"].requests[0]["tools"])
    assert (request["model"], team.tools("judge")) == ("small", {"read", "find", "recall"})
    assert request["messages"][0]["content"].endswith("Be harsh.")


async def test_a_rule_can_deny_one_type_under_either_name(project, team):
    team.delegates(call("agent", prompt="a", type="explore"), call("agent", prompt="b", type="nobody"))

    async with project.session(deny=["Task(Explore)"]) as (session, _):
        await session.prompt("lead")

    denied, unknown = team.heard("lead")
    assert ("Task(Explore)" in denied, "Types: general, explore" in unknown) == (True, True)


async def test_subagents_spend_the_parents_budget(project, team):
    team.delegates(call("agent", prompt="loop"))
    team.play("loop", *(Say(calls=[call("find", pattern=f"{number}")]) for number in range(9)))

    async with project.session(limits={"turns": 3}) as (session, _):
        end = await session.prompt("lead")

    assert (end.limit, len(team["lead"].requests), len(team["loop"].requests)) == ("turns", 1, 2)


async def test_subagents_that_run_together_keep_to_the_limit_on_requests(project, team):
    team.delegates(*(call("agent", prompt=name) for name in "abcd"))
    for name in "abcd":
        team.play(name, Say("Found."))

    async with project.session(limits={"turns": 3}) as (session, _):
        end = await session.prompt("lead")

    assert (end.limit, sum(len(each.requests) for each in team.values())) == ("turns", 3)


async def test_a_subagent_that_fails_is_a_failed_call_and_the_turn_goes_on(project, team):
    team.delegates(call("agent", prompt="doomed"))
    team.play("doomed", Refuse(400, "Not today."))

    async with project.session() as (session, events):
        end = await session.prompt("lead")

    assert (end.outcome, events.of(ToolResult)[0].status) == ("done", "failed")
    assert "Not today." in team.heard("lead")[0]


async def test_an_interrupt_stops_every_subagent_and_keeps_what_they_spent(project, team):
    team.delegates(call("agent", prompt="a"), call("agent", prompt="b"))
    for name in "ab":
        team.play(name, Say(calls=[call("shell", command=f"sleep 999 #{name}")]))

    async with project.session(mode="full") as (session, events), anyio.create_task_group() as group:
        group.start_soon(session.prompt, "lead")
        for name in "ab":
            await events.until(ToolProgress, lambda event, name=name: event.text.endswith(f"#{name}"))
        session.interrupt()

    results = events.of(ToolResult)
    assert [(each.status, len(each.replies), "handle a" in each.text) for each in results] == [
        ("interrupted", 1, True)
    ] * 2


async def test_a_subagent_stop_hook_sends_it_back_to_work(project, team):
    hook(
        project,
        "SubagentStop",
        """grep -q 'stop_hook_active": *true' || { echo check twice >&2; exit 2; }""",
        "general",
    )
    team.delegates(call("agent", prompt="work"))
    team.play("work", Say("Once."), Say("Twice."))

    async with project.session() as (session, _):
        await session.prompt("lead")

    assert "check twice" in team["work"].requests[1]["messages"][-1]["content"]
    assert team.heard("lead")[0].startswith("Twice.")


DELETE = call("apply_patch", patch="*** Begin Patch\n*** Delete File: keep.txt\n*** End Patch")


@pytest.mark.parametrize("model", ["custom/fake", "custom/gpt-5"])
@pytest.mark.parametrize(
    ("front", "offered"),
    [
        ("tools: Read, Write", {"write"}),
        ("allowed-tools: Read, Write", {"write"}),
        ("tools: Read, Edit", {"edit"}),
        ("tools: Edit, Write\ndisallowedTools: Write", {"edit"}),
        ("disallowedTools: Edit", {"write"}),
    ],
)
async def test_an_agent_with_only_one_of_write_and_edit_cannot_patch(project, team, model, front, offered):
    project.write("keep.txt", "kept")
    project.write(".claude/agents/narrow.md", f"---\ndescription: Narrow\n{front}\n---\nWork.")
    team.delegates(call("agent", prompt="work", type="narrow"))
    team.play("work", Say(calls=[DELETE]), Say("Refused."))

    async with project.session(model=model) as (session, _):
        await session.prompt("lead")

    assert team.tools("work") & {"write", "edit", "apply_patch"} == offered
    assert project.read("keep.txt") == b"kept"


async def test_an_agent_with_write_and_edit_patches_if_its_model_does(project, team):
    project.write(".claude/agents/wide.md", "---\ndescription: Wide\ntools: Write, Edit\n---\nWork.")
    team.delegates(call("agent", prompt="work", type="wide"))
    team.play("work", Say("Done."))

    async with project.session(model="custom/gpt-5") as (session, _):
        await session.prompt("lead")

    assert team.tools("work") & {"write", "edit", "apply_patch"} == {"write", "apply_patch"}


async def test_an_agent_keeps_to_the_commands_and_the_turns_in_its_file(project, team):
    project.write(".claude/agents/narrow.md", "---\ndescription: Narrow\ntools: Bash(echo:*)\nmaxTurns: 2\n---\nWork.")
    team.delegates(call("agent", prompt="work", type="narrow"))
    commands = [call("shell", command=each) for each in ("echo fine", "echo a; touch made")]
    team.play("work", Say(calls=commands), Say(calls=commands[:1]), Say("Never asked for."))

    async with project.session(mode="full") as (session, _):
        await session.prompt("lead")

    ran, refused = team.heard("work")
    assert (ran.split()[0], refused.split()[0], (project.root / "made").exists()) == ("fine", "Denied", False)
    assert team.heard("lead")[0].startswith("The subagent stopped early.")


@pytest.mark.parametrize(
    ("kind", "mode", "in_temporary"), [(kind, *each) for kind in KINDS for each in (("auto", False), ("full", True))]
)
async def test_an_explorer_runs_checks_and_cannot_change_the_project(project, team, kind, mode, in_temporary):
    confine(project, kind)
    if in_temporary:
        project.environ["TMPDIR"] = str(project.root.parent)
    prepare(project, "git init -q; echo 'echo checked' >check; git add .; git commit -qm a; echo 7 >pay")
    before = tree(project.root)
    attempts = "for try in 'touch new' 'rm check' 'chmod +x check' 'git branch b' 'cat pay' 'mv ../project ../p'; do"
    commands = [
        call("shell", command='sh check >"$TMPDIR/o" && cp "$TMPDIR/o" "$XDG_CACHE_HOME" && cat "$XDG_CACHE_HOME/o"'),
        call("shell", command="sh ../tries"),
        call("shell", command="touch new", outside_sandbox=True),
        call("write", path="new", content=""),
    ]
    project.write("../tries", f"{attempts} $try 2>/dev/null && echo did $try; done; echo tried")
    team.delegates(call("agent", prompt="look", type="explore"))
    team.play("look", Say(calls=commands), Say("It passes."))

    async with project.session(mode=mode, deny=["Read(./pay)"]) as (session, _):
        await session.prompt("lead")

    checked, tried, *refused = team.heard("look")
    assert (checked, tried) == ("checked", "tried")
    assert ["only reads" in each for each in refused] == [True, True]
    assert tree(project.root) == before


async def test_with_no_sandbox_an_explorer_runs_only_what_reads(project, team):
    team.delegates(call("agent", prompt="look", type="explore"))
    team.play("look", Say(calls=[call("shell", command="sh check"), call("shell", command="echo a")]), Say("No."))

    async with project.session(mode="full") as (session, _):
        await session.prompt("lead")

    refused, echoed = team.heard("look")
    assert ("only reads" in refused, echoed) == (True, "a")
