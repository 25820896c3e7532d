"""Files that were meant as settings, under a name that nothing reads."""

import re
from collections.abc import Iterator
from pathlib import Path

from bosal.config.any_case import names_in

CLAUDE = ("settings.json", "settings.local.json")
BOSAL = ("config.toml",)
_SETTINGS = r"\.?(settings?|config)([._-]local)?(\.(json[c5]?|toml|ya?ml|txt|rtf))*\s*"
_STRAYS = {
    r"\.mcp\.json(\.(txt|json|rtf))+|\.mcp\.jsonc": ".mcp.json",
    r"opencode\.jsonc?(\.(txt|json|rtf))+": "opencode.json",
    r"\.?bosal\.(toml|json)(\.txt)?": ".bosal/config.toml",
    r"\.claude[._-]settings\.json": ".claude/settings.json",
    r"\.claude\s*": ".claude",
    r"\.bosal\s*": ".bosal",
}


def in_settings_folder(folder: Path, wanted: tuple[str, ...]) -> Iterator[str]:
    for name in names_in(folder):
        lower = name.lower()
        expected = lower in wanted or (lower, wanted) == ("config.json", CLAUDE)  # Claude Code has that one too.
        if not expected and re.fullmatch(_SETTINGS, lower) and (folder / name).is_file():
            yield _advice(folder / name, wanted[-1] if "local" in lower else wanted[0])


def in_project(folder: Path, names: list[str]) -> Iterator[str]:
    for name in (name for name in names if name.lower().lstrip(".").startswith(("mcp", "openc", "bosal", "claude"))):
        for pattern, wanted in _STRAYS.items():
            if re.fullmatch(pattern, name.lower()) and not (name.lower() == wanted and (folder / wanted).exists()):
                yield _advice(folder / name, wanted)
    yield from in_settings_folder(folder / ".claude", CLAUDE)
    yield from in_settings_folder(folder / ".bosal", BOSAL)


def _advice(path: Path, wanted: str) -> str:
    return f"{path} is not read. The name that bosal looks for is {wanted}."
