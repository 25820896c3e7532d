"""The pytest plugin. pytest loads it wherever bosal is installed, so it imports the rest only when it is used."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from bosal.testing.contracts.store import StoreContract
    from bosal.testing.fixtures import Fake, Run

__all__ = ["StoreContract", "bosal_fake", "bosal_scenario"]


def __getattr__(name: str) -> Any:
    if name != "StoreContract":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from bosal.testing.contracts.store import StoreContract

    return StoreContract


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("bosal").addoption("--bosal", action="store_true", help="also run the scenarios in .bosal/tests")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("bosal"):
        from bosal.testing.collecting import Collector

        config.pluginmanager.register(Collector(config), "bosal-scenarios")


@pytest.fixture
def bosal_fake() -> Iterator["Fake"]:
    """A scripted model on loopback, in all four dialects: `url`, `play(replies)` and `requests`."""
    from bosal.testing.fixtures import open_fake

    with open_fake() as fake:
        yield fake


@pytest.fixture
def bosal_scenario(request: pytest.FixtureRequest) -> Callable[[str | dict[str, Any] | Path], "Run"]:
    """Runs one scenario in a copy of pytest's root folder, and fails the test unless it passes."""
    from bosal.testing.fixtures import run_or_fail, scenario_from

    def run(source: str | dict[str, Any] | Path) -> "Run":
        __tracebackhide__ = True
        return run_or_fail(scenario_from(source, request.node.name), request.config)

    return run
