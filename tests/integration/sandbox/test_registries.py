"""Reading the user's settings for package tools. Nothing here connects."""

from base64 import b64encode

import pytest

from bosal.config.rules import Rule
from bosal.shell.network.registries import Registries, authorization_for
from bosal.shell.network.token_free import text_without_tokens, variables_without_tokens
from bosal.shell.network.tool_settings import tables, user_files
from bosal.workspace.paths import Workspace

PAIR = b64encode(b"me:hunter2-x").decode()
BASIC, BEARER = f"Basic {PAIR}", "Bearer hunter2-x"
URL, WITH_LOGIN = "https://r.test/a/", "https://me:hunter2-x@r.test/a/"
# Each is files at home, or variables, and the header that they make.
SETTINGS = [
    ({".pip/pip.conf": f"[install]\nextra-index-url =\n  https://one.test\n  {WITH_LOGIN}"}, BASIC),
    ({"PIP_INDEX_URL": URL, ".netrc": "machine r.test login me password hunter2-x"}, BASIC),
    ({"PIP_EXTRA_INDEX_URL": "https://one.test https://me:hunter2%2Dx@R.test/a"}, BASIC),
    ({"UV_INDEX": f"my-own={URL}", "UV_INDEX_MY_OWN_USERNAME": "me", "UV_INDEX_MY_OWN_PASSWORD": "hunter2-x"}, BASIC),
    ({".config/uv/uv.toml": f'[pip]\nindex-url = "{WITH_LOGIN}"'}, BASIC),
    ({".npmrc": f"@a:registry = {URL} ; a\n\n//r.test/a/:_authToken = hunter2-x\n//r.test/:_authToken=no"}, BEARER),
    ({".npmrc": f'//r.test/a/:username=me\n//r.test/a/:_password="{b64encode(b"hunter2-x").decode()}"'}, BASIC),
    ({"npm_config_registry": URL, "npm_config_//r.test/a/:_auth": PAIR}, BASIC),
    ({".yarnrc": f'registry "{URL}"'}, ""),
    ({".yarnrc.yml": f"npmRegistryServer: {URL}\nnpmAuthToken: hunter2-x"}, BEARER),
    ({".yarnrc.yml": f"npmScopes:\n  org:\n    npmRegistryServer: {URL}\n    npmAuthIdent: me:hunter2-x"}, BASIC),
    ({".bunfig.toml": f'[install]\nregistry = {{ url = "{URL}", token = "hunter2-x" }}'}, BEARER),
    ({".cargo/config.toml": f'[registries.my-own]\nindex = "sparse+{URL}"', ".cargo/credentials.toml": '[registries.my-own]\ntoken = "hunter2-x"'}, "hunter2-x"),  # noqa: E501
    ({"CARGO_REGISTRIES_MY_OWN_INDEX": f"sparse+{URL}", "CARGO_REGISTRIES_MY_OWN_TOKEN": "hunter2-x"}, "hunter2-x"),
    ({".config/go/env": f"GOPROXY=https://one.test|{WITH_LOGIN},direct"}, BASIC),
]  # fmt: skip


def read(project, settings, saved=str):
    environ = project.environ | {name: value for name, value in settings.items() if name[0] != "."}
    for name in settings.keys() - environ.keys():
        project.write(project.user / name, settings[name] if name == ".netrc" else saved(settings[name]))
    files = user_files(environ, workspace := Workspace(project.root))
    return Registries(tables(files, environ), environ, workspace), files, environ


def as_on_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"


@pytest.mark.parametrize(("settings", "header"), SETTINGS, ids=lambda each: str([*each][:1]))
def test_each_tools_settings_name_a_registry_and_commands_get_them_without_the_credential(project, settings, header):
    registries, files, environ = read(project, settings, as_on_windows)

    shown = environ | variables_without_tokens(environ, registries.secrets)
    copies = [text_without_tokens(each.text) for each in files]

    assert (found := registries.at("r.test", 443))
    assert authorization_for(found, "/a/tiny") == header
    assert not any(part in str([shown, copies]) for part in ("hunter2", PAIR, "aHVudGVy"))


@pytest.mark.parametrize(
    "settings",
    [
        {".npmrc": f"# registry={URL}\nproxy={URL}\ninit-author-url={URL}\nregistry=https://[broken"},
        {".config/uv/uv.toml": f'publish-url = "{URL}"', "GOOGLE_URL": URL},
        {".config/uv/uv.toml": f'index-url = "{URL}', ".pip/pip.conf": f"index-url = {URL}"},
        {".npmrc": f"registry={URL}", "HOME": "../project"},
    ],
    ids=["other keys", "other tools", "broken files", "relative home"],
)
def test_nothing_else_names_one(project, settings):
    assert read(project, settings)[0].at("r.test", 443) == []


def test_settings_that_lead_into_the_project_name_none(project):
    (project.user / ".npmrc").symlink_to(project.write("dotfiles/npmrc", f"registry={URL}"))

    assert read(project, {})[0].at("r.test", 443) == []


@pytest.mark.parametrize(
    ("pattern", "covered", "other"),
    [
        ("Example.com.", "example.com:8443", "example.com.evil.test:443"),
        ("*.example.com:443", "a.example.com:443", "a.example.com:80"),
        ("https://bücher.test/simple", "xn--bcher-kva.test:443", "bucher.test:443"),
        ("domain:example.com", "example.com:443", "a.example.com:443"),
        ("127.0.0.1:5432", "localhost:5432", "localhost:54321"),
        ("[fd00::1]:80", "[fd00::1]:80", "[fd00::2]:80"),
    ],
)
def test_a_rule_names_a_host_and_perhaps_a_port(pattern, covered, other):
    rule = Rule.parse(f"Network({pattern})")

    assert (rule.covers_use("Network", covered), rule.covers_use("Network", other)) == (True, False)
