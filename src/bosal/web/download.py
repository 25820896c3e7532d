"""Following a URL to its content, with leave for every place that the way leads to.

The caller has already admitted the first URL by its host. Each redirect is admitted in the same way before its name
is even looked up, since a lookup also sends something out. A private address that a lookup gives is admitted as a
host of its own, so no rule for the name can open it. The connection goes to the very address that was judged, which
leaves a name's owner no second lookup to answer differently.
"""

import socket
from collections.abc import Awaitable, Callable

import anyio
import httpx
from msgspec import Struct

from bosal.config.settings import WebSettings
from bosal.core.errors import Denied, ToolError
from bosal.core.text import count, one_line
from bosal.net.address import host_of, is_private, known_addresses, parse
from bosal.net.http import CONNECT_TIMEOUT, proxy_variable
from bosal.web.exchange import Body, Unreachable, paused, send

_ACCEPT = {"accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
_REDIRECTS = (301, 302, 303, 307, 308)
_PATIENCE_WITH_ONE_OF_SEVERAL = 4.0


class Hop(Struct, frozen=True):
    url: httpx.URL
    host: str
    """What rules judge: the URL's host, or the private address that its name gave."""
    source: str = ""
    """The host that redirected here."""

    @classmethod
    def to(cls, url: httpx.URL, source: str = "") -> "Hop":
        return cls(url, host_of(url), source)

    @property
    def is_private(self) -> bool:
        return any(map(is_private, known_addresses(self.host)))

    def describe(self) -> str:
        if self.host != host_of(self.url):
            return f"{host_of(self.url)} leads to {self.host}, a private address."
        lead = f"{self.source} redirects" if self.source else "It sends a request"
        return f"{lead} to {self.host}{', a private address' if self.is_private else ''}."


Admit = Callable[[Hop], Awaitable[None]]
"""Raises Denied."""


async def get(url: httpx.URL, settings: WebSettings, admit: Admit, limit: anyio.CancelScope) -> Body:
    """Raises ToolError."""

    async def admit_off_the_clock(hop: Hop) -> None:
        with paused(limit):
            try:
                await admit(hop)
            except Denied as error:
                error.args = (f"{error} (The request for {one_line(str(hop.url), 300)} was not sent.)",)
                raise

    redirects = 0
    while True:
        body = await _visit(url, settings, admit_off_the_clock)
        if body.status not in _REDIRECTS or "location" not in body.headers:
            return body
        if (redirects := redirects + 1) > settings.max_redirects:
            most = count(settings.max_redirects, "redirect")
            raise ToolError(f"Gave up after {most} (the setting web.max_redirects), at {one_line(str(url), 300)}")
        url = _destination(body)
        await admit_off_the_clock(Hop.to(url, source=host_of(body.url)))


def _destination(redirect: Body) -> httpx.URL:
    try:
        return parse(str(redirect.url.join(redirect.headers["location"])))
    except (ToolError, ValueError, httpx.InvalidURL) as error:
        raise ToolError(f"{host_of(redirect.url)} redirects to something that is not a plain http(s) URL.") from error


async def _visit(url: httpx.URL, settings: WebSettings, admit: Admit) -> Body:
    known = known_addresses(host_of(url))

    async def attempt(address: str, patience: float) -> Body:
        if address and not known and is_private(address):
            await admit(Hop(url, address))
        return await send(httpx.Request("GET", url, headers=_ACCEPT), settings.max_mb, address, patience)

    *others, last = known or await _addresses(url)
    for address in others:
        try:
            return await attempt(address, _PATIENCE_WITH_ONE_OF_SEVERAL)
        except Unreachable:
            continue
    return await attempt(last, CONNECT_TIMEOUT)


async def _addresses(url: httpx.URL) -> list[str]:
    """Those to try, in order. A proxy picks its own, so there the one to judge is the worst, or "" if none is known."""
    try:
        found = await resolve(host_of(url))
    except OSError as error:
        if proxy_variable(url):  # Behind a proxy, a machine often cannot look up outside names at all.
            return [""]
        raise ToolError(f"Cannot find {host_of(url)}: {error.strerror or error}.") from error
    if proxy_variable(url):
        return [max(found, key=is_private)]
    return [each for each in found if not is_private(each)] or found


async def resolve(host: str) -> list[str]:
    """Raises OSError."""
    answers = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))
