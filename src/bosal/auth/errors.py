"""What can go wrong with credentials. No message holds a secret."""

from bosal.core.errors import BosalError


class CredentialError(BosalError):
    """Saved credentials cannot be read or written."""


class KeyringUnavailable(CredentialError):
    """The message is a clause, such as "the system keyring is locked", for the caller to build on."""


class SignInError(BosalError):
    """A sign-in did not complete."""
