"""Claude Code's settings files, read as bosal's settings. Keys that mean nothing to bosal are passed over."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bosal.config import addresses, json_file
from bosal.config.any_case import any_case
from bosal.config.mcp import SERVERS
from bosal.config.paths import user_home
from bosal.config.schema import Key
from bosal.core.errors import UsageError
from bosal.core.messages import Mode
from bosal.core.text import clean

HOOKS: Key = ("hooks",)
NO_HOOKS: Key = ("disableAllHooks",)
_LISTS = {"allow": "allow", "ask": "ask", "deny": "deny", "additionalDirectories": "add_dirs"}
_MODES: dict[str, Mode] = {
    "plan": "plan", "default": "ask", "manual": "ask", "dontAsk": "ask",
    "acceptEdits": "auto", "auto": "auto",
    "bypassPermissions": "auto",  # A choice made for another program must not turn bosal's sandbox off.
}  # fmt: skip


def user_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or user_home(environ) / ".claude").absolute()


def user_file(environ: Mapping[str, str]) -> Path:
    return any_case(user_folder(environ) / "settings.json")


def project_files(root: Path) -> list[Path]:
    return [any_case(root / ".claude" / name) for name in ("settings.json", "settings.local.json")]


def read(path: Path, warnings: list[str]) -> dict[Key, Any]:
    """Raises UsageError for any mistake that could cost a guard."""
    top = _known(document := json_file.read(path), ["permissions", *HOOKS, *NO_HOOKS, "deny", "ask"], path)
    for name in top.keys() & {"deny", "ask"}:
        raise UsageError(f'{path}: {name} belongs inside "permissions".')
    if not isinstance(table := top.pop("permissions", {}), dict):
        raise UsageError(f"{path}: permissions must be an object, in braces.")
    values: dict[Key, Any] = {(name,): value for name, value in top.items() if value}
    for name, value in _known(table, [*_LISTS, "defaultMode"], path, "permissions.").items():
        if name in _LISTS:
            values[(_LISTS[name],)] = _texts(value, f"{path}: permissions.{name}")
        elif mode := next((mode for each, mode in _MODES.items() if _folded(each) == _folded(str(value))), None):
            values[("mode",)] = mode
        else:
            warnings.append(f"{path}: permissions.defaultMode is not one of {', '.join(_MODES)}. It is ignored.")
    # Not among the known names, or `enabledMcpjsonServers` would pass for a misspelling of it.
    disabled = _texts(json_file.folded(document).get("disabledmcpjsonservers") or [], f"{path}: disabledMcpjsonServers")
    switched_off: dict[Key, Any] = {(*SERVERS, name, "enabled"): False for name in disabled}
    values |= addresses.in_claude_env(json_file.folded(document).get("env"))
    return {key: value for key, value in values.items() if value} | switched_off


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def _known(table: dict[str, Any], names: list[str], path: Path, within: str = "") -> dict[str, Any]:
    """The values of these names, in any letter case. A near miss is an error."""
    spelled = {_folded(name): name for name in names}
    for written in (each for each in table if _folded(each) not in spelled):
        from difflib import get_close_matches

        for close in get_close_matches(_folded(written), spelled, n=1, cutoff=0.75):
            if abs(len(close) - len(written)) < 3:
                raise UsageError(f"{path}: {within}{written} is not a setting. Did you mean {spelled[close]}?")
    return {
        spelled[_folded(name)]: each for name, each in table.items() if _folded(name) in spelled and each is not None
    }


def _texts(value: Any, where: str) -> tuple[str, ...]:
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list) or not all(isinstance(each, str) for each in texts):
        raise UsageError(f"{where} must be a list of strings.")
    return tuple(map(clean, texts))


def without_rule(text: str, path: Path, verdict: str, rule: str) -> str:
    """The file's text with one rule taken out, and its order and indentation kept."""
    document = json_file.parse(text, path)
    for table in (each for name, each in document.items() if _folded(name) == "permissions" and isinstance(each, dict)):
        for name in (name for name in table if _folded(name) == verdict and table[name]):
            table[name] = [each for each in _texts(table[name], f"{path}: permissions.{name}") if each != rule]
    indent = re.search(r"^[ \t]+", text, re.MULTILINE)
    return json.dumps(document, indent=indent[0] if indent else None, ensure_ascii=False) + "\n" * text.endswith("\n")
