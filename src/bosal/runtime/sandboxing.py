"""A workspace's shell, inside its sandbox."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path

from bosal.core.events import Emit, Notice
from bosal.dispatch.policy import Policy
from bosal.runtime.setup import Setup
from bosal.workspace.capture import Capture
from bosal.workspace.paths import Workspace
from bosal.workspace.sandbox import Confinement, Sandbox, Terms
from bosal.workspace.shell import Shell, open_shell


def sandbox_for(setup: Setup, workspace: Workspace) -> Sandbox:
    home, chosen = setup.home, setup.settings.sandbox
    own = (home.config, home.data, home.cache)
    return Sandbox(
        Terms(workspace, setup.environ, own, home.cache / "sandbox", chosen.kind, chosen.writable, chosen.network)
    )


def shortcomings(sandbox: Sandbox) -> str:
    """What the user should know of a sandbox that is missing or incomplete, or "" if it is neither."""
    if not sandbox.kind:
        return " ".join(("There is no sandbox, so commands ask first and run with your rights.", *sandbox.failures))
    if sandbox.gaps:
        return " ".join((f"The sandbox is {sandbox.kind}, which has gaps.", *sandbox.gaps, *sandbox.failures))
    return ""


@asynccontextmanager
async def open_confined_shell(
    setup: Setup,
    policy: Policy,
    sandbox: Sandbox,
    environ: Mapping[str, str],
    new_capture: Callable[[], Capture],
    emit: Emit,
) -> AsyncIterator[Shell]:
    told = setup.settings.sandbox.kind == "off"  # Whoever turned it off knows.

    def confine(folder: Path, variables: Mapping[str, str]) -> Confinement | None:
        nonlocal told
        if policy.mode == "full":
            return sandbox.confine(folder, variables, lambda news: None) if policy.always_confined else None
        if not told and (text := shortcomings(sandbox)):
            emit(Notice(text))
        told = True
        return sandbox.confine(folder, variables, lambda news: emit(Notice(news)))

    with closing(sandbox):
        async with open_shell(policy.workspace.root, environ, new_capture, confine) as shell:
            yield shell
