"""The way from bosal to a host that a command wants: whether it is open, and the connection."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from ipaddress import ip_address
from socket import SOCK_STREAM
from typing import NamedTuple

import anyio
import httpx

from bosal.net.address import authority, is_private, known_addresses
from bosal.net.http import CONNECT_TIMEOUT, SOCKS, proxy_in, proxy_variable, tls_problem
from bosal.net.tunnel import Stream, connected, open_tunnel, proxy_port
from bosal.shell.network import Purpose
from bosal.shell.network.certificates import Certificates
from bosal.shell.network.registries import Registries, Registry, local_name
from bosal.shell.network.traffic import Traffic


class Unreachable(Exception):
    """The host is allowed, but no connection came about."""


class Route(NamedTuple):
    scheme: str
    """Empty for a tunnel."""
    host: str
    port: int
    registries: list[Registry]

    @property
    def users_proxy(self) -> httpx.URL | None:
        """Raises httpx.ProxyError."""
        variable = proxy_variable(httpx.URL(scheme=self.scheme or "https", host=self.host, port=self.port))
        return proxy_in(variable) if variable else None

    @property
    def ends_at_proxy(self) -> bool:
        """An HTTP proxy takes plain requests whole, and seldom lets a tunnel go to their port."""
        return self.scheme == "http" and (proxy := self.users_proxy) is not None and proxy.scheme not in SOCKS


class Routes:
    def __init__(self, registries: Registries, certificates: Certificates, search_path: str) -> None:
        """`search_path` has only folders that no command can write to."""
        self.reached: dict[str, None] = {}
        self._registries, self._certificates, self._search_path = registries, certificates, search_path

    async def to(self, host: str, port: int, scheme: str = "") -> Route:
        """With no scheme, it is a registry's own, or else a tunnel."""
        found = await self._registries.find(host, port, self._search_path)
        found = [each for each in found if each.scheme == (scheme or found[0].scheme)]
        return Route(found[0].scheme if found else scheme, found[0].host if found else host, port, found)

    @asynccontextmanager
    async def open(self, route: Route, traffic: Traffic) -> AsyncIterator[Stream]:
        """Raises Denied or Unreachable. Nothing is looked up before it is allowed, since a name can carry data."""
        place = authority(local_name(route.host), route.port)
        await traffic.admit(local_name(route.host), route.port, _purpose(route))
        async with AsyncExitStack() as stack:
            try:
                stream = await self._connect(route, traffic, stack)
            except (OSError, httpx.ProxyError) as error:
                cause = tls_problem(error) or str(error) or "it did not answer in time"
                traffic.note(text := f"{place} is allowed, but bosal could not connect to it: {cause}.")
                raise Unreachable(text) from error
            self.reached[place] = None
            yield stream

    async def _connect(self, route: Route, traffic: Traffic, stack: AsyncExitStack) -> Stream:
        if proxy := route.users_proxy:  # It looks the name up, and has rules of its own on where that may lead.
            stream = await stack.enter_async_context(connected([proxy.host], proxy_port(proxy)))
            if proxy.scheme == "https":
                await self._secure(stream, proxy.host)
            if not route.ends_at_proxy:
                await open_tunnel(stream, proxy, route.host, route.port)
        else:
            addresses = known_addresses(local_name(route.host)) or await _resolved(route, traffic)
            stream = await stack.enter_async_context(connected(addresses, route.port))
        if route.scheme == "https":
            await self._secure(stream, route.host)
        return stream

    async def _secure(self, stream: Stream, host: str) -> None:
        tls = self._certificates.client
        await stream.writer.start_tls(tls, server_hostname=host, ssl_handshake_timeout=CONNECT_TIMEOUT)


def _purpose(route: Route) -> Purpose:
    if route.registries:
        return "download"
    addresses = known_addresses(route.host)
    if any(ip_address(each).is_link_local for each in addresses):  # Clouds hand out their keys there.
        return "unnamed"
    return "private" if any(map(is_private, addresses)) else "host"


async def _resolved(route: Route, traffic: Traffic) -> list[str]:
    """The connection goes to these very addresses, so a second lookup cannot lead elsewhere."""
    with anyio.fail_after(CONNECT_TIMEOUT):
        found = await anyio.getaddrinfo(route.host, route.port, type=SOCK_STREAM)
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    for address in filter(is_private, () if route.registries else addresses):
        await traffic.admit(local_name(address), route.port, "unnamed")
    return addresses
