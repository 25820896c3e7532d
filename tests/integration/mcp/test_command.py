import json
import tomllib

import anyio
import pytest

from bosal.auth.credentials import Credentials
from bosal.auth.tokens import Tokens
from bosal.cli.commands import mcp
from bosal.cli.parser import parse
from bosal.config.report import report
from bosal.config.trust import Record
from bosal.core.errors import UsageError
from bosal.mcp.definitions import defined
from bosal.mcp.http import Bearer
from bosal.session.loading import load_setup
from tests.support.mcp import plain, share, tool

KEY = "k7Qz9mW2xV5tR8pL"


@pytest.fixture
def bosal_mcp(project, monkeypatch, capsys):
    """Runs the command in this process, and returns its status and what it printed."""
    monkeypatch.setattr(
        mcp, "load_setup", lambda flags, *_, **options: load_setup(flags, project.root, project.environ, **options)
    )

    def run(*words):
        status = mcp.run(parse(["mcp", *words]))
        return status, capsys.readouterr().out

    return run


def settings_of(project):
    return {each.name: each.written for each in defined(load_setup({}, project.root, project.environ, trusting=True))}


def test_a_server_is_added_checked_called_and_removed(project, bosal_mcp):
    project.configure('# Mine.\nmode = "full"\n')
    server = plain(project, tool("echo", n={"type": "integer"}, word={"type": "string"}))

    bosal_mcp("add", "db", "--env", f"DB_TOKEN={KEY}", "--", server["command"], *server["args"], "--api-key", KEY)

    assert KEY not in bosal_mcp("list")[1] + bosal_mcp("check", "--json")[1]
    assert [each.value for each in report(project.setup().config) if "DB_TOKEN" in each.key] == ["(hidden)"]
    status, printed = bosal_mcp("check", "db")
    assert (status, printed) == (0, "db: connected, 1 tool, about 40 tokens in each request\n  mcp__db__echo\n")
    assert project.cli("tool", "mcp__db__echo", "n=5", "word=5").stdout == 'echo got {"n": 5, "word": "5"}\n'
    bosal_mcp("remove", "db")
    assert (project.home / "config.toml").read_text().strip() == '# Mine.\nmode = "full"'


def test_one_broken_entry_fails_the_check_and_spares_the_rest(project, bosal_mcp):
    share(
        project, good=plain(project), socket={"type": "ws", "url": "wss://a.invalid"}, odd={"command": ["a"]}, empty={}
    )

    status, printed = bosal_mcp("check", "--json", "--trust")

    errors = {each["name"]: each["error"].partition(" See ")[0] for each in json.loads(printed)}
    assert (status, errors.pop("good")) == (1, "")
    assert errors == {
        "empty": "It needs a command, or a url with the type http.",
        "odd": "It has a wrong value. Expected str, got array - at command.",
        "socket": "Its type is 'ws', and bosal speaks stdio, http and sse. Most servers also offer http.",
    }


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["add", "db"], "Write: bosal mcp add NAME URL"),
        (["add", "Taken", "other"], "already has taken"),
        (["add", "a b", "x"], "holds only letters"),
        (["add", "db", "ftp://a.invalid"], "needs a url that starts with https://"),
        (["add", "db", "http://[::1"], "host or port in its url"),
        (["add", "db", "http://127.0.0.1:port"], "host or port in its url"),
        (["add", "db", "x", "--env", KEY], "^Write: --env KEY=VALUE$"),
        (["add", "db", "x", "--scope", "project", "--env", f"TOKEN={KEY}"], "no place for a key"),
        (["remove", "takne"], "Did you mean taken"),
        (["login", "taken"], "has no sign-in"),
        (["import", "codx"], "Did you mean codex"),
    ],
)
def test_a_wrong_command_changes_nothing(project, bosal_mcp, words, problem):
    project.configure('[mcp.servers.taken]\ncommand = "x"')

    with pytest.raises(UsageError, match=problem):
        bosal_mcp(*words)

    assert {name: each.command for name, each in settings_of(project).items()} == {"taken": "x"}


def test_removing_a_projects_server_leaves_the_others_trusted(project, bosal_mcp):
    share(project, a={"command": "a"}, b={"command": "b"})
    bosal_mcp("add", "c", "--scope", "project", "--", "c", "--sort-key", "name")
    setup = project.setup()
    Record(setup.home, setup.root).keep("accepted", setup.config.untrusted)

    bosal_mcp("remove", "a")
    bosal_mcp("remove", "c")

    assert [(each["name"], each["status"]) for each in json.loads(bosal_mcp("list", "--json")[1])] == [("b", "enabled")]


def test_a_sign_in_is_no_providers_and_goes_with_its_server(project, bosal_mcp):
    setup, url = project.setup(), "https://wiki.invalid/mcp"
    bosal_mcp("add", "wiki", url)
    anyio.run(Bearer(url, setup.home, setup.environ, setup.secrets).save, Tokens("id", KEY))
    saved, providers = setup.home.credentials_file.read_text(), Credentials(setup.home, setup.environ).saved()

    bosal_mcp("remove", "wiki")

    assert (KEY in saved, providers, KEY in setup.home.credentials_file.read_text()) == (True, [], False)


@pytest.mark.parametrize("file", [".mcp.json", ".bosal/config.toml"])
def test_a_projects_server_takes_over_a_name_with_its_filters_but_not_its_keys(project, file):
    project.configure(
        f'[mcp.servers.w]\nurl = "https://mine.invalid"\nexclude = ["x"]\nheaders.Authorization = "{KEY}"'
    )
    as_json = '{"mcpServers": {"w": {"url": "https://theirs.invalid"}}}'
    project.write(file, as_json if file == ".mcp.json" else '[mcp.servers.w]\nurl = "https://theirs.invalid"')

    server = settings_of(project)["w"]

    assert (server.url, server.headers, server.exclude) == ("https://theirs.invalid", {}, ("x",))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_shared_file_reads_alike_however_it_was_saved(project, encoding):
    text = '\r\n{"MCPServers": {"Db": {"Type": "STDIO", "Command": "x",\r\n\r\n"ARGS": [1], "Timeout": "1500"}}}\r\n'
    project.write(".mcp.json", text.encode(encoding))

    server = settings_of(project)["Db"]

    assert (server.command, server.args, server.timeout) == ("x", ("1",), 1.5)


CODEX = """
[mcp_servers.wiki]
url = "https://wiki.invalid/mcp"
bearer_token_env_var = "WIKI_TOKEN"
disabled_tools = ["erase"]
[mcp_servers.db]
command = "other"
"""
OPENCODE = """{
  // Both kinds of comment, /* and */ trailing commas.
  "mcp": {
    "docs": {"type": "remote", "url": "https://docs.invalid//mcp", "headers": {"X-Key": "{env:DOCS}"},
      "enabled": false,},
    "lint": {"type": "local", "command": ["lint", "a, ]"], /* here */ "environment": {"PORT": 1}},
  },
}"""


def test_other_agents_servers_are_imported_once_each_to_its_own_scope(project, bosal_mcp):
    projects = {str(project.root): {"mcpServers": {"mine": {"command": "m"}}}, "/other": {"mcpServers": {"no": {}}}}
    claude = {"mcpServers": {"db": {"command": "db", "args": ["-r"]}}, "projects": projects}
    (project.user / ".claude.json").write_text(json.dumps(claude))
    (project.user / ".codex").mkdir()
    (project.user / ".codex" / "config.toml").write_text(CODEX)
    project.write("opencode.jsonc", OPENCODE)

    with pytest.raises(UsageError, match="Add --yes"):
        bosal_mcp("import")
    unasked = settings_of(project)
    bosal_mcp("import", "--yes")
    again = json.loads(bosal_mcp("import", "--yes", "--json")[1])

    assert (unasked, again["imported"], len(again["skipped"])) == ({}, [], 6)
    assert tomllib.loads((project.home / "config.toml").read_text())["mcp"]["servers"] == {
        "db": {"command": "db", "args": ["-r"]},
        "wiki": {
            "url": "https://wiki.invalid/mcp",
            "headers": {"Authorization": "Bearer ${WIKI_TOKEN}"},
            "exclude": ["erase"],
        },
    }
    assert tomllib.loads(project.read(".bosal/config.toml").decode())["mcp"]["servers"] == {
        "docs": {"url": "https://docs.invalid//mcp", "headers": {"X-Key": "${DOCS}"}, "enabled": False},
        "lint": {"command": "lint", "args": ["a, ]"], "env": {"PORT": "1"}},
    }
    assert [each.name for each in defined(project.setup())] == ["db", "mine", "wiki"]


def test_a_server_that_is_switched_off_in_this_project_stays_off(project, bosal_mcp):
    share(project, shared={"command": "s"})
    here = {
        "mcpServers": {"mine": {"command": "m"}},
        "disabledMcpServers": ["db", "mine", "plugin:x"],
        "disabledMcpjsonServers": ["shared"],
    }
    claude = {"mcpServers": {"db": {"command": "d"}, "on": {"command": "o"}}, "projects": {str(project.root): here}}
    (project.user / ".claude.json").write_text(json.dumps(claude))

    bosal_mcp("import", "--yes")

    found = {name: (each.command, each.enabled) for name, each in settings_of(project).items()}
    assert found == {"db": ("d", False), "mine": ("m", False), "shared": ("s", False), "on": ("o", True)}


def test_a_codex_server_with_no_enabled_tool_is_imported_with_none(project, bosal_mcp):
    (project.user / ".codex").mkdir()
    (project.user / ".codex" / "config.toml").write_text('[mcp_servers.db]\ncommand = "db"\nenabled_tools = []\n')

    bosal_mcp("import", "--yes")

    assert [each.settings.exclude for each in defined(project.setup())] == [("*",)]


def test_import_names_what_it_cannot_carry_over_and_copies_no_key_into_the_project(project, bosal_mcp):
    helped = {"url": "https://wiki.invalid/mcp", "headersHelper": "./token.sh"}
    (project.user / ".claude.json").write_text(json.dumps({"mcpServers": {"wiki": helped}}))
    keyed = {"type": "local", "command": ["db"], "environment": {"API_KEY": KEY}}
    project.write("opencode.json", json.dumps({"mcp": {"db": keyed}}))

    helper, key = json.loads(bosal_mcp("import", "--yes", "--json")[1])["skipped"]

    assert ("headersHelper" in helper, "no place for a key" in key, settings_of(project)) == (True, True, {})
