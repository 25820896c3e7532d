"""Which of its parent's tools a subagent gets, from the names in its definition."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from bosal.core.profiles import AgentProfile

_OURS = {
    "bash": ("shell", "job"),
    "shell": ("shell", "job"),
    "glob": ("find",),
    "ls": ("find",),
    "grep": ("grep", "ast_search"),
    "edit": ("edit", "apply_patch", "ast_rewrite"),
    "multiedit": ("edit", "apply_patch"),
    "write": ("write", "apply_patch"),
    "webfetch": ("fetch",),
    "websearch": ("web_search",),
}
_ALWAYS = ("recall", "find_tools")


def is_granted(names: Collection[str], profile: AgentProfile) -> bool:
    """`Bash(git *)` grants the tool and leaves each command to the rules. To disallow, it takes the whole tool."""

    def among(listed: Collection[str]) -> bool:
        return any(_covers(written, name) for written in listed for name in names)

    if any(name in _ALWAYS for name in names):
        return True
    return (profile.tools is None or among(profile.tools)) and not among(profile.disallowed)


def _covers(written: str, tool: str) -> bool:
    name, tool = written.partition("(")[0].strip().lower(), tool.lower()
    whole_server = name.startswith("mcp__") and tool.startswith(f"{name}__")
    return whole_server or tool in _OURS.get(name, ()) or fnmatchcase(tool, name)
