"""The kinds of subagent."""

from msgspec import Struct


class AgentProfile(Struct, frozen=True):
    name: str
    description: str
    prompt: str = ""
    tools: tuple[str, ...] | None = None
    """As written, such as `Read` or `mcp__db`. None for all of its parent's."""
    disallowed: tuple[str, ...] = ()
    model: str = ""
    plan_mode: bool = False
