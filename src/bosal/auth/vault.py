"""Saved secrets: in the keyring where it works, and otherwise in the file.

The file records which of the two holds each one. So listing them never touches the keyring, and an old
copy there cannot hide a newer one that had to go in the file.
"""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from bosal.auth.errors import CredentialError, KeyringUnavailable
from bosal.auth.file import CredentialsFile
from bosal.auth.system_keyring import SystemKeyring
from bosal.config.paths import Home
from bosal.core.messages import Json

Kind = Literal["key", "sign_in"]
KEYRING = "the system keyring"
SERVER_PREFIX = "mcp:"
"""Starts the name under which an MCP server's sign-in is kept."""


class Found(Struct, frozen=True):
    secret: str
    """A key, or a sign-in's tokens as JSON."""
    source: str
    """Words that can follow "in" or "from"."""
    kind: Kind = "key"

    def __repr__(self) -> str:
        return f"Found(source={self.source!r}, kind={self.kind!r})"


class Vault:
    """Methods that change anything need `file.lock` to be held."""

    def __init__(self, home: Home, environ: Mapping[str, str]) -> None:
        self.file = CredentialsFile(home.credentials_file)
        self._keyring = SystemKeyring(home.data, environ)

    def providers(self) -> list[str]:
        return sorted(self.file.read()["providers"])

    def get(self, provider: str) -> Found | None:
        match self.file.read()["providers"].get(provider):
            case None:
                return None
            case {"kind": "key" | "sign_in" as kind, "place": "file", "secret": secret}:
                return Found(secret, str(self.file.path), kind)
            case {"kind": "key" | "sign_in" as kind, "place": "keyring"}:
                return Found(self._from_keyring(provider), KEYRING, kind)
        raise CredentialError(
            f"This version cannot read what {self.file.path} holds for {provider}. "
            f"Upgrade bosal, or run `bosal auth login {provider}`."
        )

    def _from_keyring(self, provider: str) -> str:
        log_in = f"run `bosal auth login {provider}`"
        try:
            secret = self._keyring.get(provider)
        except KeyringUnavailable as reason:
            problem = f"The credentials for {provider} were saved in the keyring, but {reason}."
            raise CredentialError(f"{problem} Unlock it, or {log_in}.") from reason
        if secret is None:
            raise CredentialError(f"The credentials for {provider} are gone from {KEYRING}: {log_in}.")
        return secret

    def put(self, provider: str, kind: Kind, secret: str) -> str:
        """Returns where it went."""
        document = self.file.read()
        record: Json = document["providers"].setdefault(provider, {})
        try:
            self._keyring.put(provider, secret)
        except KeyringUnavailable as reason:
            record.update(kind=kind, place="file", secret=secret)
            where = f"{self.file.path} (owner-only), because {reason}"
        else:
            record.update(kind=kind, place="keyring")
            record.pop("secret", None)
            where = KEYRING
        self.file.write(document)
        return where

    def delete(self, provider: str) -> bool:
        document = self.file.read()
        record = document["providers"].pop(provider, None)
        if record is None:
            return False
        self.file.write(document)
        try:
            self._keyring.delete(provider)  # Even beside a secret in the file, it may hold an earlier one.
        except KeyringUnavailable as reason:
            if record["place"] == "keyring":
                raise CredentialError(
                    f"The credentials for {provider} are no longer used, but were not erased: {reason}. "
                    "Delete the entry under `bosal` in your keyring's own app."
                ) from reason
        return True

    def install_id(self) -> str:
        """Random, and the same for every sign-in from this home."""
        document = self.file.read()
        if not document.get("install_id"):
            import uuid

            document["install_id"] = str(uuid.uuid4())
            self.file.write(document)
        return str(document["install_id"])
