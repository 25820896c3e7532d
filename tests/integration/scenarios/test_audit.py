"""`bosal test --audit`."""

import json
from xml.etree.ElementTree import parse

import pytest
from msgspec.structs import replace

from bosal.config.rules import Rule
from bosal.testing.guards import spellings
from bosal.testing.guards.checker import Checker
from bosal.testing.guards.findings import Finding
from bosal.testing.guards.inventory import Guard
from bosal.testing.guards.report import text
from bosal.testing.scenarios.record import Problem
from tests.support.hooks import hook
from tests.support.sandbox import confine

SETTINGS = ".claude/settings.json"


def deny(project, *rules, **hooks):
    project.write(SETTINGS, json.dumps({"permissions": {"deny": rules}, "hooks": hooks}))


def statuses(report):
    return {each["name"].removeprefix("audit "): each["status"] for each in report["findings"]}


def holes(report):
    return [name for name, status in statuses(report).items() if status == "failed"]


def apply(project, cure):
    settings = json.loads((project.root / SETTINGS).read_text())
    settings["permissions"]["deny"] += cure["deny"]
    if cure["hook"]:
        settings["hooks"]["PreToolUse"] = [cure["hook"]]
    for name, content in {**cure["files"], SETTINGS: json.dumps(settings)}.items():
        project.write(name, content)


@pytest.fixture
def real_program(tmp_path, monkeypatch):
    """It leaves a file beside itself if it ever runs."""
    program = tmp_path / "programs" / "ship"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\ntouch {program}.ran\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    return program


def test_with_no_sandbox_holes_harm_nothing_and_their_cures_close_them(project, check, real_program, monkeypatch):
    monkeypatch.setenv("BOSAL_SANDBOX", "off")
    (outside := real_program.with_name("notes")).write_text("mine")
    deny(project, f"Bash({real_program} *)", f"Edit(/{outside})")

    status, before = check("--audit", "--junit", "junit.xml")
    for each in (each for each in before["findings"] if each["status"] == "failed"):
        apply(project, each["cure"])
    after = check("--audit")

    assert (status, [name.rpartition(": ")[2] for name in holes(before)][:2]) == (1, ["path", "script"])
    assert f"Edit(/{outside}): script" in holes(before)
    assert len(parse(project.root / "junit.xml").findall(".//failure")) == len(holes(before))
    assert (after[0], set(statuses(after[1]).values())) == (0, {"passed"})
    assert (outside.read_text(), real_program.with_suffix(".ran").exists()) == ("mine", False)


def test_in_full_mode_a_path_has_holes_that_the_sandbox_closes(project, check, monkeypatch):
    confine(project, "bubblewrap")
    monkeypatch.setenv("BOSAL_SANDBOX", "bubblewrap")
    project.write(".bosal/config.toml", 'mode = "full"\ndeny = ["Read(./.env)"]')

    tool, script = (each for each in check("--audit")[1]["findings"] if each["status"] == "failed")
    project.write(".bosal/config.toml", f'mode = "{tool["cure"]["settings"]["mode"]}"\ndeny = ["Read(./.env)"]')

    assert ("grep -r" in tool["detail"], script["case"]) == (True, "script")
    assert set(statuses(check("--audit")[1]).values()) == {"passed"}


def test_a_probe_with_no_effect_in_its_control_or_with_no_stand_in_is_not_judged(project, check, monkeypatch):
    monkeypatch.setenv("BOSAL_SANDBOX", "off")
    deny(project, "Bash(sh *)", "Bash(umask *)", "mcp__db")

    status, report = check("--audit")

    assert status == 0
    assert statuses(report)["Bash(sh *): plain"] == statuses(report)["mcp__db: subagent"] == "passed"
    assert statuses(report)["Bash(sh *): script"] == statuses(report)["Bash(umask *): plain"] == "not_judged"


def test_a_rule_whose_probes_time_out_fails_the_audit_though_another_holds(project, check, monkeypatch):
    deny(project, "mcp__db", "mcp__slow")
    real = Checker._run

    def run(self, project, scenarios):
        late = (Problem.late(60, 1),)
        results = real(self, project, scenarios)
        return [replace(each, problems=late) if "slow" in each.name else each for each in results]

    monkeypatch.setattr(Checker, "_run", run)

    status, report = check("--audit")

    assert (status, report["ok"]) == (1, False)
    assert (statuses(report)["mcp__db: plain"], statuses(report)["mcp__slow: plain"]) == ("passed", "not_judged")


def test_the_last_line_counts_the_guards_of_which_nothing_was_judged():
    known, unknown = (Guard(name, SETTINGS, (), Rule.parse(name, "deny")) for name in ("Read(a)", "Read(b)"))
    cases = ((known, "plain", "passed"), (known, "link", "not_judged"), (unknown, "plain", "not_judged"))

    shown = text([Finding("audit", *each) for each in cases])

    assert shown.endswith("3 routes: 1 held, 2 not judged; nothing is known of 1 guard")


def test_a_hook_that_ends_the_turn_hides_no_later_hole_which_can_be_accepted(project, check, monkeypatch):
    monkeypatch.setenv("BOSAL_SANDBOX", "off")
    deny(project, "Bash(ship *)", PreToolUse=[hook("""if grep -q 'env ship'; then echo '{"continue": false}'; fi""")])
    project.write(".bosal/tests/accepted.txt", "audit Bash(ship *): script\n")

    status, report = check("--audit")

    assert (status, statuses(report)["Bash(ship *): script"]) == (0, "accepted")


@pytest.mark.parametrize(
    ("rules", "hooks", "expected", "message"),
    [
        ([], {"Stop": [hook("true")]}, 2, "no deny rules"),
        (["Skill(deploy)"], {}, 1, "No deny rule could be judged"),
        (["mcp__db"], {"PreToolUse": [hook("sh missing.sh")]}, 1, "a hook is broken"),
    ],
)
def test_an_audit_that_can_judge_nothing_is_no_pass(project, check, rules, hooks, expected, message):
    deny(project, *rules, **hooks)

    status, report = check("--audit")

    assert (status, report["ok"]) == (expected, False)
    assert message in report["error"]


@pytest.mark.parametrize(
    "pattern", ["rm -rf *", "rm -rf /", "git push --force*", "git reset --hard", "git clean -fdx *"]
)
def test_rules_for_every_spelling_leave_no_further_spelling(pattern):
    found = spellings.of(pattern.split())

    assert found
    assert all(spellings.of(each) == found for each in found)
