"""URLs in one spelling, so that the host which rules judge is the host which is reached."""

import re
import socket
import unicodedata
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote, urlsplit

import httpx

from bosal.core.errors import ToolError
from bosal.core.text import one_line

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_ENDS_IN_A_NUMBER = re.compile(r"(^|\.)(\d+|0x[0-9a-f]*)$")
_SCHEME = re.compile(r"(?i)[a-z][a-z0-9+.-]*:(?!\d+([/?#]|$))")
_NAT64 = ip_network("64:ff9b::/96")
# Clouds serve metadata at these. Python calls the second global, and before 3.11.10 most of the first too.
_ALSO_PRIVATE = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def parse(written: str) -> httpx.URL:
    """Without its fragment, and with https where no scheme is given. Raises ToolError."""
    text = written.strip()
    try:
        if re.search(r"[\x00-\x1f\x7f]", text):
            raise ValueError("it holds a control character")
        parts = urlsplit(text if _SCHEME.match(text) else f"https://{text.removeprefix('//')}")
        if parts.scheme not in ("http", "https"):
            raise ValueError("only http and https are fetched")
        if "@" in parts.netloc:
            raise ValueError("fetch sends no credentials, so nothing may stand before an @ in the host")
        url = httpx.URL(scheme=parts.scheme, host=host_named(parts.hostname or ""), port=parts.port)
        query = f"?{parts.query}" if parts.query else ""
        return httpx.URL(f"{url}{parts.path or '/'}{query}")
    except (ValueError, httpx.InvalidURL) as error:
        raise ToolError(f"Cannot fetch that URL: {one_line(str(error), 200)}.") from error


def host_named(written: str) -> str:
    """Raises ValueError."""
    if ":" in written:
        if (address := IPv6Address(written)).scope_id:
            raise ValueError("its address names a network interface")
        return str(address.ipv4_mapped or address)
    host = unicodedata.normalize("NFKC", unquote(written)).lower().replace("。", ".").removesuffix(".")
    if not host.isascii():
        host = host_of(httpx.URL(scheme="https", host=host))
    if not _NAME.fullmatch(host):
        raise ValueError("its host is not a valid name" if host else "it has no host")
    if not _ENDS_IN_A_NUMBER.search(host):
        return host
    try:
        return str(IPv4Address(socket.inet_aton(host)))  # As a resolver reads 0x7f.1 or 2130706433.
    except OSError:
        raise ValueError("its host is not a valid address") from None


def host_of(url: httpx.URL) -> str:
    """In ASCII, where a look-alike letter shows."""
    return url.raw_host.decode()


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def known_addresses(host: str) -> list[str]:
    """Those that need no lookup. A localhost name is this machine, whatever a resolver says (RFC 6761)."""
    if host == "localhost" or host.endswith(".localhost"):
        return ["127.0.0.1", "::1"]
    return [host] if ":" in host or _ENDS_IN_A_NUMBER.search(host) else []


def is_private(address: str) -> bool:
    """Anything but an ordinary address on the internet, also where an IPv6 address only wraps it."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.is_site_local:
            return True
        ip = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
    return not ip.is_global or ip.is_multicast or ip.is_reserved or any(ip in each for each in _ALSO_PRIVATE)
