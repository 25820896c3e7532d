import os
import signal

import pytest

from bosal.testing.script import Say, call
from tests.support.headless import Lifeline, read_until, running, terminal


@pytest.fixture
async def worked(project, turn):
    """The agent has changed `a` and deleted `b`, and the user has changed `a` since."""
    for name in "ab":
        project.write(name, "old")
    async with project.session(mode="full") as (session, _):
        await turn(session, call("shell", command="echo new > a; rm b"), prompt="tidy up")
    project.write("a", "user's")
    return session.id


def test_without_a_terminal_or_yes_it_shows_the_plan_and_changes_nothing(project, worked):
    done = project.cli("undo")

    assert (done.returncode, os.listdir(project.root)) == (2, ["a"])
    assert "--yes" in done.stderr
    assert done.stdout.splitlines()[:-1] == [
        "Undo 1 prompt (files and conversation):",
        "  › tidy up",
        "Files:",
        "  recreate b",
        "In doubt:",
        "  restore  a (changed since, and not by the agent)",
        "What commands did outside the workspace is not covered.",
    ]


@pytest.mark.parametrize(
    ("flags", "statuses", "held"),
    [
        (["--dry-run"], ["planned", "planned"], [b"user's"]),
        (["--yes"], ["kept", "done"], [b"user's", b"old"]),
        (["--yes", "--force"], ["done", "done"], [b"old", b"old"]),
    ],
)
def test_a_later_process_undoes_and_reports_it_as_json(project, worked, flags, statuses, held):
    report = project.cli_json("undo", "--json", *flags)

    assert [project.read(name) for name in sorted(os.listdir(project.root))] == held
    assert [(each["path"], each["status"]) for each in report["files"]] == list(zip("ab", statuses, strict=True))
    assert (report["session_id"], report["prompts"], report["done"]) == (worked, ["tidy up"], "--yes" in flags)
    assert report["storage"]["cap_bytes"] == 2000 << 20


def test_on_a_terminal_it_asks_about_each_doubt_and_redo_brings_that_file_back(project, worked):
    with terminal() as (user, options), running(project, "undo", **options) as process:
        for question in ("Go ahead? [y/N] ", "Restore it? [y/N] "):
            read_until(user, question)
            os.write(user, b"y\n")
        process.wait(30)
    undone = project.read("a")
    redone = project.cli("undo", "--redo", "--yes")

    assert (undone, project.read("a"), os.listdir(project.root)) == (b"old", b"user's", ["a"])
    assert redone.stdout.endswith("Put back what was undone, with 2 paths.\n")


def test_a_running_turn_is_refused_and_a_killed_one_is_undone(project, served):
    project.write("src/a", "old")
    lifeline = Lifeline(project)
    calls = [call("write", path="new", content="x"), call("shell", command="rm -r src")]
    served.play(Say(calls=[*calls, call("shell", command=lifeline.command)]))

    with running(project, "run", "--mode", "full", "go") as process:
        children = lifeline.started()
        refused = project.cli("undo", "--yes")
        process.kill()
    os.kill(children[1], signal.SIGKILL)
    undone = project.cli("undo", "--yes")

    assert (refused.returncode, "in the middle of a turn" in refused.stderr) == (1, True)
    assert (undone.returncode, os.listdir(project.root), project.read("src/a")) == (0, ["src"], b"old")
