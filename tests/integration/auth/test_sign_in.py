import time

import anyio
import httpx
import pytest

from bosal.auth import browser
from bosal.auth import sign_in as flow
from bosal.auth.errors import SignInError
from bosal.config.providers import Vendor
from bosal.core.errors import UsageError
from tests.support.credentials import WORKING, SignInServer, credentials_in, save_tokens, saved_tokens


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(browser, "USUAL_PORT", 0)
    with SignInServer().running() as running:
        yield running


@pytest.fixture
def credentials(project):
    return credentials_in(project.home, WORKING)


async def sign_in(credentials, server, user=None, **options):
    """`user` gets the address that the browser ends on, and returns what is pasted."""
    links = []

    async def pasted():
        address = server.approve(links[0])
        return await user(address) if user else address

    return await flow.sign_in(credentials, "chatgpt", server.vendor, show=links.append, pasted=pasted, **options)


async def visit(*addresses):
    async with httpx.AsyncClient(verify=False) as browser:
        return [(await browser.get(address)).status_code for address in addresses]


async def test_a_pasted_address_signs_in(credentials, server):
    where = await sign_in(credentials, server)

    tokens = saved_tokens(credentials)
    assert where == "the system keyring"
    assert (tokens.client_id, tokens.refresh_token, tokens.account) == ("issued-1", "refresh-1", "ada@example.com")
    assert await credentials.key_source("chatgpt", server.vendor).key() == "access-1"
    assert len(server.forms) == 1


async def test_the_browser_coming_back_signs_in_past_stray_and_idle_connections(credentials, server):
    statuses, ports = [], []

    async def browse(address):
        url = httpx.URL(address)
        ports.append(url.port)
        with anyio.CancelScope(shield=True):
            async with await anyio.connect_tcp(url.host, url.port):
                statuses.extend(await visit(url.join("/favicon.ico"), url.copy_set_param("state", "other"), url))
        await anyio.sleep_forever()

    await sign_in(credentials, server, browse)

    assert statuses == [404, 400, 200]
    assert saved_tokens(credentials).access_token == "access-1"
    await (await anyio.create_tcp_listener(local_host="127.0.0.1", local_port=ports[0])).aclose()


async def test_another_port_is_used_when_the_usual_one_is_taken(credentials, server, monkeypatch):
    monkeypatch.setattr(browser, "USUAL_PORT", taken := httpx.URL(server.url).port)

    await sign_in(credentials, server)

    assert httpx.URL(server.forms[0]["redirect_uri"]).port != taken


async def test_a_wrong_paste_is_explained_and_asked_for_again(credentials, server):
    wrong, warnings = ["?code=1&state=old", "hello"], []

    async def fumble(address):
        return wrong.pop() if wrong else address

    await sign_in(credentials, server, fumble, warn=warnings.append)

    assert [warning[:28] for warning in warnings] == ["That is not the address that", "That address is from another"]
    assert saved_tokens(credentials).access_token == "access-1"


async def test_the_issued_client_id_is_used_until_logout_and_the_install_id_for_good(credentials, server):
    await sign_in(credentials, server)
    await sign_in(credentials, server)
    credentials.remove("chatgpt")
    await sign_in(credentials, server)

    assert [link["client_id"] for link in server.links] == ["dynamic_agent_client", "issued-1", "dynamic_agent_client"]
    assert [form["client_id"] for form in server.forms] == ["issued-1", "issued-1", "issued-3"]
    assert len({link["ext_agent_host_id"] for link in server.links}) == 1


@pytest.mark.parametrize(
    ("part", "change", "problem"),
    [
        ("redirect_changes", {"code": None, "error": "access_denied"}, "was refused: access_denied"),
        ("redirect_changes", {"code": "never-issued"}, "answered invalid_grant"),
        ("claim_changes", {"iss": "https://other.example"}, "is from another issuer"),
        ("claim_changes", {"aud": "issued-10"}, "is for another client"),
        ("claim_changes", {"exp": time.time() - 3600}, "has expired"),
        ("claim_changes", {"nonce": "other"}, "is from another sign-in"),
        ("grant_changes", {"id_token": None}, "no readable ID token"),
        ("grant_changes", {"id_token": "a.!.c"}, "no readable ID token"),
        ("grant_changes", {"scope": "openid chatgpt.tokens.use.direct.not"}, "plan was not granted"),
        ("grant_changes", {"refresh_token": None}, "no refresh token"),
        ("refusal", (503, {}), "answered HTTP 503"),
    ],
)
async def test_a_sign_in_that_fails_a_check_leaves_the_earlier_one(credentials, server, part, change, problem):
    save_tokens(credentials, "earlier", "refresh-0", lasting=3600)
    setattr(server, part, change)

    with pytest.raises(SignInError, match=problem):
        await sign_in(credentials, server)

    assert saved_tokens(credentials).access_token == "earlier"


async def test_a_first_sign_in_needs_an_issued_client_id(credentials, server):
    server.redirect_changes = {"client_id": None}

    with pytest.raises(SignInError, match="issued no client id"):
        await sign_in(credentials, server)

    assert (server.forms, credentials.saved()) == ([], [])


async def test_it_gives_up_when_nobody_comes_back(credentials, server, monkeypatch):
    monkeypatch.setattr(browser, "WAIT_SECONDS", 0)

    with pytest.raises(SignInError, match="did not come back"):
        await sign_in(credentials, server, lambda _: anyio.sleep_forever())


@pytest.mark.parametrize("url", ["http://auth.example", "auth.example", "https://", "https://a:b:c"])
async def test_tokens_never_travel_in_the_clear_or_to_a_malformed_address(credentials, url):
    with pytest.raises(UsageError, match="sign_in_url must be an https:// URL"):
        await flow.sign_in(credentials, "chatgpt", Vendor(sign_in_url=url), show=pytest.fail, pasted=None)
