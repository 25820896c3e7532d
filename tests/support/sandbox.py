"""Projects whose commands run in a real sandbox."""

import os
import subprocess

import pytest

from bosal.permissions.opening import workspace_for
from bosal.permissions.sandboxing import sandbox_for

KINDS = ("bubblewrap", "landlock")
_failures = {}


def lacking(reason):
    """CI must not pass by skipping."""
    (pytest.fail if os.environ.get("BOSAL_TEST_SANDBOXES") == "required" else pytest.skip)(reason)


def confine(project, kind):
    """TMPDIR is its own, so that the rest of the test's folder counts as outside."""
    (temporary := project.root.with_name("temporary")).mkdir()
    project.environ |= {"BOSAL_SANDBOX": kind, "TMPDIR": str(temporary)}
    (project.user / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
    if kind not in _failures:
        setup = project.setup()
        _failures[kind] = sandbox_for(setup, workspace_for(setup)).failures
    if _failures[kind]:
        lacking(_failures[kind][0])
    return project


def prepare(project, script):
    """As the user would, outside any sandbox."""
    done = subprocess.run(["sh", "-ec", script], cwd=project.root, env=project.environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


async def run(tools, command, **options):
    """Straight through the shell, as bosal's own commands go, so that no rule can be what stops it."""
    job = await tools.toolbox.shell.start(command, **options)
    await job.exited.wait()
    return job.capture.take().strip()


def tree(folder):
    """Everything under a folder, with what each file holds or each link names."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (folder / parent / name for name in (*folders, *files)):
            content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(folder))] = content
    return found
