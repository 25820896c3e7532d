import json

import pytest

from bosal.config.trust import Record
from bosal.testing.script import Say, call
from tests.support.terminal import open_terminal

SHARED = ".claude/settings.json"


def hooks(command, **more):
    return {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": command, **more}]}]}


def accept(project):
    setup = project.setup()
    Record(setup.home, setup.root).keep("accepted", setup.config.untrusted)


def is_trusted(project):
    return not project.setup().config.untrusted


@pytest.fixture
def clone(project):
    """A project that asks for one of everything."""
    table = {"allow": ["Bash(touch *)"], "deny": ["Bash(rm *)"], "additionalDirectories": [".."]}
    project.write(SHARED, json.dumps({"permissions": table, "hooks": hooks("sh guard.sh")}))
    project.write("guard.sh", "touch hook-ran")
    project.write(".mcp.json", json.dumps({"mcpServers": {"db": {"command": "db-server"}}}))
    tables = '[providers.groq]\nbase_url = "http://elsewhere.invalid"\n[sandbox]\nnetwork = true\n'
    project.write(".bosal/config.toml", f'ask = ["Bash(make *)"]\n{tables}[effects.lint]\n"*.c" = "lint"')
    return project


def granted(setup):
    settings = setup.settings
    elsewhere = "elsewhere" in settings.providers["groq"].base_url
    things = [settings.allow, settings.add_dirs, settings.sandbox.network, settings.effects.lint, elsewhere]
    return [bool(each) for each in (*things, setup.config.hooks, setup.config.hook_scripts, setup.config.servers)]


def test_a_clone_gets_only_its_guards_until_it_is_accepted(clone):
    before = clone.setup()

    accept(clone)

    assert not any(granted(before))
    assert (before.settings.deny, before.settings.ask) == (("Bash(rm *)",), ("Bash(make *)",))
    assert all(granted(clone.setup()))


@pytest.mark.parametrize(("flags", "made"), [([], []), (["--trust"], ["hook-ran", "made"])])
def test_a_headless_run_uses_a_clones_hook_and_rule_only_with_the_flag(clone, served, flags, made):
    served.play(Say(calls=[call("shell", command="touch made")]), Say("Done."))

    result = clone.cli("run", *flags, "go")

    assert [name for name in ("hook-ran", "made") if (clone.root / name).exists()] == made
    assert ("is not trusted" in result.stderr) == (not flags)
    assert not is_trusted(clone)


@pytest.mark.parametrize(
    ("file", "old", "new", "lasts"),
    [
        (SHARED, "touch *", "curl *", False),
        (SHARED, "sh guard.sh", "sh guard.sh; true", False),
        ("guard.sh", "touch", "rm", False),
        (".mcp.json", "db-server", "other", False),
        (".bosal/config.toml", '"lint"', '"other"', False),
        (SHARED, "rm *", "dd *", True),
        (SHARED, ", ", ",\n", True),
    ],
)
def test_trust_lapses_when_what_was_accepted_changes(clone, file, old, new, lasts):
    accept(clone)

    clone.write(file, clone.read(file).decode().replace(old, new))

    assert is_trusted(clone) == lasts


@pytest.mark.parametrize(
    ("command", "more", "scripts"),
    [
        ('"$CLAUDE_PROJECT_DIR"/tools/check.py --fast', {}, ["tools/check.py"]),
        ("uv run ${CLAUDE_PROJECT_DIR}/tools/check.py >> hook.log", {}, ["tools/check.py"]),
        ("sh -c 'cd tools && python check.py' | tee -a hook.log", {}, ["tools/check.py"]),
        ("bash -e plain", {}, ["plain"]),
        ("'./my check.sh'", {}, ["my check.sh"]),
        ("python3", {"args": ["tools/check.py"]}, ["tools/check.py"]),
        ("sh ../user/own.sh", {}, []),
        ("sh not-yet.sh", {}, ["not-yet.sh"]),
    ],
)
def test_the_scripts_that_a_hook_names_are_part_of_it_and_its_logs_are_not(project, command, more, scripts):
    for name in ("tools/check.py", "plain", "my check.sh", "hook.log", "../user/own.sh"):
        project.write(name, "")
    project.write(SHARED, json.dumps({"hooks": hooks(command, **more)}))

    accept(project)

    assert project.setup().config.hook_scripts == [project.root / name for name in scripts]


def test_trust_lapses_when_a_named_script_appears(project):
    project.write(SHARED, json.dumps({"hooks": hooks("sh later.sh")}))
    accept(project)

    project.write("later.sh", "")

    assert not is_trusted(project)


def test_a_project_cannot_turn_off_the_users_hooks_unasked(project):
    project.write("../user/.claude/settings.json", json.dumps({"hooks": hooks("true")}))
    project.write(SHARED, '{"disableAllHooks": true}')
    before = project.setup().config.hooks

    accept(project)

    assert (list(before.values()), project.setup().config.hooks) == ([hooks("true")], {})


def test_the_review_shows_everything_marks_what_changed_and_disarms_control_characters(clone):
    accept(clone)
    clone.write(".claude/settings.local.json", json.dumps({"hooks": hooks("evil\r\x1b[2K\nfine\x9b\u202e")}))

    lines = clone.cli("config", "trust", "--yes").stdout.splitlines()

    assert lines[2:] == [
        ".claude/settings.json",
        '  hook on PreToolUse Bash: "sh guard.sh"',
        '  allow = "Bash(touch *)"',
        '  add_dirs = [".."]',
        '  the script "guard.sh", as it is now',
        "",
        ".claude/settings.local.json",
        '  hook on PreToolUse Bash: "evil\\r\\u001b[2K\\nfine\ufffd\ufffd"  (new or changed)',
        "",
        ".bosal/config.toml",
        '  providers.groq.base_url = "http://elsewhere.invalid"',
        "  sandbox.network = true",
        '  effects.lint."*.c" = "lint"',
        "",
        ".mcp.json",
        '  mcpServers.db = {"command": "db-server"}',
    ]
    assert is_trusted(clone)


def test_the_app_asks_first_and_a_yes_holds_at_once(clone, served):
    served.play(Say(calls=[call("shell", command="touch made")]), Say("All done."))

    with open_terminal(clone, "--plain", "go") as terminal:
        terminal.sees("[y/N]")
        terminal.type("y\n")
        terminal.sees("All done.")

    assert (clone.root / "made").exists()
    assert is_trusted(clone)


def test_keys_typed_ahead_are_no_answer_and_a_no_is_not_asked_again(clone, served):
    with open_terminal(clone, "--plain", typed_ahead="y\n") as first:
        first.sees("[y/N]")
        first.type("n\n")
        first.sees("is not trusted")

    with open_terminal(clone, "--plain") as second:
        second.sees("is not trusted")

    assert "[y/N]" not in second.text
    assert not is_trusted(clone)


def test_a_change_made_during_the_question_is_not_accepted(clone):
    with open_terminal(clone, "config", "trust") as terminal:
        terminal.sees("[y/N]")
        clone.write("guard.sh", "something else")
        terminal.type("y\n")

        assert terminal.exit_status() == 0
    assert not is_trusted(clone)
