"""Saved secrets: in the keyring where it works, and otherwise in the file.

The file records which of the two holds each one. So listing them never touches the keyring, and an old
copy there cannot hide a newer one that had to go in the file.
"""

import threading
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from msgspec import Struct

from bosal.auth.errors import CredentialError, KeyringUnavailable
from bosal.auth.file import CredentialsFile
from bosal.config.paths import Home
from bosal.core.messages import Json
from bosal.core.text import clean

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

Kind = Literal["key", "sign_in"]
KEYRING = "the system keyring"
SERVER_PREFIX = "mcp:"
"""Starts the name under which an MCP server's sign-in is kept."""
SERVICE = "bosal"
ANSWER_SECONDS = 10.0
"""Enough to answer an unlock dialog."""
T = TypeVar("T")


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
        self._keyring = _SystemKeyring(home.data, environ)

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
            document["install_id"] = str(uuid.uuid4())
            self.file.write(document)
        return str(document["install_id"])


class _SystemKeyring:
    """Each method raises KeyringUnavailable, or returns within `ANSWER_SECONDS`."""

    def __init__(self, home: Path, environ: Mapping[str, str]) -> None:
        self._home = home
        self._backend_name = environ.get("PYTHON_KEYRING_BACKEND")
        self._stuck: threading.Thread | None = None

    def get(self, provider: str) -> str | None:
        return self._ask(lambda backend: backend.get_password(SERVICE, self._account(provider)))

    def put(self, provider: str, secret: str) -> None:
        self._ask(lambda backend: backend.set_password(SERVICE, self._account(provider), secret))
        if self.get(provider) != secret:  # `keyring --disable` installs a back end that drops it without a word.
            raise KeyringUnavailable("the system keyring is turned off")

    def delete(self, provider: str) -> None:
        if self.get(provider) is not None:
            self._ask(lambda backend: backend.delete_password(SERVICE, self._account(provider)))

    def _account(self, provider: str) -> str:
        """Names the home too, so that no two homes share an entry, even if one is a copy of the other."""
        return clean(f"{provider} in {self._home.resolve()}")

    def _ask(self, question: Callable[["KeyringBackend"], T]) -> T:
        answers: list[T] = []
        failures: list[Exception] = []

        def work() -> None:
            try:
                answers.append(question(self._backend()))
            except Exception as error:  # Each back end lets its own library's errors through.
                failures.append(error)

        # An abandoned write could still land, and so bury a later one.
        if not (self._stuck and self._stuck.is_alive()):
            # A call cannot be cancelled, and only a daemon thread lets the process exit without it.
            thread = threading.Thread(target=work, name="keyring", daemon=True)
            thread.start()
            thread.join(ANSWER_SECONDS)
            self._stuck = thread if thread.is_alive() else None
        if answers:
            return answers[0]
        raise KeyringUnavailable(_reason(failures[0]) if failures else "the system keyring did not answer")

    def _backend(self) -> "KeyringBackend":
        import keyring.core

        return keyring.core.load_keyring(self._backend_name) if self._backend_name else keyring.core.get_keyring()


def _reason(error: Exception) -> str:
    """Leaves out the error's own text, which may quote the secret."""
    name = type(error).__name__
    known = {
        "NoKeyringError": "there is no system keyring",
        "KeyringLocked": "the system keyring is locked",
        "InitError": "the system keyring is not set up",
    }
    return known.get(name, f"the system keyring failed with {name}")
