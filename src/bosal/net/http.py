"""The one way to make an HTTP client, so that all obey the same proxies and certificate stores."""

import os
import ssl
from functools import cache

import httpx
import truststore

from bosal import __version__
from bosal.core.errors import UsageError
from bosal.net.proxies import SOCKS, proxy_in, proxy_variable

CONNECT_TIMEOUT = 15.0
_LIMITS = httpx.Limits(keepalive_expiry=60)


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
