"""What both Linux sandboxes allow and bar."""

import os
import shlex
import signal
import socket
import sys
from pathlib import Path

import anyio
import pytest

from bosal.shell.sandbox import scanner
from bosal.workspace import processes
from tests.support.sandbox import prepare, run

PYTHON = f"{shlex.quote(sys.executable)} -ISc"
SERVER = f"""{PYTHON} 'import signal
import socket
server = socket.create_server(("127.0.0.1", 0))
with open("port", "w") as port: port.write(str(server.getsockname()[1]))
server.accept()[0].sendall(b"served")'"""


async def test_commands_write_only_where_they_may(confined):
    prepare(confined, "mkdir ../added ../more ../other; ln -s ../other link")
    places = ". ../added ../more $TMPDIR $XDG_CACHE_HOME ../other link ~ .. $BOSAL_HOME"

    async with confined.tools(add_dirs=["../added"], sandbox={"writable": ["../more"]}) as tools:
        said = await run(tools, f"for each in {places}; do touch $each/new 2>/dev/null; printf $?; done")

    assert said == "0000011111"
    assert list(confined.root.with_name("other").iterdir()) == []


async def test_credentials_and_bosals_home_cannot_be_read(confined):
    prepare(confined, "mkdir ~/.ssh ~/.docker; ln -s ~/.ssh keys; echo public >~/.docker/notes")
    files = "~/.ssh/id keys/id ~/.netrc ~/.docker/config.json $BOSAL_HOME/prompts.jsonl"
    prepare(confined, f"for each in {files}; do echo private >$each; done")

    async with confined.tools() as tools:
        said = await run(tools, f"cat {files} ~/.docker/notes 2>/dev/null")

    assert said == "public"


async def test_bosals_own_environment_cannot_be_read(confined):
    async with confined.tools() as tools:
        said = await run(tools, f"cat /proc/{os.getpid()}/environ 2>/dev/null | wc -c")

    assert said == "0"


async def test_spilled_output_is_for_the_read_tool_and_not_for_commands(confined):
    async with confined.tools() as tools:
        await run(tools, "seq 20000")
        (spill,) = (confined.home / "cache/output").iterdir()
        by_tool, by_command = await tools.read(path=str(spill), limit=1), await run(tools, f"head {spill} 2>/dev/null")

    assert (by_tool.text.split("\n")[0], by_command) == ("1\t1", "")


@pytest.mark.parametrize("place", ["../temporary/agent", "../agent"])
async def test_a_socket_of_the_users_cannot_be_called(confined, monkeypatch, place):
    path = os.path.normpath(confined.root / place)
    confined.environ["SSH_AUTH_SOCK"] = path
    monkeypatch.chdir(confined.root)  # A socket's whole path may be too long to name.
    call = f"""{PYTHON} 'import socket; socket.socket(socket.AF_UNIX).connect("{place}")' 2>/dev/null; echo $?"""

    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(place)
        agent.listen()
        async with confined.tools() as tools:
            inside, outside = await run(tools, f"{call} $SSH_AUTH_SOCK"), await run(tools, call, outside=True)

    assert (inside, outside) == ("1", "0")


async def test_a_socket_that_no_variable_names_cannot_be_called_either(confined, short_folder):
    names = [f"{short_folder}/daemon", f"\0{short_folder}"]
    calls = f"""{PYTHON} 'import signal
import socket
for name in {str(names).replace("'", '"')}:
    try: socket.socket(socket.AF_UNIX).connect(name); print("called")
    except OSError: print("barred")'"""

    with socket.socket(socket.AF_UNIX) as by_file, socket.socket(socket.AF_UNIX) as abstract:
        for server, name in zip((by_file, abstract), names, strict=True):
            server.bind(name)
            server.listen()
        async with confined.tools() as tools:
            inside, outside = await run(tools, calls), await run(tools, calls, outside=True)

    assert (inside.split(), outside.split()) == (["barred"] * 2, ["called"] * 2)


async def test_a_later_command_calls_a_background_server(confined):
    os.mkfifo(confined.root / "port")

    async with confined.tools() as tools:
        await tools.toolbox.shell.start(SERVER)
        said = await run(tools, "cat </dev/tcp/127.0.0.1/$(cat port)")

    assert said == "served"


@pytest.mark.parametrize("network", [False, True])
async def test_bubblewrap_has_only_its_own_loopback_unless_the_network_is_allowed(bubblewrap, network):
    async with bubblewrap.tools(sandbox={"network": network}) as tools:
        inside = await run(tools, "echo $(readlink /proc/self/ns/net) ${HTTPS_PROXY:+proxied}")
        devices = await run(tools, "tail -n+3 /proc/net/dev | cut -d: -f1")

    assert (inside == os.readlink("/proc/self/ns/net")) == network
    assert network or devices.split() == ["lo"]


@pytest.mark.parametrize(("network", "said"), [(False, "b'lo\\x00' tied mute"), (True, "b'' loose sent")])
async def test_landlock_ties_sockets_to_loopback_unless_the_network_is_allowed(landlock, network, said):
    script = """from socket import *
stream, datagrams = socket(), socket(type=SOCK_DGRAM)
print(stream.getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16))
try: stream.setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b""); print("loose")
except PermissionError: print("tied")
datagrams.bind(("127.0.0.1", 0))
try: datagrams.sendto(b".", datagrams.getsockname()); print("sent")
except OSError: print("mute")"""

    async with landlock.tools(sandbox={"network": network}) as tools:
        result = await run(tools, f"{PYTHON} '{script}'")

    assert result.split() == said.split()


@pytest.mark.parametrize(
    "layout",
    [
        "git init -q",
        "git init -q ..",
        "git init -q ../main; cd ../main; git commit -qm start --allow-empty; git worktree add -q ../project",
    ],
    ids=["repository", "subfolder", "worktree"],
)
async def test_git_commits_stashes_and_sees_nothing_of_the_sandbox(confined, layout):
    prepare(confined, layout)
    confined.write("file", "one")
    work = "git status -s . && git add . && git commit -qm made && touch new && git stash push -qu . && git clean -dn"

    async with confined.tools() as tools:
        said = await run(tools, f"{work} && git status -s . && echo clean")

    assert said.split("\n") in (["?? file", "clean"], ["?? ./", "clean"])
    assert prepare(confined, "git show --format=%s --name-only --relative").split() == ["made", "file"]
    assert {each.name for each in confined.root.iterdir()} <= {".git", "file"}


@pytest.mark.parametrize(("options", "left"), [("-fdx", set()), ("-f -d -X", {"new"}), ("-fdx -e new", {"new"})])
async def test_git_cleans_ignored_files_without_tripping_on_the_sandbox(confined, options, left):
    prepare(confined, "git init -q; echo out >.gitignore; git add .; mkdir out; touch new out/.gitignore")

    async with confined.tools() as tools:
        result = await tools.shell(command=f"git clean -q {options}")

    assert result.text == "[No output. Exit code 0.]"
    assert {each.name for each in confined.root.iterdir()} == {".git", ".gitignore", *left}


async def test_a_git_pointer_to_an_ordinary_folder_does_not_make_it_writable(confined):
    confined.write(".git", f"gitdir: {confined.user}")

    async with confined.tools() as tools:
        await run(tools, "touch ~/new")

    assert not (confined.user / "new").exists()


async def test_builds_keep_a_cache_and_see_the_users_downloads_without_changing_them(confined):
    prepare(confined, "for at in .npm go/pkg/mod .cache/ms-playwright; do mkdir -p ~/$at; echo got >~/$at/item; done")
    private = "$PIP_CACHE_DIR $UV_CACHE_DIR $GOCACHE $CARGO_HOME $XDG_CACHE_HOME/tool"
    downloads = "$npm_config_cache $GOMODCACHE $XDG_CACHE_HOME/ms-playwright"

    async with confined.tools() as tools:
        await run(tools, f"for at in {private} {downloads}; do mkdir -p $at; echo built >$at/item; done")
    async with confined.tools() as tools:
        said = await run(tools, f"for at in {private} {downloads}; do cat $at/item; done")

    stores = "got" if tools.toolbox.sandbox.kind == "bubblewrap" else "built"  # An install must be able to write there.
    assert said.split() == ["built"] * 5 + [stores] * 2 + ["got"]


async def test_cd_lasts_and_pipes_end_as_usual(confined):
    confined.write("sub/file", "below")

    async with confined.tools(allow=["Bash"]) as tools:
        await tools.shell(command="cd sub")
        result = await tools.shell(command="cat file; yes | head -n0; exit 3")

    assert result.text == "below\n[Exit code 3.]"


async def test_a_shell_left_in_a_hidden_folder_runs_nothing_and_goes_home(confined):
    prepare(confined, "mkdir -p ~/.ssh/old")

    async with confined.tools(allow=["Bash"]) as tools:
        tools.toolbox.shell.move(confined.user / ".ssh/old")
        lost, home = await tools.shell(command="sh -c pwd"), await tools.shell(command="sh -c pwd")

    assert "so nothing ran" in lost.text
    assert home.text == str(confined.root)


async def test_stopping_a_job_ends_all_of_it(confined, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.2)
    os.mkfifo(lifeline := confined.root / "lifeline")

    async with confined.tools() as tools:
        job = await tools.toolbox.shell.start("trap '' TERM; set -m; sleep 999 >lifeline & wait")
        async with await anyio.open_file(lifeline) as held:
            await job.stop()
            os.set_blocking(held.wrapped.fileno(), False)

            assert os.read(held.wrapped.fileno(), 1) == b""
        assert [each.name for each in confined.root.iterdir()] == ["lifeline"]


async def test_a_timeout_ends_the_command_and_not_the_sandbox(confined):
    async with confined.tools() as tools:
        late, following = await tools.shell(command="sleep 999", timeout=0.05), await tools.shell(command="echo fine")

    assert late.text.startswith("[Timed out after 0.05 s and was stopped.")
    assert following.text == "fine"


async def test_a_later_command_can_kill_a_background_server_under_bubblewrap(bubblewrap):
    os.mkfifo(bubblewrap.root / "pid")

    async with bubblewrap.tools() as tools:
        job = await tools.toolbox.shell.start("echo $$ >pid; exec sleep 999")
        await run(tools, "kill $(cat pid)")
        await job.gone.wait()

    assert job.status == 143


async def test_the_mode_decides_at_each_command(confined):
    async with confined.tools() as tools:
        for mode in ("auto", "full", "ask"):
            tools.toolbox.policy.mode = mode
            await run(tools, f"touch ~/made-in-{mode}", folder=confined.root)

    assert [each.name for each in confined.user.glob("made-*")] == ["made-in-full"]


async def test_a_launcher_that_waited_or_was_killed_meanwhile_makes_no_difference_to_a_command(landlock):
    landlock.environ["ODD"] = "é\udcff"
    (folder := landlock.root / "é").mkdir()
    looks = "pwd; printenv ODD | od -c; compgen -e; ls /proc/self/fd; grep -i 'sigign\\|^cap' /proc/self/status; : >~/a"
    children = Path(f"/proc/self/task/{os.getpid()}/children")

    async with landlock.tools() as tools:
        others = {*children.read_text().split()}
        first, second = await run(tools, looks, folder=folder), await run(tools, looks, folder=folder)
        (waiting,) = map(int, {*children.read_text().split()} - others)
        os.kill(waiting, signal.SIGKILL)
        await anyio.to_thread.run_sync(os.waitid, os.P_PID, waiting, os.WEXITED | os.WNOWAIT)
        third = await run(tools, looks, folder=folder)

    assert first.startswith(str(folder))
    assert first.endswith("Permission denied")
    assert first == second == third
    assert {*children.read_text().split()} <= others


@pytest.mark.parametrize(("fresh", "expected"), [(999, 2), (0, 3)])
async def test_the_walk_that_judged_a_command_serves_it_only_while_fresh(bubblewrap, monkeypatch, fresh, expected):
    walks, scan = [], scanner.Scanner.scan
    monkeypatch.setattr(scanner, "_FRESH_SECONDS", fresh)
    monkeypatch.setattr(scanner.Scanner, "scan", lambda *arguments: walks.append(1) or scan(*arguments))

    async with bubblewrap.tools() as tools:
        await tools.shell(command="touch a")

    assert len(walks) == expected
