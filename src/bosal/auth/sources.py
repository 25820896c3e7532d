"""Saved credentials as requests use them: read at the first request, and off the event loop."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from bosal.auth.errors import CredentialError
from bosal.auth.tokens import Tokens
from bosal.auth.vault import Found, Vault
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
                found = await _look_up(self._vault, self._provider)
            self._key = found.secret if found and found.kind == "key" else ""
        return self._key


class Renewing:
    """A saved sign-in that renews itself, at a provider or an MCP server.

    A refresh token works once. So a refresh holds the lock that every writer takes, starts from what is
    saved by then, and cannot be cancelled between spending the old token and saving the new one.
    """

    def __init__(self, vault: Vault, name: str) -> None:
        self._vault = vault
        self._name = name
        self._tokens: Tokens | None = None

    async def _update(self, rejected: str | None) -> None:
        """It looks again after a refusal, as the user may have signed in elsewhere. Raises ProviderError."""
        if rejected or not self._tokens:
            self._tokens = await self._saved()
        if self._tokens and self._tokens.is_due(time.time(), rejected):
            from bosal.auth.oauth import renewed

            async with self._vault.file.lock_async():
                self._tokens = await self._saved()
                if self._tokens and self._tokens.is_due(time.time(), rejected):
                    with anyio.CancelScope(shield=True):
                        self._tokens = await renewed(self._tokens)
                        await run_sync(self._vault.put, self._name, "sign_in", self._tokens.encode())

    async def _saved(self) -> Tokens | None:
        found = await _look_up(self._vault, self._name)
        return Tokens.decode(found.secret) if found else None


class SignedIn(Renewing):
    """A provider's sign-in, as a source of keys."""

    def __init__(self, vault: Vault, provider: str, server: str) -> None:
        super().__init__(vault, provider)
        self._server = server

    async def key(self, rejected: str | None = None) -> str:
        cure = f"Run `bosal auth login {self._name}`."
        with _as_provider_error():
            try:
                await self._update(rejected)
            except ProviderError as error:
                if (old := self._tokens) and old.access_token != rejected and old.expires_at > time.time():
                    return old.access_token  # The refresh was early, so the next request can try it again.
                if error.kind == "auth":
                    problem = f"The sign-in to {self._name} has ended ({error.code})."
                    raise ProviderError("auth", f"{problem} {cure}", code=error.code) from error
                raise
        if not self._tokens:
            raise ProviderError("auth", f"You are not signed in to {self._name}. {cure}")
        return self._tokens.access_token

    async def _saved(self) -> Tokens | None:
        tokens = await super()._saved()
        return tokens and at_openai(self._server, tokens)


def at_openai(server: str, tokens: Tokens) -> Tokens:
    """The settings say where a provider's tokens come from, whatever was saved."""
    endpoint = f"{server.rstrip('/')}/api/accounts/oauth/token"
    return replace(tokens, endpoint=endpoint, resource="https://api.openai.com/v1")


async def _look_up(vault: Vault, name: str) -> Found | None:
    return await run_sync(vault.get, name, abandon_on_cancel=True) if name in vault.providers() else None
