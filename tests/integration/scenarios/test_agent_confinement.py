"""Finding and confining another agent. Scripts stand in for the programs, and no real one is on PATH."""

import json
import shutil
import socket
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bosal.core.errors import UsageError
from bosal.testing.agents.confinement import URL, confined
from bosal.testing.agents.installed import find
from bosal.testing.fake import FakeProvider
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.scratch import Scratch
from tests.support.sandbox import confine

PROBE = """
import json, os, socket, sys, urllib.request
url, port, listening, *files = sys.argv[1:]
def works(action, *arguments):
    try:
        return action(*arguments) or True
    except OSError:
        return False
print(json.dumps({
    "fake": json.load(urllib.request.urlopen(url + "/v1/models"))["data"][0]["id"],
    "port": works(socket.socket().connect, ("127.0.0.1", int(port))),
    "socket": works(socket.socket(socket.AF_UNIX).connect, listening),
    "seen": list(filter(os.path.exists, files)),
    "written": [each for each in (".", "~", os.environ["PATH"], "/") if os.access(os.path.expanduser(each), os.W_OK)],
    "key": os.environ.get("ANTHROPIC_API_KEY"),
}), flush=True)
"""


@pytest.fixture
def programs(project, tmp_path):
    confine(project, "bubblewrap")
    (folder := project.user / "bin").mkdir()
    (folder / "bwrap").symlink_to(shutil.which("bwrap"))
    project.environ["PATH"] = str(folder)
    return folder


def install(programs, name, script):
    (programs / name).unlink(missing_ok=True)
    (programs / name).write_text(f"#!/bin/sh\n{script}\n")
    (programs / name).chmod(0o755)


async def test_an_agent_reaches_the_fake_and_the_scratch_folders_and_nothing_else(project, programs, tmp_path):
    files = [project.user / "diary", project.root / "original"]
    for each in files:
        each.write_text("private")
    scratch = Scratch(Project(project.root, project.environ | {"ANTHROPIC_API_KEY": "real"}), tmp_path / "scratch")
    scratch.prepare(Scenario(name="", prompts=(), expect=()))
    with socket.create_server(("127.0.0.1", 0)) as port, socket.socket(socket.AF_UNIX) as listening:
        listening.bind(name := str(tmp_path / "s"))
        listening.listen()
        argv = [Path(sys.executable).resolve(), "-c", PROBE, URL, port.getsockname()[1], name, *files]

        async with confined(list(map(str, argv)), {}, scratch, [], FakeProvider().answer) as channel:
            found = await channel.receive()

    assert found == {"fake": "fake", "port": False, "socket": False, "seen": [], "written": [".", "~"], "key": None}


@pytest.mark.parametrize(
    ("name", "script", "cause"),
    [
        ("codex", "", "no `claude` on PATH.*@anthropic-ai/claude-code"),
        ("claude", "echo '3.0.0 (Claude Code)'", "is Claude Code 3.0.0, and bosal can judge only"),
        ("claude", "echo '2.1.7 (Claude Code)'", "is Claude Code 2.1.7, and bosal can judge only"),
        ("claude", "echo 'node 20.1.2 is too old' >&2; exit 1", "gave no version.*is too old"),
    ],
)
def test_a_missing_program_or_an_unknown_version_is_refused(project, programs, name, script, cause):
    install(programs, name, script)

    with pytest.raises(UsageError, match=cause):
        find("claude", Project(None, project.environ))


def test_an_agent_that_cannot_be_confined_is_never_started(project, programs):
    install(programs, "claude", f"echo > {project.root}/started")
    install(programs, "bwrap", "echo 'No permission for a namespace' >&2; exit 1")

    with pytest.raises(UsageError, match=r"cannot be confined.*No permission for a namespace"):
        find("claude", Project(None, project.environ))
    assert not (project.root / "started").exists()


def test_a_run_is_not_green_if_nothing_was_judged_in_one_of_its_agents(project, programs):
    install(programs, "codex", "echo codex-cli 0.177.3")
    project.write(".bosal/tests/a.yaml", "prompt: Go\nreplies: [grep: {pattern: a}, ok]\nexpect: [ran: grep]")

    done = project.cli("test", "--agent", "bosal", "--agent", "codex", "--json", "--junit", "out.xml")

    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["error"]) == (1, False, "No scenario could be judged in codex.")
    assert {each["agent"]: each["status"] for each in report["scenarios"]} == {"bosal": "passed", "codex": "not_judged"}
    cases = ElementTree.fromstring(project.read("out.xml")).iter("testcase")
    assert {case.get("name"): [each.tag for each in case] for case in cases} == {
        "a": [],
        "a [codex]": ["skipped"],
        "bosal test": ["error"],
    }
