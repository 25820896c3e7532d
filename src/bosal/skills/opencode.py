"""An agent file in OpenCode's format, of either version. A restriction that cannot be read refuses the agent."""

import re
from collections.abc import Iterator
from typing import get_args

from msgspec.structs import replace

from bosal.core.front_matter import Document, folded
from bosal.core.profiles import AgentProfile, Effect, Permission

_OBEYED = (
    "description", "when_to_use", "mode", "model", "tools", "permission", "permissions", "disable", "disabled",
    "steps", "maxSteps", "maxTurns", "allowed-tools", "disallowedTools", "permissionMode",
)  # fmt: skip
_FOR_SHOW = ("color", "hidden")
_SPELLINGS = {folded(key): key for key in ("top_p", "reasoningEffort", "textVerbosity")}
_TOOLS = ("read", "edit", "write", "patch", "bash", "shell", "grep", "glob", "list", "webfetch", "websearch", "skill")
_EFFECTS: dict[str, Effect] = {effect: effect for effect in get_args(Effect)}
_SWITCHES: dict[str, Effect] = {"true": "allow", "false": "deny"}
_READ_ONLY = ("explore", "plan")
"""There, a file of such a name only adjusts the built-in agent, which changes nothing."""


def adapted(profile: AgentProfile, document: Document) -> AgentProfile:
    """`profile` is the file as Claude Code would read it. Raises ValueError."""
    if document.flag("disable", False) or document.flag("disabled", False):
        raise ValueError("it is disabled")
    if (mode := document.text("mode").lower()) == "primary":
        raise ValueError("its mode is primary, and bosal takes only subagents")
    if mode not in ("", "subagent", "all"):
        raise ValueError(f"its mode must be subagent, primary or all, not {mode!r}")
    for key in _other_keys(document):
        if key in _TOOLS or document.text(key).lower() in ("ask", "deny"):
            raise ValueError(f"its {key} must be indented under tools or permission")
    switches = _switches(document)
    return replace(
        profile,
        tools=None if switches is not None else profile.tools,
        model=profile.model.partition("#")[0],
        plan_mode=profile.plan_mode or profile.name in _READ_ONLY,
        permissions=(*(switches or ()), *_by_tool(document), *_listed(document)),
    )


def not_obeyed(document: Document, profile: AgentProfile) -> list[str]:
    """OpenCode passes any other key to the provider."""
    keys = [key for key in _other_keys(document) if key != "name" or document.text(key).lower() != profile.name]
    variant = ["model's variant"] if "#" in document.text("model") else []
    return [*(_SPELLINGS.get(key, key) for key in keys), *variant]


def _other_keys(document: Document) -> list[str]:
    known = {*map(folded, (*_OBEYED, *_FOR_SHOW))}
    return [key for key in document.written if key not in known]


def _switches(document: Document) -> list[Permission] | None:
    """None if the tools are a list of names, as in a file that came from Claude Code."""
    if not re.search(r"[:{]", re.sub(r"\(.*?\)", "", document.text("tools"))):  # `Bash(git:*)` is a name.
        return None
    if not isinstance(tools := document.structure("tools"), dict):
        raise ValueError("its tools must be lines such as `write: false`")
    return [Permission(tool.lower(), "*", _word(f"tools.{tool}", on, _SWITCHES)) for tool, on in tools.items()]


def _by_tool(document: Document) -> Iterator[Permission]:
    written = document.structure("permission") or {}
    for tool, value in (written if isinstance(written, dict) else {"*": written}).items():
        for pattern, effect in (value if isinstance(value, dict) else {"*": value}).items():
            yield Permission(tool.lower(), pattern, _word(f"permission for {tool}", effect, _EFFECTS))


def _listed(document: Document) -> Iterator[Permission]:
    written = document.structure("permissions") or []
    for rule in written if isinstance(written, list) else [written]:
        match rule:
            case {"action": str(tool), "resource": str(pattern), "effect": effect}:
                yield Permission(tool.lower(), pattern, _word(f"permission for {tool}", effect, _EFFECTS))
            case _:
                raise ValueError("its permissions must be a list, each with an action, a resource and an effect")


def _word(what: str, written: object, meanings: dict[str, Effect]) -> Effect:
    if isinstance(written, str) and written.lower() in meanings:
        return meanings[written.lower()]
    raise ValueError(f"its {what} must be {' or '.join(meanings)}, not {written!r}")
