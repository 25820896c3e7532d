"""What carries messages to a server and back."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager

from bosal.core.errors import BosalError
from bosal.core.messages import Json
from bosal.net.jsonrpc import Peer


class NeedsLogin(BosalError):
    """The server wants a token that bosal does not have."""


class Expired(BosalError):
    """The server has forgotten the session, so it did not act on the message."""


class Link(ABC):
    version = ""
    """The protocol's revision, once it is agreed."""

    def __init__(self) -> None:
        self.schemas: dict[str, Json] = {}
        """By tool, as the server wrote them, since one can ask for an argument to be repeated in a header."""

    @abstractmethod
    def opened(self, peer: Peer) -> AbstractAsyncContextManager[None]:
        """Hands `peer` what arrives. Raises Disconnected out of the block if the server goes away."""

    @abstractmethod
    async def send(self, message: Json) -> None: ...

    async def listen(self) -> None:  # noqa: B027 - most links hear everything without asking.
        """Take the notices that belong to no request, for as long as the server offers them."""
