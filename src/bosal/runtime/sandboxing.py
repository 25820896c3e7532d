"""A workspace's shell, inside its sandbox."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from bosal.core.events import Emit
from bosal.dispatch.policy import Policy
from bosal.runtime.setup import Setup
from bosal.workspace.paths import Workspace
from bosal.workspace.sandbox import Sandbox
from bosal.workspace.shell import Shell, open_shell


def sandbox_for(setup: Setup, workspace: Workspace) -> Sandbox:
    """SEAM: to be replaced."""
    return Sandbox()


@asynccontextmanager
async def open_confined_shell(
    setup: Setup, policy: Policy, sandbox: Sandbox, environ: Mapping[str, str], emit: Emit
) -> AsyncIterator[Shell]:
    """SEAM: to be replaced."""
    async with open_shell(policy.workspace.root, environ, setup.home.output_folder) as shell:
        yield shell
