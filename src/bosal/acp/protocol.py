"""What an editor sends, and what bosal says of itself. Fields that are not named here are ignored."""

import os.path
from typing import Any

from msgspec import Struct

from bosal import __version__
from bosal.core.messages import Json
from bosal.net.jsonrpc import INVALID_PARAMS, RpcError

VERSION = 1
AUTH_REQUIRED, NOT_FOUND = -32000, -32002
LOGIN = "login"


class Params(Struct, frozen=True, rename="camel"):
    pass


class Initialize(Params, frozen=True):
    protocol_version: int | str
    """The earliest editors sent a string."""
    client_capabilities: Json | None = None

    def can(self, group: str, name: str) -> bool:
        """A capability is `true`, or an object that may be empty."""
        within = (self.client_capabilities or {}).get(group)
        return isinstance(within, dict) and within.get(name) not in (None, False)


class Authenticate(Params, frozen=True):
    method_id: str


class Pair(Params, frozen=True):
    name: str
    value: str


class McpServer(Params, frozen=True):
    name: str
    type: str = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Pair, ...] = ()
    url: str = ""
    headers: tuple[Pair, ...] = ()

    def as_in_mcp_json(self) -> Json:
        if self.type == "stdio":
            return {"command": self.command, "args": [*self.args], "env": {each.name: each.value for each in self.env}}
        return {"type": self.type, "url": self.url, "headers": {each.name: each.value for each in self.headers}}


class NewSession(Params, frozen=True, kw_only=True):
    cwd: str
    additional_directories: tuple[str, ...] | None = None
    mcp_servers: tuple[McpServer, ...] | None = None

    def check_folders(self) -> None:
        for folder in (self.cwd, *(self.additional_directories or ())):
            check_folder(folder)


class StoredSession(NewSession, frozen=True):
    session_id: str


class ListSessions(Params, frozen=True):
    cwd: str | None = None
    cursor: str | None = None


class OfSession(Params, frozen=True):
    session_id: str


class Prompt(OfSession, frozen=True):
    prompt: list[Json]


class SetMode(OfSession, frozen=True):
    mode_id: str


class SetOption(OfSession, frozen=True):
    config_id: str
    value: Any


def check_folder(folder: str) -> None:
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        raise RpcError(INVALID_PARAMS, f"{folder!r} is not the absolute path of a folder.")


def greeting(editor: Initialize) -> Json:
    """It names the one version that bosal speaks, and leaves an editor that cannot to hang up."""
    login: Json = {
        "type": "agent",  # It is the default, but without it the Python package takes the method for a terminal's.
        "id": LOGIN,
        "name": "Sign in to a model provider",
        "description": "Run `bosal auth login` in a terminal, then try again.",
    }
    if editor.can("auth", "terminal"):
        login |= {"type": "terminal", "args": ["--login"], "description": "Choose a provider, and give its key."}
    return {
        "protocolVersion": VERSION,
        "agentInfo": {"name": "bosal", "title": "bosal", "version": __version__},
        "authMethods": [login],
        "agentCapabilities": {
            "loadSession": True,
            "promptCapabilities": {"image": True, "audio": False, "embeddedContext": True},
            "mcpCapabilities": {"http": True, "sse": True},
            "sessionCapabilities": {
                name: {} for name in ("list", "resume", "close", "delete", "additionalDirectories")
            },
        },
    }
