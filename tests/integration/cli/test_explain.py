import os


def test_it_names_the_decision_the_rule_and_its_file(project):
    path = project.write(".claude/settings.json", '{"permissions": {"deny": ["Bash(git clean *)"]}}')

    result = project.cli("explain", "git status && X=1 git clean -fd")

    assert result.returncode == 0
    assert result.stdout.splitlines() == [
        "decision  deny",
        f"reason    The deny rule Bash(git clean *) from {path} forbids this.",
        f"rule      deny Bash(git clean *), from {path}",
        "mode      auto",
        "sandbox   none",
    ]


def test_json_lists_each_rule_that_allows_a_part_and_nothing_runs(project):
    project.configure('allow = ["Bash(touch *)", "Bash(make *)"]')

    found = project.cli_json("explain", "--json", "--allow", "Bash(mkdir b)", "touch a && mkdir b")

    assert found == {
        "command": "touch a && mkdir b",
        "decision": "allow",
        "reason": "Allow rules cover it.",
        "rules": [
            {"rule": "Bash(touch *)", "list": "allow", "source": str(project.home / "config.toml")},
            {"rule": "Bash(mkdir b)", "list": "allow", "source": "--allow"},
        ],
        "mode": "auto",
        "sandbox": None,
    }
    assert os.listdir(project.root) == []
