import contextlib
import os
import shutil

import pytest

from bosal.core.entries import Stage, ToolResult
from bosal.core.errors import BosalError
from bosal.core.events import Answer
from bosal.testing.script import call
from bosal.undo import disk
from bosal.undo.blame import UNEXPLAINED
from bosal.undo.plan import CHANGED_SINCE
from tests.support.undo import edit, git, listed, redo, shell, uncovered, undo


@pytest.fixture
def source(project):
    project.write("src/app.py", "print(1)\r\n")
    project.write("src/deep/data.bin", bytes(range(256)))
    project.write(os.fsdecode(b"src/caf\xe9 \n.txt"), "")
    project.write("src/run.sh", "#!/bin/sh\n").chmod(0o751)
    (project.root / "src/empty").mkdir(mode=0o700)
    (project.root / "src/link").symlink_to("app.py")
    (project.root / "src/dangling").symlink_to("/no/such/place")


@pytest.mark.parametrize(
    "command",
    [
        "rm -r src",
        "mv src lib",
        "mkdir -p new/inner; echo x > new/inner/f; ln -s f new/inner/l",
        "chmod 600 src/run.sh; chmod 755 src/empty; chmod 555 src/deep",
        "rm -r src/deep src/app.py; echo x > src/deep; mkdir src/app.py; touch src/app.py/f; ln -sfn deep src/link",
        "cp -p src/app.py old; printf 'print(2)\\r\\n' > src/app.py; touch -r old src/app.py; rm old",
        "echo src/ >> .gitignore; rm src/app.py; echo x > src/deep/data.bin; touch src/new",
        "echo 'src/**' >> .gitignore; rm src/deep/data.bin src/link",
        "echo '*' > src/.gitignore; rm src/app.py src/deep/data.bin",
    ],
)
async def test_what_a_command_did_is_undone_and_redone_byte_for_byte(project, source, turn, picture, command):
    before = picture()

    async with project.session(mode="full") as (session, _):
        await turn(session, shell(command))
        after = picture()
        await undo(session)
        undone = picture()
        await redo(session)

    assert after != before
    assert undone == before
    assert picture() == after


async def test_a_command_of_the_users_own_is_undone_by_itself(project, source, turn, picture):
    async with project.session(mode="full") as (session, _):
        await turn(session, call("write", path="made/by/agent", content="x"))
        before = picture()
        await session.run_command("rm -r src")
        await undo(session)
        undone = picture()
        await undo(session)

    assert undone == before
    assert os.listdir(project.root) == ["src"]


@pytest.mark.parametrize("repository", [False, True])
async def test_the_users_later_edits_are_kept_and_one_to_the_agents_file_is_in_doubt(project, turn, repository):
    for name in "abc":
        project.write(name, "old")
    if repository:
        git(project, "init")
        git(project, "add", "a")
    git_files = {path: path.read_bytes() for path in (project.root / ".git").rglob("*") if path.is_file()}

    async with project.session() as (session, _):
        await turn(session, edit("a", "old", "agent's"), edit("c", "old", "agent's"))
        project.write("b", "user's")
        project.write("a", "user's")
        proposal = await session.undo.propose()
        await session.undo.carry_out(proposal)

    assert listed(proposal) == {"a": CHANGED_SINCE, "c": "restore"}
    assert [project.read(name) for name in "abc"] == [b"user's", b"user's", b"old"]
    assert {path: path.read_bytes() for path in (project.root / ".git").rglob("*") if path.is_file()} == git_files


async def test_an_edit_of_the_users_that_undo_or_redo_overwrites_comes_back_with_the_other(project, turn):
    project.write("a", "old")

    async with project.session() as (session, _):
        await turn(session, edit("a", "old", "agent's"))
        project.write("a", "user's first")
        await undo(session, force=True)
        held = [project.read("a")]
        project.write("a", "user's second")
        await session.undo.carry_out(await session.undo.propose_redo(), {bytes(project.root / "a")})
        held.append(project.read("a"))
        await undo(session, force=True)

    assert [*held, project.read("a")] == [b"old", b"user's first", b"user's second"]


@pytest.mark.parametrize(
    ("touched", "expected"), [("b", {"a": "restore", "b": UNEXPLAINED}), ("a", {"a": UNEXPLAINED})]
)
async def test_a_change_between_two_calls_is_in_doubt(project, turn, next_tick, touched, expected):
    project.write("a", "one two")

    def meddle(event):
        if isinstance(event, ToolResult) and "first" in event.text:
            next_tick()
            project.write(touched, "one two, says the user")
            next_tick()

    async with project.session(mode="full") as (session, _):
        session.attach(meddle)
        await turn(session, shell("echo first; touch c"), edit("a", "one", "1"), shell("true"))
        proposal = await session.undo.propose()

    assert listed(proposal) == {**expected, "c": "remove"}


async def test_a_file_that_changes_while_its_edit_waits_for_approval_is_in_doubt(project, turn):
    project.write("a", "one")

    async def approve(question):
        project.write("a", "one, says the user")
        return Answer(True)

    async with project.session(mode="ask", approver=approve) as (session, _):
        await turn(session, edit("a", "one", "1"))

        assert listed(await session.undo.propose()) == {"a": UNEXPLAINED}


async def test_a_turn_whose_calls_were_refused_has_changed_nothing_whatever_the_user_did(project, turn):
    def meddle(event):
        if isinstance(event, Stage) and event.name == "permission":
            project.write("b", "user's")

    async with project.session(mode="plan") as (session, _):
        session.attach(meddle)
        await turn(session, shell("touch a"))

        assert (listed(await session.undo.propose()), project.read("b")) == ({}, b"user's")


@pytest.mark.parametrize("command", ["echo X > .env", "rm .env sub/a.local", "mv .env .env.old", "touch b.local"])
async def test_what_a_command_did_to_an_ignored_file_is_undone(project, turn, picture, command):
    project.write(".gitignore", ".env\n*.local\n")
    project.write(".env", "A=1\n").chmod(0o600)
    project.write("sub/a.local", "mine")
    before = picture()

    async with project.session(mode="full") as (session, _):
        await turn(session, shell(command))
        after = picture()
        await undo(session)

    assert after != before
    assert picture() == before


async def test_an_ignored_file_that_changes_in_a_turn_with_no_command_is_not_listed(project, turn):
    project.write(".gitignore", "*.log\n")

    async with project.session() as (session, _):
        session.attach(lambda event: isinstance(event, ToolResult) and project.write("server.log", "x"))
        await turn(session, call("write", path="a", content="x"))

        assert listed(await session.undo.propose()) == {"a": "remove"}


async def test_the_diff_masks_a_secret_that_only_a_checkpoint_tells_of(project, turn):
    project.write("sub/prod.env", "API_TOKEN=q8Zr2mVx71LpKd04\n")

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("cut -d= -f2 sub/prod.env > a.txt; echo API_TOKEN= > sub/prod.env"))
    async with project.session(resume="") as (session, _):
        _, differences = await session.undo.changes()

    assert [("[secret:" in hunks, "q8Zr2m" in hunks) for _, hunks in differences] == [(True, False)] * 2


async def test_an_ignored_file_is_not_taken_for_new_when_its_pattern_goes(project, turn):
    project.write(".gitignore", "local*\n")
    project.write("local.txt", "mine")
    project.write("local/notes", "mine")

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("rm .gitignore"))
        await undo(session, force=True)

    assert [project.read(name) for name in (".gitignore", "local.txt", "local/notes")] == [
        b"local*\n",
        b"mine",
        b"mine",
    ]


async def test_a_written_file_is_covered_where_it_is_ignored_or_in_an_added_folder(project, turn, picture):
    project.write(".gitignore", "build/\n*.local\n")
    project.write("build/kept", "old")
    (added := project.user / "added").mkdir()
    (added / "a").write_text("old")
    before = picture()
    writes = [call("write", path=path, content="x") for path in ("build/new/f", "new.local", f"{added}/new/f")]

    async with project.session(add_dirs=[str(added)]) as (session, _):
        await turn(session, edit("build/kept", "old", "new"), edit(f"{added}/a", "old", "new"), *writes)
        await undo(session)

    assert picture() == before
    assert {path.name: path.read_text() for path in added.iterdir()} == {"a": "old"}


async def test_a_new_folder_stays_for_what_the_user_has_put_in_it(project, turn):
    async with project.session() as (session, _):
        await turn(session, call("write", path="new/agent's", content="x"))
        project.write("new/user's", "y")
        result = await undo(session)

    assert os.listdir(project.root / "new") == ["user's"]
    assert (result.outcome.occupied, result.entry.conversation) == ([bytes(project.root / "new")], True)


async def test_a_link_that_the_agent_put_in_a_folders_place_is_not_written_through(project, source, turn, picture):
    (outside := project.user / "outside").mkdir()
    (outside / "app.py").write_text("theirs")
    before = picture()

    async with project.session(mode="full") as (session, _):
        await turn(session, shell(f"rm -r src; ln -s {outside} src"))
        await undo(session)

    assert picture() == before
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"app.py": "theirs"}


async def test_a_link_that_took_a_folders_place_later_fails_the_file_even_when_forced(project, source, turn):
    async with project.session() as (session, _):
        await turn(session, edit("src/app.py", "1", "2"))
        (project.root / "src").symlink_to(shutil.move(project.root / "src", project.user / "moved"))
        result = await undo(session, force=True)

    assert (project.user / "moved/app.py").read_bytes() == b"print(2)\r\n"
    assert (list(result.outcome.failed), result.entry) == ([bytes(project.root / "src/app.py")], None)


async def test_a_file_saved_while_the_plan_is_on_show_is_not_overwritten(project, turn):
    async with project.session() as (session, _):
        await turn(session, call("write", path="a", content="agent's"))
        proposal = await session.undo.propose()
        project.write("a", "user's")
        result = await session.undo.carry_out(proposal)

    assert project.read("a") == b"user's"
    assert list(result.outcome.failed.values()) == ["it changed while you were deciding"]


class Crash(Exception):
    pass


@pytest.mark.parametrize(("fault", "redos"), [(OSError(28, "full"), 2), (Crash(), 1)])
async def test_an_undo_that_stops_half_way_can_be_finished_and_redone(
    project, turn, picture, monkeypatch, fault, redos
):
    for name in "abc":
        project.write(name, "old")
    before, put = picture(), disk.put

    def failing(path, *rest):
        if path.endswith(b"/b"):
            raise fault
        put(path, *rest)

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("echo new | tee a b c"))
        after = picture()
        with monkeypatch.context() as patch, contextlib.suppress(Crash):
            patch.setattr(disk, "put", failing)
            await undo(session)
        half = project.read("a"), project.read("b")
        await undo(session)
        undone = picture()
        for _ in range(redos):
            await redo(session)

    assert (half, undone, picture()) == ((b"old", b"new\n"), before, after)


async def test_several_turns_go_back_at_once_or_one_by_one_and_a_new_prompt_ends_the_redo(project, turn):
    project.write("a", "0")

    async with project.session() as (session, _):
        for number in range(3):
            await turn(session, edit("a", str(number), str(number + 1)))
        held = []
        for turns in (1, 1, 0, 0, 2, 1, 0):
            await (undo(session, turns) if turns else redo(session))
            held.append(project.read("a"))
        await turn(session)

        assert held == [b"2", b"1", b"2", b"3", b"1", b"0", b"1"]
        with pytest.raises(BosalError, match="nothing to redo"):
            await redo(session)


async def test_a_message_sent_in_mid_turn_has_a_checkpoint_of_its_own(project, turn):
    async with project.session() as (session, _):
        session.attach(lambda event: isinstance(event, ToolResult) and "first" in event.text and session.queue("more"))
        await turn(session, call("write", path="first", content="x"), call("write", path="second", content="x"))
        await undo(session)

    assert os.listdir(project.root) == ["first"]


async def test_the_sandboxs_guarding_of_git_is_not_taken_for_a_change(project, turn):
    git(project, "init", "--template=")

    async def approve(question):
        return Answer(True)

    async with project.session(approver=approve) as (session, _):
        await turn(session, shell("touch a"))
        proposal = await session.undo.propose()

    assert (listed(proposal), uncovered(proposal)) == ({"a": "remove"}, {})
