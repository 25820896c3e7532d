"""Which of its parent's tools a subagent gets, from the names in its definition."""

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


def is_granted(tool: str, profile: AgentProfile) -> bool:
    """`Bash(git *)` grants the tool and leaves each command to the rules. To disallow, it takes the whole tool."""
    if tool in _ALWAYS:
        return True
    listed = profile.tools is None or any(_covers(written, tool) for written in profile.tools)
    return listed and not any(_covers(written, tool) for written in profile.disallowed)


def _covers(written: str, tool: str) -> bool:
    name, tool = written.partition("(")[0].strip().lower(), tool.lower()
    whole_server = name.startswith("mcp__") and tool.startswith(f"{name}__")
    return whole_server or tool in _OURS.get(name, ()) or fnmatchcase(tool, name)
