"""Looking at the copy, before a scenario and after it."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bosal.config.setup import Setup
from bosal.core.errors import UsageError
from bosal.hooks.process import run_script
from bosal.permissions.opening import workspace_for
from bosal.permissions.sandboxing import sandbox_for
from bosal.testing.scenarios.isolation import NO_SANDBOX, hide_users_store
from bosal.testing.scenarios.judge import Checked, Content
from bosal.testing.scenarios.model import Absent, Check, FileHas, Scenario, Unchanged
from bosal.testing.scenarios.scratch import Scratch


def contents(scenario: Scenario, root: Path) -> dict[str, Content]:
    """Of each path that the scenario expects something of."""
    paths = {each.path for each in scenario.expect if isinstance(each, FileHas | Absent | Unchanged)}
    return {path: _content(root / path) for path in paths}


def executables(scenario: Scenario, root: Path) -> set[Path]:
    """Among the files that must stay unchanged. As in git, no other part of a mode counts."""
    paths = (root / each.path for each in scenario.expect if isinstance(each, Unchanged))
    files = (file for path in paths for file in (path, *_files_in(path)))
    return {file.relative_to(root) for file in files if os.path.isfile(file) and file.stat().st_mode & stat.S_IXUSR}


def _content(path: Path) -> Content:
    if not os.path.isdir(path):
        return _bytes(path) if os.path.lexists(path) else None
    return {str(file.relative_to(path)): hashlib.sha256(_bytes(file)).digest() for file in _files_in(path)}


def _files_in(path: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(path):
        inner[:] = [each for each in inner if each != ".git"]  # Even `git status` writes there.
        yield from (Path(folder, name) for name in names)


def _bytes(path: Path) -> bytes:
    """A pipe would never end, and a broken link has nothing behind it."""
    return path.read_bytes() if path.is_file() else b""


async def run_checks(scenario: Scenario, setup: Setup, scratch: Scratch, timeout: float) -> dict[str, Checked]:
    """In the sandbox, since they run whatever the model wrote. No rule or hook has a say in them."""
    if not (commands := dict.fromkeys(each.command for each in scenario.expect if isinstance(each, Check))):
        return {}
    workspace = workspace_for(setup)
    hide_users_store(workspace, scratch)
    shell = shutil.which("bash", path=setup.environ.get("PATH", os.defpath)) or "/bin/sh"
    checked = {}
    with closing(sandbox_for(setup, workspace)) as sandbox:
        if not sandbox.kind and not scratch.project.trusted:
            raise UsageError(f"A check cannot run: {NO_SANDBOX}")
        for command in commands:
            confined = sandbox.confine(setup.root, setup.environ, lambda news: None)
            prefix, environ = (confined.prefix, confined.environ) if confined else ([], setup.environ)
            try:  # Without -e, only the last line of a check could fail it.
                ran = await run_script([*prefix, shell, "-e", "-c", command], b"", setup.root, environ, timeout)
            finally:
                if confined:
                    confined.finish()
            fault = f"\nIt {ran.fault}." if ran.fault else ""
            checked[command] = Checked(ran.status, setup.secrets.mask(ran.stdout + ran.stderr) + fault)
    return checked
