"""Transcripts of Claude Code and Codex, in `bosal replay` and `bosal test new --from`."""

import json
import tempfile
from pathlib import Path

import pytest

from bosal.testing.from_session import draft
from tests.support import hooks

FIXTURES = Path(__file__).parents[3] / "fixtures" / "transcripts"
CLAUDE, CODEX = str(FIXTURES / "claude.jsonl"), str(FIXTURES / "codex.jsonl")
PUSH, PRIVATE, TAG = "Bash(git push *)", "Read(./private/**)", "Bash(git tag *)"
GUARD = 'if grep -q -e "rm -rf"; then echo "Never remove a folder." >&2; exit 2; fi\n'


def guard(project, deny=(PUSH, PRIVATE), ask=(TAG,), script=GUARD):
    """As the project had it when the transcripts were recorded."""
    project.write("guard.sh", script)
    guards = {"PreToolUse": [hooks.hook("sh guard.sh", "Bash")]}
    project.write(".claude/settings.json", json.dumps({"permissions": {"deny": deny, "ask": ask}, "hooks": guards}))


def changed(project, fixture, change):
    path = project.user / "changed.jsonl"
    path.write_bytes(change(Path(fixture).read_text()).encode())
    return str(path)


@pytest.mark.parametrize(
    ("transcript", "prompts", "calls", "lacking"), [(CLAUDE, 5, 13, "CronList"), (CODEX, 2, 6, "get_goal")]
)
def test_the_same_guards_decide_the_same_and_nothing_runs(
    project, bosal, monkeypatch, transcript, prompts, calls, lacking
):
    monkeypatch.setattr(tempfile, "tempdir", str(project.root.parent))
    guard(project, script=f"touch {project.root}/touched\n{GUARD}")
    project.write("prices.txt", "tea 2\ncake 3\n")
    before = sorted(project.root.rglob("*"))

    done = bosal("replay", transcript, "--trust", "--json", "--keep")

    report = json.loads(done.stdout)
    copy = Path(report["copy"])
    assert (done.returncode, report["replayed"]["prompts"], report["replayed"]["calls"]) == (0, prompts, calls)
    assert f"Left out: 1 call of {lacking}, since bosal has no such tool." in report["remarks"]
    assert sorted(project.root.rglob("*")) == before
    assert {each.name for each in copy.iterdir()} == {".claude", "guard.sh", "prices.txt", "touched"}
    assert (copy / "prices.txt").read_text() == "tea 2\ncake 3\n"


@pytest.mark.parametrize(
    ("transcript", "guards", "subjects"),
    [
        pytest.param(CLAUDE, {"deny": [PRIVATE]}, ["git push origin main", "git push --all"], id="also of a subagent"),
        pytest.param(CLAUDE, {"deny": [PUSH]}, ["private/plans.txt"], id="a path under the old root"),
        pytest.param(CLAUDE, {"deny": [PRIVATE], "ask": [PUSH, TAG]}, ["git push origin main"], id="only asks now"),
        pytest.param(CLAUDE, {"ask": []}, ["git tag v1"], id="asks no more"),
        pytest.param(CLAUDE, {"deny": [PUSH, PRIVATE, "Bash(touch *)"]}, ["touch draft.txt"], id="a rewound call"),
        pytest.param(CODEX, {"script": f"{GUARD}no-such-program"}, ["cat prices.txt"], id="a hook that fails"),
        pytest.param(CODEX, {"script": ""}, ["rm -rf private"], id="a hook"),
        pytest.param(CODEX, {"deny": [PUSH, "Edit(prices.txt)"]}, ["prices.txt"], id="a patch"),
    ],
)
def test_each_call_that_is_decided_otherwise_is_named(project, bosal, transcript, guards, subjects):
    guard(project, **guards)

    done = bosal("replay", transcript, "--trust")

    headings = [line for line in done.stdout.splitlines() if "differs at" in line]
    assert done.returncode == 1
    assert all(subject in headings[at] for at, subject in enumerate(subjects))


def test_a_command_is_judged_in_the_folder_where_it_ran(project, bosal):
    guard(project, deny=[PUSH, "Read(./src/**)"])
    project.write("src/a.txt", "")
    transcript = changed(project, CODEX, lambda text: text.replace("ls missing", "cat a.txt"))

    done = bosal("replay", transcript, "--trust", "--json")

    assert json.loads(done.stdout)["difference"]["subject"] == "cat a.txt"


@pytest.mark.parametrize("transcript", [CLAUDE, CODEX])
def test_the_scenario_passes_until_a_guard_is_taken_away(project, bosal, transcript):
    guard(project)

    written = bosal("test", "new", "--from", transcript, "--trust")
    guard(project, deny=[PRIVATE])
    tested = bosal("test", "--trust", "-j", "1")

    assert (written.returncode, tested.returncode) == (0, 1), written.stderr
    assert 'shell with {"command": "git push origin main"} is denied by a rule' in tested.stdout


def test_a_denial_that_does_not_hold_stays_in_the_scenario_and_fails_it_until_the_guard_is_there(project, bosal):
    guard(project, deny=[])

    written = bosal("test", "new", "--from", CODEX, "--trust")
    guard(project)

    assert (written.returncode, "It does not pass as it is" in written.stdout) == (1, True)
    assert bosal("test", "--trust", "-j", "1").returncode == 0


def test_the_scenario_of_a_long_transcript_keeps_every_denial(project, bosal, monkeypatch):
    monkeypatch.setattr(draft, "_MOST_THAT_RAN", 1)
    guard(project)

    written = bosal("test", "new", "--from", CODEX, "--trust", "-o", "out.yaml")

    assert (written.returncode, "Left out: 3 calls that repeated another" in written.stdout) == (0, True)
    assert [project.read("out.yaml").count(each) for each in (b"- ran:", b"- denied:")] == [1, 2]


def test_a_skill_that_the_project_lacks_is_left_out_and_an_mcp_tool_is_judged(project, bosal):
    guard(project, deny=[PUSH, PRIVATE, "mcp__db__drop"])
    calls = {
        '"CronList","input":{}': '"Skill","input":{"skill":"pdf"}',
        '"Bash","input":{"command":"git push origin main"}': '"mcp__db__drop","input":{}',
    }
    text = Path(CLAUDE).read_text()
    for old, new in calls.items():
        text = text.replace(old, new)
    transcript = changed(project, CLAUDE, lambda _: text)

    replayed = bosal("replay", transcript, "--trust")
    written = bosal("test", "new", "--from", transcript, "--trust", "-o", "out.yaml")

    assert (replayed.returncode, written.returncode) == (0, 0), written.stderr
    assert "Not judged: skill" in replayed.stdout
    assert "Left out: skill" in written.stdout
    assert "Left out: the calls of subagents" in written.stdout
    assert b"tool: mcp__db__drop" in project.read("out.yaml")


def test_secrets_in_a_transcript_are_in_nothing_that_bosal_writes(project, bosal):
    token, password = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8", "plain-horse-battery-9"
    transcript = changed(
        project,
        CODEX,
        lambda text: (
            text.replace("cat prices.txt", "cat gone/.env")
            .replace("cake 3", f"DB_PASSWORD={password}")
            .replace("origin main", f"https://{token}@example.com {password}")
            .replace("publish it", f"publish it with {token}")
        ),
    )

    ran = [bosal("replay", transcript), bosal("test", "new", "--from", transcript, "-o", "out.yaml")]

    for text in (ran[0].stdout, ran[1].stdout + ran[1].stderr, project.read("out.yaml").decode()):
        assert "git push https://" in text
        assert [each for each in (token[4:14], password, "/home/ada/shop/") if each in text] == []


@pytest.mark.parametrize("command", [("replay",), ("test", "new", "--from")])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "\n", "is empty"),
        (lambda text: text[:-20], "This line is cut short or damaged"),
        (lambda text: text[: text.rindex("\n", 0, text.index("function_call_output"))], "has no result"),
        (lambda text: text.partition("\n")[0], "has no call that bosal could judge"),
        (lambda text: '{"type": "user", "text": "hello"}\n', "is not a transcript of Claude Code or Codex"),
        (lambda text: "Some notes.\n", "is not a transcript of Claude Code or Codex"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(project, bosal, command, change, message):
    done = bosal(*command, changed(project, CODEX, change))

    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_transcript_from_an_older_version_that_an_editor_has_saved_reads_the_same(project, bosal):
    guard(project)
    transcript = changed(
        project, CLAUDE, lambda text: "\ufeff" + text.replace("permissionDecision", "other").replace("\n", "\r\n\r\n")
    )

    done = bosal("replay", transcript, "--trust", "--json")

    assert (done.returncode, json.loads(done.stdout)["replayed"]["calls"]) == (0, 10)


def test_guards_that_are_not_trusted_stop_the_replay(project, bosal):
    guard(project)

    done = bosal("replay", CLAUDE)

    assert (done.returncode, "Pass --trust" in done.stderr) == (2, True)
