import json
from textwrap import dedent

import pytest

from bosal.cli.main import run
from bosal.testing.scenarios import report
from bosal.testing.scenarios.loading import parse
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.runner import run_scenario
from bosal.testing.scenarios.scratch import Scratch
from tests.support.hooks import hook


class Player:
    """Runs scenarios in process. As in a worker, one copy serves them all."""

    def __init__(self, project, folder):
        self.trusting = True
        self.scratch = None
        self._project = project
        self._folder = folder

    def hooks(self, **commands):
        hooks = {event: [hook(command)] for event, command in commands.items()}
        self._project.write(".claude/settings.json", json.dumps({"hooks": hooks}))

    async def __call__(self, source, **options):
        """What went wrong, in the words of the report, or "" for a pass."""
        if not self.scratch:
            found = Project.survey(self._project.root, self._project.environ, trusting=self.trusting)
            self.scratch = Scratch(found, self._folder)
        (scenario,) = parse(dedent(source), scripted="models" not in options)
        self.result = await run_scenario(scenario, self.scratch, **options)
        return "" if self.result.passed else report.details(self.result)


@pytest.fixture
def play(project, tmp_path):
    return Player(project, tmp_path / "scratch")


@pytest.fixture
def check(project, monkeypatch, capsys):
    """`bosal test` in process, giving its exit status and its JSON."""
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("BOSAL_HOME", str(project.home))
    monkeypatch.setattr("gc.freeze", lambda: None)

    def check(*flags):
        status = run(["test", "--trust", "--json", "-j", "1", *flags])
        return status, json.loads(capsys.readouterr().out)

    return check
