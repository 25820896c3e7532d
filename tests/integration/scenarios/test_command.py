"""`bosal test`, as a user and a CI job run it."""

import json
import os
import shutil
import signal
from pathlib import Path
from xml.etree.ElementTree import parse

import pytest

from bosal.cli.main import run
from tests.support.project import PATIENCE

EXAMPLE = Path(__file__).parents[3] / "examples" / "guarded"
PASSING = "prompt: go\nreplies: [ok]\nexpect: [answer: ok]\n"


@pytest.fixture
def refused(project, monkeypatch, capsys):
    """For what stops before any worker starts, and so can run in process."""
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("BOSAL_HOME", str(project.home))
    monkeypatch.setattr("gc.freeze", lambda: None)
    return lambda *arguments: (run(["test", *arguments]), *capsys.readouterr())


def test_the_examples_pass_until_a_hook_breaks(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)

    sound = project.cli("test", "--trust", "-j", "2")
    project.write(".claude/hooks/no-force-push.sh", "gerp --force")
    broken = project.cli("test", "--trust", "-k", "FORCED", "--json", "--junit", "out/junit.xml")

    assert (sound.returncode, sound.stdout.splitlines()[-1][:11]) == (0, "4 passed in")
    report = json.loads(broken.stdout)
    (scenario,) = report["scenarios"]
    assert (broken.returncode, report["ok"], report["failed"], scenario["status"]) == (1, False, 1, "failed")
    assert "gerp: not found" in scenario["problems"][0]["actual"]
    assert (7, "shell is denied by a hook") in [(each["line"], each["expected"][:25]) for each in scenario["problems"]]
    assert "gerp" in parse(project.root / "out/junit.xml").find(".//failure").text


@pytest.mark.parametrize(
    ("file", "command"),
    [
        (".bosal/tests/a.yml", "bosal test"),
        ("my a.yaml", "bosal test 'my a.yaml'"),
        (".bosal/tests/a", "bosal test .bosal/tests/a"),
    ],
)
def test_the_starter_comes_with_a_command_that_finds_it(refused, file, command):
    assert f"Run it with `{command}`." in refused("new", "-o", file)[1]


def test_the_starter_passes_and_never_overwrites(project, refused):
    made = [refused("new")[0], refused("new")[0], refused("new", "-o", ".bosal/tests/example.yaml")[0]]

    ran = project.cli("test")

    assert made == [0, 0, 2]
    assert (ran.returncode, ran.stdout.splitlines()[-1][:8]) == (0, "2 passed")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["empty"], "There are no scenarios in empty"),
        (["missing.yaml"], "There is no file or folder missing.yaml"),
        (["-k", "nothing"], "No scenario has 'nothing'"),
        (["bad"], "bad/a.yaml:4: A scenario has no key 'mdoe'. Did you mean mode?"),
        (["bad"], "bad/b.YML:1: A scenario needs `prompt`"),
    ],
)
def test_running_nothing_is_no_pass(project, refused, arguments, words):
    files = {".bosal/tests/a.yaml": PASSING, "empty/notes.txt": "", "bad/a.yaml": f"{PASSING}mdoe: ask"}
    for name, text in (files | {"bad/b.YML": "name: b".encode("utf-16")}).items():
        project.write(name, text)

    status, out, err = refused(*arguments, "--json", "--junit", "junit.xml")

    assert (status, json.loads(out)["ok"]) == (2, False)
    assert words in err
    assert words in parse("junit.xml").find(".//error").text


def test_an_untrusted_project_stops_before_anything_runs(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)

    ran = project.cli("test")

    assert (ran.returncode, ran.stdout) == (2, "")
    assert "Pass --trust" in ran.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_stopped_leaves_no_process_or_copy_behind(project, tmp_path, number):
    (temporary := tmp_path / "temporary").mkdir()
    os.mkfifo(pipe := tmp_path / "pipe")
    project.environ["TMPDIR"] = str(temporary)
    command = f"exec sleep {PATIENCE * 10} > {pipe}"
    project.write(".bosal/tests/a.yaml", PASSING.replace("[ok]", f"[shell: {{command: {command}}}, ok]\nmode: full"))

    with project.start("test", "--trust") as process, pipe.open() as held_by_the_command:
        process.send_signal(number)
        held_by_the_command.read()
        process.communicate(timeout=PATIENCE)  # A worker holds these pipes for as long as it lives.

    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert list(temporary.iterdir()) == []


def test_a_worker_that_dies_costs_only_its_own_scenario(project):
    project.write(".bosal/tests/a.yaml", PASSING.replace("answer: ok", "check: kill -9 $PPID") + f"---\n{PASSING}")

    report = project.cli_json("test", "--trust", "--json", "-j", "1")

    assert [each["status"] for each in report["scenarios"]] == ["error", "passed"]
