import json
import os
import stat

import pytest

from bosal.auth.credentials import Credentials
from bosal.auth.tokens import Tokens
from bosal.core.entries import Note, Reply, ToolResult
from bosal.core.events import Notice, TextDelta
from bosal.dispatch.contract import Arguments, Output, Tool
from bosal.models.available import Providers
from bosal.secrets.values import Secrets
from bosal.shell.capture import Capture
from bosal.store import prompt_history
from bosal.testing.script import Say, call
from bosal.workspace import files
from tests.support.providers import each_dialect, extends, said
from tests.support.secrets import KEY_LINES, PLAIN, TOKEN, armoured, leaks, noise, placeholders, untagged


def stored(project):
    return "".join(path.read_bytes().decode("latin-1") for path in project.home.rglob("*") if path.is_file())


def shown(tools):
    return tools.events.of(ToolResult)[-1].text


def test_reading_grepping_and_printing_secrets_shows_and_stores_none(project, served):
    key = project.environ["BOSAL_API_KEY"] = noise(30, "key")
    project.environ["DEPLOY_TOKEN"] = PLAIN
    project.write("settings.ini", f"token={TOKEN}\nkey={key}\n")
    looks = [call("read", path="settings.ini"), call("grep", pattern="="), call("shell", command="env; seq 9000; env")]
    served.play(Say(calls=looks), Say(f"It is {TOKEN}."))

    run = project.cli("run", f"Is it {PLAIN}?", "--mode", "full", "--output-format", "stream-json")

    everything = run.stdout + run.stderr + json.dumps(served.requests) + stored(project)
    assert [leaks(secret, everything) for secret in (key, PLAIN, TOKEN)] == [[], [], []]
    assert untagged(json.loads(run.stdout.splitlines()[-1])["result"]) == "It is [secret]."
    (spill,) = project.home.rglob("*.log")
    assert untagged(spill.read_text()).count("DEPLOY_TOKEN=[secret]\n") == 2
    kept = [spill, project.home / "sessions.db", project.home / "secret-salt"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in kept} == {0o600}


def test_bosal_tool_masks_with_the_same_placeholder_in_every_run(project):
    project.write("a.txt", f"{TOKEN}\n")

    read, failed = project.cli("tool", "read", "path=a.txt"), project.cli("tool", "read", f"path={TOKEN}", "--json")

    assert len(set(placeholders(read.stdout))) == 1
    assert set(placeholders(failed.stdout)) == set(placeholders(read.stdout))
    assert not leaks(TOKEN, read.stdout + failed.stdout)


@pytest.mark.parametrize(
    ("environ", "config", "env_file", "is_masked"),
    [
        ({"OPENAI_API_KEY": PLAIN}, "", "", True),
        ({"DB_PASSWORD": PLAIN}, "", "", True),
        ({"DATABASE_URL": f"mysql://me:{PLAIN}@db"}, "", "", True),
        ({"LICENCE": PLAIN}, 'secret_variables = ["LICENCE"]', "", True),
        ({"LICENCE": PLAIN}, "", "", False),
        ({}, f'[providers.openai]\napi_key = "{PLAIN}"', "", True),
        ({}, f'[providers.openai]\nheaders = {{X-Auth = "Bearer {PLAIN}"}}', "", True),
        ({}, "", ".env", True),
        ({}, "", "apps/web/.env.local", True),
        ({}, "", ".env.example", False),
    ],
)
async def test_where_values_are_known_from(project, environ, config, env_file, is_masked):
    project.environ |= environ
    project.configure(config)
    project.write(env_file or "other", f"SIGNING_SECRET='{PLAIN}'\n")
    project.write("a.txt", PLAIN)

    async with project.tools() as tools:
        await tools.read(path="a.txt")

    assert untagged(shown(tools)) == f"1\t{'[secret]' if is_masked else PLAIN}"


async def test_a_secret_that_a_command_has_just_put_in_an_env_file_is_masked(project):
    project.write("seed", PLAIN)
    os.mkfifo(project.root / ".env.pipe")

    async with project.tools(mode="full") as tools:
        await tools.shell(command='echo "APP_KEY=$(cat seed)" | tee .env')

    assert untagged(shown(tools)) == "APP_KEY=[secret]"


async def test_a_path_in_a_secret_named_variable_is_no_secret(project):
    path = project.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(project.write("account.json", "{}"))

    assert project.setup().secrets.mask(path) == path


@pytest.mark.parametrize(
    ("kind", "saved"), [("key", PLAIN), ("sign_in", Tokens("app", noise(40), PLAIN, 0).encode())], ids=["key", "tokens"]
)
def test_saved_credentials_are_masked_once_they_are_loaded(project, kind, saved):
    setup = project.setup()
    record = {"kind": kind, "place": "file", "secret": saved}
    file = Credentials(setup.home, setup.environ).vault.file
    file.write(file.read() | {"providers": {"openai": record}})
    providers = Providers(setup)
    before = setup.secrets.mask(PLAIN)

    providers.credentials.find("openai", setup.settings.providers["openai"])

    assert (before, untagged(setup.secrets.mask(PLAIN))) == (PLAIN, "[secret]")


CUTS = {
    "long-line": ("x" * 1980 + f" {TOKEN}", call("read", path="a.txt")),
    "page-inside-a-key": (armoured(KEY_LINES), call("read", path="a.txt", offset=3)),
    "excerpt-end": ("find me " + "x" * 270 + f" {TOKEN}", call("grep", pattern="find me")),
    "excerpt-start": (f"{TOKEN} {'x' * 75} find me {'x' * 400}", call("grep", pattern="find me")),
    "lines-of-a-key": (armoured(KEY_LINES), call("grep", pattern="^[^-]")),
    "near-miss": ("x" * 275 + f" {TOKEN}", call("edit", path="a.txt", old_string="x" * 200 + "y", new_string="z")),
    "output-head": ("x" * 14_975 + f" {TOKEN} " + "x" * 40_000, call("shell", command="cat a.txt")),
    "output-tail": ("x" * 40_000 + f" {TOKEN} " + "x" * 14_975, call("shell", command="cat a.txt")),
    "coloured": (f"{TOKEN[:20]}\x1b[31m{TOKEN[20:]}\n" * 2000, call("shell", command="cat a.txt")),
}


@pytest.mark.parametrize("cut", CUTS)
async def test_no_cut_leaves_part_of_a_secret(project, cut):
    content, look = CUTS[cut]
    project.write("a.txt", content)

    async with project.tools(mode="full") as tools:
        await tools.reply(look)

    assert "[secret:" in shown(tools)
    assert not [part for secret in (TOKEN, *KEY_LINES) for part in leaks(secret, repr(tools.events) + stored(project))]


async def test_the_output_of_an_added_tool_is_masked_before_it_is_clipped(project):
    class Dump(Tool):
        name, description, arguments = "dump", "", Arguments

        def access(self, args):
            return None

        async def run(self, args, progress):
            return Output("x" * 31_975 + f" {TOKEN} " + "x" * 64_000)

    async with project.tools(extra_tools=[Dump()]) as tools:
        await tools.dump()

    assert (len(placeholders(shown(tools))), leaks(TOKEN, shown(tools))) == (1, [])


async def test_an_excerpt_from_a_file_too_large_to_mask_drops_the_words_that_it_cut(project, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    project.write("a.txt", f"{TOKEN} {'x' * 75} find me {'x' * 170} {TOKEN} end")

    async with project.tools() as tools:
        await tools.grep(pattern="find me")

    assert shown(tools) == f"a.txt:1:… {'x' * 75} find me {'x' * 170} … [cut from 340 characters]"


async def test_grep_does_not_match_inside_a_secret(project):
    project.write("a.txt", f"token={TOKEN}\n")

    async with project.tools() as tools:
        right, wrong = await tools.grep(pattern=f"={TOKEN[:8]}"), await tools.grep(pattern="=ghp_0000")

    assert right.text == wrong.text


def test_output_that_comes_byte_by_byte_is_masked_in_the_progress_and_the_result(tmp_path):
    capture, progress = Capture(tmp_path, Secrets()), ""

    for byte in f"é {TOKEN[:9]}\x1b[1;31m{TOKEN[9:]} s".encode():
        capture.add(bytes([byte]))
        progress += capture.latest(100)

    assert (untagged(capture.take()), leaks(TOKEN, progress, 5)) == ("é [secret] s", [])


def test_the_prompt_history_keeps_no_secret(project):
    project.environ["MY_TOKEN"] = PLAIN
    setup = project.setup()

    prompt_history.remember(setup.home.history_file, "/p", "id", f"Use {PLAIN} or {TOKEN}", setup.secrets.mask)

    assert list(map(untagged, prompt_history.load(setup.home.history_file, "/p"))) == ["Use [secret] or [secret]"]


async def test_the_user_is_told_when_a_prompt_was_masked(project, fake):
    fake.play(Say("Fine."), Say("Fine."))

    async with project.session() as (session, events):
        await session.prompt("Hello")
        await session.prompt(f"Use {TOKEN}")

    assert [notice.text[:34] for notice in events.of(Notice)] == ["A secret in your prompt was masked"]


@each_dialect
async def test_requests_only_grow_and_hold_no_secret_across_a_resume(project, fake, dialect):
    project.environ |= {"BOSAL_DIALECT": dialect, "MY_TOKEN": PLAIN}
    project.write("AGENTS.md", f"Deploy with {TOKEN}.")
    project.write("a.txt", PLAIN)
    fake.play(Say(f"{PLAIN}?", [call("read", path="a.txt")], f"Maybe {TOKEN}."), Say("Done."), Say("Again."))

    async with project.session() as (session, events):
        await session.prompt("Go")
    async with project.session(resume=session.id) as (session, _):
        await session.prompt("More")

    first, second, third = fake.requests
    assert extends(second, first)
    assert extends(third, second)
    assert leaks(PLAIN, json.dumps(third)) + leaks(TOKEN, json.dumps(third) + repr(events)) == []
    assert untagged(said(events, TextDelta)) == "[secret]?Done."
    assert not [entry for entry in session.entries if isinstance(entry, Note)]
    assert events.of(Reply)[0].parts[0].echo is None
    assert "hides a secret" in events.of(ToolResult)[0].for_model
