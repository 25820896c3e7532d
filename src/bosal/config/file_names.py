"""Files under a name that is not quite right.

One in another letter case is found, as a Mac or Windows lets it be. Any other near miss is named to the user.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

CLAUDE_NAMES = ("settings.json", "settings.local.json")
BOSAL_NAMES = ("config.toml",)
_SETTINGS = r"\.?(settings?|config)([._-]local)?(\.(json[c5]?|toml|ya?ml|txt|rtf))*\s*"
_STRAYS = {
    r"\.mcp\.json(\.(txt|json|rtf))+|\.mcp\.jsonc": ".mcp.json",
    r"opencode\.jsonc?(\.(txt|json|rtf))+": "opencode.json",
    r"\.?bosal\.(toml|json)(\.txt)?": ".bosal/config.toml",
    r"\.claude[._-]settings\.json": ".claude/settings.json",
    r"\.claude\s*": ".claude",
    r"\.bosal\s*": ".bosal",
}


def any_case(path: Path) -> Path:
    """The path itself, unless it is missing and its folder has that name in another case."""
    if os.path.lexists(path):
        return path
    return next((path.with_name(name) for name in names_in(path.parent) if name.lower() == path.name.lower()), path)


def names_in(folder: Path) -> list[str]:
    """In order, and none if it cannot be listed."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def near_misses_in_settings(folder: Path, wanted: tuple[str, ...]) -> Iterator[str]:
    for name in names_in(folder):
        lower = name.lower()
        expected = lower in wanted or (lower, wanted) == ("config.json", CLAUDE_NAMES)  # Claude Code has that one too.
        if not expected and re.fullmatch(_SETTINGS, lower) and (folder / name).is_file():
            yield _advice(folder / name, wanted[-1] if "local" in lower else wanted[0])


def near_misses_in_project(folder: Path, names: list[str]) -> Iterator[str]:
    for name in (name for name in names if name.lower().lstrip(".").startswith(("mcp", "openc", "bosal", "claude"))):
        for pattern, wanted in _STRAYS.items():
            if re.fullmatch(pattern, name.lower()) and not (name.lower() == wanted and (folder / wanted).exists()):
                yield _advice(folder / name, wanted)
    yield from near_misses_in_settings(folder / ".claude", CLAUDE_NAMES)
    yield from near_misses_in_settings(folder / ".bosal", BOSAL_NAMES)


def _advice(path: Path, wanted: str) -> str:
    return f"{path} is not read. The name that bosal looks for is {wanted}."
