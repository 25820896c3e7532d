"""The settings of MCP servers."""

from msgspec import Struct


class McpSettings(Struct, frozen=True):
    pass
