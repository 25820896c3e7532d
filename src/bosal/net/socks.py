"""A transport through a SOCKS proxy. httpx's own lacks version 4, and waits for ever on a proxy that is silent."""

import socket
import ssl
from contextlib import suppress
from ipaddress import IPv4Address, ip_address
from typing import Any

import anyio
import httpcore
import httpx

USUAL_PORT = 1080
_NOT_SOCKS = "The proxy does not answer as a SOCKS proxy of that version"
_REFUSALS = {2: "its rules forbid it", 3: "no route", 4: "the host cannot be reached", 5: "the host refused"}


class SocksTransport(httpx.AsyncHTTPTransport):
    """For one server only: its connections are pooled under the proxy's address."""

    def __init__(self, proxy: httpx.URL, tls: ssl.SSLContext, limits: httpx.Limits) -> None:
        super().__init__(verify=tls, limits=limits)
        self._proxy = proxy

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, proxy = request.url, self._proxy
        host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)

        async def trace(event: str, details: dict[str, Any]) -> None:
            if event == "connection.connect_tcp.complete":  # Before TLS starts, and before any of the request is sent.
                await tunnel(details["return_value"], proxy, host, port, request.extensions["timeout"]["connect"])

        via = url.copy_with(host=proxy.host, port=proxy.port or USUAL_PORT)
        extensions = {**request.extensions, "sni_hostname": host, "trace": trace}
        return await super().handle_async_request(
            httpx.Request(request.method, via, headers=request.headers, stream=request.stream, extensions=extensions)
        )


async def tunnel(stream: httpcore.AsyncNetworkStream, proxy: httpx.URL, host: str, port: int, seconds: float) -> None:
    greet = _version_4 if proxy.scheme.startswith("socks4") else _version_5
    try:
        with anyio.fail_after(seconds):
            await greet(stream, proxy, host, port)
    except BaseException as error:
        with anyio.CancelScope(shield=True):
            await stream.aclose()
        if isinstance(error, OSError | ValueError | OverflowError | httpcore.NetworkError):
            raise httpx.ProxyError(str(error) or _NOT_SOCKS) from error
        raise


async def _version_4(stream: httpcore.AsyncNetworkStream, proxy: httpx.URL, host: str, port: int) -> None:
    try:
        address, name = IPv4Address(host).packed, b""
    except ValueError:
        if proxy.scheme == "socks4a":  # An address that cannot exist says that a name follows.
            address, name = b"\0\0\0\1", host.encode() + b"\0"
        else:
            found = await anyio.getaddrinfo(host, port, family=socket.AF_INET)
            address, name = IPv4Address(found[0][4][0]).packed, b""
    await stream.write(b"\4\1" + port.to_bytes(2) + address + proxy.username.encode() + b"\0" + name)
    version, status, *_ = await _read(stream, 8)
    if (version, status) != (0, 90):
        raise httpx.ProxyError(_NOT_SOCKS if version else "The proxy refused to connect")


async def _version_5(stream: httpcore.AsyncNetworkStream, proxy: httpx.URL, host: str, port: int) -> None:
    """RFC 1928, with the password of RFC 1929. The proxy looks the name up."""
    await stream.write(b"\5\2\0\2" if proxy.username else b"\5\1\0")
    version, method = await _read(stream, 2)
    if version != 5:
        raise httpx.ProxyError(_NOT_SOCKS)
    if method == 2:
        await stream.write(b"\1" + _counted(proxy.username) + _counted(proxy.password))
    if method not in (0, 2) or (method == 2 and (await _read(stream, 2))[1]):
        raise httpx.ProxyError("The proxy wants another user name or password")
    place = b"\3" + _counted(host)
    with suppress(ValueError):
        address = ip_address(host)
        place = (b"\1" if address.version == 4 else b"\4") + address.packed
    await stream.write(b"\5\1\0" + place + port.to_bytes(2))
    _, status, _, kind = await _read(stream, 4)
    if status:
        raise httpx.ProxyError(f"The proxy did not connect: {_REFUSALS.get(status, f'error {status}')}")
    await _read(stream, ({1: 4, 4: 16}.get(kind) or (await _read(stream, 1))[0]) + 2)  # Its own address and port.


def _counted(text: str) -> bytes:
    return bytes([len(text.encode())]) + text.encode()


async def _read(stream: httpcore.AsyncNetworkStream, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := await stream.read(size - len(data))):
            raise httpx.ProxyError(_NOT_SOCKS)
        data += more
    return data
