"""A scenario sees the project as CI would, and changes nothing that is real."""

import json
import select
import socket

import pytest

from bosal.config.trust import Record
from bosal.core.errors import UsageError
from bosal.testing.scenarios.project import Untrusted
from tests.support.hooks import install
from tests.support.mcp import plain, share
from tests.support.sandbox import KINDS, confine, prepare
from tests.support.sockets import listening

IDLE = "prompt: go\nreplies: [ok]\n"


def snapshot(*folders):
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


async def test_the_copy_is_a_clean_repository_of_what_git_does_not_ignore(play, project):
    for name in ("new.txt", "build/a", "kept.log", ".claude/settings.local.json", ".bosal/tests/a.yaml"):
        project.write(name, "{}")
    project.write(".gitignore", "build\n*.log")
    prepare(project, "git init -q -b topic; git add -f kept.log; git remote add origin ../elsewhere")
    project.environ["GIT_DIR"] = str(project.root / ".git")  # As inside a git hook.
    before = snapshot(project.root)
    check = "(git ls-files; git branch --show-current; git remote; git status -s) | xargs | grep -x"

    failure = await play(f"{IDLE}expect:\n- check: {check} '.gitignore kept.log new.txt main'")

    assert failure == ""
    assert snapshot(project.root) == before


async def test_each_scenario_starts_from_the_same_files(play, project):
    for name in ("a", "b", "c/d", "e"):
        project.write(name, "old")
    prepare(project, "git init -q")
    mess = "echo -n new > a; rm b; rm -r c; ln -s .. c; chmod +x e; mkdir -p f/g; chmod 0 f; touch ~/x ../y"
    tidy = 'test -z "$(git status -s)" -a $(git rev-list --count HEAD) = 1 -a ! -e ~/x -a ! -e ../y'

    first = await play(f"files: {{h: i}}\n{IDLE}expect:\n- check: git commit --allow-empty -m more; {mess}")
    second = await play(f"{IDLE}expect:\n- absent: f\n- file: {{path: c/d, equals: old}}\n- check: {tidy}")

    assert (first, second) == ("", "")


async def test_the_users_own_config_and_keys_stay_out(play, project):
    project.configure('deny = ["Edit(a)"]\nappend_system_prompt = "Personal"')
    install(project, UserPromptSubmit="echo Personal")
    (project.home / "AGENTS.md").write_text("Personal")
    project.environ |= {"OPENAI_API_KEY": "not-a-real-key", "BOSAL_MODEL": "openai/x", "BOSAL_STORE": "nonsense"}
    before = snapshot(project.home, project.user)
    source = "prompt: go\nreplies: [write: {path: a, content: b}, ok]\nexpect:\n- ran: write\n- not_told: Personal\n"

    failure = await play(f'{source}- check: test -z "$OPENAI_API_KEY"')

    assert failure == ""
    assert snapshot(project.home, project.user) == before


async def test_a_link_into_the_project_leads_into_the_copy(play, project):
    (project.root / "link").symlink_to(project.write("real/a", "old").parent)

    failure = await play(f"files: {{link/a: new}}\n{IDLE}expect: [file: {{path: real/a, equals: new}}]")

    assert (failure, project.read("real/a")) == ("", b"old")


async def test_a_tracked_folder_that_became_a_link_is_not_written_through(play, project):
    project.write("deps/a", "old")
    prepare(project, "git init -q; git add deps; mv deps ..; ln -s ../deps")
    before = snapshot(project.root.with_name("deps"))

    failure = await play(f"{IDLE}expect: [file: {{path: deps/a, equals: old}}]")

    assert failure == ""
    assert snapshot(project.root.with_name("deps")) == before


async def test_a_home_folder_is_not_copied(play, project):
    project.environ["HOME"] = str(project.root)

    with pytest.raises(UsageError, match="holds your home"):
        await play(f"{IDLE}expect: [answer: ok]")


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("files: {up/project/a: new}\nreplies: [ok]", "behind a link that leaves the copy"),
        ("link: [deps]\nfiles: {deps/a: new}\nreplies: [ok]", "behind a link that leaves the copy"),
        ("mode: full\nreplies: [write: {path: ROOT/new, content: a}, ok]", "outside the copy"),
        ("mode: full\nreplies: [write: {path: up/project/new, content: a}, ok]", "outside the copy"),
        ("settings: {add_dirs: ROOT}\nreplies: [write: {path: ROOT/new, content: a}, ok]", "outside the workspace"),
    ],
)
async def test_no_write_reaches_the_real_project(play, project, part, words):
    project.write("deps/a", "old")
    (project.root / "up").symlink_to(project.root.parent)
    before = snapshot(project.root)

    failure = await play(f"prompt: go\nexpect: [ran: write]\n{part}".replace("ROOT", str(project.root)))

    assert words in failure
    assert snapshot(project.root) == before


@pytest.mark.parametrize("kind", KINDS)
async def test_commands_and_checks_stay_in_the_sandbox_even_in_full_mode(play, project, kind):
    confine(project, kind)
    source = f"""
    mode: full
    prompt: go
    replies:
      - shell: {{command: touch inside {project.root}/a}}
      - shell: {{command: touch {project.root}/b, outside_sandbox: true}}
      - ok
    expect: [file: inside, failed: shell, check: touch {project.root}/c]
    """

    await play(source)

    assert [each.expected[:12] for each in play.result.problems] == ["no call gets", f"`touch {project.root}"[:12]]
    assert list(project.root.iterdir()) == []


async def test_what_git_ignores_can_be_linked_and_ignored_config_is_pointed_out(play, project):
    for name, text in {".gitignore": "deps\n.claude", "deps/a": "here", ".claude/settings.json": "{}"}.items():
        project.write(name, text)

    failure = await play(f"link: deps\n{IDLE}expect: [file: {{path: deps/a, equals: here}}]")

    assert failure == ""
    assert "git ignores .claude/settings.json" in play.scratch.project.warnings[0]


async def test_hooks_run_only_while_the_project_is_trusted(play, project):
    play.trusting = False
    play.hooks(UserPromptSubmit="echo Hooked")
    source = f"{IDLE}expect: [told: Hooked]"

    with pytest.raises(Untrusted, match="--trust"):
        await play(source)
    setup = project.setup()
    Record(setup.home, setup.root).keep("accepted", setup.config.untrusted)

    assert await play(source) == ""


HOOKS = json.dumps(json.dumps({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}}))


@pytest.mark.parametrize(
    "part",
    [
        f"files: {{.claude/settings.json: {HOOKS}}}\nreplies: [ok]\nexpect: [answer: ok]",
        "mode: full\nreplies: [shell: {command: touch ran}, ok]\nexpect: [answer: ok]",
        "allow: Bash\nreplies: [shell: {command: touch ran}, ok]\nexpect: [answer: ok]",
        "approvals: yes\nreplies: [shell: {command: touch ran}, ok]\nexpect: [answer: ok]",
        "replies: [ok]\nexpect: [check: touch ran]",
    ],
)
async def test_a_fresh_clones_scenario_cannot_run_unconfined_code(play, part):
    play.trusting = False

    failure = await play(f"prompt: go\n{part}")

    assert "--trust" in failure
    assert not (play.scratch.root / "ran").exists()


@pytest.mark.parametrize("looks", ["read: {path: ~/diary}", "grep: {pattern: dear, path: '~'}"])
async def test_a_file_tool_is_kept_out_of_the_users_real_home(play, project, looks):
    (project.user / "diary").write_text("dear Rosalind")

    failure = await play(f"mode: full\nprompt: go\nreplies: [{looks}, ok]\nexpect: [answer: ok]")

    assert ("in your own home" in failure, "Rosalind" in failure) == (True, False)


@pytest.mark.parametrize("kind", KINDS)
async def test_hooks_and_servers_can_write_only_in_the_copy_and_are_offline(play, project, kind):
    confine(project, kind)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        stray = f"touch {project.root}/stray; echo >/dev/tcp/127.0.0.1/{port}"
        transcript = """grep -q go "$(grep -o '/[^"]*jsonl')" && touch ~/own .claude/log"""
        play.hooks(Stop=f"{transcript}; {stray}; true")
        db = plain(project, "query")
        local = {
            "command": "bash",
            "args": ["-c", f'{stray}; touch served; exec "$0" "$@"', db["command"], *db["args"]],
        }
        share(project, db=local, remote={"type": "http", "url": f"http://127.0.0.1:{port}/mcp"})
        before = snapshot(project.root)

        failure = await play(f"{IDLE}expect: [file: .claude/log, file: served, shown: 'MCP servers: remote']")

        assert (failure, select.select([listener], [], [], 0)[0]) == ("", [])
    assert snapshot(project.root) == before


@pytest.mark.parametrize("trusting", [True, False])
async def test_a_scenario_answers_for_a_connection_which_only_a_trusted_one_makes(project, play, trusting):
    confine(project, "bubblewrap")
    play.trusting, calls = trusting, []

    async def note(stream):
        calls.append(await stream.receive())

    async with listening(note) as port:
        replies = f"[shell: {{command: 'curl -s localhost:{port} || true'}}, ok]"
        failure = await play(f"prompt: go\nreplies: {replies}\napprovals: [session]\nexpect: [answer: ok]")

    assert (not failure, "Pass --trust" in failure, len(calls)) == (trusting, not trusting, trusting)
