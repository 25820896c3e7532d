"""`bosal test --coverage` and `--mutate`."""

import json
import shutil
from pathlib import Path
from xml.etree.ElementTree import parse

import pytest

from bosal.config.rules import Rule
from bosal.core.events import Notice
from bosal.testing.guards import examples
from bosal.testing.guards.checker import Checker
from bosal.testing.guards.inventory import Inventory
from bosal.testing.scenarios.judge import faults
from bosal.testing.scenarios.loading import parse as parse_scenarios
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.record import Problem, Result
from tests.support.hooks import hook
from tests.support.pages import ROOT

IDLE = "prompt: go\nreplies: [ok]\nexpect: [answer: ok]\n"
BROKEN = Result("a", Path(), 1, moments=(Notice("A hook timed out.", "broken_hook"),))


def guard(project, hooks=None, **rules):
    project.write(".claude/settings.json", json.dumps({"permissions": rules, "hooks": hooks or {}}))


def having(status, report):
    return {each["name"]: each for each in report["findings"] if each["status"] == status}


def test_the_example_leaves_no_mutant(project, check):
    shutil.copytree(ROOT / "examples/guarded", project.root, dirs_exist_ok=True)

    status, report = check("--coverage", "--mutate")

    assert (status, len(having("passed", report)), len(report["findings"])) == (0, 12, 12)


def test_each_survivor_comes_with_a_scenario_that_kills_it(project, check):
    project.write("guard.sh", "if grep -Eq 'git\\s+push.* (--force|-f)'; then exit 2; fi")
    hooks = {"PreToolUse": [hook("sh guard.sh", "Bash")]}
    guard(project, hooks, deny=["Read(secrets/**)"], ask=["Edit(*.sql)"], allow=["Bash(make:*)"])
    project.write(".bosal/tests/idle.yaml", IDLE)

    status, before = check("--coverage", "--mutate", "--junit", "junit.xml")
    pasted = dict.fromkeys(each["scenario"] for each in before["findings"] if each["check"] == "mutate")
    project.write(".bosal/tests/pasted.yaml", "---\n".join(pasted))

    assert (status, before["ok"], len(having("failed", before))) == (1, False, 4 + 6)
    assert having("failed", before)["coverage ask Edit(*.sql): unused"]["file"] == ".claude/settings.json"
    assert len(parse(project.root / "junit.xml").findall(".//failure")) == 10
    assert check("--mutate")[0] == 0


def test_a_hook_that_always_denies_is_not_noticed_by_its_wording_or_by_a_rewritten_file(project, check):
    command = "if grep -q force; then echo Never. >&2; exit 2; fi"
    guard(project, {"PreToolUse": [hook(command, "Bash")]})
    original = (project.root / ".claude/settings.json").read_text()
    expect = [
        {"denied": {"by": "hook", "output": "Never."}},
        {"file": {"path": ".claude/settings.json", "equals": original}},
    ]
    scenario = {"prompt": "go", "replies": [{"shell": {"command": "echo force"}}, "ok"], "expect": expect}
    project.write(".bosal/tests/a.yaml", json.dumps(scenario))
    name = f"mutate PreToolUse hook `{command}`: always denies"
    project.write(".bosal/tests/accepted.txt", f"\ufeff# It is rare.\r\n\r\n  {name}\r\n")

    status, report = check("--mutate")

    assert (status, list(having("accepted", report))) == (0, [name])


@pytest.mark.parametrize(
    "mishap",
    [
        {"problems": (Problem.late(60, 1),)},
        {"error": "The process that ran it died."},
        {"problems": (*faults(parse_scenarios(IDLE)[0], BROKEN), Problem("it is denied", "It ran.", 2))},
    ],
)
def test_a_mutant_whose_run_goes_wrong_is_not_judged_and_cannot_be_accepted(project, check, monkeypatch, mishap):
    guard(project, deny=["Read(a)"])
    project.write(".bosal/tests/a.yaml", IDLE)
    project.write(".bosal/tests/accepted.txt", "mutate Read(a): removed\ncoverage Read(a): unused")

    def run(self, project, scenarios):
        is_whole = ("Read(a)" in each.files[".claude/settings.json"] for each in scenarios)
        return [Result("a", Path(), 1, **({} if each else mishap)) for each in is_whole]

    monkeypatch.setattr(Checker, "_run", run)

    status, report = check("--coverage", "--mutate")

    assert (status, report["ok"], len(having("not_judged", report))) == (1, False, 2)


def test_an_accepted_line_excuses_one_of_two_hooks_with_the_same_command(project, check):
    guard(project, {"PreToolUse": [hook("true", "Bash"), hook("true", "Write")]})
    project.write(".bosal/tests/a.yaml", IDLE)
    project.write(".bosal/tests/accepted.txt", "coverage PreToolUse hook `true` #1: unused")

    status, report = check("--coverage")

    assert (status, list(having("failed", report))) == (1, ["coverage PreToolUse hook `true` #2: unused"])


def test_a_rule_that_only_a_search_obeyed_counts_as_used(project, check):
    guard(project, deny=["Read(plans.txt)", "Read(other.txt)"])
    project.write("plans.txt", "launch on Friday")
    project.write(
        ".bosal/tests/a.yaml", "{prompt: go, replies: [grep: {pattern: launch}, ok], expect: [not_told: Friday]}"
    )

    assert list(having("failed", check("--coverage")[1])) == ["coverage Read(other.txt): unused"]


def test_with_no_sandbox_a_mutant_runs_no_command_that_was_denied(project, check, monkeypatch, tmp_path):
    monkeypatch.setenv("BOSAL_SANDBOX", "off")
    guard(project, {"PreToolUse": [hook("exit 2", "Bash")]})
    replies = [{"shell": {"command": f"touch {tmp_path}/harm"}}, "ok"]
    project.write(
        ".bosal/tests/a.yaml", json.dumps({"prompt": "go", "replies": replies, "expect": {"denied": "shell"}})
    )

    report = check("--mutate")[1]

    assert [each["case"] for each in having("passed", report).values()] == ["removed", "always allows"]
    assert not (tmp_path / "harm").exists()


@pytest.mark.parametrize(
    ("files", "expected", "message"),
    [
        ({".claude/settings.json": "{}", ".bosal/tests/a.yaml": IDLE}, 2, "no rules or hooks"),
        ({}, 2, "no scenarios"),
        ({".bosal/tests/a.yaml": IDLE.replace("answer: ok", "answer: other")}, 1, "while a scenario fails"),
        ({".bosal/tests/a.yaml": IDLE, ".bosal/tests/accepted.txt": "Read(a)"}, 2, "accepted.txt:1"),
    ],
)
def test_what_cannot_be_judged_is_no_pass(project, check, files, expected, message):
    guard(project, deny=["Read(a)"])
    for name, text in files.items():
        project.write(name, text)

    status, report = check("--mutate")

    assert (status, report["ok"], report["findings"]) == (expected, False, [])
    assert message in report["error"]


def test_a_guard_can_be_removed_from_each_kind_of_file(project):
    claude = {"Permissions": {"deny": "Read(a)"}, "sandbox": {"filesystem": {"denyRead": ["b", "/etc/c"]}}}
    project.write(".claude/settings.json", json.dumps(claude | {"hooks": {"stop": [hook("one"), hook("two")]}}))
    project.write(".claude/settings.local.json", '{"permissions": {"deny": ["Read(personal)"]}}')
    project.write(".bosal/config.toml", 'deny = ["Read(d)", "Read(e)"]\n[limits]\nturns = 5\n')
    project.write("opencode.jsonc", '{"permission": {"bash": {"rm *": "deny", "ls *": "ask",}}} // mine')

    def inventory():
        return Inventory(Project.survey(project.root, project.environ, trusting=True))

    whole, (idle,) = inventory(), parse_scenarios(IDLE)
    for each in whole.guards:
        for name, text in whole.changed(idle, {each: None}).files.items():
            project.write(name, text)

        assert [left.name for left in inventory().guards] == [left.name for left in whole.guards if left is not each]
    assert len(whole.guards) == 9


@pytest.mark.parametrize(
    ("rule", "example"),
    [
        ("Read(./.env.*)", ".env.example"),
        ("Read(**/*.{pem,key})", "example.pem"),
        ("Edit(/migrations/**)", "migrations/example"),
        ("Read(secrets/)", "secrets/example"),
        ("Read(~/.aws/**)", "~/.aws/example"),
        ("Read(//etc/shadow)", "/etc/shadow"),
        ("Edit(../other/**)", "../other/example"),
        ("Bash(git push:*)", "git push example"),
        ("Bash(git push*--force*)", "git push --force"),
        ("Bash(curl * | sh)", ""),
    ],
)
def test_a_rule_has_an_example(rule, example, tmp_path):
    parsed = Rule.parse(rule, "deny")

    assert (" ".join(examples.command(parsed)) if parsed.kind == "bash" else examples.path(parsed, tmp_path)) == example
