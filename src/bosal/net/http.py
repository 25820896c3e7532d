"""The one way to make an HTTP client, so that all obey the same proxies and certificate stores.

The proxy is chosen here, since httpx's own choice fails on variables that other programs accept.
"""

import os
import re
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from fnmatch import fnmatchcase
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_network
from urllib.request import getproxies, proxy_bypass

import httpx
import truststore

from bosal import __version__
from bosal.core.errors import UsageError

CONNECT_TIMEOUT = 15.0
_LIMITS = httpx.Limits(keepalive_expiry=60)
SOCKS = ("socks", "socks4", "socks4a", "socks5", "socks5h")
_ENTRY = re.compile(r"(?:\w+://)?(?:\[(.+)\](/\d+)?|([^:]+?))(?::(\d{1,5}))?/?")


@cache
def _tls(extra_roots: str | None) -> ssl.SSLContext:
    # The system's roots load at the first handshake, so plain HTTP pays nothing for them.
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if extra_roots and os.uname().sysname != "Linux":  # Only OpenSSL's own store reads the variable.
        try:
            context.load_verify_locations(extra_roots)
        except OSError as error:
            raise UsageError(f"Cannot read certificates from SSL_CERT_FILE ({extra_roots}): {error}") from error
    return context


def new_client(*, idle_timeout: float | None = 30.0, direct: bool = False) -> httpx.AsyncClient:
    """`direct` skips any proxy, as a request to this machine always does."""
    return httpx.AsyncClient(
        transport=_ByServer(_tls(os.environ.get("SSL_CERT_FILE")), direct),
        timeout=httpx.Timeout(idle_timeout, connect=CONNECT_TIMEOUT),
        headers={"user-agent": f"bosal/{__version__}"},
        trust_env=False,
    )


class _ByServer(httpx.AsyncBaseTransport):
    """Chooses the proxy for each server, also for one that a redirect leads to."""

    def __init__(self, tls: ssl.SSLContext, direct: bool) -> None:
        self._tls = tls
        self._may_proxy = not direct
        # Made at once, so that httpcore is loaded with the client and not in the midst of a request.
        self._direct = httpx.AsyncHTTPTransport(verify=tls, limits=_LIMITS)
        self._chosen: dict[tuple[str, bytes], httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        server = request.url.scheme, request.url.netloc
        if server not in self._chosen:
            self._chosen[server] = self._choose(request.url)
        return await self._chosen[server].handle_async_request(request)

    def _choose(self, url: httpx.URL) -> httpx.AsyncHTTPTransport:
        if not (self._may_proxy and (variable := proxy_variable(url))):
            return self._direct
        proxy = proxy_in(variable)
        if proxy.scheme in SOCKS:
            from bosal.net.socks import SocksTransport

            return SocksTransport(proxy, self._tls, _LIMITS)
        through = httpx.Proxy(proxy, ssl_context=self._tls if proxy.scheme == "https" else None)
        return httpx.AsyncHTTPTransport(verify=self._tls, limits=_LIMITS, proxy=through)

    async def aclose(self) -> None:
        for transport in {self._direct, *self._chosen.values()}:
            await transport.aclose()


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The wait that a response's headers ask for, in seconds."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "").strip()
        if value.replace(".", "", 1).isdecimal():
            return float(value) * scale
    if date := headers.get("retry-after"):
        with suppress(ValueError, OverflowError):
            if parsed := parsedate_tz(date):
                return max(0.0, mktime_tz(parsed) - now)
    return None


def tls_problem(error: BaseException) -> str | None:
    """Explain a connection error, if a failed handshake is behind it."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        reason = getattr(cause, "verify_message", None) or cause
        return f"its TLS certificate is not trusted ({reason}). For a private CA, set SSL_CERT_FILE"
    if isinstance(cause, ssl.SSLError) and cause.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return "it does not speak TLS. Try http:// in place of https://"
    return None


def proxy_variable(url: httpx.URL) -> str:
    """The variable that sends this address through a proxy, if one does."""
    proxies, host = getproxies(), url.raw_host.decode().removesuffix(".")
    scheme = next((each for each in (url.scheme, "all") if proxies.get(each, "").strip()), "")
    # To a proxy, loopback would mean the proxy's own machine.
    if not (scheme and host and url.scheme in ("http", "https")) or _is_this_machine(host):
        return ""
    if "no" in proxies:
        port = url.port or (443 if url.scheme == "https" else 80)
        exempt = any(_covers(entry, host, port) for entry in re.split(r"[\s,;]+", proxies["no"].lower()))
    else:
        exempt = bool(proxy_bypass(host))  # macOS has a list of its own.
    name = f"{scheme}_proxy"
    return "" if exempt else name if name in os.environ else name.upper()


def proxy_in(variable: str) -> httpx.URL:
    """Raises httpx.ProxyError, which never quotes the value, since that may hold a password."""
    text = getproxies()[variable.lower().removesuffix("_proxy")].strip()
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text if "://" in text else f"http://{text}")
        has_place = url.host and b"%" not in url.raw_host and (url.port is None or 0 < url.port < 65_536)
        if url.scheme in ("http", "https", *SOCKS) and has_place and url.raw_path == b"/" and not url.fragment:
            return url
    raise httpx.ProxyError(f"{variable} must be a URL such as http://HOST:PORT or socks5://HOST:PORT")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError, OSError):
        if ":" in host:
            return IPv6Address(host).ipv4_mapped or IPv6Address(host)
        return IPv4Address(socket.inet_aton(host))  # As a resolver reads 127.1.
    return None


def _is_this_machine(host: str) -> bool:
    if address := _address(host):
        return address.is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY covers a host. One that means nothing covers none."""
    if parts := _ENTRY.fullmatch(entry):  # An IPv6 address without brackets does not match, and has no port.
        if parts[4] and int(parts[4]) != port:
            return False
        entry = parts[3] or parts[1] + (parts[2] or "")
    if address := _address(host):
        with suppress(ValueError):
            return address in ip_network(entry, strict=False)
        return fnmatchcase(host, entry)
    name = entry.removeprefix("*.").strip(".")
    with suppress(UnicodeError):
        name = name.encode("idna").decode()
    is_for_addresses = re.fullmatch(r"\d[\d.*]*", name)  # 10.* must not cover 10.example.com.
    return not is_for_addresses and (fnmatchcase(host, name) or host.endswith(f".{name}"))
