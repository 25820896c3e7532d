"""Which proxy an address goes through. httpx's own choice fails on variables that other programs accept."""

import os
import re
import socket
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_network
from urllib.request import getproxies, proxy_bypass

import httpx

SOCKS = ("socks", "socks4", "socks4a", "socks5", "socks5h")
_ENTRY = re.compile(r"(?:\w+://)?(?:\[(.+)\](/\d+)?|([^:]+?))(?::(\d{1,5}))?/?")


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
