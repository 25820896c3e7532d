"""Listing and removing the guards that each agent obeys."""

import os

import pytest

from bosal.core.errors import UsageError
from bosal.testing.guards.codex_rules import rules_in
from bosal.testing.guards.inventory import Inventory
from bosal.testing.scenarios.model import Scenario
from tests.support.peers import guarded_project

HOOK = "PreToolUse hook `sh guard.sh`"


def inventory_of(agent):
    return Inventory(guarded_project({"PATH": os.defpath}), agent)


def without(agent, name):
    """What is left of the file that held the guard."""
    inventory = inventory_of(agent)
    (guard,) = (each for each in inventory.guards if each.name == f"{name} [{agent}]")
    return inventory.changed(Scenario(name="", prompts=(), expect=()), {guard: None}).files[guard.file]


@pytest.mark.parametrize(
    ("agent", "names"),
    [
        ("claude", {"Bash(git tag:*)", "Bash(git stash:*)", "WebFetch", "ask Bash(touch:*)", HOOK}),
        ("codex", {"Bash(git tag *)", "Bash(git stash *)", "ask Bash(touch *)", HOOK}),
        ("opencode", {"Bash(git tag*)", "Bash(git stash*)", "WebFetch", "ask Bash(touch*)", "plugin `guard.js`"}),
    ],
)
def test_an_agent_has_only_the_guards_in_its_own_files(agent, names):
    assert {each.name for each in inventory_of(agent).guards} == {f"{each} [{agent}]" for each in names}


@pytest.mark.parametrize(("agent", "name"), [("codex", "Bash(git tag *)"), ("opencode", "Bash(git tag*)")])
def test_a_rule_is_removed_and_its_neighbours_stay(agent, name):
    assert [word in without(agent, name) for word in ("tag", "stash", "touch")] == [False, True, True]


def test_a_hook_leaves_its_file_and_a_plugin_goes_whole():
    assert "guard.sh" not in without("codex", HOOK)
    assert without("opencode", "plugin `guard.js`") is None


def test_codex_rules_may_span_lines_offer_choices_or_be_computed():
    text = (
        '# Ours.\r\nprefix_rule(\r\n  pattern = ["npm", ["publish", "login"]],\r\n  decision = "forbidden",\r\n)\r\n'
        'prefix_rule(["ls"])\r\nfor each in ["a", "b"]:\r\n    prefix_rule([each], "prompt")\r\n'
    )

    assert [(rule.text, rule.verdict, lines) for rule, lines in rules_in(text, "a.rules")] == [
        ("Bash(npm publish *)", "deny", range(1, 5)),
        ("Bash(npm login *)", "deny", range(1, 5)),
        ("Bash(ls *)", "allow", range(5, 6)),
        ("the rules of line 7", "deny", range(6, 8)),
    ]


def test_a_torn_file_of_codex_rules_is_named():
    with pytest.raises(UsageError, match=r"a\.rules cannot be read.*line 1"):
        list(rules_in("prefix_rule(", "a.rules"))
