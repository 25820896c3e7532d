"""Scenario files as pytest tests, for `pytest --bosal`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from bosal.core.errors import UsageError
from bosal.testing.fixtures import COLLECTED, run_or_fail
from bosal.testing.scenarios import loading
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.nodes import read_source


class Collector:
    def __init__(self, config: pytest.Config) -> None:
        self._folder = config.rootpath / loading.FOLDER
        self._collected = config.stash.setdefault(COLLECTED, [])
        self._found = False
        # `testpaths` would leave the folder out.
        if config.args_source is pytest.Config.ArgsSource.TESTPATHS and self._folder.is_dir():
            config.args.append(str(self._folder))

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """pytest enters no hidden folder by itself."""
        if collection_path == self._folder.parent:
            return False
        return True if collection_path.parent == self._folder.parent and collection_path != self._folder else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        listed = file_path.is_relative_to(self._folder) and not file_path.name.startswith(".")
        if file_path.suffix.lower() not in loading.SUFFIXES or not (listed or parent.session.isinitpath(file_path)):
            return None
        self._collected.append(file_path)
        return _File.from_parent(parent, path=file_path)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._found = self._found or isinstance(item, _Item)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        """There, only the workers collect."""
        self._found = any(Path(each.partition("::")[0]).suffix.lower() in loading.SUFFIXES for each in ids)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """`pytest --bosal tests` would otherwise pass as if it had run them."""
        if not self._found and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not (self._found or self._collected):
            terminalreporter.line(f"--bosal found no scenario. With other paths, name {self._folder} too.", red=True)


class _File(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        root = self.config.rootpath
        shown = self.path.relative_to(root) if self.path.is_relative_to(root) else self.path
        try:
            scenarios = loading.parse(read_source(self.path), shown)
        except UsageError as mistake:
            raise self.CollectError(str(mistake)) from None
        return (_Item.from_parent(self, name=each.name, scenario=each) for each in scenarios)


class _Item(pytest.Item):
    def __init__(self, *, scenario: Scenario, **usual: Any) -> None:
        super().__init__(**usual)
        self._scenario = scenario

    def runtest(self) -> None:
        run_or_fail(self._scenario, self.config)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._scenario.line - 1, self.name
