"""Saved credentials as a model's client uses them: read at the first request, and off the event loop."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from anyio.to_thread import run_sync

from bosal.auth.errors import CredentialError
from bosal.auth.tokens import Tokens
from bosal.auth.vault import Vault
from bosal.core.errors import ProviderError


@contextmanager
def _as_provider_error() -> Iterator[None]:
    try:
        yield
    except CredentialError as error:
        # Not "auth", which would bring advice about a key that the provider never saw.
        raise ProviderError("request", str(error)) from error


class SavedKey:
    def __init__(self, vault: Vault, provider: str) -> None:
        self._vault = vault
        self._provider = provider
        self._key = ""

    async def key(self, rejected: str | None = None) -> str:
        """Looks again while there is no working key, since the user may log in from another terminal."""
        if not self._key or rejected == self._key:
            with _as_provider_error():
                saved = self._provider in self._vault.providers()
                found = await run_sync(self._vault.get, self._provider, abandon_on_cancel=True) if saved else None
            self._key = found.secret if found and found.kind == "key" else ""
        return self._key


class SignedIn:
    """An access token that renews itself.

    A refresh token works once. So a refresh holds the lock that every writer takes, starts from what is
    saved by then, and cannot be cancelled between spending the old token and saving the new one.
    """

    def __init__(self, vault: Vault, provider: str, server: str) -> None:
        self._vault = vault
        self._provider = provider
        self._server = server
        self._tokens: Tokens | None = None

    async def key(self, rejected: str | None = None) -> str:
        with _as_provider_error():
            tokens = self._tokens or await self._saved()
            if tokens.is_due(time.time(), rejected):
                async with self._vault.file.lock_async():
                    tokens = await self._saved()
                    if tokens.is_due(time.time(), rejected):
                        with anyio.CancelScope(shield=True):
                            tokens = await self._renewed(tokens, rejected)
        self._tokens = tokens
        return tokens.access_token

    async def _saved(self) -> Tokens:
        found = await run_sync(self._vault.get, self._provider, abandon_on_cancel=True)
        if tokens := found and Tokens.decode(found.secret):
            return tokens
        raise ProviderError("auth", f"You are not signed in to {self._provider}. {self._cure}")

    async def _renewed(self, old: Tokens, rejected: str | None) -> Tokens:
        from bosal.auth import oauth
        from bosal.auth.token_endpoint import request_tokens

        try:
            grant = await request_tokens(self._server, oauth.refresh_form(old))
        except ProviderError as error:
            if old.access_token != rejected and old.expires_at > time.time():
                return old  # The refresh was early, so the next request can try it again.
            if error.kind == "auth":
                problem = f"The sign-in to {self._provider} has ended ({error.code})."
                raise ProviderError("auth", f"{problem} {self._cure}", code=error.code) from error
            raise
        new = oauth.renewed(old, grant, time.time())
        await run_sync(self._vault.put, self._provider, "sign_in", new.encode())
        return new

    @property
    def _cure(self) -> str:
        return f"Run `bosal auth login {self._provider}`."
