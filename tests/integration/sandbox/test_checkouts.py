"""Git never does half of a checkout because the sandbox keeps a path read-only."""

import pytest

from tests.support.sandbox import prepare, run, tree

SHIP = ".claude/commands/ship.md"


def branches(project, path, *, added=False):
    """`feature` changes `a.py` and the path. `plain` changes only `a.py`. `main` has gone on meanwhile."""
    project.write("a.py", "main\n")
    project.write("api/b.py", "main\n")
    if not added:
        project.write(path, "main\n")
    prepare(
        project,
        f"""git init -qb main; git add -A; git commit -qm start; git config alias.co checkout
        git checkout -qb plain; echo plain >a.py; git commit -qam plain
        git checkout -qb feature main; mkdir -p $(dirname {path}); echo feature | tee a.py >{path}
        git add -A; git commit -qm feature; git checkout -q main; echo on >api/b.py; git commit -qam on
        git remote add origin .; git update-ref refs/remotes/origin/theirs plain""",
    )


def state(project):
    files = {name: content for name, content in tree(project.root).items() if not name.startswith(".git/")}
    return files, prepare(project, "git branch -v; git stash list; git status")


@pytest.mark.parametrize(
    ("path", "added"),
    [(SHIP, False), (".mcp.json", True), ("api/.claude/settings.json", True), ("api/new.lock", True), ("a.p12", False)],
)
async def test_a_checkout_that_cannot_be_whole_changes_nothing_and_points_outside(confined, path, added):
    branches(confined, path, added=added)
    before = state(confined)

    async with confined.tools(deny=["Edit(*.lock)", "Read(*.p12)"]) as tools:
        result = await tools.shell(command="git checkout feature && echo more >>a.py && git commit -am more")

    assert state(confined) == before
    assert f"nothing was changed, since {confined.root / path} is read-only" in result.text
    assert "run it again with outside_sandbox" in result.text


async def test_every_way_to_rewrite_the_work_tree_is_held_back(confined):
    branches(confined, SHIP)
    prepare(confined, f"echo stashed | tee a.py >{SHIP}; git stash -q; git worktree add -q ../temporary/tree plain")
    before = state(confined)
    commands = [
        *("git switch feature", "git checkout -qb new feature", "git co feature", "git -C api checkout -f feature"),
        *("git checkout feature -- .", "git restore -s feature .", "git reset --hard feature", "git stash pop"),
        *("git merge -m 'a b' feature", "git pull --no-rebase . feature", "git rebase feature", "git revert feature"),
        *("git rebase main feature", "git cherry-pick main..feature", "git bisect start feature main"),
        *("git reset --keep feature", "git checkout --track origin/theirs", "env -i PATH=$PATH sh -c 'git co feature'"),
        "git worktree remove $TMPDIR/tree",
    ]

    async with confined.tools() as tools:
        passed = [each for each in commands if "nothing was changed" not in await run(tools, each)]

    assert (passed, state(confined)) == ([], before)


async def test_the_users_change_to_a_guarded_file_stops_only_what_would_undo_it(confined):
    branches(confined, SHIP)
    prepare(confined, f"echo mine | tee api/b.py >{SHIP}")
    stopped = ["git stash", "git reset --hard", "git checkout .", "git restore :/"]
    commands = [*stopped, "git stash push -q api", "git restore api", "git reset -q", "git checkout -q plain"]

    async with confined.tools() as tools:
        failed = [each for each in commands if (await tools.shell(command=each)).status != "ok"]

    assert (failed, confined.read(SHIP), confined.read("a.py")) == (stopped, b"mine\n", b"plain\n")


async def test_what_leaves_guarded_files_alone_goes_through(confined):
    branches(confined, SHIP)
    commands = [
        *("git checkout plain", "git switch -", "git checkout -b new", "git merge plain", "git reset --hard main"),
        *("git cherry-pick plain", "git revert HEAD", "git rebase plain", "git checkout theirs"),
    ]

    async with confined.tools() as tools:
        failed = [result.text for each in commands if (result := await tools.shell(command=each)).status != "ok"]

    assert failed == []
    assert prepare(confined, "git branch --show-current; git status --short; cat a.py") == "theirs\nplain\n"


async def test_from_a_subfolder_a_checkout_that_reaches_the_rest_changes_nothing(confined):
    branches(confined, "api/c.py")
    before, top = state(confined), confined.root
    confined.root = top / "api"

    async with confined.tools() as tools:
        result = await tools.shell(command="git checkout feature")
    confined.root = top

    assert state(confined) == before
    assert f"since {top}/a.py is read-only" in result.text
