"""`auto` runs a command unasked only because undo can take it back."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys

import anyio
import pytest

from bosal.core.entries import ToolResult
from bosal.core.errors import StoreError
from bosal.core.events import Answer, Notice, ToolProgress
from bosal.testing.script import Say, call
from bosal.undo import checkpoints, scope
from bosal.undo.blame import ONLY_COPY, OTHER_SESSION, UNEXPLAINED
from bosal.undo.plan import NO_REDO
from bosal.undo.store import Store
from tests.support.sandbox import KINDS, confine
from tests.support.undo import edit, git, listed, redo, shell, uncovered, undo

MB = 1 << 20


@pytest.fixture(params=KINDS)
def confined(project, request):
    return confine(project, request.param)


def outcomes(events):
    return [result.status for result in events.of(ToolResult)]


@pytest.mark.parametrize(
    "command",
    ["git clean -fdxq", "rm db.sqlite3 big.bin", "printf x | dd of=big.bin bs=1 seek=2000000 conv=notrunc status=none"],
)
async def test_ignored_and_large_files_come_back(confined, turn, picture, command):
    confined.write(".gitignore", "data/\n*.sqlite3\n*.bin\n")
    confined.write("data/raw/survey.csv", "the only copy")
    confined.write("db.sqlite3", random.Random(0).randbytes(300_000))
    confined.write("big.bin", random.Random(1).randbytes(3 * MB + 5))
    git(confined, "init")
    before = picture()

    async with confined.session() as (session, events):
        await turn(session, shell(command))
        after = picture()
        await undo(session)
        undone = picture()
        await redo(session)

    assert ("denied" in outcomes(events), after != before) == (False, True)
    assert (undone, picture()) == (before, after)


async def test_a_small_change_to_a_large_file_stores_only_that_part_and_pruning_keeps_the_rest(project, turn):
    data = random.Random(0).randbytes(6 * MB)
    project.write("db", data)

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("echo more >> db"))
        used = (await session.undo.storage()).used
        (store := Store(project.home / "checkpoints")).prune(1)
        store.close()
        await undo(session)

    assert (used < 7 * MB, project.read("db")) == (True, data)


async def test_what_a_command_did_in_an_added_folder_is_undone(confined, turn):
    (added := confined.user / "added").mkdir()
    (added / "a").write_text("old")

    async with confined.session(add_dirs=[str(added)]) as (session, events):
        await turn(session, shell(f"mv {added}/a {added}/b"))
        await undo(session)

    assert (outcomes(events), os.listdir(added)) == (["ok"], ["a"])


@pytest.mark.parametrize("command", ["rm big", "echo x > big", "rm -r data", "mv data/0 gone", "sh -c ': > data/1'"])
async def test_what_is_too_much_to_copy_cannot_be_changed_unasked(confined, turn, picture, monkeypatch, command):
    monkeypatch.setattr(scope, "_MOST_ENTRIES", 3)
    confined.write(".gitignore", "data/\n")
    os.truncate(confined.write("big", "x"), 2 * MB)
    for number in range(5):
        confined.write(f"data/{number}", "x")
    before = picture()

    async with confined.session(undo={"max_file_mb": 1}) as (session, events):
        await turn(session, shell(command), shell("cat data/* > ordinary"))
        await undo(session)

    assert (outcomes(events), picture()) == (["failed", "ok"], before)
    assert "undo has no copy" in events.of(ToolResult)[0].text


async def test_many_files_that_are_too_much_to_copy_are_kept_by_their_folder(confined, turn, monkeypatch):
    monkeypatch.setattr(checkpoints, "_MOST_UNSAVED", 2)
    for number in range(3):
        os.truncate(confined.write(f"data/{number}", ""), 2 * MB)

    async with confined.session(undo={"max_file_mb": 1}) as (session, events):
        await turn(session, shell("rm data/2"), shell("touch ordinary"))
        for number in range(3):
            (confined.root / f"data/{number}").rename(confined.root / str(number))
        await turn(session, shell("rm 2"))

    assert outcomes(events) == ["failed", "ok", "denied"]


async def test_folders_that_a_tool_makes_again_are_not_copied_and_stay_writable(confined, turn):
    confined.write(".gitignore", "node_modules/\nenv/\nbuild/\n")
    for name in ("node_modules/a/index.js", "env/pyvenv.cfg", "cache/CACHEDIR.TAG"):
        confined.write(name, "x")
    confined.write("cache/.gitignore", "# Made by a tool.\n*\n")
    os.truncate(confined.write("build/app", ""), 40 * MB)

    async with confined.session() as (session, events):
        await turn(session, shell("rm -r node_modules env cache build"))
        proposal = await session.undo.propose()

    assert (outcomes(events), listed(proposal)) == (["ok"], {})
    assert uncovered(proposal) == dict.fromkeys(["node_modules", "env", "cache", "build"], "a tool makes it again")


def track(project, folder):
    """A script that git tracks, in an ignored folder that is not copied."""
    project.write(".gitignore", f"{folder}/\n")
    project.write(f"{folder}/tools/release.sh", "committed").chmod(0o755)
    git(project, "init")
    git(project, "add", "--force", ".")
    project.write(f"{folder}/tools/release.sh", "mine")
    for name in ("app", "notes", "log"):
        project.write(f"{folder}/{name}", "made")


@pytest.mark.parametrize(
    ("folder", "command"),
    [
        ("build", "rm -r build"),
        ("web/dist", "rm -r web"),
        ("target", "rm target/app target/log target/notes; echo x > target/tools/release.sh"),
        ("node_modules", "git rm -qf node_modules/tools/release.sh"),
        ("data", "rm -r data/*"),
    ],
)
async def test_what_git_tracks_in_a_folder_that_is_not_copied_comes_back(project, turn, monkeypatch, folder, command):
    monkeypatch.setattr(scope, "_MOST_ENTRIES", 3)
    track(project, folder)
    script = project.root / folder / "tools/release.sh"

    async with project.session(mode="full") as (session, _):
        await turn(session, shell(command))
        proposal = await session.undo.propose()
        await undo(session)

    assert (script.read_text(), os.access(script, os.X_OK)) == ("mine", True)
    assert list(uncovered(proposal)) == [os.path.basename(folder)]


async def test_a_tracked_file_there_goes_back_past_a_command_and_a_write(project, turn):
    track(project, "node_modules")
    path = "node_modules/tools/release.sh"

    async with project.session(mode="full") as (session, events):
        await turn(session, shell(f"echo run > {path}"), call("read", path=path), edit(path, "run", "edited"))
        await undo(session)

    assert (outcomes(events), project.read(path)) == (["ok"] * 3, b"mine")


async def test_a_file_there_that_is_only_added_to_git_is_not_removed_and_is_covered_from_then_on(project, turn):
    track(project, "node_modules")

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("git add --force node_modules/notes"))
        added = listed(await session.undo.propose())
        await turn(session, shell("rm node_modules/notes"))
        await undo(session)

    assert (added, project.read("node_modules/notes")) == ({"index": "restore"}, b"made")


async def test_a_tracked_name_there_is_not_followed_through_a_link(project, turn, next_tick):
    track(project, "web/node_modules")
    tools, outside = project.root / "web/node_modules/tools", project.user / "tools"
    next_tick()

    async with project.session(mode="full") as (session, _):
        await turn(session)
        tools.rename(outside)
        tools.symlink_to(outside)
        (outside / "release.sh").write_text("private")
        await turn(session, shell(f"rm {outside}/release.sh"))

        assert listed(await session.undo.propose()) == {}


async def test_of_a_heavy_ignored_folder_the_small_files_are_still_covered(confined, turn):
    confined.write(".gitignore", "data/\n")
    confined.write("data/notes", "mine")
    for name in "ab":
        os.truncate(confined.write(f"data/{name}", ""), 3 * MB)

    async with confined.session(undo={"max_total_mb": 16}) as (session, events):
        await turn(session, shell("rm data/notes"), shell("rm data/a"))
        await undo(session)

    assert (outcomes(events), sorted(os.listdir(confined.root / "data"))) == (["ok", "failed"], ["a", "b", "notes"])


async def test_in_full_mode_what_has_no_copy_is_named_and_its_only_copy_is_not_removed_unasked(project, turn):
    for name in ("lost", "moved"):
        os.truncate(project.write(name, ""), 2 * MB)
    project.write(".gitignore", "node_modules\n")
    project.write("node_modules/patched.js", "mine")
    elsewhere = call("write", path=str(project.user / "elsewhere"), content="x")

    async with project.session(mode="full", undo={"max_file_mb": 1}) as (session, _):
        await turn(session, shell("rm lost; mv moved there; mv node_modules old"), elsewhere)
        proposal = await session.undo.propose()

    assert listed(proposal) == {"old": ONLY_COPY, "patched.js": ONLY_COPY}
    assert uncovered(proposal) == {
        **dict.fromkeys(["lost", "moved", "there"], "too large"),
        "node_modules": "a tool makes it again",
        "elsewhere": "outside the workspace",
    }


async def test_in_a_home_folder_a_command_that_may_write_asks_and_the_rest_runs(confined, turn):
    confined.root, asked = confined.user, []
    confined.write("notes/a", "old")

    async def refuse(question):
        asked.append(question)
        return Answer(False)

    async with confined.session(approver=refuse) as (session, events):
        await turn(session, shell("rm -r notes"), shell("ls notes"), edit("notes/a", "old", "new"))

    assert outcomes(events) == ["denied", "ok", "ok"]
    assert [("home folder" in each.reason, each.always) for each in asked] == [(True, "Bash(rm -r notes)")]


async def test_with_a_full_disk_nothing_changes_unasked_and_the_cause_is_named(confined, turn, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(Store, "save_scan", full)
    confined.write("src/a", "old")

    async with confined.session() as (session, events):
        await turn(session, shell("rm -r src"), edit("src/a", "old", "new"), shell("cat src/a"))

    assert (outcomes(events), confined.read("src/a")) == (["denied", "denied", "ok"], b"old")
    assert all("disk is full" in each.text for each in events.of(ToolResult)[:2])


async def test_a_run_whose_prompt_was_not_stored_changes_nothing_unasked(project, turn, monkeypatch):
    def refuse(*_):
        raise StoreError("The disk is full.")

    async with project.session() as (session, events):
        monkeypatch.setattr(session.store, "append", refuse)
        await turn(session, call("write", path="a", content="x"))

    assert (outcomes(events), os.listdir(project.root)) == (["denied"], [])


async def test_a_command_that_only_reads_is_not_blamed_for_what_the_user_saves_meanwhile(project, turn, next_tick):
    os.mkfifo(pipe := project.user / "pipe")
    project.write("a", "old")

    def save(event):
        if isinstance(event, ToolProgress):
            project.write("a", "user's")
            pipe.write_text("")

    async with project.session(mode="full") as (session, _):
        session.attach(save)
        await turn(session, shell(f"echo waiting; sleep 0; cat {pipe}"), call("write", path="b", content="x"))

        assert listed(await session.undo.propose()) == {"a": UNEXPLAINED, "b": "remove"}


@pytest.mark.parametrize("theirs", [call("write", path="new/b", content="x"), shell("mkdir new; touch new/b")])
async def test_what_another_session_does_during_a_command_is_left_alone(project, fake, next_tick, theirs):
    os.mkfifo(pipe := project.user / "pipe")
    fake.play(Say(calls=[theirs]), Say("Done."))

    async with project.session(mode="full") as (one, events), project.session(mode="full") as (other, _):
        async with anyio.create_task_group() as group:
            group.start_soon(one.run_command, f"touch a; echo waiting; cat {pipe}")
            await events.until(ToolProgress)
            next_tick()
            await other.prompt("go")
            await other.undo.storage()
            pipe.write_text("")
        proposal = await one.undo.propose()
        await one.undo.carry_out(proposal)

    assert (listed(proposal)["b"], os.listdir(project.root), os.listdir(project.root / "new")) == (
        OTHER_SESSION,
        ["new"],
        ["b"],
    )


async def test_what_a_job_does_after_its_turn_can_be_undone(project, turn):
    os.mkfifo(pipe := project.user / "pipe")
    project.write("a", "old")

    async with project.session(mode="full") as (session, _):
        await turn(session, call("shell", command=f"cat {pipe}; rm a", background=True))
        pipe.write_text("")
        await session.toolbox.shell.jobs[1].gone.wait()
        gone = os.listdir(project.root)
        await undo(session, force=True)

    assert (gone, project.read("a")) == ([], b"old")


KILLED_AS_IT_WRITES = """
import os, sys, time
from bosal.cli.main import main
from bosal.undo.store import Store
from bosal.workspace import files

def is_recorded():
    store = Store(files.Path(os.environ["BOSAL_HOME"], "checkpoints"))
    return store.calls_beside("", 0)

def half(target, data, *rest):
    with open(target.with_name(files.draft_name()) if rest else target, "r+b" if not rest else "wb") as file:
        file.write(data[: len(data) // 2])
    while not is_recorded():
        pass
    os.kill(os.getpid(), 9)

files._overwrite = files._swap_in = half
sys.argv[1:] = ["run", "go"]
main()
"""


def kill_in_an_edit(project, served):
    served.play(Say(calls=[edit("a", "first", "1")]))
    done = subprocess.run([sys.executable, "-c", KILLED_AS_IT_WRITES], cwd=project.root, env=project.environ)
    assert done.returncode == -9


async def test_a_file_torn_by_a_kill_is_named_on_resuming_and_undo_mends_it_under_all_its_names(project, served):
    os.link(project.write("a", "first line, and the rest"), project.user / "same")
    kill_in_an_edit(project, served)
    torn = project.read("a")

    async with project.session(resume="") as (session, events):
        await undo(session)

    assert torn != project.read("a") == (project.user / "same").read_bytes() == b"first line, and the rest"
    assert ["as it wrote a, which may be damaged" in each.text for each in events.of(Notice)] == [True]


async def test_a_draft_left_by_a_kill_is_removed_by_the_next_run_and_a_live_one_is_not(project, served):
    project.write("a", "first")
    kill_in_an_edit(project, served)
    left = len(os.listdir(project.root))
    live = project.write(f".bosal-{os.getpid():06x}abcdef.tmp", "")

    async with project.session() as (session, _):
        await session.run_command("true")

    assert (left, sorted(os.listdir(project.root))) == (2, [live.name, "a"])


async def test_a_file_that_was_replaced_by_what_cannot_be_copied_can_still_come_back(project, turn):
    for name in ("grown", "pipe"):
        project.write(name, "mine")

    async with project.session(mode="full", undo={"max_file_mb": 1}) as (session, _):
        await turn(session, shell("head -c 2000000 /dev/zero > grown; rm pipe; mkfifo pipe"))
        proposal = await session.undo.propose()
        assert listed(proposal) == {"grown": NO_REDO, "pipe": "restore"}
        await undo(session, force=True)

    assert [project.read("grown"), project.read("pipe")] == [b"mine", b"mine"]


async def test_what_shares_a_folder_with_an_environment_comes_back(project, turn):
    project.write("work/.gitignore", "*\n")
    for name in ("pyvenv.cfg", "lib/site.py", "notes"):
        project.write(f"work/{name}", "mine")

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("rm -r work"))
        proposal = await session.undo.propose()
        await undo(session)

    assert (project.read("work/notes"), uncovered(proposal)) == (b"mine", {"lib": "a tool makes it again"})


async def test_on_a_nearly_full_disk_copies_leave_room_for_undo_itself(confined, turn, monkeypatch):
    confined.write("notes", "mine")
    usage = shutil.disk_usage(confined.root)._replace(free=6 * MB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)

    async with confined.session() as (session, events):
        await turn(session, shell("rm notes"))

    assert (outcomes(events), confined.read("notes")) == (["failed"], b"mine")
