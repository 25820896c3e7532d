"""Sign in with ChatGPT, which is OpenID Connect, for any front end to drive.

bosal registers under its own name: a first sign-in asks as `_NEW_CLIENT`, and the redirect carries the
client id to use from then on.
"""

import base64
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import replace

from bosal.auth.browser import await_redirect, listen
from bosal.auth.credentials import Credentials
from bosal.auth.errors import CredentialError, SignInError
from bosal.auth.oauth import Attempt, Grant, token_url
from bosal.auth.sources import at_openai
from bosal.auth.tokens import Tokens
from bosal.auth.vault import Vault
from bosal.config.providers import Vendor
from bosal.core.text import one_line, printable

_NEW_CLIENT = "dynamic_agent_client"
_PLAN_SCOPE = "chatgpt.tokens.use.direct"
_CLOCK_SKEW_SECONDS = 300


class _Identity(Struct):
    iss: str
    aud: str | list[str]
    exp: float
    nonce: str = ""
    email: str | None = None


async def sign_in(
    credentials: Credentials,
    provider: str,
    vendor: Vendor,
    *,
    show: Callable[[str], None],
    pasted: Callable[[], Awaitable[str]],
    warn: Callable[[str], None] = lambda _: None,
) -> str:
    """Returns where the tokens were saved. `show` gets the link to open; for the others, see `await_redirect`."""
    server, vault = vendor.sign_in_url.rstrip("/"), credentials.vault
    client = at_openai(server, Tokens(await run_sync(_client_id, vault, provider, abandon_on_cancel=True)))
    token_url(client.endpoint)  # A bad address should fail before the user has been through the browser.
    async with vault.file.lock_async():
        asking = link_fields(vault.install_id())
    sockets, port = await listen()
    async with sockets:
        attempt = Attempt(f"{server}/api/accounts/authorize", client, port, asking)
        show(attempt.url)
        redirect = await await_redirect(attempt, sockets, pasted, warn)
    attempt.client = client = replace(client, client_id=redirect.get("client_id", client.client_id))
    if client.client_id == _NEW_CLIENT and "error" not in redirect:
        raise SignInError("The sign-in server issued no client id. Try again, and paste the whole address.")
    grant = await attempt.redeem(redirect)
    account = _account(grant, server, client.client_id, asking["nonce"])
    async with vault.file.lock_async():
        return await run_sync(vault.put, provider, "sign_in", grant.to(replace(client, account=account)).encode())


def link_fields(install_id: str) -> dict[str, str]:
    return {
        "scope": f"openid profile email offline_access resource.invoke {_PLAN_SCOPE}",
        "nonce": secrets.token_urlsafe(32),
        "agent_name_hint": "bosal",
        "ext_agent_host_id": f"urn:uuid:{install_id}",
    }


def _client_id(vault: Vault, provider: str) -> str:
    with suppress(CredentialError):  # Signing in again is the cure for that.
        if (found := vault.get(provider)) and (tokens := Tokens.decode(found.secret)):
            return tokens.client_id
    return _NEW_CLIENT


def _account(grant: Grant, server: str, client_id: str, nonce: str) -> str:
    """Who signed in. Raises SignInError unless the grant is this attempt's, and will serve."""
    identity = _identity(grant.id_token or "")
    checks = {
        "is from another issuer": identity.iss.rstrip("/") == server,
        "is for another client": client_id in ([identity.aud] if isinstance(identity.aud, str) else identity.aud),
        "has expired; check this machine's clock": identity.exp > time.time() - _CLOCK_SKEW_SECONDS,
        "is from another sign-in": identity.nonce == nonce,
    }
    for problem, passed in checks.items():
        if not passed:
            raise SignInError(f"The server's ID token {problem}. Nothing was saved.")
    # A reply with no scope grants what was asked for (RFC 6749, 5.1).
    if grant.scope is not None and _PLAN_SCOPE not in grant.scope.split():
        raise SignInError("The use of your ChatGPT plan was not granted. Sign in again and allow it.")
    if not grant.refresh_token:
        raise SignInError("The server sent no refresh token, so the sign-in would not last. Try again.")
    return printable(one_line(identity.email or "", 200))


def _identity(id_token: str) -> _Identity:
    """TLS to the token endpoint vouches for it, in place of its signature (OpenID Connect Core, 3.1.3.7)."""
    try:
        _, claims, _ = id_token.split(".")
        return msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="), type=_Identity)
    except ValueError:
        raise SignInError("The server sent no readable ID token. Nothing was saved.") from None
