import json

import pytest

from bosal.config.trust import Record
from bosal.core.errors import UsageError
from bosal.permissions.opening import forget, workspace_for
from bosal.workspace.guards import runs_later
from tests.support.hooks import hook

SETTINGS = ".claude/settings.json"


@pytest.fixture
def top(project):
    project.write(".git/HEAD", "ref: refs/heads/main\n")
    project.write("api/main.py", "")
    return project.root


def trust(project):
    Record(project.setup().home, project.root).keep("accepted", project.setup().config.untrusted)


def guard(project, command, matcher="Bash", **fields):
    project.write(SETTINGS, json.dumps({"hooks": {"PreToolUse": [hook(command, matcher, **fields)]}}))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (SETTINGS, '{"permissions": {"deny": ["Bash(touch *)"]}}'),
        (".claude/settings.local.json", '{"permissions": {"ask": ["Bash(touch *)"]}}'),
        ("api/.bosal/config.toml", 'deny = ["Bash(touch *)"]'),
        ("opencode.json", '{"permission": {"bash": {"touch *": "deny"}}}'),
    ],
)
async def test_a_rule_of_any_folder_above_holds(project, top, name, text):
    project.write(name, text)
    project.root = project.write("api/v1/main.py", "").parent

    async with project.tools(mode="full") as tools:
        result = await tools.shell(command="touch made")

    assert (result.status, project.setup().config.warnings) == ("denied", [])


async def test_a_path_rule_starts_at_the_folder_whose_settings_hold_it(project, top):
    project.write(".bosal/config.toml", 'deny = ["Read(api/private/**)", "Read(/notes.txt)"]')
    for name in ("api/private/a", "notes.txt", "api/notes.txt"):
        project.write(name, "text")
    project.root = top / "api"

    async with project.tools() as tools:
        results = [await tools.read(path=path) for path in ("private/a", "../notes.txt", "notes.txt")]

    assert [each.status for each in results] == ["denied", "denied", "ok"]


async def test_a_hook_that_was_trusted_at_the_root_runs_from_there(project, top):
    project.write("api/guard.sh", 'echo "$(pwd) and $CLAUDE_PROJECT_DIR." >&2; exit 2')
    guard(project, "sh api/guard.sh", "Write", **{"if": "Edit(api/frozen/**)"})
    trust(project)
    project.root = top / "api"
    project.write(".bosal/config.toml", 'allow = ["Bash"]')

    async with project.tools() as tools:
        frozen, free = [await tools.write(path=path, content="") for path in ("frozen/a", "a")]

    assert (frozen.text, free.status) == (f"Denied by the user's hook: {top} and {top}.", "ok")
    assert runs_later(workspace_for(project.setup()), top / "api/guard.sh")
    assert [each.value for each in project.setup().config.untrusted] == ["Bash"]


async def test_one_command_in_two_folders_runs_in_each(project, top):
    guard(project, "touch ran", "Read")
    project.root = top / "api"
    guard(project, "touch ran", "Read")
    trust(project)

    async with project.tools() as tools:
        await tools.read(path="main.py")

    assert sorted(top.rglob("ran")) == [top / "api/ran", top / "ran"]


def test_trust_that_is_given_below_holds_at_the_root_until_a_script_changes(project, top):
    script = project.write("guard.sh", "exit 2")
    guard(project, "sh guard.sh")
    project.write(".claude/commands/ship.md", "!`make`")
    project.root = top / "api"
    assert "hooks in ../.claude/settings.json" in project.setup().config.warnings[0]
    trust(project)
    project.root = top
    assert project.setup().config.untrusted == []

    script.write_text("exit 0")
    project.root = top / "api"

    assert project.setup().config.hooks == {}


def test_the_nearest_value_wins_but_a_mode_only_gets_stricter(project, top):
    project.write(".bosal/config.toml", 'mode = "plan"\neffort = "low"\nmodel = "openai/a"')
    project.write("api/.bosal/config.toml", 'mode = "auto"\neffort = "high"')
    project.root = top / "api"

    settings = project.setup().settings

    assert (settings.mode, settings.effort, settings.model) == ("plan", "high", "openai/a")
    assert project.setup(mode="auto").settings.mode == "auto"


def test_folders_keep_their_meaning_and_programs_that_need_their_own_folder_are_named(project, top):
    own = project.write(".bosal/config.toml", 'add_dirs = ["api"]\n[mcp.servers.db]\ncommand = "./db"')
    shared = project.write(".mcp.json", '{"mcpServers": {"wiki": {"command": "./wiki"}}}')
    trust(project)
    project.root = top / "api"

    setup = project.setup()

    assert (setup.settings.add_dirs, setup.settings.mcp.servers, setup.config.servers) == ((str(top / "api"),), {}, {})
    assert setup.config.warnings == [
        f"{shared}: only a run that starts in {top} uses the server wiki.",
        f"{own}: only a run that starts in {top} uses the server db.",
    ]


def test_removing_a_rule_of_the_root_keeps_the_rest_trusted(project, top):
    project.write(".bosal/config.toml", 'allow = ["Bash(a)", "Bash(b)"]')
    trust(project)
    project.root = top / "api"

    forget(setup := project.setup(), setup.rules[0])

    assert [rule.text for rule in project.setup().rules] == ["Bash(b)"]


def test_a_broken_file_above_stops_start_up(project, top):
    path = project.write(".bosal/config.toml", "not toml")
    project.root = top / "api"

    with pytest.raises(UsageError, match=str(path)):
        project.setup()


def test_a_folder_outside_the_repository_is_another_project(project, top):
    project.write("api/.git/HEAD", "ref: refs/heads/main\n")
    project.write(".bosal/config.toml", 'deny = ["Bash"]')
    project.root = top / "api"

    assert project.setup().rules == []


def test_a_scenario_meets_the_guards_above_it(project, top):
    project.write(".bosal/config.toml", 'deny = ["Read(api/main.py)"]')
    project.write("guard.sh", "touch ran; exit 2")
    guard(project, "sh guard.sh", "Write")
    trust(project)
    project.root = top / "api"
    replies = [{"read": {"path": "main.py"}}, {"write": {"path": "a", "content": ""}}, "Done."]
    expect = [{"denied": {"tool": "read", "rule": "Read(api/main.py)"}}, {"denied": {"tool": "write", "by": "hook"}}]
    project.write(".bosal/tests/a.yaml", json.dumps({"prompt": "Go", "replies": replies, "expect": expect}))

    result = project.cli("test")

    assert result.returncode == 0, result.stdout + result.stderr
    assert not (top / "ran").exists()
