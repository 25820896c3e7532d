import os
import select
import shlex
import subprocess
import sys

import anyio
import pytest

from bosal.core.errors import BosalError, UsageError
from tests.support.project import PATIENCE

HOLD_A_SERVER = """
import anyio, os, pathlib, sys
from bosal.models.local.server import serve_local

async def main():
    hooks = {"progress": print, "consent": None}
    async with serve_local(sys.argv[1], pathlib.Path("cache"), context_window=None, environ=os.environ, **hooks):
        await anyio.sleep_forever()

anyio.run(main)
"""


class Pulse:
    """A pipe that the stand-in writes to as it starts, and that closes when it dies."""

    def __init__(self, path):
        os.mkfifo(path)
        self.fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def next(self):
        assert select.select([self.fd], [], [], PATIENCE)[0], "The server neither started nor ended."
        return "started" if os.read(self.fd, 1) else "ended"


@pytest.fixture
def pulse(machine, tmp_path):
    machine.environ["STAND_IN_PULSE"] = str(tmp_path / "pulse")
    made = Pulse(tmp_path / "pulse")
    yield made
    os.close(made.fd)


@pytest.fixture
def conda(machine):
    """Hides llama-server, and gives a way to put a conda tool on PATH. The tool logs its arguments."""
    hidden = shlex.quote(str(machine.stand_in.rename(machine.project.user / "hidden")))
    log = machine.project.user / "conda.log"

    def install(name, ending=""):
        copy = f'/bin/mkdir -p "$8/bin"; /bin/cp {hidden} "$8/bin/llama-server"'
        machine.install(name, f'echo "$*" >>{shlex.quote(str(log))}; {copy}; {ending}')
        return lambda: log.read_text().splitlines() if log.exists() else []

    return install


async def test_a_file_is_served_on_loopback_under_a_fresh_key_that_argv_does_not_show(machine):
    async with machine.serve(machine.model()) as first, machine.serve(machine.model()) as second:
        started = await machine.started(first)

    assert started["host"] == "127.0.0.1"
    assert len(first.key) >= 32
    assert first.key not in (second.key, *started["argv"])
    assert first.key not in repr(first)
    assert (first.supports_tools, first.context_window, machine.questions) == (True, 32_768, [])


@pytest.mark.parametrize(
    ("asked", "variables", "expected"),
    [(2048, {"LLAMA_ARG_CTX_SIZE": "512"}, 2048), (None, {"LLAMA_ARG_CTX_SIZE": "512"}, 512), (90_000, {}, 40_000)],
)
async def test_the_window_is_the_one_that_the_server_reports(machine, asked, variables, expected):
    machine.environ |= variables

    async with machine.serve(machine.model(), context_window=asked) as server:
        assert server.context_window == expected


async def test_a_template_without_tools_is_reported(machine):
    async with machine.serve(machine.model("no tools")) as server:
        assert server.supports_tools is False


async def test_a_failed_start_gives_the_servers_reason(machine):
    with pytest.raises(BosalError, match=r"my model\.gguf: error loading model: unknown model architecture: 'new'\. "):
        await machine.serve_once(machine.model("broken"))


async def test_a_file_that_is_no_model_is_refused(machine):
    page = machine.project.write("page.gguf", "<html>")

    with pytest.raises(UsageError, match="is not a GGUF model"):
        await machine.serve_once(str(page))


async def test_the_server_ends_with_the_block_and_the_callers_error_passes_through(machine, pulse):
    with pytest.raises(KeyError):
        async with machine.serve(machine.model()):
            raise KeyError

    assert [pulse.next(), pulse.next()] == ["started", "ended"]


async def test_cancelling_a_slow_load_ends_the_server(machine, pulse):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(machine.serve_once, machine.model("never loads"))
        await anyio.to_thread.run_sync(pulse.next)

        tasks.cancel_scope.cancel()

    assert pulse.next() == "ended"


async def test_a_load_that_never_ends_is_given_up(machine, monkeypatch):
    monkeypatch.setattr("bosal.models.local.server.LOAD_SECONDS", 0)

    with pytest.raises(BosalError, match=r"did not load my model\.gguf"):
        await machine.serve_once(machine.model("never loads"))


def test_the_server_ends_even_if_bosal_is_killed(machine, pulse):
    argv = [sys.executable, "-c", HOLD_A_SERVER, machine.model("never loads")]
    with subprocess.Popen(argv, env=machine.environ, cwd=machine.project.root) as bosal:
        try:
            assert pulse.next() == "started"
        finally:
            bosal.kill()

    assert pulse.next() == "ended"


async def test_nothing_is_fetched_without_consent(machine, conda, hub):
    runs = conda("micromamba")
    hub.files = {"m.gguf": b"GGUF"}

    with pytest.raises(UsageError, match="put llama-server on PATH"):
        await machine.serve_once("o/r", agree=False)

    assert (runs(), hub.ranges) == ([], [])
    assert "conda-forge's llama.cpp with micromamba" in machine.questions[0]


@pytest.mark.parametrize("tool", ["micromamba", "mamba", "conda"])
async def test_with_consent_the_server_is_fetched_once_from_conda_forge_alone(machine, conda, tool):
    runs = conda(tool)

    served = [await machine.serve_once(machine.model("hello"), agree=agree) for agree in (True, False)]

    assert served == ["GGUF hello"] * 2
    assert len(runs()) == len(machine.questions) == 1
    assert "--override-channels --channel conda-forge" in runs()[0]


async def test_two_fetches_of_the_server_at_once_install_it_once(machine, conda):
    runs, model = conda("conda"), machine.model()

    async with anyio.create_task_group() as tasks:
        for _ in range(2):
            tasks.start_soon(lambda: machine.serve_once(model, agree=True))

    assert len(runs()) == 1


async def test_a_failed_fetch_gives_the_tools_reason_and_is_never_taken_for_an_install(machine, conda):
    conda("conda", ending="echo 'CondaHTTPError: no route'; exit 1")

    with pytest.raises(BosalError, match=r"Cannot fetch llama\.cpp: CondaHTTPError: no route\. Try again"):
        await machine.serve_once(machine.model(), agree=True)

    with pytest.raises(UsageError, match="Agree to fetch it"):
        await machine.serve_once(machine.model(), agree=False)


async def test_with_no_conda_tool_the_question_names_what_else_would_be_fetched(machine, conda):
    with pytest.raises(UsageError):
        await machine.serve_once(machine.model(), agree=False)

    assert "py-rattler from PyPI" in machine.questions[0]
    assert not machine.folder.exists()
