"""Signing in to a server through a browser."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import httpx
import msgspec

from bosal.auth import sign_in
from bosal.auth.errors import SignInError
from bosal.auth.oauth import CALLBACK_PATH
from bosal.auth.sign_in import await_redirect
from bosal.auth.token_endpoint import post_form
from bosal.config.settings import ServerSettings
from bosal.core.errors import ProviderError
from bosal.core.text import one_line
from bosal.mcp import oauth
from bosal.mcp.http import reaching
from bosal.mcp.oauth import Attempt, Authority, Login, Protected, Registration
from bosal.net.http import new_client

T = TypeVar("T")


async def log_in(
    server: ServerSettings,
    *,
    show: Callable[[str], None],
    pasted: Callable[[], Awaitable[str]],
    warn: Callable[[str], None],
) -> Login:
    """`show`, `pasted` and `warn` are as for a provider's sign-in."""
    sockets, port = await sign_in.listen(server.callback_port)
    redirect_uri = f"http://127.0.0.1:{port}{CALLBACK_PATH}"
    async with sockets, new_client() as http:
        try:
            challenge = await _challenge(http, server)
            protected = await _published(http, oauth.protected_addresses(server.url, challenge), Protected, server.url)
            resource = oauth.resource_of(server.url, protected)
            authority = await _authority(http, protected, server.url)
        except ValueError as error:
            raise SignInError(f"The server names an address that is not valid: {error}.") from error
        scope = oauth.scope_of(server.scopes, challenge, protected, authority)
        client = await _client(http, server, authority, oauth.application(authority, redirect_uri, scope))
        login = Login(client, authority.token_endpoint, resource)
        attempt = Attempt(authority, login, redirect_uri, scope)
        show(attempt.url)
        form = attempt.exchange_form(await await_redirect(attempt.redirect, sockets, pasted, warn))
    try:
        return login.granted(await post_form(login.token_endpoint, *login.token_request(form)), time.time())
    except ProviderError as error:
        raise SignInError(f"{error} The sign-in did not finish; try it again.") from error


async def _challenge(http: httpx.AsyncClient, server: ServerSettings) -> str:
    """How it refuses a request with no token, which says where to sign in and for what."""
    headers = server.headers | {"accept": "application/json, text/event-stream"}
    method, ping = ("GET", None) if server.type == "sse" else ("POST", {"jsonrpc": "2.0", "id": 0, "method": "ping"})
    with reaching(oauth.safe(server.url, server.url)):
        async with http.stream(method, server.url, headers=headers, json=ping) as response:
            return str(response.headers.get("www-authenticate", ""))


async def _published(http: httpx.AsyncClient, addresses: list[str], kind: type[T], server_url: str) -> T | None:
    for address in addresses:
        with reaching(oauth.safe(address, server_url)):
            response = await http.get(address, headers={"accept": "application/json"})
        with suppress(ValueError):
            if response.is_success:
                return msgspec.json.decode(response.content, type=kind)
    return None


async def _authority(http: httpx.AsyncClient, protected: Protected | None, url: str) -> Authority:
    """A server that names none is its own, as in the protocol's earlier revisions."""
    issuer = next(iter(protected.authorization_servers if protected else ()), oauth.site(url))
    authority = await _published(http, oauth.authority_addresses(issuer), Authority, url)
    if authority is None:
        raise SignInError(f"{oauth.site(issuer)} does not say how to sign in. If it takes a key, set it in headers.")
    if oauth.site(authority.issuer) != oauth.site(issuer):
        raise SignInError(f"The sign-in server {oauth.site(issuer)} claims to be {authority.issuer}.")
    for address in (authority.authorization_endpoint, authority.token_endpoint, authority.registration_endpoint):
        oauth.safe(address or url, url)
    return authority


async def _client(http: httpx.AsyncClient, server: ServerSettings, authority: Authority, wish: object) -> Registration:
    if server.client_id:
        return Registration(server.client_id, server.client_secret, oauth.secret_method(authority))
    cure = "Register bosal there yourself, and set the server's client_id."
    if not authority.registration_endpoint:
        raise SignInError(f"The sign-in server does not let clients register. {cure}")
    with reaching(authority.registration_endpoint):
        response = await http.post(authority.registration_endpoint, json=wish)
    with suppress(ValueError):
        if response.is_success:
            return msgspec.json.decode(response.content, type=Registration)
    said = "" if response.is_success else f": {one_line(response.text, 200)}"
    raise SignInError(f"The sign-in server did not register bosal (HTTP {response.status_code}{said}). {cure}")
