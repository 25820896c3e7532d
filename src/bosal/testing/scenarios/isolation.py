"""What keeps a scenario apart from the user: their config stays out of it, and its writes stay in the copy."""

import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bosal.config.paths import Home
from bosal.config.schema import Key, show_key
from bosal.config.trust import needs_trust
from bosal.config.vendors import VENDORS
from bosal.core.errors import Denied, UsageError
from bosal.dispatch.contract import Invocation, Ruling, Writes
from bosal.runtime.setup import Setup
from bosal.runtime.toolbox import Toolbox
from bosal.testing.scenarios.model import Check, Scenario
from bosal.testing.scenarios.project import without_git
from bosal.testing.scenarios.scratch import Scratch
from bosal.workspace.paths import Workspace, real
from bosal.workspace.sandbox import Sandbox

FENCED = "A scenario may write only in its copy of the project"
_PERSONAL = ("BOSAL_", "CLAUDE_", "XDG_CONFIG_", "XDG_DATA_", "XDG_STATE_", "OLDPWD")
_KEYS = {name for vendor in VENDORS.values() for name in vendor.key_variables}
_HARMLESS_HERE = {"limits", "retries", "retry_delay", "idle_timeout", "models", "profile", "edit_tool", "undo"}
"""A project needs trust for these since they can spend the user's money, which a script cannot."""


def setup_for(scenario: Scenario, scratch: Scratch, defaults: dict[Key, Any]) -> Setup:
    """`defaults` override the project's settings, and the scenario's own override those. Raises UsageError."""
    trusted = scratch.project.trusted
    settings = {("undo", "enabled"): False, **defaults, **scenario.settings}
    flags = {_source(key): (key, value) for key, value in settings.items()}
    setup = Setup.load(flags, scratch.root, _environ(scratch) | dict(scenario.env), trusting=trusted)
    wanted = [
        key for key, value in scenario.settings.items() if key[0] not in _HARMLESS_HERE and needs_trust(key, value)
    ]
    asks = [*map(show_key, wanted), *["env"] * bool(scenario.env), *["link"] * bool(scenario.link)]
    asks += {str(each.file.relative_to(scratch.root)) for each in setup.config.untrusted}
    if asks and not trusted:
        raise UsageError(f"This scenario sets {', '.join(asks)}, which can run code or skip questions. Pass --trust.")

    def inside(folders: tuple[str, ...]) -> tuple[str, ...]:
        paths = {each: real(scratch.root / os.path.expanduser(each)) for each in folders}
        return tuple(each for each, path in paths.items() if path.is_relative_to(scratch.root) and path.is_dir())

    sandbox = replace(setup.settings.sandbox, writable=inside(setup.settings.sandbox.writable))
    narrowed = replace(setup.settings, add_dirs=inside(setup.settings.add_dirs), sandbox=sandbox, store="memory")
    return replace(setup, settings=narrowed)


def _source(key: Key) -> str:
    """What a message names as the origin of a rule."""
    return f"the scenario's `{show_key(key)}`"


def _environ(scratch: Scratch) -> dict[str, str]:
    given = without_git(scratch.project.environ)
    kept = {name: value for name, value in given.items() if name not in _KEYS and not name.startswith(_PERSONAL)}
    folders = {"HOME": scratch.user, "BOSAL_HOME": scratch.home, "TMPDIR": scratch.temporary, "PWD": scratch.root}
    # Which sandbox works is a fact about the machine, and no preference.
    machine = {name: given[name] for name in ["BOSAL_SANDBOX"] if name in given}
    return kept | machine | {name: str(path) for name, path in folders.items()} | {"BOSAL_DETECT_LOCAL": "false"}


def hide_users_store(workspace: Workspace, scratch: Scratch) -> None:
    home = Home.find(scratch.project.environ)
    own = [home.config_file, home.credentials_file, home.trust_folder, home.sessions_file, home.history_file]
    workspace.secrets |= {real(each) for each in own}


def fence(toolbox: Toolbox, scratch: Scratch) -> None:
    """Permission is decided as ever. But a scenario tries what a guard should stop, and the guard may be broken."""
    gate, sandbox = toolbox.dispatcher.gate, toolbox.sandbox
    hide_users_store(toolbox.policy.workspace, scratch)
    admit = gate.admit

    async def admit_inside(invocation: Invocation, ruling: Ruling | None = None) -> str:
        verdict = await admit(invocation, ruling)
        paths: tuple[Path, ...] = invocation.access.paths if isinstance(invocation.access, Writes) else ()
        for path in (each for each in paths if not real(each).is_relative_to(scratch.root.parent)):
            raise Denied(f"{FENCED}, and nothing else would have stopped this write to {real(path)}.")
        return verdict

    gate.admit = admit_inside  # type: ignore[method-assign]
    usual = toolbox.shell._confine
    toolbox.shell._confine = lambda folder, environ: (
        usual(folder, environ) or sandbox.confine(folder, environ, lambda news: None)
    )


def require_trust_to_run_bare(scenario: Scenario, scratch: Scratch, sandbox: Sandbox) -> None:
    runs = (
        any(isinstance(each, Check) for each in scenario.expect)
        or any(each.allow for each in scenario.approvals)
        or any(each.startswith("!") for each in scenario.prompts)
    )
    if runs and not scratch.project.trusted and not sandbox.kind:
        raise UsageError("There is no sandbox here, so this scenario's commands would have your rights. Pass --trust.")
