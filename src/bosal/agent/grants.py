"""Which of its parent's tools a subagent gets, from the names in its definition."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from bosal.core.profiles import AgentProfile
from bosal.core.text import nearest
from bosal.dispatch.rules import kind_of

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


def misspellings(profile: AgentProfile) -> Iterator[str]:
    """Other names that are unknown here may be of tools that another program has."""
    known = {*_OURS, *_ALWAYS, "read", *(name for names in _OURS.values() for name in names)}
    for written in (*(profile.tools or ()), *profile.disallowed):
        name = written.partition("(")[0].strip()
        is_unknown = name.isidentifier() and name.lower() not in known and kind_of(name) is None
        if is_unknown and (hint := nearest(name.lower(), sorted(known))):
            yield f"{name} names no tool.{hint}"


def _covers(written: str, tool: str) -> bool:
    name, tool = written.partition("(")[0].strip().lower(), tool.lower()
    whole_server = name.startswith("mcp__") and tool.startswith(f"{name}__")
    return whole_server or tool in _OURS.get(name, ()) or fnmatchcase(tool, name)
