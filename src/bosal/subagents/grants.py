"""Which of its parent's tools a subagent gets, from the names in its definition."""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from bosal.config.rules import kind_of
from bosal.core.profiles import AgentProfile, Permission
from bosal.core.text import nearest

_OURS = {
    "bash": ("shell", "job"),
    "shell": ("shell", "job"),
    "glob": ("find",),
    "ls": ("find",),
    "grep": ("grep", "ast_search"),
    "edit": ("edit", "ast_rewrite"),
    "multiedit": ("edit",),
    "webfetch": ("fetch",),
    "websearch": ("web_search",),
}
_ALWAYS = ("recall", "find_tools")


def is_granted(names: Collection[str], profile: AgentProfile) -> bool:
    """`Bash(git *)` grants the tool, within `command_limits`. To disallow, it takes the whole tool."""

    def among(listed: Collection[str], names: Collection[str] = names) -> bool:
        return any(_covers(written, name) for written in listed for name in names)

    if any(name in _ALWAYS for name in names):
        return True
    # A patch does the work of both, so it takes both.
    needs = ("edit", "write") if "apply_patch" in names else ()
    by_needs = bool(needs) and all(among(profile.tools or (), [each]) for each in needs)
    return (profile.tools is None or among(profile.tools) or by_needs) and not among(
        profile.disallowed, [*names, *needs]
    )


def command_limits(profile: AgentProfile) -> list[Permission]:
    """Where the shell is listed only as `Bash(git *)` and the like, it runs nothing else."""
    patterns = [
        each.partition("(")[2].removesuffix(")").strip() for each in profile.tools or () if _covers(each, "shell")
    ]
    if not patterns or "" in patterns:
        return []
    allowed = (Permission("bash", re.sub(r":\*$", " *", each), "allow") for each in patterns)
    return [Permission("bash", "*", "deny"), *allowed]


def misspellings(profile: AgentProfile) -> Iterator[str]:
    """Other names that are unknown here may be of tools that another program has."""
    known = {*_OURS, *_ALWAYS, "read", "write", "apply_patch", *(name for names in _OURS.values() for name in names)}
    for written in (*(profile.tools or ()), *profile.disallowed):
        name = written.partition("(")[0].strip()
        is_unknown = name.isidentifier() and name.lower() not in known and kind_of(name) is None
        if is_unknown and (hint := nearest(name.lower(), sorted(known))):
            yield f"{name} names no tool.{hint}"


def _covers(written: str, tool: str) -> bool:
    name, tool = written.partition("(")[0].strip().lower(), tool.lower()
    whole_server = name.startswith("mcp__") and tool.startswith(f"{name}__")
    return whole_server or tool in _OURS.get(name, ()) or fnmatchcase(tool, name)
