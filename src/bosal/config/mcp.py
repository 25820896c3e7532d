"""The settings of MCP servers."""

from typing import Annotated

from msgspec import Meta, Struct

from bosal.config.providers import Seconds

SERVERS = ("mcp", "servers")
TUNING = frozenset(("enabled", "include", "exclude", "on_demand", "timeout"))
"""These hold for a name wherever its server is defined. The rest go together, so that a server that takes over a
name never gets the keys that were meant for the other."""


class ServerSettings(Struct, frozen=True):
    type: str = ""
    """`stdio`, `http` or `sse`. By default it follows from which of `command` and `url` is set."""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    client_id: str = ""
    """For a sign-in server that does not let clients register themselves."""
    client_secret: str = ""
    scopes: tuple[str, ...] = ()
    callback_port: Annotated[int, Meta(ge=0, le=65535)] = 0
    enabled: bool = True
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    on_demand: bool | None = None
    timeout: Seconds | None = None


class McpSettings(Struct, frozen=True):
    servers: dict[str, ServerSettings] = {}
    startup_timeout: Seconds = 30
    timeout: Seconds = 600
    """For one call."""
    direct_tokens: Annotated[int, Meta(ge=0)] = 5_000
    """How much of each request may describe servers' tools. The rest are kept on demand."""
