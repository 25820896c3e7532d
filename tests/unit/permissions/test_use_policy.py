import pytest

from bosal.config.rules import Rule
from bosal.dispatch.contract import Uses
from bosal.permissions.policy import using

QUERY = Uses("mcp__db__query", risk="changes")
ROUTER = Uses("WebFetch", "domain:router.test", "private")


@pytest.mark.parametrize(
    ("rule", "name", "subject", "covered"),
    [
        ("mcp__db", "mcp__db__query", "", True),
        ("mcp__db__*", "mcp__db__query", "", True),
        ("mcp__db", "mcp__db2__query", "", False),
        ("mcp__db__query", "mcp__db__query_all", "", False),
        ("WebFetch(domain:Bücher.example.)", "WebFetch", "domain:xn--bcher-kva.example", True),
        ("WebFetch(example.com)", "WebFetch", "domain:example.com", True),
        ("WebFetch(domain:*.example.com)", "WebFetch", "domain:a.example.com", True),
        ("WebFetch(domain:example.com)", "WebFetch", "domain:example.com.other.test", False),
        ("Skill(deploy:*)", "Skill", "deploy", True),
        ("Bash", "Tool", "bash", False),
    ],
)
def test_a_rule_covers_a_use_by_its_name_and_subject(rule, name, subject, covered):
    assert Rule.parse(rule).covers_use(name, subject) is covered


@pytest.mark.parametrize(
    ("use", "mode", "rules", "verdict"),
    [
        (QUERY, "auto", {}, "ask"),
        (QUERY, "ask", {"mcp__db": "allow"}, "allow"),
        (QUERY, "plan", {"mcp__db": "allow"}, "deny"),
        (QUERY, "full", {}, "allow"),
        (QUERY, "full", {"mcp__db": "allow", "mcp__db__query": "deny"}, "deny"),
        (QUERY, "full", {"mcp__db": "ask"}, "ask"),
        (ROUTER, "auto", {"WebFetch": "allow", "WebFetch(domain:*.test)": "allow"}, "ask"),
        (ROUTER, "auto", {"WebFetch(domain:router.test)": "allow"}, "allow"),
    ],
)
def test_guards_come_before_the_mode_and_the_mode_before_an_allow(use, mode, rules, verdict):
    assert using(use, mode, [Rule.parse(*each) for each in rules.items()]).verdict == verdict
