"""A server's saved sign-in, which renews itself."""

import hashlib
import time
from collections.abc import Mapping

import anyio
import msgspec
from anyio.to_thread import run_sync

from bosal.auth.errors import CredentialError
from bosal.auth.token_endpoint import post_form
from bosal.auth.vault import SERVER_PREFIX, Vault
from bosal.config.paths import Home
from bosal.core.errors import ProviderError
from bosal.mcp.link import NeedsLogin
from bosal.mcp.oauth import Login
from bosal.secrets.values import Secrets


class Bearer:
    """It is saved under the URL and not the name, so a project's server cannot get another's token by its name.

    A refresh token works once. So a refresh holds the lock that every writer takes, starts from what is saved by
    then, and cannot be cancelled between spending the old token and saving the new one.
    """

    def __init__(self, url: str, home: Home, environ: Mapping[str, str], secrets: Secrets) -> None:
        self._vault = Vault(home, environ)
        self._key = SERVER_PREFIX + hashlib.sha256(url.encode()).hexdigest()[:24]
        self._secrets = secrets
        self._login: Login | None = None

    async def token(self, rejected: str = "") -> str:
        """Empty if there is no sign-in. It looks again after a refusal, as the user may have signed in elsewhere."""
        login = self._login if self._login and not rejected else await self._saved()
        if login and login.is_due(time.time(), rejected):
            async with self._vault.file.lock_async():
                login = await self._saved()
                if login and login.is_due(time.time(), rejected):
                    with anyio.CancelScope(shield=True):
                        login = await self._renewed(login, rejected)
        if login and login is not self._login:
            for secret in (login.access_token, login.refresh_token, login.client.client_secret or ""):
                self._secrets.add(secret)
        self._login = login
        return login.access_token if login else ""

    async def save(self, login: Login) -> str:
        """Returns where it went."""
        async with self._vault.file.lock_async():
            return await run_sync(self._vault.put, self._key, "sign_in", login.encode())

    def forget(self) -> bool:
        """Returns whether there was one."""
        with self._vault.file.lock():
            return self._vault.delete(self._key)

    async def _saved(self) -> Login | None:
        if self._key not in self._vault.providers():
            return None
        try:
            found = await run_sync(self._vault.get, self._key, abandon_on_cancel=True)
            return msgspec.json.decode(found.secret, type=Login) if found else None
        except (CredentialError, ValueError) as error:
            raise NeedsLogin("Its saved sign-in cannot be read. Is the keyring locked?") from error

    async def _renewed(self, old: Login, rejected: str) -> Login:
        form = {"grant_type": "refresh_token", "refresh_token": old.refresh_token}
        try:
            new = old.granted(await post_form(old.token_endpoint, *old.token_request(form)), time.time())
        except ProviderError as error:
            if old.access_token != rejected:
                return old  # It may still be good, and the server will say.
            if error.kind == "auth" or error.code == "invalid_client":
                raise NeedsLogin(f"Its sign-in has ended ({error.code}).") from error
            raise
        await run_sync(self._vault.put, self._key, "sign_in", new.encode())
        return new
