"""A workspace and its permission stage, from the settings."""

from bosal.core.events import Emit
from bosal.dispatch.permission import Gate
from bosal.dispatch.policy import Policy
from bosal.runtime.setup import Setup
from bosal.workspace.paths import Workspace
from bosal.workspace.sandbox import Sandbox


def workspace_for(setup: Setup) -> Workspace:
    home = setup.home
    return Workspace(setup.root, setup.settings.add_dirs, [home.credentials_file, home.config_file, home.trust_folder])


def gate_for(setup: Setup, workspace: Workspace, sandbox: Sandbox, emit: Emit) -> Gate:
    """SEAM: to be replaced."""
    settings = setup.settings
    return Gate(Policy(workspace, settings.mode, settings.allow, settings.deny))
