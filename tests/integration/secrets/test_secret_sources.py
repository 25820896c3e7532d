import json

import pytest

from bosal.core.entries import ToolResult
from bosal.testing.script import Say, call
from bosal.workspace import secret_files
from tests.support.secrets import KEY_LINES, PLAIN, armoured, leaks, placeholders, untagged
from tests.support.user import NO, User

WORD = "marmalade"
"""Short and ordinary, so it is masked only beside its name."""
ODD = "Tr0ub4dor"
FILES = {
    ".env": "DB_PASSWORD={}\n",
    ".env-prod": "# DB_PASSWORD={}\nA=1\n",
    ".ENV.Local": "\ufeffA=1\r\n\r\nDB_PASSWORD = '{}' # old\r\n",
    ".envrc": 'use flake\nexport DB_PASSWORD="{}"\n',
    ".env.defaults": "DB_PASSWORD={}\n",
    "a/b/c/d/.hidden/vendor/prod.env": "DB_PASSWORD: {}\n",
    ".npmrc": "save-exact=true\n//localhost:4873/:_authToken={}\n",
    ".yarnrc": '"//registry.test/:_authToken" "{}"\n',
    ".yarnrc.yml": "npmScopes:\n  acme:\n    npmAuthToken: {} # ours\n",
    ".venv/pip.conf": "[global]\nindex-url = https://me:{}@index.test/simple\n",
    ".pypirc": "[pypi]\nusername = __token__\npassword = {}\n",
    ".netrc": "machine a.test login me password {}\n",
    ".pgpass": "db:5432:*:me:{}\n",
    ".git-credentials": "https://me:{}@git.test\n",
    ".docker/config.json": '{{"auths":{{"r.test":{{"identitytoken":"{}"}}}}}}',
    ".aws/credentials": "[default]\naws_session_token = {}\n",
    "kubeconfig": "users:\n- user:\n    token: {}\n",
    "infra/prod.auto.tfvars": 'db_password   = "{}"\n',
    "terraform.tfstate": '{{\n  "attributes": {{\n    "master_password": "{}",\n    "port": 1\n  }}\n}}\n',
    ".m2/settings.xml": "<server><password>{}</password></server>\n",
    "NuGet.Config": '<add key="ClearTextPassword" value="{}" />\n',
}


async def printed(project, command, **settings):
    async with project.tools(mode="full", **settings) as tools:
        await tools.shell(command=command)
    return tools.events.of(ToolResult)[-1].text


@pytest.mark.parametrize("name", FILES)
async def test_one_rule_asks_about_a_file_skips_it_in_a_search_and_masks_what_a_command_prints(project, name):
    project.write(".venv/pyvenv.cfg", "")
    project.write(name, FILES[name].format(WORD))

    async with project.tools(approver=(user := User(NO))) as tools:
        read, found = await tools.read(path=name), await tools.grep(pattern=WORD)
    swept = await printed(project, "grep -rh marmal .")

    assert (read.status, len(user.questions), found.text[:10]) == ("denied", 1, "No matches")
    assert (WORD in swept, len(placeholders(swept))) == (False, 1)


@pytest.mark.parametrize("name", FILES)
async def test_a_value_that_is_no_ordinary_word_is_masked_away_from_its_file_and_name(project, name):
    project.write(name, FILES[name].format(ODD))
    project.write("log.txt", f"mysql -p{ODD} failed")

    assert untagged(await printed(project, "cat log.txt")) == "mysql -p[secret] failed"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".npmrc", "save-exact=true\nalways-auth=true\n//registry.test/:_authToken=${NPM_TOKEN}\n"),
        (".envrc", "# shellcheck shell=bash\nuse flake\n\ndotenv_if_exists .env.local\n"),
        ("pip.conf", "[global]\nindex-url = https://index.test/simple\n"),
        ("prod.tfvars", 'hash_key = "customer_identifier"\ntoken_ttl = "3600"\n# password: ask the team\n'),
        ("chart/secret.yaml", "data:\n  password: {{ .Values.password }}\n  secretName: database-login\n"),
        ("locales/fr/auth.json", '{"password": "Mot de passe oublié"}'),
        ("ca-bundle.pem", f"-----BEGIN CERTIFICATE-----\n{KEY_LINES[0]}\n-----END CERTIFICATE-----\n"),
    ],
)
async def test_a_file_of_such_a_name_that_holds_no_secret_is_an_ordinary_file(project, name, content):
    project.write(name, content)

    async with project.tools() as tools:
        await tools.read(path=name)

    (result,) = tools.events.of(ToolResult)
    assert (result.status, placeholders(result.text)) == ("ok", [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tls/server.key", armoured(KEY_LINES, "\r\n")),
        ("fullchain.pem", armoured(KEY_LINES)),
        ("config/master.key", KEY_LINES[1]),
        ("deploy.ppk", f"PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 1\n{KEY_LINES[1]}\n"),
        ("service-account.json", json.dumps({"private_key": armoured(KEY_LINES)})),
    ],
)
async def test_a_line_of_a_key_file_is_masked_without_its_header(project, name, content):
    project.write(name, content)

    text = await printed(project, f"grep -rhoE '{KEY_LINES[1][:6]}[[:alnum:]]+' .")

    assert untagged(text) == "[secret]"


async def test_a_short_password_in_the_environment_is_masked_but_settings_and_words_stay(project):
    project.environ |= {"PGPASSWORD": "postgres", "USE_AUTH": "true", "MAX_TOKEN": "3000", "A_SECRET": "a$b!1c"}

    text = await printed(
        project, "env | grep -E 'PGP|USE_A|MAX_T' | sort; declare -p PGPASSWORD A_SECRET; echo postgres is up"
    )

    assert untagged(text).splitlines() == [
        "MAX_TOKEN=3000",
        "PGPASSWORD=[secret]",
        "USE_AUTH=true",
        'declare -x PGPASSWORD="[secret]"',
        'declare -x A_SECRET="[secret]"',
        "postgres is up",
    ]


@pytest.mark.parametrize("place", ["../.env", "../other/deep/.env", "../../added/deep/.env"])
async def test_files_around_the_start_folder_and_in_added_folders_are_known(project, place):
    project.write(".git/HEAD", "ref: refs/heads/main\n")
    project.root = project.write("api/log.txt", PLAIN).parent
    project.write("../../added/other", "")
    project.write(place, f"APP_KEY={PLAIN}\n")

    assert untagged(await printed(project, "cat log.txt", add_dirs=["../../added"])) == "[secret]"


async def test_files_that_appear_or_change_between_calls_are_known(project):
    project.write("a/b/.env", "DB_PASSWORD=first\n")

    async with project.tools(mode="full") as tools:
        await tools.shell(command="true")
        project.write("a/b/.env", "DB_PASSWORD=other\n")
        project.write("a/new/deep/.npmrc", f"_authToken={WORD}\n")
        await tools.shell(command="grep -rh = . | sort -f")

    assert sorted(untagged(tools.events.of(ToolResult)[-1].text).split()) == [
        "DB_PASSWORD=[secret]",
        "_authToken=[secret]",
    ]


@pytest.mark.parametrize("command", ["grep -rn KEY .", "cat a/b/.env"])
async def test_a_file_past_the_limits_of_the_search_is_known_once_it_is_named(project, monkeypatch, command):
    monkeypatch.setattr(secret_files, "MOST_FOLDERS", 1)
    project.write("a/b/.env", f"APP_KEY={PLAIN}\n")

    text = await printed(project, command)

    assert (leaks(PLAIN, text), untagged(text).endswith("APP_KEY=[secret]")) == ([], True)


async def test_an_edit_keeps_a_short_value(project):
    project.write(".env", f"DB_PASSWORD={WORD}\nPORT=3000\n")

    async with project.tools(mode="full") as tools:
        (hidden,) = placeholders((await tools.read(path=".env")).text)
        await tools.write(path=".env", content=f"PORT=3001\nDB_PASSWORD='{hidden}'\n")

    assert project.read(".env").decode() == f"PORT=3001\nDB_PASSWORD='{WORD}'\n"


async def test_the_model_can_write_a_stock_password_that_happens_to_be_a_known_one(project, fake):
    line = "POSTGRES_PASSWORD: postgres\n"
    project.write(".env", "POSTGRES_PASSWORD=postgres\n")
    project.write("old.yml", f"{line}end\n")
    changes = [
        call("write", path="new.yml", content=line),
        call("edit", path="old.yml", old_string="end\n", new_string=line),
    ]
    fake.play(Say(calls=changes), Say("Done."))

    async with project.session() as (session, _):
        await session.prompt("Go")

    assert (project.read("new.yml").decode(), project.read("old.yml").decode()) == (line, line * 2)
