import socket
import threading
from types import SimpleNamespace

import anyio
import httpx
import pytest
from msgspec.structs import replace

from bosal.core.errors import BosalError, UsageError
from bosal.models.local.hub import Repository, parse
from bosal.testing.script import Raw
from tests.support.project import PATIENCE

WEIGHTS = b"GGUF" + b"0123456789" * 10


@pytest.fixture
def fetch(machine, hub):
    hub.files = {"m-Q4_K_M.gguf": WEIGHTS}

    async def run(spec="o/r", progress=lambda *step: None):
        repository = Repository(parse(spec).repo, machine.folder, machine.environ)
        return [path.read_bytes() for path in await repository.fetch(await repository.select(parse(spec)), progress)]

    return run


async def interrupted_after(size, hub, fetch):
    hub.tamper = lambda raw: replace(raw, chunks=[raw.chunks[0][:size]], stall=True)
    with anyio.CancelScope() as scope:
        await fetch(progress=lambda label, done, total: done == size and scope.cancel())
    hub.tamper = lambda raw: raw


async def test_a_model_is_downloaded_with_progress_and_then_needs_no_network(machine, hub):
    hub.files = {"README.md": b"", "m-Q8_0.gguf": b"GGUF large", "m-Q4_K_M.gguf": b"GGUF small"}

    first = await machine.serve_once("o/r")
    hub.requests.clear()
    again = [await machine.serve_once(spec) for spec in ("o/r:q4_k_m", "o/r/m-Q4_K_M.gguf")]

    assert [first, *again] == ["GGUF small"] * 3
    assert hub.requests == []
    assert machine.progress[:4] == [
        ("Downloading m-Q4_K_M.gguf", 0, 10),
        ("Downloading m-Q4_K_M.gguf", 10, 10),
        ("Checking m-Q4_K_M.gguf", 10, 10),
        ("Loading m-Q4_K_M.gguf", 0, None),
    ]


async def test_a_split_model_is_fetched_whole_and_served_by_its_first_shard(machine, hub):
    hub.files = {"big/m-00002-of-00002.gguf": b"GGUF two", "big/m-00001-of-00002.gguf": b"GGUF one"}

    served = await machine.serve_once("o/r")

    assert served == "GGUF one"
    assert (machine.folder / "models/o/r/big/m-00002-of-00002.gguf").read_bytes() == b"GGUF two"


async def test_an_interrupted_download_resumes_where_it_stopped(hub, fetch):
    await interrupted_after(30, hub, fetch)

    assert await fetch() == [WEIGHTS]
    assert hub.ranges == [None, "bytes=30-"]


async def test_a_server_that_ignores_the_range_still_gives_the_right_file(hub, fetch):
    await interrupted_after(30, hub, fetch)
    hub.tamper = lambda raw: Raw([WEIGHTS], 200, {})

    assert await fetch() == [WEIGHTS]


async def test_a_file_that_changed_on_the_hub_is_started_again(machine, hub, fetch):
    await interrupted_after(30, hub, fetch)
    hub.files = {"m-Q4_K_M.gguf": WEIGHTS[::-1]}

    assert await fetch() == [WEIGHTS[::-1]]
    assert list(machine.folder.rglob("*.part")) == []


async def test_a_connection_that_keeps_dropping_is_resumed_while_it_gets_further(machine, fetch, respx_mock):
    async def forty_bytes_then_reset(start):
        yield WEIGHTS[start : start + 40]
        raise httpx.ReadError("reset")

    def answer(request):
        start = int(request.headers.get("range", "=0-").partition("=")[2][:-1])
        return httpx.Response(206 if start else 200, content=forty_bytes_then_reset(start))

    downloads = respx_mock.get(path__startswith="/o/r/resolve/").mock(side_effect=answer)
    respx_mock.route().pass_through()

    assert await fetch() == [WEIGHTS]
    assert downloads.call_count == 3


@pytest.mark.parametrize(
    ("sent", "wrong"), [(WEIGHTS[::-1], "checksum"), (WEIGHTS[:9], "size"), (WEIGHTS + b"more", "size")]
)
async def test_a_damaged_download_is_removed_so_that_the_next_try_works(hub, fetch, sent, wrong):
    hub.tamper = lambda raw: replace(raw, chunks=[sent])

    with pytest.raises(BosalError, match=f"wrong {wrong} and was removed"):
        await fetch()

    hub.tamper = lambda raw: raw
    assert await fetch() == [WEIGHTS]


async def test_a_second_download_at_once_waits_for_the_first_and_uses_its_file(hub, fetch):
    second_is_waiting, fetched = threading.Event(), []
    hub.tamper = lambda raw: raw if second_is_waiting.wait(PATIENCE) else Raw([], 500)

    async def one():
        fetched.extend(await fetch(progress=lambda label, *_: label.startswith("Waiting") and second_is_waiting.set()))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(one)
        tasks.start_soon(one)

    assert fetched == [WEIGHTS, WEIGHTS]
    assert hub.ranges == [None]


async def test_the_token_goes_to_the_hub_and_not_to_where_it_redirects(machine, hub, fetch):
    hub.token = machine.environ["HF_TOKEN"] = "hf_secret"

    assert await fetch() == [WEIGHTS]
    assert [headers.get("authorization") for _, headers in hub.requests] == ["Bearer hf_secret"] * 2 + [None]


async def test_a_gated_or_unknown_repository_names_the_cure(fetch):
    with pytest.raises(BosalError, match=r"o/other: 127\.0\.0\.1 answered HTTP 401\. Check the name.* set HF_TOKEN"):
        await fetch("o/other")


async def test_a_hub_that_is_down_names_the_cure(machine, fetch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        machine.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{unheard.getsockname()[1]}"

        with pytest.raises(BosalError, match="Check your network"):
            await fetch()


@pytest.mark.parametrize(("variable", "value"), [("HF_ENDPOINT", "mirror"), ("HF_TOKEN", "hf_“x”")])
async def test_a_wrong_variable_is_named(machine, fetch, variable, value):
    machine.environ[variable] = value

    with pytest.raises(UsageError, match=variable):
        await fetch()


async def test_a_model_too_large_for_the_disk_is_refused_before_it_is_fetched(hub, fetch, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=10))

    with pytest.raises(BosalError, match="Free some space"):
        await fetch()

    assert hub.ranges == []


async def test_a_cache_that_cannot_be_written_is_named(machine, fetch):
    machine.folder.write_text("in the way")

    with pytest.raises(BosalError, match=f"Cannot use {machine.folder}.*Not a directory"):
        await machine.serve_once("o/r")
