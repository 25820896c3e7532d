"""What the pytest plugin's fixtures give. The public members of `Fake` and `Run` are a promise."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from textwrap import dedent
from typing import Any

import anyio.from_thread
import pytest
import yaml
from msgspec import Struct

from bosal.core.errors import UsageError
from bosal.core.messages import Json
from bosal.testing.fake import FakeProvider
from bosal.testing.scenarios import loading, report
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.nodes import read_source
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.record import Result
from bosal.testing.scenarios.replies import parse_script
from bosal.testing.scenarios.runner import run_scenario
from bosal.testing.scenarios.scratch import Scratch, open_scratch
from bosal.testing.server import serve

COLLECTED = pytest.StashKey[list[Path]]()
"""Scenario files, to leave out of the copy."""
_SCRATCH = pytest.StashKey[Scratch]()


class Fake:
    def __init__(self, url: str, provider: FakeProvider) -> None:
        self.url = url
        self.requests: list[Json] = provider.requests
        self._provider = provider

    def play(self, replies: str | list[Any] | Path) -> None:
        """Add to the script: YAML, the same as Python values, or a file."""
        __tracebackhide__ = True
        with _mistakes_failing():
            self._provider.play(*parse_script(*_source(replies, "replies")))


class Run(Struct, frozen=True):
    answer: str
    root: Path
    """The copy, as the scenario left it. It lasts until the next one runs."""
    trace: str


@contextmanager
def open_fake() -> Iterator[Fake]:
    provider = FakeProvider()
    with serve(provider.answer) as url:
        yield Fake(url, provider)


def scenario_from(source: str | dict[str, Any] | Path, test: str) -> Scenario:
    with _mistakes_failing():
        first, *others = loading.parse(*_source(source, test))
        if others:
            raise UsageError(f"bosal_scenario runs one scenario, and this is {len(others) + 1}.")
    return first


def run_or_fail(scenario: Scenario, config: pytest.Config) -> Run:
    result = _run(scenario, _scratch(config))
    if not result.passed:
        pytest.fail(report.details(result), pytrace=False)
    return Run(result.answer, Path(result.root), "\n".join(report.trace(result)))


def _source(given: Any, name: str) -> tuple[str, Path]:
    if isinstance(given, Path):
        return read_source(given), given
    return dedent(given) if isinstance(given, str) else yaml.safe_dump(given, sort_keys=False), Path(f"<{name}>")


@contextmanager
def _mistakes_failing() -> Iterator[None]:
    try:
        yield
    except UsageError as mistake:
        raise pytest.fail.Exception(str(mistake), pytrace=False) from None


def _scratch(config: pytest.Config) -> Scratch:
    """One for the whole run. The project is trusted, since pytest runs its code anyway."""
    if _SCRATCH not in config.stash:
        project = Project.survey(config.rootpath, trusting=True, without=config.stash.get(COLLECTED, []))
        stack = ExitStack()
        config.add_cleanup(stack.close)
        config.stash[_SCRATCH] = stack.enter_context(open_scratch(project))
    return config.stash[_SCRATCH]


def _run(scenario: Scenario, scratch: Scratch) -> Result:
    """In a thread, since an async test has a loop running in this one."""
    with anyio.from_thread.start_blocking_portal() as portal:
        return portal.call(run_scenario, scenario, scratch)
