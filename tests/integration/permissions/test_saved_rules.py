import codecs
import json
import os

import pytest

from bosal.config.trust import Record
from bosal.core.events import Answer, Notice
from bosal.permissions.opening import forget
from bosal.testing.script import call
from tests.support.user import ALWAYS, NO, User


def shell(command):
    return call("shell", command=command)


def approvals_file(project):
    return Record(project.setup().home, project.root).approvals_file


@pytest.mark.parametrize(
    ("first", "rule", "neighbour"),
    [
        (shell("touch a"), "Bash(touch a)", shell("touch a b")),
        (shell("touch 'a b' 2>&1 | tail"), "Bash(touch 'a b')", shell("touch a b")),
        (shell("mkdir -p d && nice touch d/a"), "Bash(mkdir *) and Bash(touch d/a)", shell("touch d/b")),
        (shell("touch *.c"), r"Bash(touch \*.c)", shell("touch a.c")),
        (shell("touch '*'"), r"Bash(touch '\*')", shell("touch *")),
        (shell("git commit -m one"), "Bash(git commit *)", shell("git reset --hard")),
        (shell("X=1 touch a"), "Bash(X=1 touch a)", shell("X=2 touch a")),
        (call("write", path="[a]*", content=""), r"Edit(./\[a\]\*)", call("write", path="ab", content="")),
        (call("read", path=".env"), "Read(./.env)", call("read", path="sub/.env")),
        (shell("cat .env"), "Read(./.env)", shell("cat sub/.env")),
    ],
)
async def test_always_saves_the_narrow_rule_that_it_showed(project, first, rule, neighbour):
    for name in (".env", "sub/.env"):
        project.write(name, "")
    async with project.tools(mode="ask", approver=(user := User(ALWAYS))) as tools:
        await tools.reply(first, first)

    async with project.tools(mode="ask") as tools:
        results = await tools.reply(first, neighbour)

    assert [question.always for question in user.questions] == [rule]
    assert " and ".join(project.setup().settings.allow) == rule
    assert [result.status == "denied" for result in results] == [False, True]


@pytest.mark.parametrize(
    "request_",
    [shell("git push"), shell("$X"), shell(f"touch {'a' * 200}"), call("write", path=".git/config", content="")],
)
async def test_always_is_not_offered_where_no_short_rule_would_settle_it(project, request_):
    async with project.tools(ask=["Bash(git push *)"], approver=(user := User(NO))) as tools:
        await tools.reply(request_)

    assert [question.always for question in user.questions] == [""]


PREFIXES = {
    "npm run lint -- --fix": "npm run lint",
    "python3 -m unittest tests.a": "python3 -m unittest",
    "timeout 9 uv run pytest -q | tail": "uv run pytest",
    "CI=1 .venv/bin/pytest": "CI=1 .venv/bin/pytest",
    'git commit -m "$(echo a)"': "git commit",
}
EXACT = [
    "python3 a.py", "python3 -c pass", "python3 -m pip uninstall a", "bash a.sh", "env pytest", "sudo pytest",
    "uv run a.py", "npx rimraf a", "rm -r a", "git push origin a", "git reset a", "git checkout a", "git -C a commit",
    "git commit-tree a", "make test", "npm run db:reset", "npm exec a", "docker rm a", "./a.sh b",
]  # fmt: skip


async def test_always_offers_a_prefix_only_where_no_further_word_changes_the_job(project):
    commands = [*PREFIXES, *EXACT]

    async with project.tools(mode="ask", approver=(user := User(*[NO] * len(commands)))) as tools:
        await tools.reply(*map(shell, commands))

    wanted = [*(f"Bash({each} *)" for each in PREFIXES.values()), *(f"Bash({each})" for each in EXACT)]
    assert [question.always for question in user.questions] == wanted


async def test_all_edits_for_this_session_saves_nothing_and_lifts_no_other_guard(project):
    user = User(Answer(True, for_session=True), NO, NO, NO)
    writes = [call("write", path=name, content="") for name in ("a", "sub/b", "kept", ".git/config")]

    async with project.tools(mode="ask", ask=["Edit(kept)"], approver=user) as tools:
        results = await tools.reply(*writes, shell("touch c"))

    assert [result.status for result in results] == ["ok", "ok", "denied", "denied", "denied"]
    assert [question.for_session for question in user.questions] == ["all edits", "", "", ""]
    assert not project.setup().settings.allow


async def test_always_leaves_the_project_as_it_was_and_as_untrusted(project):
    project.write(".claude/settings.local.json", before := '{"permissions": {"allow": ["Bash"]}}')

    async with project.tools(approver=User(ALWAYS)) as tools:
        await tools.shell(command="true a; sync")

    assert project.setup().settings.allow == ("Bash(sync)",)
    assert (os.listdir(project.root), project.read(".claude/settings.local.json").decode()) == ([".claude"], before)


async def test_a_saved_rule_holds_in_no_other_project(project):
    async with project.tools(approver=User(ALWAYS)) as tools:
        await tools.shell(command="mkdir other")

    project.root /= "other"

    assert project.setup().rules == []


async def test_saving_through_a_link_changes_its_target_and_keeps_the_link(project):
    target = project.write("../user/dotfiles.toml", '# mine\nallow = ["Bash(make)"]\n')
    (link := approvals_file(project)).parent.mkdir()
    link.symlink_to(target)

    async with project.tools(approver=User(ALWAYS)) as tools:
        await tools.shell(command="touch a")

    assert link.is_symlink()
    assert target.read_text() == '# mine\nallow = ["Bash(make)", "Bash(touch a)"]\n'


async def test_a_rule_that_cannot_be_saved_still_holds_for_the_run(project):
    approvals_file(project).parent.write_text("in the way")

    async with project.tools(approver=User(ALWAYS)) as tools:
        results = await tools.reply(shell("touch a"), shell("touch a"))

    assert [result.status for result in results] == ["ok", "ok"]
    assert "holds until bosal exits" in tools.events.of(Notice)[0].text


def test_removing_a_rule_changes_nothing_else_in_its_file(project):
    def settings(*allow):
        text = json.dumps({"model": "é", "permissions": {"allow": allow}}, indent=4, ensure_ascii=False)
        return codecs.BOM_UTF8 + f"{text}\n".replace("\n", "\r\n").encode()

    target = project.write("../user/dotfiles.json", settings("Bash(a)", "Bash(b)"))
    (project.user / ".claude").mkdir()
    (project.user / ".claude/settings.json").symlink_to(target)
    project.configure('deny = [\n  "Bash(a)",\n  "Bash(c)",  # why\n]\n')
    setup = project.setup()

    for rule in [rule for rule in setup.rules if rule.text == "Bash(a)"]:
        forget(setup, rule)

    assert target.read_bytes() == settings("Bash(b)")
    assert (project.home / "config.toml").read_text() == 'deny = [\n  "Bash(c)",  # why\n]\n'
    assert setup.rules == project.setup().rules


@pytest.mark.parametrize(("added_meanwhile", "left"), [([], ("Bash(b)",)), (["Bash"], ())])
def test_removing_a_projects_rule_keeps_its_trust_but_accepts_nothing_new(project, added_meanwhile, left):
    project.write(".bosal/config.toml", 'allow = ["Bash(a)", "Bash(b)"]')
    Record(project.setup().home, project.root).keep("accepted", project.setup().config.untrusted)
    setup = project.setup()
    project.write(".bosal/config.toml", f"allow = {['Bash(a)', 'Bash(b)', *added_meanwhile]}")

    forget(setup, setup.rules[0])

    assert project.setup().settings.allow == left
