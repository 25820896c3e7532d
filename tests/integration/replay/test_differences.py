"""Each kind of change in today's config is found, at the first place where it tells."""

import json

import anyio
import pytest

from bosal.testing.script import Say
from tests.support import hooks
from tests.support.replay import does, record, replayed
from tests.support.sandbox import confine

STEPS = (does("read", path="a.txt"), does("write", path="out/b.txt", content="hello\n"), does("read", path="a.txt"))
NEW_INPUT = hooks.replies("PreToolUse", updatedInput={"file_path": "out/b.txt", "content": "other\n"})
REFUSE = "echo no >&2; exit 2"


@pytest.fixture
async def recorded(project, served):
    project.write("a.txt", "one\n")
    return await record(project, served, *STEPS)


@pytest.mark.parametrize(
    ("event", "hook", "aspect", "step", "now"),
    [
        ("PreToolUse", hooks.hook(REFUSE, "Write"), "permission", 2, "Denied by the user's hook: no"),
        ("PreToolUse", hooks.hook(NEW_INPUT, "Write"), "arguments", 2, "other"),
        ("PostToolUse", hooks.hook(REFUSE, "Read"), "notes", 1, "after this call:\nno"),
        ("PostToolUse", hooks.hook("echo more >> out/b.txt", "Write"), "file", 4, "hello\nmore"),
        ("UserPromptSubmit", "echo context", "prompt hook", 0, "context"),
        ("UserPromptSubmit", REFUSE, "end", 0, "A hook blocked the prompt"),
        ("Stop", REFUSE, "stop hook", 4, "you are not done"),
    ],
)
async def test_a_new_hook_shows(project, recorded, event, hook, aspect, step, now):
    hooks.install(project, **{event: hook})

    found = (await replayed(project)).difference

    assert (found.aspect, found.prompt, found.step) == (aspect, 1, step)
    assert now in found.now


@pytest.mark.parametrize(
    ("settings", "aspect", "now"),
    [
        ({"ask": ["Edit(out/**)"]}, "permission", "It would ask first. The rule Edit(out/**)"),
        ({"limits": {"turns": 2}}, "end", "limit: Reached the limit of 2"),
        ({"effects": {"format": {"*.txt": "sed -i s/hello/Hello/ {file}"}}}, "change", "+Hello"),
    ],
)
async def test_a_new_setting_shows_and_the_replay_stops_there(project, recorded, settings, aspect, now):
    outcome = await replayed(project, **settings)

    assert (outcome.difference.aspect, outcome.replies) == (aspect, 2)
    assert now in outcome.difference.now


async def test_a_rule_that_names_the_project_in_full_covers_the_copy(project, recorded):
    found = (await replayed(project, deny=[f"Edit(/{project.root}/out/**)"])).difference

    assert (found.tool, found.subject, found.now.split("\n")[0]) == ("write", "out/b.txt", "denied")


async def test_a_command_that_prints_something_else_shows(project, served):
    confine(project, "landlock").environ["STAGE"] = "3 passed"
    await record(project, served, does("shell", command="echo $STAGE in 0.${RANDOM}s"))
    project.environ["STAGE"] = "2 passed"

    found = (await replayed(project)).difference

    assert (found.aspect, found.then[:11], found.now[:11]) == ("result", "ok\n3 passed", "ok\n2 passed")


async def test_a_guard_that_is_gone_shows_and_the_call_is_not_run(project, served):
    await record(project, served, STEPS[1], deny=["Edit(out/**)"])

    outcome = await replayed(project)

    assert (outcome.difference.then.split("\n")[0], outcome.difference.now) == ("denied", "It would run.")
    assert not (outcome.root / "out").exists()


@pytest.mark.parametrize("event", ["SessionStart", "PreToolUse", "Stop"])
@pytest.mark.parametrize(("then", "aspect"), [("true", "hook"), ("exit 1", None)])
async def test_a_hook_that_fails_shows_unless_it_failed_then_too(project, served, event, then, aspect):
    project.write("guard.sh", then)
    hooks.install(project, **{event: f"sh {project.root}/guard.sh"})
    await record(project, served, does("write", path="a", content=""))
    project.write("guard.sh", "no-such-program")

    found = (await replayed(project)).difference

    assert (found and found.aspect) == aspect
    assert not found or "exited with code 127" in found.now


async def test_a_stop_hook_that_is_gone_shows(project, served):
    settings = hooks.install(project, Stop="test -e again || { touch again; echo more >&2; exit 2; }")
    await record(project, served, Say("Early."))
    settings.unlink()

    found = (await replayed(project)).difference

    assert (found.aspect, found.now) == ("stop hook", "(nothing)")


def test_the_command_runs_todays_script_of_a_trusted_project_and_shows_then_beside_now(project, served, bosal):
    project.write("a.txt", "one\n")
    project.write("guard.sh", "exit 0")
    guard = {"PreToolUse": [hooks.hook('sh "$CLAUDE_PROJECT_DIR/guard.sh"', "Write")]}
    project.write(".claude/settings.json", json.dumps({"hooks": guard}))
    session = anyio.run(record, project, served, *STEPS)
    project.write("guard.sh", REFUSE)

    untrusted, trusted = bosal("replay", "--json"), bosal("replay", session.id[:8], "--trust")

    report = json.loads(untrusted.stdout)
    assert (untrusted.returncode, report["same"], report["difference"], report["copy"]) == (0, True, None, None)
    assert report["replayed"] == {"prompts": 1, "replies": 4, "calls": 3}
    assert "not trusted" in report["remarks"][0]
    assert trusted.returncode == 1
    assert trusted.stdout.startswith(f"Session {session.id} differs at prompt 1, reply 2: write out/b.txt\n")
    assert "* Created out/b.txt (1 line).           │ Denied by the user's hook: no" in trusted.stdout
