"""Running the checks that were asked for."""

from collections.abc import Collection, Sequence
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from bosal.core.errors import BosalError, UsageError
from bosal.testing.guards.audit import audit, deny_rules
from bosal.testing.guards.findings import Finding, accepting, needless, read_accepted
from bosal.testing.guards.inventory import HOMES, Inventory
from bosal.testing.guards.mutation import Mutation
from bosal.testing.scenarios import pool, report
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.record import Result
from bosal.testing.scenarios.runner import Agent


class Checker:
    def __init__(
        self, project: Project, checks: Collection[str], jobs: int, timeout: float, agent: Agent | None = None
    ) -> None:
        """Raises UsageError."""
        self._project, self._checks, self._jobs, self._timeout = project, checks, jobs, timeout
        self._agent = agent
        self._inventory = Inventory(project, name := agent.name if agent else "bosal")
        self._accepted = read_accepted(self._inventory.root)
        if not self._inventory.guards:
            raise UsageError(
                f"This project has no rules or hooks to check. For {name}, they belong in {HOMES[name]}; "
                "your own settings and files that git ignores do not count."
            )
        if "audit" in checks and not deny_rules(self._inventory):
            raise UsageError(f"This project has no deny rules to audit in {name}. Scenarios can test its other guards.")

    def findings(self, scenarios: Sequence[Scenario], results: Sequence[Result]) -> list[Finding]:
        """`results` are those of `scenarios`, in each agent. Raises BosalError."""
        if not report.is_green(results):
            raise BosalError("The guards cannot be judged while a scenario fails.")
        found: list[Finding] = []
        results = [each for each in results if each.agent == self._inventory.agent]
        if scenarios:
            mutation = Mutation(self._inventory, scenarios, results, partial(self._run, self._project))
            found += mutation.coverage() if "coverage" in self._checks else []
            found += mutation.mutants() if "mutate" in self._checks else []
        if "audit" in self._checks:
            # Probes are bosal's own, and a project that got this far without trust has nothing that runs.
            audited = audit(self._inventory, partial(self._run, replace(self._project, trusted=True)))
            if all(each.status == "not_judged" for each in audited):
                raise BosalError(f"No deny rule could be judged. {audited[0].guard.name}: {audited[0].detail}")
            found += audited
        return accepting(found, self._accepted)

    def warnings(self, findings: Sequence[Finding]) -> list[str]:
        return needless(findings, self._accepted)

    def _run(self, project: Project, scenarios: Sequence[Scenario]) -> list[Result]:
        with closing(pool.run_all(scenarios, project, self._jobs, self._timeout, self._agent)) as running:
            return list(running)
