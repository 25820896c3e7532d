"""Claude Code's settings files, read as bosal's settings. Keys that mean nothing to bosal are passed over."""

import json
import os.path
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from bosal.config import addresses
from bosal.config.file_names import any_case
from bosal.config.files import fold, folded, known, parse_json, read_json
from bosal.config.paths import user_home
from bosal.config.schema import GUARD_NAMES, Key
from bosal.config.settings import SERVERS
from bosal.core.errors import UsageError
from bosal.core.messages import Mode
from bosal.core.text import clean, nearest

HOOKS: Key = ("hooks",)
NO_HOOKS: Key = ("disableAllHooks",)
_LISTS = {"allow": "allow", "ask": "ask", "deny": "deny", "additionalDirectories": "add_dirs"}
_MODES: dict[str, Mode] = {
    "plan": "plan", "default": "ask", "manual": "ask", "ask": "ask", "dontAsk": "ask",
    "acceptEdits": "auto", "auto": "auto",
    "bypassPermissions": "auto",  # A choice made for another program must not turn bosal's sandbox off.
}  # fmt: skip
_PLACES = {"": ("permissions", "hooks"), "permissions": ("deny", "ask", "defaultmode")}
_OTHER_MEANINGS = ("automode", "mcpservers", "extraknownmarketplaces", "pluginconfigs")


def user_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or user_home(environ) / ".claude").absolute()


def user_file(environ: Mapping[str, str]) -> Path:
    return any_case(user_folder(environ) / "settings.json")


def project_files(root: Path) -> list[Path]:
    return [any_case(root / ".claude" / name) for name in ("settings.json", "settings.local.json")]


def read(path: Path, warn: Callable[[str], None]) -> dict[Key, Any]:
    """Raises UsageError for any mistake that could cost a guard."""
    top = known(document := read_json(path), ["permissions", *HOOKS, *NO_HOOKS, "deny", "ask"], path)
    _check_places(document, path)
    if not isinstance(table := top.pop("permissions", {}), dict):
        raise UsageError(f"{path}: permissions must be an object, in braces.")
    values: dict[Key, Any] = {(name,): value for name, value in top.items() if value}
    for name, value in known(table, [*_LISTS, "defaultMode"], path, "permissions.").items():
        if name in _LISTS:
            values[(_LISTS[name],)] = _texts(value, f"{path}: permissions.{name}")
        elif mode := next((mode for each, mode in _MODES.items() if fold(each) == fold(str(value))), None):
            values[("mode",)] = mode
        else:
            problem = f"{path}: permissions.defaultMode is not one of {', '.join(_MODES)}."
            if hint := nearest(str(value).lower(), list(_MODES)):
                raise UsageError(problem + hint)
            values[("mode",)] = "ask"  # It may be a newer version's, and a strict one.
            warn(f"{problem} bosal takes it as ask.")
    rules, left = _sandbox_rules(document, path)
    values[("deny",)] = (*values.get(("deny",), ()), *rules)
    values[("allow",)] = (*values.get(("allow",), ()), *_network_rules(document, "allowedDomains", path))
    if left:
        warn(f"{path}: in sandbox, these are not read: {', '.join(left)}. Write deny rules instead.")
    # Not among the known names, or `enabledMcpjsonServers` would pass for a misspelling of it.
    disabled = _texts(folded(document).get("disabledmcpjsonservers") or [], f"{path}: disabledMcpjsonServers")
    switched_off: dict[Key, Any] = {(*SERVERS, name, "enabled"): False for name in disabled}
    values |= addresses.in_claude_env(folded(document).get("env"))
    return {key: value for key, value in values.items() if value} | switched_off


def _sandbox_rules(document: dict[str, Any], path: Path) -> tuple[list[str], list[str]]:
    """The paths and domains that its sandbox denies, as deny rules, and the names of what no rule can express."""

    def table(outer: dict[str, Any], name: str) -> dict[str, Any]:
        return folded(outer[name]) if isinstance(outer.get(name), dict) else {}

    def paths(name: str) -> tuple[str, ...]:
        return _texts(table(sandbox, "filesystem").get(fold(name)) or [], f"{path}: sandbox.filesystem.{name}")

    def place(text: str) -> Path:
        start = re.sub(r"(^|/)\*+$", r"\1", re.sub("^/+", "/", text))
        return Path(os.path.normpath(path.parent.parent / os.path.expanduser(start)))

    sandbox = table(folded(document), "sandbox")
    if sandbox.get("enabled") is False:
        return [], []
    rules, left = _network_rules(document, "deniedDomains", path), []
    for tool, name, exceptions in (("Read", "denyRead", paths("allowRead")), ("Edit", "denyWrite", ())):
        for text in paths(name):
            # A rule binds the file tools too and has no exceptions, so one this wide would stop all work.
            if any(place(each).is_relative_to(place(text)) for each in (".", "~", *exceptions)):
                left.append(f"{name} {text}")
            else:
                start = "" if text.startswith(("/", "~", "./", "../")) else "./"
                rules.append(f"{tool}({start}{re.sub('^/+', '//', text)})")
    return rules, left


def _network_rules(document: dict[str, Any], name: str, path: Path) -> list[str]:
    """One of its sandbox's lists of domains."""
    found: Any = document
    for key in ("sandbox", "network", name):
        found = folded(found).get(fold(key)) if isinstance(found, dict) and found.get("enabled") is not False else None
    return [f"Network({each})" for each in _texts(found or [], f"{path}: sandbox.network.{name}")]


def _check_places(document: dict[str, Any], path: Path) -> None:
    """A guard that is a level too high or too low, or under a name that is only like the right one."""
    for outer, table in (("", document), *document.items()):
        if not isinstance(table, dict) or fold(outer) in _OTHER_MEANINGS:
            continue
        for name, value in table.items():
            if fold(name) in _PLACES.get(fold(outer), ()) or not value:
                continue
            if fold(outer) == "hooks" and fold(name) not in ("permissions", "deny", "ask", "hooks"):
                continue
            named = fold(name) in GUARD_NAMES and (isinstance(value, list | dict) or fold(outer) in _PLACES)
            has_rules = fold(outer) == "permissions" and re.search(r"[A-Z]\w+\(", str(value)) and "allow" not in name
            if named or has_rules or (fold(outer) in _PLACES and fold(name) == "mode" and value in ("plan", "ask")):
                raise UsageError(f"{path}: {f'{outer}.{name}'.lstrip('.')} {_where(fold(name))}.")


def _where(name: str) -> str:
    if name in ("permissions", "hooks"):
        return "belongs at the top level"
    if name in ("deny", "ask", "defaultmode"):
        return 'belongs inside "permissions"'
    return 'guards nothing. "permissions" takes deny, ask and defaultMode, and events belong inside "hooks"'


def _texts(value: Any, where: str) -> tuple[str, ...]:
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list) or not all(isinstance(each, str) for each in texts):
        raise UsageError(f"{where} must be a list of strings.")
    return tuple(map(clean, texts))


def without_rule(text: str, path: Path, verdict: str, rule: str) -> str:
    """The file's text with one rule taken out, and its order and indentation kept."""
    document = parse_json(text, path)
    made = {"deny": _sandbox_rules(document, path)[0], "allow": _network_rules(document, "allowedDomains", path)}
    if rule in made.get(verdict, ()):
        raise UsageError(f"This rule comes from the sandbox settings in {path}. Change it there.")
    for table in (each for name, each in document.items() if fold(name) == "permissions" and isinstance(each, dict)):
        for name in (name for name in table if fold(name) == verdict and table[name]):
            table[name] = [each for each in _texts(table[name], f"{path}: permissions.{name}") if each != rule]
    indent = re.search(r"^[ \t]+", text, re.MULTILINE)
    return json.dumps(document, indent=indent[0] if indent else None, ensure_ascii=False) + "\n" * text.endswith("\n")
