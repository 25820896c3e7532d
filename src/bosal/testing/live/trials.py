"""Giving each task to each model, and telling a task that failed from a provider that did."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

import anyio
from msgspec import Struct
from msgspec.structs import replace

from bosal.config.providers import MANAGED
from bosal.config.schema import Key
from bosal.config.setup import Setup
from bosal.core.entries import Failure, Reply, TurnEnd
from bosal.core.errors import ProviderError, UsageError
from bosal.core.events import Emit
from bosal.models import routes
from bosal.models.available import Providers
from bosal.models.current import DownloadUi, Models
from bosal.providers.dialects.errors import topic
from bosal.providers.replies import TEXT_CALL
from bosal.testing.scenarios import judge
from bosal.testing.scenarios.model import Ended, NotRun, Scenario
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.record import Result, Status
from bosal.testing.scenarios.runner import run_scenario
from bosal.testing.scenarios.scratch import open_scratch

TASKS = Path(__file__).parents[1] / "tasks"
TIMEOUT = 600.0
BUDGET: dict[Key, Any] = {("limits", "turns"): 40, ("limits", "tokens"): 2_000_000}
_CLONE = Path(__file__).parents[4]
_HOPELESS = ("auth", "quota")


class Plan(Struct, frozen=True):
    models: Sequence[str]
    tasks: Sequence[Scenario]
    project: Project
    runs: int = 1
    jobs: int = 1
    timeout: float = TIMEOUT
    limits: dict[Key, Any] = {}
    """These override a task's own."""


class Trial(Struct, frozen=True):
    model: str
    task: int
    """Its place in the plan, since two may have one name."""
    run: int
    result: Result
    fault: Failure | None = None
    """The provider's, if one ended a turn. Whatever the checks then say is not the model's doing."""

    @property
    def status(self) -> Status:
        return "error" if self.fault else self.result.status

    @property
    def error(self) -> str:
        return self.result.error or (self.fault.message if self.fault else "")


def vet(names: Sequence[str], user: Setup) -> None:
    """So that a wrong name or a missing key is not found only after the first model has been paid for."""
    for name in names:
        provider, model = routes.split_name(name, user.settings)
        if provider != MANAGED:
            Providers(user).route(provider, model)


async def run_trials(
    plan: Plan, user: Setup, download_ui: DownloadUi, emit: Emit, report: Callable[[Trial], None]
) -> None:
    """`user` has the real credentials, and serves only to reach the models. One model is up at a time."""
    keys = {name for vendor in user.settings.providers.values() for name in vendor.key_variables}
    environ = {name: value for name, value in plan.project.environ.items() if name not in keys}
    plan = replace(plan, project=replace(plan.project, environ=environ))
    await _refuse_done_tasks(plan)
    for name in plan.models:
        async with aclosing(Models(user)) as models:
            client = await models.use(name, emit, download_ui)
            await models.learn()  # Or the first run would not be made on the same terms as the rest.
            if ("limits", "cost") in plan.limits and client.route.info.input_price is None:
                raise UsageError(f"--max-cost cannot be kept, as {name} has no known price. Set one under [models].")
            await _Bench(plan, name, models, report).run()


async def _refuse_done_tasks(plan: Plan) -> None:
    """Each is judged with no prompt sent, since one that holds then would score a model that did nothing."""
    done = []
    with open_scratch(plan.project) as scratch:
        for task in (each for each in plan.tasks if not each.passes_at_start):
            expect = tuple(each for each in task.expect if not isinstance(each, Ended | NotRun))
            idle = replace(task, prompts=(), replies=(), approvals=(), answers=(), results={}, expect=expect)
            if (await run_scenario(idle, scratch, timeout=plan.timeout)).passed:
                done.append(f"{task.path}:{task.line}: {task.name} passes before the model has done anything.")
    if done:
        raise UsageError("\n".join([*done, "Expect something of the work, or say `passes_at_start: true`."]))


class _Bench:
    def __init__(self, plan: Plan, name: str, models: Models, report: Callable[[Trial], None]) -> None:
        self._plan = plan
        self._name = name
        self._models = models
        self._report = report
        self._waiting = deque((task, run + 1) for run in range(plan.runs) for task in range(len(plan.tasks)))
        self._hopeless: Failure | None = None

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            for _ in range(min(self._plan.jobs, len(self._waiting))):
                group.start_soon(self._work)

    async def _work(self) -> None:
        plan = self._plan
        with open_scratch(plan.project) as scratch:
            while self._waiting:
                number, run = self._waiting.popleft()
                task = plan.tasks[number]
                if fault := self._hopeless:
                    result = Result(task.name, task.path, task.line, error=f"Not run. {fault.message}")
                else:
                    task = replace(task, settings={**BUDGET, **task.settings, **plan.limits})
                    result = await run_scenario(
                        task, scratch, timeout=plan.timeout, models=self._models, hidden=self._hidden()
                    )
                    fault = _providers_fault(result)
                    if problem := next(judge.faults(task, result), None):  # It did not meet the set-up that is meant.
                        result = replace(result, error=result.error or problem.actual)
                await anyio.lowlevel.checkpoint()  # A run that was stopped has not failed.
                if fault and fault.kind in _HOPELESS:
                    self._hopeless = fault
                self._report(Trial(self._name, number, run, result, fault))

    def _hidden(self) -> list[Path]:
        """The checks are not in the copy, but a model may read elsewhere."""
        hidden = [TASKS, *(each.path for each in self._plan.tasks)]
        if root := self._plan.project.root:
            hidden.append(root / ".git")
        if (_CLONE / "pyproject.toml").is_file():
            hidden += [_CLONE / ".git", _CLONE / "fixtures"]
        return hidden


def _providers_fault(result: Result) -> Failure | None:
    """One that ended a turn. A call that is malformed, or a task that outgrows the window, is the model's own."""
    last: Reply | None = None
    for entry in result.entries:
        if isinstance(entry, Reply):
            last = entry
        elif isinstance(entry, TurnEnd) and entry.outcome == "failed" and last and (fault := last.error):
            about = topic(ProviderError(fault.kind, fault.message, code=fault.code))
            if fault.kind not in ("overflow", "refusal") and fault.code != TEXT_CALL and about != "bad_call":
                return fault
    return None
