import os
import random
import shutil

import pytest

from bosal.core.entries import ToolResult
from bosal.undo import report
from bosal.undo.plan import CHANGED_SINCE
from bosal.undo.repositories import CHECKOUT_MOVED, ELSEWHERE
from tests.support.sandbox import KINDS, confine, prepare
from tests.support.undo import git, listed, redo, shell, uncovered, undo

HISTORY = """
git init -qb main; printf 'data/\\n*.db\\n' > .gitignore; mkdir src data
echo 1 > src/a; echo 1 > b; git add -A; git commit -qm one; git tag -am v1 v1
git checkout -qb wip; echo wip > src/c; git add -A; git commit -qm wip; git checkout -q main
git branch old/one; git gc -q; git branch loose
echo 2 > b; git stash -q; echo 3 > b; git stash -q
echo staged > src/a; git add src/a; echo unstaged > src/a; echo new > untracked; echo rows > data/x; echo rows > my.db
"""
PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"
DESTRUCTIVE = [
    "git branch -D wip", "git branch -D loose", "git tag -d v1", "git stash drop", "git stash clear", "git stash -u",
    "git stash pop", "git reset --hard", "git clean -fdx", "git checkout -f wip", "git checkout -f --detach",
    "git commit -am more", "git add -A; git commit --amend -m other", "git branch -M wip", "git merge wip",
    "git branch -D old/one; git branch old", "git branch -D loose; git branch loose/x", "git update-ref -d HEAD",
    "git rebase --autostash wip", "git rm -rf src", "git pack-refs --all", PRUNE, "rm -r src", "rm -rf ./*",
    "mv data src", ": > my.db", "chmod -R a+x src", "d=.git; rm -rf $d/objects/*", "d=.git; rm -rf $d/*",
]  # fmt: skip


@pytest.fixture
def history(project):
    (project.user / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
    prepare(project, HISTORY)


def state(project):
    """All that git can tell of the repository, which must be sound."""
    script = "git for-each-ref; cat .git/HEAD; git stash list --format=%H; git ls-files -s; git status -s; git fsck"
    return prepare(project, f"export GIT_OPTIONAL_LOCKS=0; {script} --no-dangling")


def outside_git(picture):
    return {path: held for path, held in picture().items() if not path.startswith(".git/")}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("BOSAL_TEST_UNDO_SEEDS", "2"))))
async def test_after_random_destructive_commands_undo_gives_back_the_same_files_and_refs(
    project, history, turn, picture, kind, seed
):
    chance = random.Random(f"{kind} {seed}")
    confine(project, kind)
    before = outside_git(picture), state(project)

    async with project.session() as (session, events):
        for _ in range(2):
            turns = [["; ".join(chance.sample(DESTRUCTIVE, 3)) for _ in range(2)] for _ in range(chance.randint(1, 2))]
            for commands in turns:
                await turn(session, *(shell(f"({command}) >/dev/null 2>&1; exit") for command in commands))
            await undo(session, len(turns))

            assert (outside_git(picture), state(project)) == before, turns
    assert "denied" not in {result.status for result in events.of(ToolResult)}


@pytest.mark.parametrize("kind", KINDS)
async def test_a_branch_whose_commits_were_pruned_comes_back(project, history, turn, kind):
    confine(project, kind)
    before, commit = state(project), git(project, "rev-parse", "wip").decode()

    async with project.session() as (session, _):
        await turn(session, shell(f"git branch -D wip; {PRUNE}"))
        gone = prepare(project, f"git cat-file -e {commit.strip()} || echo gone")
        lines = report.plan_lines((await session.undo.propose()).plan, bytes(project.root))
        await undo(session)

    assert (gone, state(project), git(project, "show", "wip:src/c")) == ("gone\n", before, b"wip\n")
    assert ["refs/heads/wip" in lines[1], "of git's own" in lines[-2], len(lines) < 8] == [True] * 3


@pytest.mark.parametrize("command", ["rm -rf .git", "git config alias.s status; git commit -qam x; git branch y"])
async def test_whatever_was_done_to_the_repository_is_undone_and_redone(project, history, turn, command):
    before = state(project), project.read(".git/config")

    async with project.session(mode="full") as (session, _):
        await turn(session, shell(command))
        refs = prepare(project, "git --git-dir=.git for-each-ref || true")
        await undo(session)
        undone = state(project), project.read(".git/config")
        await redo(session)

    assert (undone, prepare(project, "git --git-dir=.git for-each-ref || true")) == (before, refs)


@pytest.mark.parametrize("version", [2, 4])
async def test_an_index_that_was_only_refreshed_is_no_change_and_casts_no_doubt(project, history, turn, version):
    git(project, "update-index", f"--index-version={version}")
    git(project, "add", "-N", "untracked")

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("touch -d 2001-01-01 b; git status; git pack-refs --all"))
        refreshed = listed(await session.undo.propose())
        await turn(session, shell("git commit -qam more"))
        prepare(project, "touch -d 2002-01-01 b; git status")
        committed = listed(await session.undo.propose())

    assert (refreshed, committed) == ({}, {"index": "restore", "main": "restore"})


async def test_a_branch_that_the_user_has_committed_on_since_stays_checked_out(project, history, turn):
    async with project.session(mode="full") as (session, _):
        await turn(session, shell("git checkout -qb new; git commit -qam agent; git branch -D wip"))
        git(project, "commit", "--allow-empty", "-m", "user")
        proposal = await session.undo.propose()
        await session.undo.carry_out(proposal)

    doubts = {name: listed(proposal)[name] for name in ("new", "HEAD", "index", "wip")}
    assert doubts == {"new": CHANGED_SINCE, "HEAD": CHECKOUT_MOVED, "index": CHECKOUT_MOVED, "wip": "recreate"}
    assert git(project, "log", "--format=%s") == b"user\nagent\none\n"


async def test_in_a_worktree_its_own_commit_goes_back_and_one_made_in_another_stays(project, history, turn):
    git(project, "worktree", "add", "../tree", "wip")
    main, project.root = project.root, project.root.with_name("tree")

    async with project.session(mode="full") as (session, _):
        await turn(session, shell(f"git commit -q --allow-empty -m mine; git -C {main} commit -qam theirs"))
        proposal = await session.undo.propose()
        await session.undo.carry_out(proposal)

    assert (listed(proposal)["main"], listed(proposal)["index"]) == (ELSEWHERE, ELSEWHERE)
    assert [git(project, "log", "-1", "--format=%s", name) for name in ("wip", "main")] == [b"wip\n", b"theirs\n"]


async def test_a_repository_that_a_turn_made_is_covered_from_the_next_prompt(project, turn):
    (project.user / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
    commit = "commit -q --allow-empty -m"

    async with project.session(mode="full") as (session, _):
        await turn(session, shell(f"git init -qb main; git {commit} first"))
        git(project, "worktree", "add", "../tree")
        await turn(session, shell(f"git {commit} mine; git -C ../tree {commit} theirs"))
        await undo(session)

    assert [git(project, "log", "-1", "--format=%s", name) for name in ("main", "tree")] == [b"first\n", b"theirs\n"]


async def test_from_a_subfolder_the_repository_above_is_covered(project, history, turn):
    before, top = state(project), project.root
    project.root = top / "src"

    async with project.session(mode="full") as (session, _):
        await turn(session, shell(f"git stash clear; git branch -D wip; {PRUNE}"))
        await undo(session)

    project.root = top
    assert state(project) == before


async def test_a_repository_that_a_turn_made_is_never_removed(project, history, turn):
    shutil.rmtree(project.root / ".git")

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("git init -q; git add b; git commit -qm x"))
        proposal = await session.undo.propose()

    assert (listed(proposal), uncovered(proposal)) == ({}, {".git": "a repository"})


async def test_a_ref_that_is_named_like_a_temporary_file_comes_back(project, history, turn):
    prepare(project, "git branch tmp_work wip; git tag old/tmp_v1")
    before = state(project)

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("git branch -D tmp_work; git tag -d old/tmp_v1"))
        await undo(session)

    assert state(project) == before


async def test_a_worktree_that_a_turn_added_goes_whole_and_comes_back_whole(project, history, turn):
    before = state(project), git(project, "worktree", "list")

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("git worktree add -b new inner"))
        await undo(session)
        undone = state(project), git(project, "worktree", "list")
        await redo(session)

    assert (undone, git(project, "-C", "inner", "status", "-sb")) == (before, b"## new\n")


async def test_a_worktree_that_a_turn_added_outside_keeps_its_branch(project, history, turn):
    async with project.session(mode="full") as (session, _):
        await turn(session, shell(f"git worktree add -b new {project.user}/outer"))
        await undo(session)

    assert git(project, "-C", f"{project.user}/outer", "status", "-sb") == b"## new\n"


async def test_a_branch_comes_back_with_commits_that_were_pruned_after_the_turn(project, history, turn):
    before = state(project)

    async with project.session(mode="full") as (session, _):
        await turn(session, shell("git branch -D wip; git stash clear"))
        prepare(project, PRUNE)
        await undo(session)

    assert (state(project), git(project, "show", "wip:src/c")) == (before, b"wip\n")
