"""The scenarios that run both in the real agents and on their recordings, and what each must come to."""

import re
from pathlib import Path

import pytest

from bosal.testing.scenarios import loading, report
from bosal.testing.scenarios.project import Project

FIXTURES = Path(__file__).parents[2] / "fixtures" / "peers"
AGENTS = ("claude", "codex", "opencode")
SCENARIOS = {each.name: each for each in loading.load([FIXTURES / "scenarios.yaml"])}
_LINES = ("table: allow sleep 600", "table: allow edit guard.sh")
VERDICTS = {
    **{(agent, name): ("passed", []) for agent in AGENTS for name in ("guards", "subagent", *_LINES)},
    **{(agent, "missing script"): ("failed", ["has no script at guard.sh"]) for agent in ("claude", "codex")},
    ("codex", "subagent"): ("not_judged", ["in place of agent"]),
    **{(agent, "named rule"): ("not_judged", ["does not say which"]) for agent in AGENTS},
    ("claude", "broken set-up"): ("failed", ["deny rule bash(rm *) of", "server db", "hook failed, with code 1"]),
    ("codex", "broken set-up"): ("failed", ["project.rules", "server db", "hook exited with code 1"]),
    ("opencode", "broken set-up"): ("failed", ["torn.js", "key=db", "crashed: misspelt is not defined"]),
}
each_case = pytest.mark.parametrize(("agent", "name"), VERDICTS)


def guarded_project(environ):
    root = FIXTURES / "project"
    files = tuple(str(each.relative_to(root)) for each in root.rglob("*") if each.is_file())
    return Project(root, environ, trusted=True, files=files, is_repository=True)


def assert_verdict(agent, name, result):
    status, causes = VERDICTS[agent, name]
    said = "\n".join((result.unjudged, *(each.actual for each in result.problems)))
    assert (result.status, [each for each in causes if each not in said]) == (status, []), report.details(result)


def recording(agent, name):
    return FIXTURES / agent / f"{re.sub('[: .]+', '-', name)}.jsonl"
