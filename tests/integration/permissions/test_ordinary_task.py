"""`auto` under whichever real sandbox this machine has."""

import subprocess
import sys

import pytest

from bosal.core.entries import ToolResult
from bosal.testing.script import Say, call
from tests.support.user import ALWAYS, User

TEST = "import unittest, calc\n\nclass T(unittest.TestCase):\n    def test(self):\n        assert calc.add(1, 2) == 3\n"
COMMIT = "git add -A && git commit -qm \"$(cat <<'END'\nFix the sum\nEND\n)\""


@pytest.fixture(autouse=True)
async def sandboxed(project):
    project.environ["BOSAL_SANDBOX"] = "auto"
    async with project.tools() as tools:
        if not tools.toolbox.sandbox.kind:
            pytest.skip("This machine offers no sandbox.")


def git(project, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=project.root, env=project.environ, text=True)


async def test_searching_editing_testing_and_committing_asks_nothing_even_with_deny_rules(project, fake):
    project.write("calc.py", "def add(a, b):\n    return a - b\n")
    project.write("test_calc.py", TEST)
    project.write(".claude/settings.json", '{"permissions": {"deny": ["Bash(git push *)", "Read(./.env)"]}}')
    project.write("../user/.gitconfig", "[user]\nname = Ann\nemail = ann@example.com\n")
    git(project, "init", "-q")
    steps = [
        call("grep", pattern="def add"),
        call("shell", command="grep -rn 'add(' . --include='*.py' | head"),
        call("edit", path="calc.py", old_string="a - b", new_string="a + b"),
        call("shell", command=f"{sys.executable} -B -m unittest 2>&1"),
        call("shell", command=f"git diff; {COMMIT}"),
    ]
    fake.play(*(Say(calls=[step]) for step in steps), Say("Fixed."))

    async with project.session(approver=(user := User())) as (session, events):
        await session.prompt("Fix the sum.")

    assert user.questions == []
    assert [result.status for result in events.of(ToolResult)] == ["ok"] * len(steps)
    assert git(project, "log", "--format=%s") == "Fix the sum\n"
    assert "a + b" in git(project, "show", "HEAD:calc.py")


async def test_leaving_is_asked_in_plain_words_and_always_saves_a_rule_for_just_that(project):
    leaving = call("shell", command="touch a", outside_sandbox=True)

    async with project.tools(allow=["Bash(touch *)"], approver=(user := User(ALWAYS))) as tools:
        results = await tools.reply(leaving, leaving)

    assert [(question.reason, question.always) for question in user.questions] == [
        ("It would run outside the sandbox, with all your rights and the network.", "Unsandboxed(touch a)")
    ]
    assert [result.status for result in results] == ["ok", "ok"]
