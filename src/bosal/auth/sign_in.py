"""Signing in through a browser, for any front end to drive."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from anyio.to_thread import run_sync

from bosal.auth import listener, oauth
from bosal.auth.credentials import Credentials
from bosal.auth.errors import CredentialError, SignInError
from bosal.auth.token_endpoint import request_tokens, token_url
from bosal.auth.tokens import Tokens
from bosal.auth.vault import Vault
from bosal.config.providers import Vendor
from bosal.core.errors import ProviderError

WAIT_SECONDS = 15 * 60


async def sign_in(
    credentials: Credentials,
    provider: str,
    vendor: Vendor,
    *,
    show: Callable[[str], None],
    pasted: Callable[[], Awaitable[str]],
    warn: Callable[[str], None] = lambda _: None,
) -> str:
    """Returns where the tokens were saved, as `Credentials.save` does.

    `show` gets the link to open. A browser on another machine cannot come back here, so meanwhile `pasted`
    is awaited for the address that it ended on; it raises EOFError if there can be none, and is cancelled
    if the browser does come back. After a wrong paste, `warn` gets the reason and `pasted` is awaited again.
    """
    server, vault = vendor.sign_in_url, credentials.vault
    token_url(server)  # A bad address should fail before the user has been through the browser.
    async with vault.file.lock_async():
        install_id = vault.install_id()
    client_id = await run_sync(_client_id, vault, provider, abandon_on_cancel=True)
    sockets, port = await listener.listen()
    async with sockets:
        attempt = oauth.Attempt(server, port, install_id, client_id)
        show(attempt.url)
        form = attempt.exchange_form(await await_redirect(attempt.redirect, sockets, pasted, warn))
    try:
        grant = await request_tokens(server, form)
    except ProviderError as error:
        raise SignInError(f"{error} The sign-in did not finish; try it again.") from error
    tokens = attempt.tokens(grant, form["client_id"], time.time())
    async with vault.file.lock_async():
        return await run_sync(vault.put, provider, "sign_in", tokens.encode())


def _client_id(vault: Vault, provider: str) -> str:
    with suppress(CredentialError):  # Signing in again is the cure for that.
        if (found := vault.get(provider)) and (tokens := Tokens.decode(found.secret)):
            return tokens.client_id
    return oauth.NEW_CLIENT


async def await_redirect(
    read: Callable[[str], dict[str, str]],
    sockets: listener.Listener,
    pasted: Callable[[], Awaitable[str]],
    warn: Callable[[str], None],
) -> dict[str, str]:
    redirects = []

    def offer(address: str) -> None:
        redirects.append(read(address))
        race.cancel_scope.cancel()

    with anyio.move_on_after(WAIT_SECONDS):
        async with anyio.create_task_group() as race:
            race.start_soon(listener.serve, sockets, offer)
            with suppress(EOFError):
                while not redirects:
                    try:
                        offer(await pasted())
                    except oauth.Stray as stray:
                        warn(str(stray))
                    await anyio.lowlevel.checkpoint()
    if not redirects:
        raise SignInError(f"The browser did not come back within {WAIT_SECONDS // 60} minutes. Try again.")
    return redirects[0]
