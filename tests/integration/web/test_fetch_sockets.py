"""The real transport, against servers on loopback. Names come from a fake resolver."""

import socket
import ssl

import httpx
import pytest
import trustme

from bosal.net import http
from bosal.testing.script import Raw
from bosal.testing.server import serve
from tests.support.sockets import listening, proxy_to, tls_before
from tests.support.web import data_in


@pytest.fixture
def port(project, monkeypatch):
    """Of a server that answers with the Host header. Only names under .test can be looked up."""

    async def resolve(host):
        if not host.endswith(".test"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return ["127.0.0.1"]

    monkeypatch.setattr("bosal.web.download.resolve", resolve)
    with serve(lambda method, path, headers, body: Raw([headers["host"].encode()], 200, {})) as url:
        yield httpx.URL(url).port


async def test_the_certificate_is_checked_against_the_name_and_not_the_address(project, port, monkeypatch):
    authority, server, client = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    authority.issue_cert("docs.test", "127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    monkeypatch.setattr(http, "_tls", lambda roots: client)

    async with listening(tls_before(port, server)) as secure, project.tools(mode="full") as tools:
        right, wrong = [await tools.fetch(url=f"https://{name}.test:{secure}/") for name in ("docs", "other")]

    assert data_in(right.text) == f"docs.test:{secure}"
    assert "its TLS certificate is not trusted" in wrong.text


async def test_a_proxy_gets_the_name_but_never_loopback_or_a_host_in_no_proxy(project, port, monkeypatch):
    seen = []

    async with listening(proxy_to(port, seen)) as proxy, project.tools(mode="full") as tools:
        monkeypatch.setenv("HTTP_PROXY", f"127.0.0.1:{proxy}")
        monkeypatch.setenv("NO_PROXY", "direct.test")
        hosts = ["outside.example", f"direct.test:{port}", f"localhost:{port}"]
        results = [await tools.fetch(url=f"http://{host}/") for host in hosts]

    assert [data_in(each.text) for each in results] == hosts
    assert seen == ["GET http://outside.example/"]
