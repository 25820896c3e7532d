"""Which sandbox is in force, and what the user and the model are told."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import bosal
from bosal.cli.commands.doctor import sandbox_check
from bosal.core.events import Notice
from tests.support.project import PATIENCE, Project
from tests.support.sandbox import KINDS, confine, lacking, prepare, run, tree

REFUSING = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"


def install(project, folder, script):
    folder.mkdir()
    (folder / "bwrap").write_text(script)
    (folder / "bwrap").chmod(0o755)
    project.environ["PATH"] = f"{folder}:{project.environ['PATH']}"


async def test_bubblewrap_comes_first_and_needs_no_remark(bubblewrap):
    bubblewrap.environ["BOSAL_SANDBOX"] = "auto"

    async with bubblewrap.tools() as tools:
        await run(tools, "true")

    assert (tools.toolbox.sandbox.kind, tools.events.of(Notice)) == ("bubblewrap", [])
    assert sandbox_check(bubblewrap.setup()).finding == "bubblewrap, with the network behind a proxy"


async def test_landlock_takes_over_and_its_gaps_are_told_once(landlock):
    install(landlock, landlock.user / "bin", REFUSING)
    landlock.environ |= {"BOSAL_SANDBOX": "auto"}

    async with landlock.tools() as tools:
        await run(tools, "true")
        await run(tools, "true")

    (notice,) = tools.events.of(Notice)
    assert notice.text.startswith("The sandbox is landlock, which has gaps. Commands cannot send UDP")
    assert "No permissions to create new namespace" in notice.text
    assert sandbox_check(landlock.setup()).finding == notice.text


async def test_landlock_works_on_a_python_that_was_built_for_an_old_c_library(landlock, monkeypatch):
    for name in ("memfd_create", "pidfd_open"):
        monkeypatch.delattr(os, name, raising=False)

    async with landlock.tools() as tools:
        result = await tools.shell(command="echo confined")

    assert (result.text, tools.toolbox.sandbox.kind) == ("confined", "landlock")


async def test_a_kind_that_is_named_and_does_not_work_means_asking(project):
    install(project, project.user / "bin", REFUSING)
    project.environ |= {"BOSAL_SANDBOX": "bubblewrap", "TMPDIR": str(project.root)}

    async with project.tools() as tools:
        await tools.shell(command="touch unasked")
        await run(tools, "true")

    (notice,) = tools.events.of(Notice)
    assert not (project.root / "unasked").exists()
    assert notice.text.startswith("There is no sandbox")
    assert "bubblewrap does not work here" in notice.text
    assert sandbox_check(project.setup()).verdict == "failed"


async def test_a_bwrap_that_a_command_could_have_planted_is_not_run(bubblewrap):
    install(bubblewrap, bubblewrap.root / "bin", "#!/bin/sh\nexit 0")

    async with bubblewrap.tools() as tools:
        said = await run(tools, "echo ran")

    assert said == "ran"


@pytest.mark.parametrize(
    ("failures", "text"),
    [(1, "ran"), (9, "The sandbox could not be set up, so nothing ran: bwrap: a socket has gone")],
)
async def test_a_sandbox_that_fails_to_start_is_tried_again_and_never_skipped(bubblewrap, failures, text):
    script = f"""#!/bin/sh
case "$*" in *bosal_0*) echo >>{bubblewrap.user}/tries
  [ $(wc -l <{bubblewrap.user}/tries) -gt {failures} ] || {{ echo 'bwrap: a socket has gone' >&2; exit 1; }}
esac
exec {shutil.which("bwrap")} "$@"
"""
    install(bubblewrap, bubblewrap.user / "bin", script)

    async with bubblewrap.tools() as tools:
        result = await tools.shell(command="echo ran >>marked; cat marked")

    assert result.text == text


async def test_nothing_is_probed_until_a_command_needs_it(project):
    project.environ["BOSAL_SANDBOX"] = "auto"
    project.write("file", "text")

    async with project.tools() as tools:
        await tools.read(path="file")

    assert not (project.home / "cache/sandbox").exists()


async def test_the_model_hears_what_stopped_it_and_can_run_it_outside(confined):
    target = confined.user / "new"

    async with confined.tools(allow=["Bash"]) as tools:
        stopped, ordinary = await tools.shell(command=f"touch {target}"), await tools.shell(command="touch no/such")
        made_inside = target.exists()
    done = confined.cli("tool", "shell", f"command=touch {target}", "outside_sandbox=true", "--yes")

    assert f"it cannot write to {target}. If the task needs that, run it again with outside_sandbox" in stopped.text
    assert "sandbox" not in ordinary.text
    assert (made_inside, done.returncode, target.exists()) == (False, 0, True)


def interpreter_for(user):
    """bosal's own may lie in root's home."""
    name = f"python{sys.version_info.major}.{sys.version_info.minor}"
    for python in filter(None, (sys.executable, shutil.which(name, path=os.defpath))):
        trial = ["sh", "-c", '"$0" -c "import bosal.cli.main, msgspec"', python]
        if subprocess.run(trial, capture_output=True, cwd="/", **user).returncode == 0:
            return python
    return lacking(f"the user nobody can run no {name} that imports bosal")


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run as an ordinary user")
@pytest.mark.parametrize("kind", KINDS)
def test_it_holds_for_an_ordinary_user_too(short_folder, kind):
    project = confine(Project(short_folder), kind)
    prepare(
        project, "git init -q; mkdir ~/.ssh; mkdir denied; echo private | tee denied/a >~/.ssh/id; chown -R nobody .."
    )
    project.environ["PYTHONPATH"] += f":{Path(bosal.__file__).parents[1]}:{sysconfig.get_path('purelib')}"
    project.environ["PATH"] = os.defpath
    nobody = {"user": "nobody", "group": pwd.getpwnam("nobody").pw_gid, "extra_groups": [], "env": project.environ}
    python = interpreter_for(nobody)
    serve = "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
    trials = {
        "touch file": True,
        "git add file && git commit -m made": True,
        f'{python} -c "{serve}"': True,
        "touch ~/new": False,
        "grep private ~/.ssh/id": False,
        "d=denied; grep private $d/*": False,
        "touch $BOSAL_HOME/config.toml": False,
        "touch .git/hooks/pre-commit": False,
        "mkdir -p .bosal/new": False,
    }
    command = "; ".join(f"({trial}) >/dev/null 2>&1 && echo true || echo false" for trial in trials)

    argv = [python, "-m", "bosal", "tool", "shell", f"command={command}", "--yes", "--deny", "Read(denied/**)"]
    done = subprocess.run(argv, cwd=project.root, capture_output=True, text=True, timeout=PATIENCE, **nobody)

    assert dict(zip(trials, map(json.loads, done.stdout.split()), strict=True)) == trials
    assert not {".mcp.json", ".claude", ".git/commondir"} & set(tree(project.root))
