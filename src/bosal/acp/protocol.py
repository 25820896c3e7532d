"""The protocol's shapes: what an editor sends, and what bosal says of itself and of how a turn ended.

Fields that are not named here are ignored.
"""

import os.path
from typing import Any

from msgspec import Struct

from bosal import __version__
from bosal.core.entries import Failure, TurnEnd
from bosal.core.errors import BosalError, ProviderError, UsageError
from bosal.core.messages import Json
from bosal.models.available import NoKey, NoModel
from bosal.net.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, RpcError

VERSION = 1
AUTH_REQUIRED, NOT_FOUND = -32000, -32002
LOGIN = "login"
# A hook that ends a turn has not run out of anything. Every limit that is not here bounds the model's steps.
_OF_LIMIT = {"output": "max_tokens", "window": "max_tokens", "tokens": "max_tokens", "hook": "end_turn"}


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


def stop_reason(end: TurnEnd, failure: Failure | None) -> str:
    """`failure` is that of the turn's last request. Raises RpcError for a turn that failed."""
    match end.outcome, failure and failure.kind:
        case "done", _:
            return "end_turn"
        case "interrupted", _:
            return "cancelled"
        case "limit", _:
            return _OF_LIMIT.get(end.limit, "max_turn_requests")
        case _, "refusal":
            return "refusal"
        case _, kind:
            raise RpcError(AUTH_REQUIRED if kind == "auth" else INTERNAL_ERROR, end.message)


def as_rpc_error(error: BosalError) -> RpcError:
    if isinstance(error, RpcError):
        return error
    if isinstance(error, NoModel | NoKey) or (isinstance(error, ProviderError) and error.kind == "auth"):
        return RpcError(AUTH_REQUIRED, str(error))
    return RpcError(INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR, str(error))
