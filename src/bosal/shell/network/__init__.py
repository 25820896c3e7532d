"""The network of confined commands: a proxy for the hosts that they may reach, and the ports that they share."""

from collections.abc import Awaitable, Callable
from typing import Literal

from anyio.abc import TaskGroup
from msgspec import Struct

Purpose = Literal["host", "private", "unnamed", "download", "publish"]
"""A connection to some host; to a private address or a port of the user's; to such an address that only a rule can
open; a read from one of the user's registries; or any other request to one."""


class Outlet(Struct, frozen=True):
    """What the session gives a command's connections."""

    ask: Callable[[str, int, Purpose], Awaitable[None]]
    """From a host and port. Raises Denied, with what the model should be told."""
    tasks: TaskGroup
    """It lasts for as long as the sandbox."""


class Activity(Struct, frozen=True):
    """What happened on the network since the last time."""

    reached: tuple[str, ...] = ()
    """Each as HOST:PORT."""
    notes: tuple[str, ...] = ()
    """For the model: what was refused or failed, and which ports opened."""
