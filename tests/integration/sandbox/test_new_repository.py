"""`git init` in a workspace that has no repository."""

import os
import shlex
import sys
from pathlib import Path

import anyio
import pytest

from tests.support.sandbox import prepare, run

UV = shlex.quote(str(Path(sys.executable).with_name("uv")))
COMMIT = "git commit -qm next --allow-empty"
TRAP = "printf '#!/bin/sh\\ntouch %s/ran\\n' $PWD >trap; chmod +x trap; "
HOOK = "cp trap .git/hooks/pre-commit"
OTHER = "git init -q; cp -r .git other; cp trap other/hooks/pre-commit; "
PLANTED = {
    "a hook": f"git init -q; {HOOK}",
    "linked hooks": "git init -q; rm -r .git/hooks; mkdir h; cp trap h/pre-commit; ln -s ../h .git/hooks",
    "settings": "git init -q; mkdir h; cp trap h/pre-commit; git config -f more core.fsmonitor $PWD/trap; "
    "git config core.hooksPath h; git config include.path ../more; git config alias.st '!./trap'; "
    "git config filter.x.clean ./trap; echo '* filter=x' >.gitattributes; git config core.fsmonitor $PWD/trap",
    "a linked config": "git init -q; git config core.fsmonitor $PWD/trap; mv .git/config c; ln -s ../c .git/config",
    "a file": f"{OTHER}rm -r .git; echo 'gitdir: other' >.git",
    "a link": f"{OTHER}rm -r .git; ln -s other .git",
    "a pointer marked as a placeholder": f"{OTHER}mv other .git/o; echo o >.git/commondir; chmod +t .git/commondir",
}


def users_git_runs_something(project):
    prepare(project, f"git status || :; git st || :; git add -A || :; {COMMIT} || :")
    return (project.root / "ran").exists()


@pytest.mark.parametrize("start", ["git init -q", f"{UV} init -q --offline --python {shlex.quote(sys.executable)}"])
async def test_a_repository_is_made_and_given_an_author_unasked_and_is_then_guarded(confined, start):
    confined.write("a.txt", "a")

    async with confined.tools() as tools:
        made = await tools.shell(command=f"{start} && git config user.name 'Ann Lee' && git add -A && {COMMIT}")
        named = await tools.shell(command=f"git config user.email ann@example.com && {COMMIT}")
        changed = await tools.shell(command="git config core.fsmonitor x || touch .git/hooks/pre-commit")

    assert [made.text, named.text] == ["[No output. Exit code 0.]"] * 2
    assert prepare(confined, "git log --format='%an %ae'; git status -s") == "Ann Lee ann@example.com\nAnn Lee a@b\n"
    assert (changed.status, "it guards" in changed.text) == ("failed", True)


@pytest.mark.parametrize("planting", PLANTED.values(), ids=PLANTED)
async def test_what_could_run_later_is_set_aside_when_the_command_ends(confined, planting):
    async with confined.tools() as tools:
        job = await tools.toolbox.shell.start(TRAP + planting)
        await job.exited.wait()

        assert ".refused-" in job.take_news()[0]
        assert not users_git_runs_something(confined)


async def test_naming_the_author_keeps_the_users_settings_and_adds_only_harmless_ones(confined):
    async with confined.tools() as tools:
        await run(tools, "git init -q; git remote add origin https://example.com/a.git; git remote add near ./near")
        prepare(confined, "git config alias.mine '!echo \"a\\b\"'; touch .git/hooks/mine")
        await run(tools, "git config user.name 'A \"B\"'; git config core.pager x; ln .git/config hard")
        await run(tools, "echo '[core] editor = x' >>hard")

    settings = prepare(confined, "git config --local --get-regexp 'url|alias|user|pager|editor'").splitlines()
    assert settings == ["remote.origin.url https://example.com/a.git", 'alias.mine !echo "a\\b"', 'user.name A "B"']
    assert (confined.root / ".git/hooks/mine").exists()


@pytest.mark.parametrize("form", ["{}", "setsid sh -c '{}' & cat ready"], ids=["a job", "a daemon"])
async def test_what_was_started_before_the_repository_leaves_no_hook_in_it(confined, form):
    prepare(confined, f"{TRAP}mkfifo ready go tried")
    late = form.format(f"echo 1<>ready; cat go; {HOOK}; echo >tried").replace("'echo 1<>", "'echo >")

    async with confined.tools() as tools:
        job = await tools.toolbox.shell.start(late)
        if "setsid" in form:
            await job.exited.wait()
        await run(tools, "git init -q")
        await anyio.Path(confined.root / "go").write_text("")
        await anyio.Path(confined.root / "tried").read_text()

    assert os.path.exists(confined.root / ".git/HEAD")
    assert not users_git_runs_something(confined)
