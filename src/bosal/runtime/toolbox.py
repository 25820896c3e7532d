"""The one factory for a workspace's tools. Every front end and every integration test gets them here."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from msgspec import Struct

from bosal.agent.instructions import Instructions
from bosal.core.entries import Entry, ToolResult
from bosal.core.events import Emit, Event
from bosal.dispatch.budget import Budget
from bosal.dispatch.contract import Effect, Hook, Tool
from bosal.dispatch.dispatcher import Dispatcher
from bosal.dispatch.permission import Gate
from bosal.dispatch.policy import Policy
from bosal.runtime.setup import Setup
from bosal.tools.change import Edit, Write
from bosal.tools.read import Read
from bosal.tools.search import Find, Grep
from bosal.tools.shell import ManageJob, RunCommand
from bosal.workspace.paths import Workspace
from bosal.workspace.shell import Shell, open_shell


class Toolbox(Struct, frozen=True):
    dispatcher: Dispatcher
    policy: Policy
    instructions: Instructions
    shell: Shell


@asynccontextmanager
async def open_toolbox(
    setup: Setup,
    emit: Emit,
    *,
    history: Sequence[Entry] = (),
    hooks: Sequence[Hook] = (),
    effects: Sequence[Effect] = (),
    extra_tools: Sequence[Tool[Any]] = (),
) -> AsyncIterator[Toolbox]:
    """Leaving the block ends every process that the tools started."""
    settings, home = setup.settings, setup.home
    secrets = [home.credentials_file, home.config_file, home.trust_folder]
    workspace = Workspace(setup.root, settings.add_dirs, secrets)
    policy = Policy(workspace, settings.mode, settings.allow, settings.deny)
    instructions = Instructions(workspace.root, home.config, policy.may_read, emit)
    instructions.remember(history)
    seen = {path: digest for entry in history if isinstance(entry, ToolResult) for path, digest in entry.seen.items()}

    def watch(event: Event) -> None:
        if isinstance(event, ToolResult):
            seen.update(event.seen)
        emit(event)

    keys = {name for vendor in settings.providers.values() for name in vendor.key_variables}
    environ = {name: value for name, value in setup.environ.items() if name not in keys}
    async with open_shell(workspace.root, environ, home.output_folder) as shell:
        tools: list[Tool[Any]] = [
            Read(workspace),
            Edit(workspace, seen),
            Write(workspace, seen),
            RunCommand(shell),
            ManageJob(shell),
            Grep(workspace, policy.may_read),
            Find(workspace, policy.may_read),
            *extra_tools,
        ]
        all_effects = [instructions.on_touch, *effects]
        dispatcher = Dispatcher(tools, Budget(settings.limits), hooks, Gate(policy), all_effects, watch)
        yield Toolbox(dispatcher, policy, instructions, shell)
