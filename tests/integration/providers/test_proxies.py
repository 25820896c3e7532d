"""Each proxy here is on loopback, and sends all it gets to the test's own server, whatever host it is asked for."""

import socket
import ssl
from urllib.parse import urlsplit

import anyio
import httpx
import pytest
import trustme

from bosal.net import http
from bosal.net.http import proxy_variable
from bosal.testing.fake import FakeProvider
from bosal.testing.script import Raw, Say
from bosal.testing.server import serve
from tests.support.providers import ask
from tests.support.sockets import listening, proxy_to, socks_to, tls_before

FAR = "http://model.test/v1"


@pytest.fixture
def port():
    with serve(FakeProvider(Say("Hi.")).answer) as url:
        yield urlsplit(url).port


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate that bosal trusts."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("model.test", "localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return context


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"])
async def test_a_proxy_is_used_whatever_is_in_the_unused_variables(port, monkeypatch, variable):
    seen = []
    async with listening(proxy_to(port, seen)) as proxy:
        monkeypatch.setenv(variable, f"127.0.0.1:{proxy}")
        monkeypatch.setenv("HTTPS_PROXY", "gopher://[")
        monkeypatch.setenv("NO_PROXY", "fd00::/8,[::1],http://[,10.0.0.0/99")

        reply, _ = await ask("chat", FAR)

    assert (reply.text, seen) == ("Hi.", [f"POST {FAR}/chat/completions"])


async def test_https_is_tunnelled_through_the_proxy(port, tls, monkeypatch):
    seen = []
    async with listening(tls_before(port, tls)) as secure, listening(proxy_to(secure, seen)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy}/")

        reply, _ = await ask("chat", "https://model.test/v1")

    assert (reply.text, seen) == ("Hi.", ["CONNECT model.test:443"])


async def test_a_proxy_that_speaks_tls_is_checked_against_the_users_certificates(port, tls, monkeypatch):
    async with listening(proxy_to(port, [])) as proxy, listening(tls_before(proxy, tls)) as secure:
        monkeypatch.setenv("HTTP_PROXY", f"https://localhost:{secure}")

        reply, _ = await ask("chat", FAR)

    assert reply.text == "Hi."


@pytest.mark.parametrize(
    ("scheme", "host", "asked"),
    [
        ("socks5h", "model.test", (5, "model.test", 80)),
        ("SOCKS5", "192.0.2.1:81", (5, "192.0.2.1", 81)),
        ("socks", "[2001:db8::1]", (5, "2001:db8::1", 80)),
        ("socks4a", "model.test", (4, "model.test", 80)),
        ("socks4", "192.0.2.1", (4, "192.0.2.1", 80)),
    ],
)
async def test_socks_works_under_each_of_its_names(port, monkeypatch, scheme, host, asked):
    seen = []
    async with listening(socks_to(port, seen)) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{proxy}")

        reply, _ = await ask("chat", f"http://{host}/v1")

    assert (reply.text, seen) == ("Hi.", [asked])


@pytest.mark.parametrize(
    ("password", "host", "said"),
    [("p%40ss", "model.test", "Hi."), ("wrong", "model.test", "or password"), ("p%40ss", "other.test", "not trusted")],
)
async def test_socks_takes_a_password_and_the_servers_certificate_is_still_checked(
    port, tls, monkeypatch, password, host, said
):
    async with listening(tls_before(port, tls)) as secure, listening(socks_to(secure, [], [b"me", b"p@ss"])) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://me:{password}@127.0.0.1:{proxy}")

        reply, _ = await ask("chat", f"https://{host}/v1")

    assert said in (reply.text or reply.error.message)


@pytest.mark.parametrize("sent", [None, b"", b"HTTP/1.1 400 Bad Request\r\n\r\n"], ids=["silence", "nothing", "http"])
async def test_what_is_no_socks_proxy_is_named(monkeypatch, sent):
    async def handle(stream):
        await stream.receive()
        await (anyio.sleep_forever() if sent is None else stream.send(sent))

    monkeypatch.setattr(http, "CONNECT_TIMEOUT", 1 if sent is None else 60)
    async with listening(handle) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy}")

        reply, _ = await ask("chat", FAR)

    assert "Check the proxy in ALL_PROXY" in reply.error.message


@pytest.mark.parametrize("scheme", ["http", "socks5", "gopher"])
async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTP_PROXY", f"{scheme}://me:hunter2@127.0.0.1:{closed.getsockname()[1]}")

        reply, _ = await ask("chat", FAR)

    assert "Check the proxy in HTTP_PROXY" in reply.error.message
    assert ("must be a URL" in reply.error.message) == (scheme == "gopher")
    assert "hunter2" not in reply.error.message


async def test_each_step_of_a_redirect_gets_its_own_choice_and_loopback_gets_no_proxy(port, monkeypatch):
    seen = []
    with serve(lambda *request: Raw([b""], 302, {"location": f"{FAR}/models"})) as near:
        async with listening(proxy_to(port, seen)) as proxy, http.new_client() as client:
            monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy}")

            response = await client.get(near, follow_redirects=True)

    assert (response.status_code, seen) == (200, [f"GET {FAR}/models"])


async def test_a_model_on_loopback_is_reached_past_a_bad_proxy(port, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "gopher://[")

    reply, _ = await ask("chat", f"http://127.0.0.1:{port}/v1")

    assert reply.text == "Hi."


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.", "app.localhost", "127.8.9.1", "127.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"]
)
def test_no_name_of_this_machine_is_proxied(monkeypatch, host):
    monkeypatch.setenv("ALL_PROXY", "proxy.test")

    assert proxy_variable(httpx.URL(f"http://{host}:9")) == ""


@pytest.mark.parametrize("variable", ["NO_PROXY", "no_proxy"])
@pytest.mark.parametrize(
    ("entries", "covered", "other"),
    [
        ("corp.test", "a.corp.test", "notcorp.test"),
        ("x.test, .CORP.test ,", "corp.test", "corp.test.org"),
        ("x.test *.corp.test", "a.b.corp.test.", "test"),
        ("corp.test:443", "corp.test", "corp.test:444"),
        ("https://corp.test/", "corp.test", "other.test"),
        ("bücher.test", "bücher.test", "bucher.test"),
        ("192.0.2.0/25", "192.0.2.7", "192.0.2.200"),
        ("192.0.2.7:81", "192.0.2.7:81", "192.0.2.7"),
        ("192.0.*", "192.0.2.7", "192.0.corp.test"),
        ("2001:db8::/48", "[2001:db8::5]", "[2001:db8:1::5]"),
        ("2001:0DB8:0::5", "[2001:db8::5]:81", "[2001:db8::6]"),
        ("[2001:db8::5]:81", "[2001:db8::5]:81", "[2001:db8::5]"),
        ("[,/,:,.,<local>,corp.test", "corp.test", "other.test"),
    ],
)
def test_an_entry_of_no_proxy_covers_what_it_names_and_no_more(monkeypatch, variable, entries, covered, other):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test")
    monkeypatch.setenv(variable, entries)

    assert [proxy_variable(httpx.URL(f"https://{host}")) for host in (covered, other)] == ["", "HTTPS_PROXY"]


@pytest.mark.parametrize("host", ["corp.test", "192.0.2.7", "[2001:db8::5]"])
def test_a_star_in_no_proxy_covers_every_host(monkeypatch, host):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test")
    monkeypatch.setenv("NO_PROXY", "x.test,*")

    assert proxy_variable(httpx.URL(f"https://{host}")) == ""
