import ast
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
# Raising the audit event by hand tries the guard without sending a packet.
REACH_OUT = "sys.audit('socket.connect', None, ('192.0.2.1', 443))"
OFFENCES = {
    "writes": "open('made.txt', 'w')",
    "starts": "subprocess.run(['true'])",
    "binds": "socket.socket().bind(('127.0.0.1', 0))",
    "connects": "sys.audit('socket.connect', None, ('127.0.0.1', 9))",
    "hides_it": "with contextlib.suppress(BaseException): os.mkdir('made')",
}


@pytest.fixture
def suite(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS.parent))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makeini("[pytest]\nmarkers = live")

    def run(kind, bodies, *flags):
        tests = "".join(f"def test_{name}():\n    {body}\n" for name, body in bodies.items())
        pytester.makepyfile(**{f"{kind}/test_it": f"import contextlib, os, socket, subprocess, sys\n{tests}"})
        return pytester.runpytest_subprocess("-p", "tests.support.boundaries", *flags)

    return run


def test_a_unit_test_fails_if_it_writes_starts_a_process_or_uses_a_socket(suite, pytester):
    result = suite("unit", {**OFFENCES, "only_reads": "open(__file__).close()"})

    assert result.parseoutcomes() == {"failed": len(OFFENCES), "passed": 1}
    assert not list(pytester.path.glob("made*"))


def test_an_integration_test_may_do_those_but_not_reach_past_loopback(suite):
    result = suite("integration", {**OFFENCES, "reaches_out": REACH_OUT})

    assert result.parseoutcomes() == {"failed": 1, "passed": len(OFFENCES)}
    assert "connected to 192.0.2.1:443" in result.stdout.str()


@pytest.mark.parametrize(
    ("flags", "outcome"), [((), "deselected"), (("-m", "not slow"), "deselected"), (("-m", "live"), "passed")]
)
def test_a_live_test_runs_only_when_asked_for(suite, flags, outcome):
    result = suite("live", {"it": "pass"}, *flags)

    assert result.parseoutcomes() == {outcome: 1}


def test_a_child_process_cannot_reach_past_loopback_either(project):
    child = subprocess.run([sys.executable, "-c", f"import sys; {REACH_OUT}"], env=project.environ, capture_output=True)

    assert child.returncode == 99


def test_no_test_gets_a_tool_but_through_the_factory():
    imported = {
        (path.name, f"{getattr(node, 'module', '')}.{alias.name}".lstrip("."))
        for path in TESTS.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }

    imported -= {("test_examples.py", "bosal.tools.seen.Seen")}  # No tool, but an argument of the one in the docs.
    assert imported
    assert [each for each in imported if each[1].startswith(("bosal.tools", "bosal.dispatch.dispatcher"))] == []
