import subprocess
import sys
from contextlib import ExitStack

import anyio
import pytest
from anyio.from_thread import BlockingPortal

from bosal.core.errors import ProviderError
from tests.support.credentials import MISSING, WORKING, SignInServer, credentials_in, save_tokens, saved_tokens
from tests.support.project import PATIENCE

EXPIRED, NEARLY_EXPIRED, FRESH = -1, 100, 3000


@pytest.fixture
def server():
    with SignInServer().running() as running:
        yield running


@pytest.fixture
def credentials(project):
    return credentials_in(project.home)


@pytest.fixture
def source(credentials, server):
    return credentials.key_source("chatgpt", server.vendor)


@pytest.mark.parametrize("backend", [WORKING, MISSING], ids=["keyring", "file"])
@pytest.mark.parametrize(
    ("lasting", "rejected", "number"),
    [
        (FRESH, None, 0),
        (FRESH, "an-older-one", 0),
        (FRESH, "access-0", 1),
        (NEARLY_EXPIRED, None, 1),
        (EXPIRED, None, 1),
    ],
)
async def test_a_token_is_renewed_and_saved_only_when_it_is_due(project, server, backend, lasting, rejected, number):
    credentials = credentials_in(project.home, backend)
    save_tokens(credentials, "access-0", "refresh-0", lasting)
    source = credentials.key_source("chatgpt", server.vendor)

    keys = [await source.key(rejected), await source.key()]

    assert keys == [f"access-{number}"] * 2
    assert saved_tokens(credentials).refresh_token == f"refresh-{number}"
    form = {"grant_type": "refresh_token", "client_id": "issued-1", "refresh_token": "refresh-0"}
    assert server.forms == [form | {"resource": "https://api.openai.com/v1"}] * number


async def test_the_old_refresh_token_is_kept_if_none_comes_back(credentials, server, source):
    save_tokens(credentials, "access-0", "refresh-0", EXPIRED)
    server.grant_changes = {"refresh_token": None}

    assert await source.key() == "access-1"
    assert saved_tokens(credentials).refresh_token == "refresh-0"


async def test_an_early_refresh_that_fails_does_not_stop_the_work(credentials, server, source):
    save_tokens(credentials, "access-0", "refresh-0", NEARLY_EXPIRED)
    server.refusal = (503, {})

    assert await source.key() == "access-0"


@pytest.mark.parametrize(
    ("refusal", "kind", "message"),
    [
        (None, "auth", "The sign-in to chatgpt has ended (refresh_token_reused). Run `bosal auth login chatgpt`."),
        ((503, {}), "transient", "The sign-in server answered HTTP 503."),
    ],
)
async def test_a_failed_refresh_changes_nothing_saved(credentials, server, source, refusal, kind, message):
    save_tokens(credentials, "access-0", "spent", EXPIRED)
    before, server.refusal = saved_tokens(credentials), refusal

    with pytest.raises(ProviderError) as failure:
        await source.key()

    assert (failure.value.kind, str(failure.value)) == (kind, message)
    assert saved_tokens(credentials) == before


async def test_a_server_that_is_down_is_a_passing_failure(credentials):
    save_tokens(credentials, "access-0", "refresh-0", EXPIRED)
    with SignInServer().running() as stopped:
        source = credentials.key_source("chatgpt", stopped.vendor)

    with pytest.raises(ProviderError, match="Cannot reach the sign-in server") as failure:
        await source.key()

    assert failure.value.kind == "transient"


async def test_a_newer_sign_in_is_taken_up_in_place_of_a_refresh(credentials, server, source):
    save_tokens(credentials, "access-0", "refresh-0", FRESH)
    await source.key()

    save_tokens(credentials, "newer", "newer-refresh", FRESH)

    assert await source.key(rejected="access-0") == "newer"
    assert server.forms == []


async def test_a_refresh_does_not_undo_a_logout(credentials, source):
    save_tokens(credentials, "access-0", "refresh-0", FRESH)
    await source.key()
    credentials.remove("chatgpt")

    with pytest.raises(ProviderError, match=r"not signed in to chatgpt\. Run `bosal auth login chatgpt`"):
        await source.key(rejected="access-0")

    assert credentials.saved() == []


async def test_an_interrupt_cannot_lose_the_token_that_replaces_a_spent_one(credentials, server, source):
    save_tokens(credentials, "access-0", "refresh-0", EXPIRED)

    async with BlockingPortal() as portal:
        with anyio.CancelScope() as turn:
            server.before_reply = lambda: portal.call(turn.cancel)
            await source.key()

    assert turn.cancel_called
    assert saved_tokens(credentials).refresh_token == "refresh-1"


HOLDER = """
import os, sys, anyio
from bosal.auth.credentials import Credentials
from bosal.config.paths import Home
from bosal.config.providers import Vendor

source = Credentials(Home.find(), os.environ).key_source("chatgpt", Vendor(sign_in_url=sys.argv[1]))
held = anyio.run(source.key)
print(held, flush=True)
input()
print(anyio.run(source.key, held))
"""


def test_two_processes_that_hold_one_refresh_token_spend_it_once(project, credentials, server):
    save_tokens(credentials, "access-0", "refresh-0", FRESH)
    options = {"env": project.environ, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        both = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", HOLDER, server.url], **options)) for _ in "ab"
        ]
        assert [each.stdout.readline() for each in both] == ["access-0\n"] * 2

        for each in both:
            print(file=each.stdin, flush=True)
        renewed = [each.communicate(timeout=PATIENCE)[0] for each in both]

    assert renewed == ["access-1\n"] * 2
    assert len(server.forms) == 1
    assert saved_tokens(credentials).refresh_token == "refresh-1"
