"""Running one scenario: a real session in the copy, with the model and the user played from the script."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import anyio
from msgspec.structs import replace

from bosal.core.commands import split_command
from bosal.core.entries import Entry, Note, Prefix, Reply, ToolResult, TurnEnd, UserMessage
from bosal.core.errors import BosalError, UsageError
from bosal.models.current import Models
from bosal.session.running import Session, open_session
from bosal.testing.scenarios import inspection, isolation, judge
from bosal.testing.scenarios.actors import ScriptedModel, ScriptedUser, all_models_at
from bosal.testing.scenarios.model import Scenario, Told
from bosal.testing.scenarios.record import Problem, Result
from bosal.testing.scenarios.scratch import Scratch
from bosal.testing.scenarios.scripted_tools import ScriptedTools
from bosal.testing.server import serve

TIMEOUT = 60.0


async def run_scenario(
    scenario: Scenario,
    scratch: Scratch,
    *,
    timeout: float = TIMEOUT,
    models: Models | None = None,
    prepare: Callable[[Session], None] = lambda session: None,
) -> Result:
    """With `models`, the one that it has in use takes the script's place, and only the expectations judge it.

    A scenario's own timeout overrides `timeout`. `prepare` gets the session before its first prompt.
    The copy stays as the scenario left it, until the next one.
    """
    started = time.monotonic()
    run = _Run(scenario, scratch, scenario.timeout or timeout, models, prepare)
    problems, error = [], ""
    try:
        problems = await run.play()
    except (BosalError, OSError) as failure:
        error = str(failure)
    return replace(run.result(), problems=tuple(problems), error=error, seconds=time.monotonic() - started)


class _Run:
    def __init__(
        self,
        scenario: Scenario,
        scratch: Scratch,
        timeout: float,
        models: Models | None,
        prepare: Callable[[Session], None],
    ) -> None:
        self._scenario = scenario
        self._scratch = scratch
        self._timeout = timeout
        self._models = models
        self._prepare = prepare
        self._script = None if models else ScriptedModel(scenario)
        self._user = ScriptedUser(scenario)
        self._tools = ScriptedTools(scenario)
        self._ends: list[TurnEnd] = []

    def result(self) -> Result:
        scenario, moments = self._scenario, tuple(self._user.moments)
        return Result(scenario.name, scenario.path, scenario.line, moments=moments, root=str(self._scratch.root))

    async def play(self) -> list[Problem]:
        scenario, scratch, script = self._scenario, self._scratch, self._script
        scratch.prepare(scenario)
        before = inspection.contents(scenario, scratch.root)
        programs = inspection.executables(scenario, scratch.root)
        with ExitStack() as stack:
            if script:
                url = stack.enter_context(serve(script.provider.answer))
                setup = all_models_at(url, isolation.setup_for(scenario, scratch, script.settings(url)))
            else:
                setup = isolation.setup_for(scenario, scratch, {})
            async with open_session(setup, models=self._models) as session:
                with anyio.move_on_after(self._timeout) as clock:
                    await self._converse(session)
        if clock.cancel_called:
            return [Problem(f"it ends within {self._timeout:g} s", "It was stopped then.", scenario.line)]
        after = inspection.contents(scenario, scratch.root)
        switched = programs ^ inspection.executables(scenario, scratch.root)
        checks = await inspection.run_checks(scenario, setup, scratch, self._timeout)
        told = []
        if any(isinstance(each, Told) for each in scenario.expect):
            told = script.told() if script else _told(self.result().entries)
        facts = judge.Facts(self.result(), self._ends, told, before, after, checks, switched)
        unmet = list(judge.unmet(scenario, facts, setup.secrets.mask))
        if not script:
            return unmet
        # Causes come before their effects.
        return [
            *judge.unforeseen(scenario, facts),
            *self._user.problems(),
            *self._tools.problems(),
            *unmet,
            *([] if script.ran_out else judge.unfinished(scenario, facts)),
            *script.problems(),
        ]

    async def _converse(self, session: Session) -> None:
        scenario, user = self._scenario, self._user
        # What a real model will ask for cannot be known, so it works unattended unless there are answers for it.
        approver = user.approve if self._script or scenario.approvals else None
        session.attach(user.hear, approver, user.ask if self._script or scenario.answers else None)
        await session.await_servers(patient=True)
        self._tools.put_in(session.toolbox.dispatcher.registry)
        isolation.final_check(session.toolbox, self._scratch, scenario.results)
        self._prepare(session)
        for prompt in scenario.prompts:
            self._ends.append(await _send(session, prompt))
            await anyio.lowlevel.checkpoint()


async def _send(session: Session, prompt: str) -> TurnEnd:
    """As the app takes what is typed."""
    if prompt.startswith("!"):
        await session.run_command(prompt[1:].strip())
        return TurnEnd("done")
    if not split_command(prompt):
        return await session.prompt(prompt)
    try:
        return await session.submit(prompt)
    except UsageError as error:
        return TurnEnd("failed", str(error))


def _told(entries: Sequence[Entry]) -> list[str]:
    """By the log, where the requests themselves cannot be seen."""
    last = max((at for at, each in enumerate(entries) if isinstance(each, Reply)), default=0)
    texts = []
    for entry in entries[:last]:
        if isinstance(entry, Prefix):
            texts += [entry.system, *(text for tool in entry.tools for text in (tool.name, tool.description))]
        elif isinstance(entry, UserMessage | Note):
            texts.append(entry.text)
        elif isinstance(entry, ToolResult):
            texts.append(entry.for_model)
    return texts
