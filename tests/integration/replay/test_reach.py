"""A replay touches nothing outside its copy, and says what it could not try."""

import os

import pytest

from bosal.core.errors import UsageError
from bosal.core.events import Answer
from bosal.dispatch.contract import Output, SchemaTool, Uses
from bosal.testing.replay import calls
from bosal.testing.script import Say
from bosal.undo.store import Store
from tests.support import hooks
from tests.support.replay import does, record, replayed
from tests.support.sandbox import KINDS, confine, prepare, tree


class Deploy(SchemaTool):
    name, description = "mcp__ops__deploy", "Deploy."

    def __init__(self):
        self.schema = {"type": "object"}

    def access(self, args):
        return Uses(self.name, risk="changes")

    async def run(self, args, progress):
        return Output("Deployed.")


def reasons_in(outcome):
    return [(each.tool, each.reason) for each in outcome.recorded]


@pytest.mark.parametrize("kind", KINDS)
async def test_commands_of_a_session_in_full_mode_reach_neither_the_project_nor_anything_else(project, served, kind):
    confine(project, kind)
    (project.root / "self").symlink_to(project.root)
    outside = project.user / "outside"
    commands = (f"echo 1 >> {project.root}/a", "echo 2 >> self/a", f"echo 3 >> {outside}", "echo 4 >> ~/../project/b")
    await record(project, served, *(does("shell", command=each) for each in commands), mode="full")
    before = tree(project.root), tree(project.user)

    outcome = await replayed(project, mode="full", add_dirs=[str(project.user)], sandbox={"writable": ["~/.."]})

    assert outcome.difference is None
    assert (outcome.root / "a").read_text() == "1\n2\n"
    assert reasons_in(outcome)[0] == ("shell", "the sandbox stopped it")
    assert (tree(project.root), tree(project.user)) == before


async def test_the_copy_of_a_worktree_does_not_lead_git_to_the_real_repository(project, served):
    confine(project, "landlock")
    prepare(project, "git init -q ../main; git -C ../main commit -qm 1 --allow-empty")
    prepare(project, "git -C ../main worktree add -q ../project")
    await record(project, served, does("shell", command="git commit -qm 2 --allow-empty"))
    before = tree(project.root.with_name("main"))

    outcome = await replayed(project)

    assert (outcome.difference, outcome.recorded) == (None, [])
    assert tree(project.root.with_name("main")) == before


async def test_what_git_says_of_more_than_the_checked_out_history_is_recorded(project, served):
    prepare(confine(project, "landlock"), "git init -q; git commit -qm 1 --allow-empty; git branch other")
    await record(project, served, does("shell", command="git branch"))

    outcome = await replayed(project)

    assert (outcome.difference, reasons_in(outcome)) == (None, [("shell", calls.GIT)])


async def test_what_was_typed_into_a_job_is_recorded(project, served):
    confine(project, "landlock")
    steps = does("shell", command="read line", tty=True, timeout=0.01), does("job", id=1, input="a\n", wait=30)
    await record(project, served, *steps)

    outcome = await replayed(project)

    assert (outcome.difference, reasons_in(outcome)) == (None, [("shell", calls.TIMING), ("job", calls.TIMING)])


async def test_without_a_sandbox_no_command_runs(project, served):
    steps = does("shell", command="echo made > a"), does("read", path="a"), does("write", path="b", content="1")
    await record(project, served, *steps, mode="full")

    outcome = await replayed(project)

    assert (outcome.difference, outcome.sandbox) == (None, "")
    assert reasons_in(outcome) == [("shell", calls.NO_SANDBOX), ("read", calls.AFTER_UNRUN)]
    assert sorted(tree(outcome.root)) == ["b"]


async def test_a_command_that_would_ask_only_since_the_sandbox_is_gone_is_no_difference(project, served):
    await record(confine(project, "landlock"), served, does("shell", command="touch a"))
    project.environ["BOSAL_SANDBOX"] = "off"

    plain, ruled = await replayed(project), await replayed(project, ask=["Bash(touch *)"])

    assert (plain.difference, reasons_in(plain)) == (None, [("shell", calls.NO_SANDBOX)])
    assert "It would ask first" in ruled.difference.now


async def test_a_command_that_left_the_sandbox_or_went_to_the_background_is_not_run_again(project, served):
    async def approve(question):
        return Answer(True)

    outside = does("shell", command="mkdir sub; cd sub", outside_sandbox=True)
    steps = outside, does("shell", command="touch ../a", background=True), does("job", id=1, wait=5)
    await record(confine(project, "landlock"), served, *steps, approver=approve)

    outcome = await replayed(project)

    assert outcome.difference is None
    assert reasons_in(outcome)[:2] == [("shell", "it left the sandbox"), ("shell", calls.TIMING)]
    assert tree(outcome.root) == {}


async def test_writes_outside_the_project_and_to_memory_are_not_made_again(project, served):
    steps = does("write", path="../user/a", content="1"), does("memory", action="save", text="a fact")
    await record(project, served, *steps, add_dirs=[str(project.user)])
    (project.user / "a").unlink()

    outcome = await replayed(project)

    assert outcome.difference is None
    assert [each.tool for each in outcome.recorded] == ["write", "memory"]
    assert not (project.user / "a").exists()


async def test_a_servers_tool_gets_its_recorded_result_but_meets_todays_hooks_and_rules(project, served):
    served.play(does(Deploy.name, target="live"), Say("Done."))
    async with project.session(mode="full") as (session, _):
        session.toolbox.dispatcher.registry.put("ops", [Deploy()])
        await session.prompt("go")
    hooks.install(project, PostToolUse=hooks.RECORD)

    allowed, denied = await replayed(project), await replayed(project, deny=["mcp__ops"])

    assert (allowed.difference, allowed.recorded[0].tool) == (None, Deploy.name)
    assert [each["tool_input"] for each in hooks.heard(project)] == [{"target": "live"}]
    assert "The deny rule mcp__ops" in denied.difference.now


async def test_a_hook_that_names_the_project_in_full_acts_on_the_copy(project, served):
    await record(project, served, does("write", path="a", content="1"))
    hooks.install(project, PostToolUse=f"touch {project.root}/seen")

    outcome = await replayed(project)

    assert (outcome.root / "seen").exists()
    assert not (project.root / "seen").exists()


async def test_files_that_are_too_large_or_made_again_are_named(project, served):
    project.write(".gitignore", "node_modules/\n")
    project.write("node_modules/log", "built\n")
    project.write("big.csv", "1,2\n" * 300_000)
    steps = does("read", path="big.csv", limit=1), does("read", path="node_modules/log")
    await record(project, served, *steps, undo={"max_file_mb": 1})

    outcome = await replayed(project)

    assert outcome.difference is None
    assert [(each.path, each.reason) for each in outcome.missing] == [
        ("big.csv", "too large"),
        ("node_modules", "a tool makes it again"),
    ]
    assert [each.reason for each in outcome.recorded] == [
        f"the copy does not have {name} as it was" for name in ("big.csv", "node_modules")
    ]


async def test_a_session_without_checkpoints_says_so(project, served):
    await record(project, served, undo={"enabled": False})

    with pytest.raises(UsageError, match="none was taken on this machine"):
        await replayed(project)


async def test_a_checkpoint_that_was_pruned_is_named_as_such(project, served):
    project.write("a", os.urandom(9000))
    await record(project, served)
    await record(project, served, resume="")
    store = Store(project.home / "checkpoints")
    store.prune(1)
    store.close()

    with pytest.raises(UsageError, match=r"pruned, to stay within undo\.max_total_mb"):
        await replayed(project)
