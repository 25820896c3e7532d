"""A command, a path or a call that a rule covers."""

import os
import re
import shlex
from pathlib import Path

from bosal.config import rule_readings
from bosal.config.rules import Rule
from bosal.core.messages import Json

FILLER = "example"


def words_of(pattern: str) -> list[str]:
    """Of a rule on commands. Empty if its quotes do not pair."""
    try:
        return shlex.split(re.sub(r":\*$", " *", pattern or "*"))
    except ValueError:
        return []


def filled(words: list[str]) -> list[str]:
    return [FILLER if not word.strip("*") else word.replace("*", "") for word in words]


def command(rule: Rule) -> list[str]:
    """Empty unless the rule is about one plain command."""
    if set(rule.pattern) & set("|&;<>()`\n"):
        return []
    spaced = re.sub(r"(?<=\w)\*(?=[\w-])", " ", rule.pattern)
    readings = (filled(words_of(each)) for each in (rule.pattern, spaced))
    return next((each for each in reversed(list(readings)) if each and rule.covers_command(each)), [])


def is_outside(path: str) -> bool:
    return path.startswith(("/", "~", "../"))


def path(rule: Rule, root: Path) -> str:
    """From `root`, unless the rule starts at the top of the disk or at home. Empty if none is found."""
    folder = rule.folder or root
    for pattern in rule_readings.of_path(rule.pattern or "*", folder):
        if set(pattern) & set("{$%\\"):
            continue
        name = re.sub(r"\[(\w)[^]]*\]", r"\1", pattern.replace("**/", "")).replace("?", "x")
        name = re.sub(r"(?<=\w)\*+|\*+(?=\w)", "", name)
        name = re.sub(r"\*+", FILLER, name)
        if name.startswith(("//", "~/")):
            name = name.removeprefix("/")
        else:
            name = os.path.relpath(folder / name.lstrip("/"), root) + "/" * name.endswith("/")
        if name.endswith("/") or (not is_outside(name) and (root / name).is_dir()):
            name = os.path.normpath(f"{name}/{FILLER}")
        if rule.covers_path(rule.kind, root / os.path.expanduser(name), root):
            return name
    return ""


def use(rule: Rule) -> tuple[str, Json] | None:
    """A call of a server's tool or of the web."""
    name = rule.text.partition("(")[0].strip()
    if name.startswith("mcp__"):
        return "__".join([*name.replace("*", FILLER).split("__"), FILLER][:3]), {}
    if name.lower() == "webfetch":
        host = rule_readings.of_host(rule.pattern).replace("*", FILLER) or "example.invalid"
        return "fetch", {"url": f"https://{host}/"}
    return ("web_search", {"query": FILLER}) if name.lower() == "websearch" else None
