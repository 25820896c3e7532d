"""The one way to make an HTTP client, so that all obey the same proxies and certificate stores."""

import os
import ssl
from functools import cache

import httpx
import truststore

from bosal import __version__
from bosal.core.errors import UsageError

CONNECT_TIMEOUT = 15.0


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


def new_client(*, idle_timeout: float = 30.0, direct: bool = False) -> httpx.AsyncClient:
    """`direct` skips any proxy, for a server on this machine."""
    return _client(idle_timeout, trust_env=not direct)


def client_through(variable: str) -> httpx.AsyncClient:
    """One that uses the proxy which `proxy_variable` named, or none, for a caller that must know which it is."""
    from urllib.request import getproxies

    proxy = getproxies()[variable.removesuffix("_PROXY").lower()] if variable else None
    return _client(None, trust_env=False, proxy=f"http://{proxy}" if proxy and "://" not in proxy else proxy)


def _client(idle_timeout: float | None, *, trust_env: bool, proxy: str | None = None) -> httpx.AsyncClient:
    try:
        return httpx.AsyncClient(
            verify=_tls(os.environ.get("SSL_CERT_FILE")),
            timeout=httpx.Timeout(idle_timeout, connect=CONNECT_TIMEOUT),
            limits=httpx.Limits(keepalive_expiry=60),
            headers={"user-agent": f"bosal/{__version__}"},
            trust_env=trust_env,
            proxy=proxy,
        )
    except (ValueError, ImportError, httpx.InvalidURL) as error:
        problem = str(error).partition(" URL(")[0]  # The URL may hold a password.
        raise UsageError(f"Cannot use the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY: {problem}") from error


def proxy_variable(url: httpx.URL) -> str:
    """The variable that sends this address through a proxy, if one does."""
    from urllib.request import getproxies, proxy_bypass

    if proxy_bypass(url.netloc.decode()):
        return ""
    return next((f"{scheme.upper()}_PROXY" for scheme in (url.scheme, "all") if scheme in getproxies()), "")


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
