"""The one factory for a workspace's tools. Every front end and every integration test gets them here."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from msgspec import Struct

from bosal.agent.instructions import Instructions
from bosal.core.entries import Entry, Redo, Rewind, ToolResult, standing
from bosal.core.events import Emit, Event
from bosal.core.secrets import Secrets
from bosal.core.text import clean
from bosal.dispatch.budget import Budget
from bosal.dispatch.contract import Effect, Hook, Tool
from bosal.dispatch.dispatcher import Dispatcher
from bosal.dispatch.policy import Policy
from bosal.dispatch.roster import Roster
from bosal.runtime.effects import checks_for
from bosal.runtime.file_tools import file_tools
from bosal.runtime.library import Library
from bosal.runtime.masking import Masker
from bosal.runtime.permissions import gate_for, workspace_for
from bosal.runtime.sandboxing import open_confined_shell, sandbox_for
from bosal.runtime.servers import Servers, open_servers
from bosal.runtime.setup import Setup
from bosal.runtime.user_hooks import UserHooks, open_hooks
from bosal.runtime.web import open_web_tools
from bosal.store.journal import Journal, Mask
from bosal.tools.finder import FindTools
from bosal.tools.memory import Memory
from bosal.tools.placeholders import refuse_placeholders
from bosal.tools.recall import Recall
from bosal.tools.shell import ManageJob, RunCommand
from bosal.workspace.capture import Capture
from bosal.workspace.sandbox import Sandbox
from bosal.workspace.shell import Shell


class Toolbox(Struct, frozen=True):
    dispatcher: Dispatcher
    policy: Policy
    instructions: Instructions
    shell: Shell
    sandbox: Sandbox
    hooks: UserHooks
    secrets: Secrets
    library: Library
    servers: Servers


def _seen(log: Sequence[Entry]) -> dict[str, str]:
    results = (entry for entry in standing(log) if isinstance(entry, ToolResult))
    return {path: digest for result in results for path, digest in result.seen.items()}


def _through(mask: Mask, emit: Emit) -> Emit:
    def masking(event: Event) -> None:
        for safe in mask(event):
            emit(safe)

    return masking


@asynccontextmanager
async def open_toolbox(
    setup: Setup,
    emit: Emit,
    *,
    journal: Journal | None = None,
    result_room: Callable[[], int | None] = lambda: None,
    hooks: Sequence[Hook] = (),
    effects: Sequence[Effect] = (),
    extra_tools: Sequence[Tool[Any]] = (),
) -> AsyncIterator[Toolbox]:
    """Leaving the block ends every process that the tools started."""
    history = journal.entries if journal else []
    secrets = setup.secrets
    emit = emit if journal else _through(Masker(setup), emit)
    workspace = workspace_for(setup)
    sandbox = sandbox_for(setup, workspace)
    gate = gate_for(setup, workspace, sandbox, emit)
    policy = gate.policy
    instructions = Instructions(workspace.root, setup.home.config, policy.may_read, emit)
    instructions.remember(history)
    seen = _seen(history)

    def forget(event: Event) -> None:
        """A file that the model read only in turns that were rewound is one that it has not read."""
        if journal and isinstance(event, Rewind | Redo):
            seen.clear()
            seen.update(_seen(journal.entries))

    if journal:
        journal.listen(forget)

    def watch(event: Event) -> None:
        if isinstance(event, ToolResult):
            seen.update(event.seen)
        emit(event)

    keys = {name for vendor in setup.settings.providers.values() for name in vendor.key_variables} | {"BOSAL_STORE"}
    environ = {name: value for name, value in setup.environ.items() if name not in keys}
    new_capture = partial(Capture, setup.home.output_folder, secrets, journal.keep_artifact if journal else None)
    roster = Roster()
    async with (
        open_confined_shell(setup, policy, sandbox, environ, new_capture, emit) as shell,
        open_hooks(setup, gate, environ, journal, emit) as user_hooks,
        open_web_tools(setup, gate) as web_tools,
        open_servers(setup, roster, environ, emit) as servers,
    ):
        tools: list[Tool[Any]] = [
            *file_tools(policy, seen, secrets),
            RunCommand(shell),
            ManageJob(shell),
            Recall(journal, result_room),
            Memory(journal.store.memory if journal else None, clean(str(workspace.root)), secrets),
            *web_tools,
            FindTools(roster),
            *extra_tools,
        ]
        before = [refuse_placeholders, *user_hooks.before, *hooks]
        after = [*checks_for(setup, policy, sandbox, shell, emit), instructions.on_touch, *user_hooks.after, *effects]
        dispatcher = Dispatcher(roster, Budget(setup.settings.limits), before, gate, after, watch, secrets.mask)
        library = Library(setup, dispatcher, journal, emit)
        roster.put("", [*tools, *library.tools()])
        yield Toolbox(dispatcher, policy, instructions, shell, sandbox, user_hooks, secrets, library, servers)
