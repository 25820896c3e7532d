import json
import os
import signal
import subprocess

import httpx
import pytest

from bosal.testing.fake import FakeProvider
from bosal.testing.script import Say
from bosal.testing.server import serve
from tests.support.credentials import (
    HANGING,
    LOCKED,
    WORKING,
    SignInServer,
    credentials_in,
    save_tokens,
    saved_tokens,
    use_keyring,
)
from tests.support.headless import read_until, running, terminal
from tests.support.project import PATIENCE

KEY = "sk-planted-0123456789abcdef"


@pytest.fixture
def keyed(project):
    with serve(FakeProvider(Say("Let in."), key=KEY).answer) as url:
        project.use(url)
        yield


@pytest.fixture
def server(project):
    with SignInServer().running() as started:
        project.configure(f'[providers.chatgpt]\nsign_in_url = "{started.url}"')
        yield started


def link_from(stream):
    read_until(stream, "sign in:")
    return read_until(stream, "A browser").split()[0]


def test_a_piped_key_is_saved_in_the_keyring_and_used_by_the_next_run(project, keyed):
    use_keyring(project, WORKING)

    login = project.cli("auth", "login", "Custom", stdin=f'"{KEY}"\n')

    assert (login.returncode, login.stdout, login.stderr) == (
        0,
        "Saved the key for custom in the system keyring.\n",
        "",
    )
    assert project.cli("run", "hello").stdout == "Let in.\n"


def test_with_a_key_in_the_environment_the_keyring_is_never_imported(project, keyed):
    credentials_in(project.home, WORKING).save("custom", "another")
    use_keyring(project, HANGING)
    project.environ |= {"BOSAL_API_KEY": KEY, "PYTHONPROFILEIMPORTTIME": "1"}

    run = project.cli("run", "hello")

    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert run.stdout == "Let in.\n"
    assert imported & {"httpx", "keyring", "filelock"} == {"httpx"}


def test_on_a_terminal_the_provider_is_chosen_from_a_list_and_the_key_is_not_shown(project):
    with terminal() as (user, options), running(project, "auth", "login", **options) as process:
        menu = read_until(user, "(number or name): ")
        number = next(line.split()[0] for line in menu.splitlines() if " groq " in line)
        os.write(user, f"{number}\n".encode())
        read_until(user, "Key for groq (hidden): ")

        os.write(user, f"{KEY}\n".encode())
        echoed = read_until(user, "\n")
        said, _ = process.communicate(timeout=PATIENCE)

    path = project.home / "credentials.json"
    assert echoed == "\r\n"
    assert said == f"Saved the key for groq in {path} (owner-only), because there is no system keyring.\n"
    assert credentials_in(project.home).vault.get("groq").secret == KEY


@pytest.mark.parametrize(
    ("arguments", "stdin", "problem"),
    [
        (["login", "openai", KEY], "", "Give only the provider's name."),
        (["login", KEY], "", "There is no provider of that name."),
        (["login", "opneai"], KEY, "There is no provider 'opneai'. Did you mean openai?"),
        (["login"], KEY, "Name the provider"),
        (["login", "openai"], f"{KEY}\n{KEY}\n", "The key holds a line break"),
    ],
)
def test_a_mistaken_login_saves_nothing_and_never_repeats_the_key(project, arguments, stdin, problem):
    login = project.cli("auth", *arguments, stdin=stdin)

    assert (login.returncode, login.stdout, login.stderr.count("\n")) == (2, "", 1)
    assert login.stderr.startswith(f"bosal: {problem}")
    assert KEY not in login.stderr
    assert credentials_in(project.home).saved() == []


def test_status_names_each_source_and_problem_but_no_secret(project):
    credentials_in(project.home, WORKING).save("groq", KEY)
    for provider in ("openai", "retired"):
        credentials_in(project.home).save(provider, KEY)
    project.configure(f'[providers.mistral]\napi_key = "{KEY}"')
    project.environ["OPENAI_API_KEY"] = KEY
    use_keyring(project, LOCKED)

    text, as_json = project.cli("auth", "status"), project.cli("auth", "status", "--json")

    rows = dict(line.split(maxsplit=1) for line in text.stdout.splitlines())
    states = {state.pop("provider"): state for state in json.loads(as_json.stdout)}
    assert rows == {
        "openai": "key in OPENAI_API_KEY",
        "mistral": "key in providers.mistral.api_key",
        "groq": states["groq"]["problem"],
        "retired": f"key in {project.home}/credentials.json",
    }
    assert "the system keyring is locked" in rows["groq"]
    assert states["openai"] == {
        "saved": True,
        "kind": "key",
        "source": "OPENAI_API_KEY",
        "account": None,
        "problem": None,
    }
    assert KEY[-8:] not in text.stdout + text.stderr + as_json.stdout + as_json.stderr


def test_logout_removes_the_saved_key_and_mentions_one_that_remains(project):
    credentials_in(project.home).save("zen", KEY)
    project.environ["OPENCODE_API_KEY"] = KEY

    logout = project.cli("auth", "logout", "zen")

    assert (logout.returncode, logout.stdout) == (0, "Removed the credentials for zen.\n")
    assert logout.stderr == "bosal: OPENCODE_API_KEY is still set, and will be used.\n"
    assert credentials_in(project.home).saved() == []


def test_signing_in_waits_for_the_browser_when_nothing_can_be_pasted(project, server):
    with running(project, "auth", "login", "chatgpt") as process:
        page = httpx.get(server.approve(link_from(process.stderr)))
        said, _ = process.communicate(timeout=PATIENCE)

    assert (page.status_code, process.returncode) == (200, 0)
    assert said.startswith("Signed in to chatgpt. Saved in ")
    status = project.cli("auth", "status").stdout
    assert status == f"chatgpt  signed in as ada@example.com, saved in {project.home}/credentials.json\n"


def test_on_a_terminal_the_browser_opens_and_an_address_can_be_pasted(project, server):
    os.mkfifo(opened := project.user / "opened")
    (browser := project.write("browser", f'#!/bin/sh\nprintf %s "$1" > {opened}')).chmod(0o755)
    project.environ["BROWSER"] = str(browser)

    with terminal() as (user, options), running(project, "auth", "login", "chatgpt", **options) as process:
        link = link_from(user)
        assert opened.read_text() == link
        os.write(user, b"\nnonsense\n")
        read_until(user, "That is not the address")
        os.write(user, f"{server.approve(link)}\n".encode())
        process.wait(PATIENCE)

    assert process.returncode == 0
    assert saved_tokens(credentials_in(project.home)).access_token == "access-1"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_sign_in_can_be_abandoned(project, server, number, status):
    with running(project, "auth", "login", "chatgpt", stdin=subprocess.PIPE) as process:
        read_until(process.stderr, "address here.\n")

        process.send_signal(number)
        process.wait(PATIENCE)

        assert (process.returncode, process.stderr.read()) == (status, "bosal: Interrupted.\n")


def test_a_run_renews_a_rejected_token_and_stores_it_in_no_session(project, server):
    save_tokens(credentials_in(project.home), "revoked-early", "refresh-0", lasting=3600)
    server.grant_changes = {"access_token": KEY}

    with serve(FakeProvider(Say("Let in."), key=KEY).answer) as url:
        project.configure(f'[providers.chatgpt]\nsign_in_url = "{server.url}"\nbase_url = "{url}"')
        run = project.cli("run", "hello", "--model", "chatgpt/fake")

    assert (run.returncode, run.stdout, len(server.forms)) == (0, "Let in.\n", 1)
    holders = [path.name for path in project.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert holders == ["credentials.json"]
