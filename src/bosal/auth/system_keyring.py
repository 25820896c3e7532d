"""The system's keyring, which may be missing, locked or stuck."""

import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from bosal.auth.errors import KeyringUnavailable
from bosal.core.text import clean

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

SERVICE = "bosal"
ANSWER_SECONDS = 10.0
"""Enough to answer an unlock dialog."""

T = TypeVar("T")


class SystemKeyring:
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
