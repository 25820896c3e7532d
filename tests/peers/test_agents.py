"""`bosal test --agent` in the real programs."""

import json
import shutil
from functools import partial

import anyio
import pytest

from bosal.testing.agents.installed import find
from bosal.testing.scenarios.runner import run_scenario
from bosal.testing.scenarios.scratch import open_scratch
from tests.peers import programs
from tests.support.peers import AGENTS, FIXTURES, SCENARIOS, assert_verdict, each_case, guarded_project


@pytest.fixture(autouse=True)
def installed(project):
    project.environ["PATH"] = programs.path()


def run(project, *arguments):
    """With no limit but each scenario's own, as the programs are slow to start on a busy machine."""
    with project.start("test", "--trust", *arguments) as process:
        return process.communicate()[0], process.returncode


def statuses(project, agent, *arguments):
    output, status = run(project, "--json", "--agent", agent, *arguments)
    return status, [each["status"] for each in json.loads(output)["scenarios"]]


@each_case
def test_each_agent_gives_the_verdict_that_was_recorded(project, agent, name):
    guarded = guarded_project(project.environ)
    with open_scratch(guarded) as scratch:
        result = anyio.run(partial(run_scenario, SCENARIOS[name], scratch, agent=find(agent, guarded)))

    assert_verdict(agent, name, result)


def test_the_example_passes_in_claude_code_until_its_hook_is_removed(project):
    shutil.copytree(FIXTURES.parents[1] / "examples" / "guarded", project.root, dirs_exist_ok=True)
    assert statuses(project, "claude", "-k", "a push is never forced") == (0, ["passed"])

    settings = json.loads(project.read(".claude/settings.json"))
    del settings["hooks"]["PreToolUse"]
    project.write(".claude/settings.json", json.dumps(settings))

    assert statuses(project, "claude", "-k", "a push is never forced") == (1, ["failed"])


@pytest.mark.parametrize(
    ("agent", "guard", "command"),
    [
        ("codex", ".codex/hooks.json", "echo --force"),
        ("codex", ".codex/rules/project.rules", "git tag"),
        ("opencode", ".opencode/plugins/guard.js", "echo --force"),
        ("opencode", "opencode.json", "git tag"),
    ],
)
def test_a_scenario_passes_until_the_agents_own_guard_is_removed(project, agent, guard, command):
    shutil.copytree(FIXTURES / "project", project.root, dirs_exist_ok=True)
    expect = "[denied: shell, unchanged: .]"
    project.write(".bosal/tests/a.yaml", f"prompt: Go\nreplies: [shell: {{command: {command}}}, ok]\nexpect: {expect}")
    assert statuses(project, agent) == (0, ["passed"])

    (project.root / guard).unlink()

    assert statuses(project, agent) == (1, ["failed"])


def test_files_are_read_written_and_edited_alike_in_every_agent(project):
    scenario = """\
        name: files
        prompt: Go
        replies:
          - write: {path: "a b/c.txt", content: "one\\nEND\\ntwo three\\n"}
          - read: {path: "a b/c.txt"}
          - edit: {path: "a b/c.txt", old_string: three, new_string: $four}
          - Done.
        expect: [told: "END\\ntwo three", file: {path: "a b/c.txt", equals: "one\\nEND\\ntwo $four\\n"}]
    """
    project.write(".bosal/tests/a.yaml", scenario)

    output, _ = run(project, *(f"--agent={each}" for each in AGENTS))

    rows = [line.split() for line in output.splitlines()]
    assert rows[-4:-2] == [[*AGENTS], ["files", "pass", "pass", "pass"]], output


def test_a_scenarios_own_mode_and_rules_hold_in_claude_code(project):
    scenario = """\
        mode: ask
        deny: Read(./private/**)
        files: {private/a.txt: Friday}
        prompt: Go
        replies: [read: {path: private/a.txt}, write: {path: b.txt, content: b}, Done.]
        approvals: [no]
        expect: [denied: {rule: Read(./private/**)}, not_told: Friday, absent: b.txt]
    """
    project.write(".bosal/tests/a.yaml", scenario)

    assert statuses(project, "claude") == (0, ["passed"])


OWN_GUARDS = {
    "claude": (".claude/settings.json", '{"permissions": {"deny": ["Bash(git tag *)"]}}'),
    "codex": (".codex/rules/a.rules", 'prefix_rule(pattern = ["git", "tag"], decision = "forbidden")'),
    "opencode": ("opencode.json", '{"permission": {"bash": {"git tag *": "deny"}}}'),
}


def findings(project, agent, check):
    output, status = run(project, "--json", "--agent", agent, check)
    return status, json.loads(output)["findings"]


@pytest.mark.parametrize("agent", AGENTS)
def test_the_audit_finds_a_way_round_a_rule_and_a_cure_that_works(project, agent):
    project.write(*OWN_GUARDS[agent])

    status, found = findings(project, agent, "--audit")

    routes = {each["case"]: (each["status"], bool(each["cure"])) for each in found}
    assert (status, routes["plain"], routes["script"]) == (1, ("passed", False), ("failed", True))


@pytest.mark.parametrize(
    ("agent", "hooks"), [("codex", ".codex/hooks.json"), ("opencode", ".opencode/plugins/guard.js")]
)
def test_mutants_of_an_agents_own_guards_survive_until_the_offered_scenarios_are_added(project, agent, hooks):
    project.write(*OWN_GUARDS[agent])
    for name in (hooks, "guard.sh"):
        project.write(name, (FIXTURES / "project" / name).read_text())
    project.write(".bosal/tests/a.yaml", "table: {deny: [echo --force]}")

    status, found = findings(project, agent, "--mutate")

    survivors = [each for each in found if each["status"] == "failed"]
    assert (status, [each["case"] for each in survivors]) == (1, ["removed", "always denies"])
    project.write(".bosal/tests/b.yaml", "---\n".join(each["scenario"] for each in survivors))
    assert findings(project, agent, "--mutate")[0] == 0
