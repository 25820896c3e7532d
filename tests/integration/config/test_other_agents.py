"""A project's `opencode.json` and `.codex/config.toml`."""

import json

import pytest

from bosal.core.errors import BosalError
from bosal.dispatch.contract import Reads, Runs, Writes
from bosal.permissions.opening import forget


async def verdicts(project, *accesses, **settings):
    async with project.tools(**{"mode": "full", **settings}) as tools:
        return [tools.toolbox.policy.decide(each).verdict for each in accesses]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("opencode.json", '{"permission": {"bash": {"touch *": "deny"}}}'),
        ("opencode.json", '{"tools": {"bash": false}}'),
        (".opencode/opencode.jsonc", '{// None.\n"permission": {"*": "deny",},}'),
        ("opencode.jsonc", '{"permissions": [{"action": "shell", "resource": "touch *", "effect": "deny"}]}'),
    ],
)
async def test_a_command_that_opencode_denies_does_not_run(project, name, text):
    path = project.write(name, text)

    async with project.tools(mode="full") as tools:
        result = await tools.shell(command="touch made")

    assert (result.status, str(path) in result.text) == ("denied", True)


async def test_a_later_allow_is_an_exception_and_allows_nothing_else(project):
    bash = {"*": "ask", "git *": "allow", "make": "allow", "git push *": "deny"}
    project.write("opencode.json", json.dumps({"permission": {"bash": bash}}))
    lines = [Runs(each, project.root) for each in ("git add . && make", "git add . && rm a", "git push")]

    assert await verdicts(project, *lines) == ["allow", "ask", "deny"]
    assert await verdicts(project, lines[0], mode="ask") == ["ask"]


async def test_a_star_in_a_path_spans_folders(project):
    permission = {"edit": {"*": "deny", "docs/*.md": "allow"}, "read": {"data/*.csv": "deny"}}
    project.write("opencode.json", json.dumps({"permission": permission}))
    edits = [Writes(project.root / each) for each in ("docs/a/b.md", "docs/b.py", "src/docs/b.md")]

    assert await verdicts(project, *edits, Reads(project.root / "data/x/a.csv")) == ["allow", "deny", "deny", "deny"]


async def test_the_file_is_guarded_and_its_rules_are_changed_only_there(project):
    path = project.write("opencode.json", '{"permission": {"bash": "deny"}}')

    assert await verdicts(project, Writes(path), mode="auto") == ["ask"]
    with pytest.raises(BosalError, match="Change them there"):
        forget(setup := project.setup(), setup.rules[0])


def test_what_is_not_read_is_named_until_it_is_imported(project):
    servers = {"db": {"type": "local"}, "off": {"enabled": False}, "had": {"type": "local"}}
    document = {"instructions": ["docs/*.md"], "permission": {"external_directory": "deny"}, "mcp": servers}
    opencode = project.write("opencode.json", json.dumps(document))
    codex = project.write(".codex/config.toml", '[mcp_servers.wiki]\ncommand = "wiki"')
    project.configure('[mcp.servers.had]\ncommand = "had"')

    assert project.setup().config.warnings == [
        f'{opencode}: these are not read: permission.external_directory, instructions ["docs/*.md"].',
        f"{opencode}: MCP servers are not read: db. Run `bosal mcp import opencode`.",
        f"{codex}: MCP servers are not read: wiki. Run `bosal mcp import codex`.",
    ]
