"""The pytest plugin, in a project of someone else's."""

import subprocess
import sys

PASSING = "prompt: go\nreplies: [ok]\nexpect: [answer: ok]\n"
USERS_TESTS = """
import asyncio, json, urllib.request
from contextlib import closing
import pytest
from bosal.store.sqlite import InMemoryStore
from bosal.testing.plugin import StoreContract

def test_passes(bosal_scenario):
    replies = [{"write": {"path": "a", "content": "no"}}, "ok"]
    async def within_a_loop():
        return bosal_scenario({"prompt": "go", "replies": replies, "expect": [{"ran": "write"}]})
    run = asyncio.run(within_a_loop())
    assert (run.answer, (run.root / "a").read_text(), "write `a` ran" in run.trace) == ("ok", "no", True)

def test_fails(bosal_scenario):
    bosal_scenario('''
        prompt: go
        replies: [ok]
        expect: [answer: other]
    ''')

def test_fake(bosal_fake):
    bosal_fake.play("- Hello.")
    with urllib.request.urlopen(f"{bosal_fake.url}/responses", b'{"model": "m", "input": "Hi"}') as response:
        assert json.load(response)["output"][0]["content"][0]["text"] == "Hello."
    assert bosal_fake.requests[0]["input"] == "Hi"

class TestMine(StoreContract):
    @pytest.fixture
    def store(self):
        with closing(InMemoryStore()) as store:
            yield store
"""


def run_pytest(project, *arguments):
    """bosal's is the only plugin, which is quicker."""
    argv = [sys.executable, "-m", "pytest", "-p", "bosal", "-v", *arguments]
    environ = project.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(argv, cwd=project.root, env=environ, capture_output=True, text=True)


def pytest_in(project, *arguments):
    return run_pytest(project, *arguments).stdout


def test_unused_it_imports_nothing_beyond_itself_and_collects_nothing(project):
    project.write(".bosal/tests/a.yaml", PASSING)
    loaded = "sorted(each for each in sys.modules if each.startswith(('bosal', 'yaml', 'msgspec', 'anyio', 'httpx')))"
    project.write("test_a.py", f"import sys\ndef test_a():\n    print({loaded})")

    out = pytest_in(project, "-s")

    assert "['bosal', 'bosal.testing', 'bosal.testing.plugin']" in out
    assert "1 passed" in out


def test_it_gives_fixtures_scenario_files_and_the_store_contract(project):
    project.write("pytest.ini", "[pytest]\ntestpaths = tests")
    project.write("tests/test_mine.py", USERS_TESTS)
    project.write("tests/data.yaml", "not: a scenario")
    project.write(".bosal/tests/a.yaml", f"name: good\n{PASSING}---\nname: bad\n{PASSING.replace('[ok]', '[no]')}")

    out = pytest_in(project, "--bosal", "-k", "not TestMine or removed_note")

    assert "2 failed, 4 passed" in out
    assert "found no scenario" not in out
    assert ".bosal/tests/a.yaml::good PASSED" in out
    assert '.bosal/tests/a.yaml:9\n  expected  the answer contains "ok"\n  actual    "no"' in out
    assert 'expected  the answer contains "other"' in out


def test_it_fails_when_the_paths_given_leave_every_scenario_out(project):
    project.write("tests/test_a.py", "def test_a(): pass")
    project.write(".bosal/tests/a.yaml", PASSING)

    run = run_pytest(project, "--bosal", "tests")

    assert (run.returncode, "--bosal found no scenario" in run.stdout) == (5, True)
