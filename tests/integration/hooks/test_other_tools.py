"""Hooks on the tools that touch neither a file nor a command."""

import json
from pathlib import Path

import pytest

from bosal.dispatch.contract import Output, SchemaTool, Uses
from bosal.hooks.matchers import Condition
from bosal.hooks.tools import arguments_of, input_of, name_of
from bosal.testing.script import call
from tests.support.hooks import RECORD, heard, hook, install, replies

OPTIONS = [{"label": "Yes", "description": ""}]


class Echo(SchemaTool):
    description = "Repeats its arguments."

    def __init__(self, name):
        self.name, self.schema = name, {"type": "object"}

    def access(self, args):
        return Uses(self.name)

    async def run(self, args, progress):
        return Output(json.dumps(args.values))


@pytest.mark.parametrize(
    ("tool", "ours", "name", "theirs"),
    [
        ("fetch", {"url": "u"}, "WebFetch", {"url": "u", "prompt": ""}),
        ("web_search", {"query": "q"}, "WebSearch", {"query": "q"}),
        ("skill", {"name": "s", "arguments": "a"}, "Skill", {"skill": "s", "args": "a"}),
        ("agent", {"prompt": "p", "type": "t"}, "Agent", {"prompt": "p", "subagent_type": "t", "description": ""}),
        ("plan", {"plan": "p"}, "ExitPlanMode", {"plan": "p"}),
        (
            "tasks",
            {"items": [{"text": "t", "status": "doing"}]},
            "TodoWrite",
            {"todos": [{"content": "t", "status": "in_progress", "activeForm": "t"}]},
        ),
        (
            "ask",
            {"question": "q", "options": ["Yes"]},
            "AskUserQuestion",
            {"questions": [{"question": "q", "header": "", "options": OPTIONS, "multiSelect": False}]},
        ),
    ],
)
def test_inputs_go_to_claude_codes_shape_and_back(project, tool, ours, name, theirs):
    install(project, PreToolUse="true")
    project.setup()

    assert (name_of(tool), input_of(tool, ours, Path("/"))) == (name, theirs)
    assert arguments_of(tool, theirs, ours) == ours


@pytest.mark.parametrize(
    ("rule", "tool", "use", "holds"),
    [
        ("WebFetch(domain:a.test)", "WebFetch", Uses("WebFetch", "domain:a.test"), True),
        ("WebFetch(domain:a.test)", "WebFetch", Uses("WebFetch", "domain:b.test"), False),
        ("Task(review)", "Agent", Uses("Agent", "review"), True),
        ("Skill", "Agent", Uses("Agent", "review"), False),
        ("mcp__db", "mcp__db__query", Uses("mcp__db__query"), True),
        ("Edit", "Skill", Uses("Skill", "x"), False),
    ],
)
def test_an_if_rule_goes_by_what_is_used(rule, tool, use, holds):
    assert Condition.parse(rule).holds(tool, use, Path("/")) == holds


async def test_a_servers_tool_reaches_hooks_with_its_plain_arguments_and_takes_new_ones(project):
    changes = replies("PreToolUse", updatedInput={"path": "b", "values": [2]})
    install(project, PreToolUse=[hook(RECORD, "mcp__db__.*"), hook(changes, "mcp__db__query")])

    async with project.tools(extra_tools=[Echo("mcp__db__query")]) as tools:
        (result,) = await tools.reply(call("mcp__db__query", path="a", timeout=1))

    assert heard(project)[0]["tool_input"] == {"path": "a", "timeout": 1}
    assert json.loads(result.text) == {"path": "b", "values": [2]}


async def test_a_matcher_for_task_fits_the_agent_tool(project):
    install(project, PreToolUse=hook("exit 2", "Task"))

    async with project.tools(extra_tools=[Echo("agent")]) as tools:
        assert (await tools.agent(prompt="p")).status == "denied"


def test_a_rule_as_a_matcher_guards_a_tool_that_is_loaded_only_when_it_is_needed(project):
    project.write(".claude/skills/deploy/SKILL.md", "---\ndescription: Deploys\n---\nDeploy it.")
    install(project, PreToolUse=hook("echo Not now. >&2; exit 2", "Skill(deploy)"))

    run = project.cli("tool", "skill", "name=deploy")

    assert "Denied by the user's hook: Not now." in run.stdout + run.stderr
