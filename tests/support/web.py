"""A web that exists only in memory: a fake resolver, and a fake transport that opens no socket."""

import re
import socket
from pathlib import Path

import anyio
import httpx

FIXTURES = Path(__file__).parents[2] / "fixtures" / "web"
PUBLIC = "93.184.216.34"
"""Global, unlike the addresses that are kept for documentation. Nothing connects to it."""


class _Stream(httpx.AsyncByteStream):
    def __init__(self, chunks):
        self._chunks = chunks

    async def __aiter__(self):
        for chunk in self._chunks:
            await anyio.lowlevel.checkpoint()
            yield chunk


class FakeWeb:
    def __init__(self, monkeypatch):
        self.names = {}
        """Addresses by name. Any other name gives PUBLIC."""
        self.down = set()
        self.lookups = []
        self.requests = []
        self._replies = {}
        monkeypatch.setattr("bosal.web.download.resolve", self._resolve)
        monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", self._answer)

    def serve(self, url, body="Hello", kind="text/plain", status=200, **headers):
        """`body` is text, bytes or an iterable of chunks."""
        body = body.encode() if isinstance(body, str) else body
        headers = {name.replace("_", "-"): value for name, value in {"content_type": kind, **headers}.items() if value}
        self._replies[url] = status, headers, [body] if isinstance(body, bytes) else body

    def redirect(self, url, location, **headers):
        self.serve(url, status=302, location=location, **headers)

    @property
    def connected(self):
        return [request.url.host for request in self.requests]

    async def _resolve(self, host):
        self.lookups.append(host)
        if not (found := self.names.get(host, [PUBLIC])):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return found

    async def _answer(self, request):
        self.requests.append(request)
        if request.url.host in self.down:
            raise httpx.ConnectError("Connection refused")
        status, headers, chunks = self._replies[f"{request.url.scheme}://{request.headers['host']}{request.url.path}"]
        return httpx.Response(status, headers=headers, stream=_Stream(chunks))


def data_in(text):
    """What is marked as data."""
    return re.search(r"(?ms)^<(bosal-web-\w+)>\n(.*)\n</\1>$", text)[2]
