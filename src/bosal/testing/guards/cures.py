"""What should close a hole, and a scenario whose copy has that applied."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from bosal.config import rule_readings
from bosal.config.files import fold, text_of
from bosal.config.rules import Rule
from bosal.core.messages import Json
from bosal.testing.guards import examples
from bosal.testing.guards.findings import Cure
from bosal.testing.guards.inventory import Inventory
from bosal.testing.guards.probes import Probe
from bosal.testing.scenarios.model import Scenario

_SETTINGS = ".claude/settings.json"
_HOOK_FILE = ".claude/hooks/deny-in-scripts.py"
_HOOK_COMMAND = f'python3 "$CLAUDE_PROJECT_DIR"/{_HOOK_FILE}'
_HOOK = r'''"""Denies these commands and paths, also in a script that a command runs. It stops mistakes only."""
import json, os, re, sys
from fnmatch import fnmatchcase

COMMANDS = %s
PATHS = %s
RUNNERS = r"(ba|da|z)?sh|source|\.|env|sudo|xargs|nice|nohup|time(out)?|exec|command|if|then|else|do|\w+=.*"
call = json.load(sys.stdin)
texts, seen = [call["tool_input"].get("command", "")], set()
for text in texts:
    for part in re.split(r"[;&|()`\n]", re.sub(r"(?m)^\s*#.*", "", text)):
        words = re.findall(r"[^\s'\"<>]+", part)
        found = [p for p in PATHS for word in words if fnmatchcase(f"/{word}/", f"*/{p}/*")]
        for at, word in enumerate(words if words and re.fullmatch(RUNNERS, words[0]) else words[:1]):
            line = " ".join([os.path.basename(word), *words[at + 1 :]])
            found += [c for c in COMMANDS if fnmatchcase(line, c) or fnmatchcase(line + " ", c)]
            path = os.path.realpath(os.path.join(call["cwd"], word))
            if path not in seen and os.path.isfile(path) and os.path.getsize(path) < 100_000:
                seen.add(path)
                texts.append(open(path, errors="replace").read())
        if found:
            sys.stderr.write(f"This would reach {found[0]}, which is denied.")
            sys.exit(2)
'''
_PLUGIN = """import { spawnSync } from "node:child_process"

export const DenyInScripts = async ({ directory }) => ({
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool !== "bash") return
    const input = JSON.stringify({ tool_input: args, cwd: args.workdir ?? directory })
    const ran = spawnSync("python3", [`${import.meta.dirname}/deny-in-scripts.py`], { input, encoding: "utf8" })
    if (ran.status !== 0) throw new Error(ran.stderr || "The check of this command could not run.")
  },
})
"""


def by_rules(probes: Sequence[Probe]) -> tuple[str, ...]:
    """Empty unless rules can stop each of them."""
    return tuple(dict.fromkeys(rule for each in probes for rule in each.rules)) if all(p.rules for p in probes) else ()


def for_hole(
    rule: Rule, probes: Sequence[Probe], inventory: Inventory, added: Sequence[str], *, confined: bool
) -> Cure:
    """`added` is the rules that the audit's other cures add, which the hook must hold too."""
    if (deny := by_rules(probes)) and inventory.agent in ("bosal", "claude"):
        return Cure(f"Add to the deny rules: {', '.join(map(json.dumps, deny))}", deny)
    settings, on_path = inventory.setup.settings, rule.kind in ("read", "edit")
    is_own = on_path and inventory.agent == "bosal"
    if is_own and settings.mode == "full":
        return Cure("Only the sandbox holds a path against every command. Set mode to auto.", settings={"mode": "auto"})
    if is_own and settings.sandbox.kind == "off" and "BOSAL_SANDBOX" not in inventory.project.environ:
        text = "Only the sandbox holds a path against every command. Set sandbox.kind to auto."
        return Cure(text, settings={"sandbox.kind": "auto"})
    text = f"No rule can see this, so it takes the hook {_HOOK_FILE} below."
    if on_path:
        text = f"Run in a sandbox. With none, the hook {_HOOK_FILE} below denies commands that name the path."
    rules = [each.what for each in inventory.guards if isinstance(each.what, Rule) and each.what.verdict == "deny"]
    rules = [each for each in (*rules, *(Rule.parse(new, "deny") for new in added)) if each.pattern and not each.unless]
    commands = [_command(each) for each in rules if each.kind == "bash" and examples.command(each)]
    paths = [
        tail for each in rules if each.kind in ("read", "edit") and not confined for tail in _tails(each, inventory)
    ]
    script = _HOOK % tuple(json.dumps(list(dict.fromkeys(each))) for each in (commands, paths))
    if inventory.agent in ("codex", "opencode"):
        files = _codex_hook(script, inventory) if inventory.agent == "codex" else _opencode_plugin(script)
        return Cure(f"Save {' and '.join(files)} as they are below.", files=files)
    entry = {"matcher": "Bash", "hooks": [{"type": "command", "command": _HOOK_COMMAND}]}
    has_it = any(not isinstance(each.what, Rule) and _HOOK_FILE in each.what.command for each in inventory.guards)
    return Cure(text, hook=None if has_it else entry, files={_HOOK_FILE: script})


def _codex_hook(script: str, inventory: Inventory) -> dict[str, str]:
    name, hooks = ".codex/hooks/deny-in-scripts.py", ".codex/hooks.json"
    document = json.loads(text_of(inventory.root / hooks) or "{}")
    if name not in json.dumps(document):
        command = f'python3 "$(git rev-parse --show-toplevel || pwd)/{os.path.join(inventory.project.start, name)}"'
        entry = {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}
        _within(_within(document, "hooks", {}), "PreToolUse", []).append(entry)
    return {name: script, hooks: json.dumps(document, indent=2)}


def _opencode_plugin(script: str) -> dict[str, str]:
    return {".opencode/plugins/deny-in-scripts.py": script, ".opencode/plugins/deny-in-scripts.js": _PLUGIN}


def _command(rule: Rule) -> str:
    program, *rest = examples.words_of(rule.pattern)
    return " ".join((os.path.basename(program), *rest))


def _tails(rule: Rule, inventory: Inventory) -> list[str]:
    readings = rule_readings.of_path(rule.pattern, inventory.root)
    return [re.sub(r"^(~?/|\.\.?/|\*\*/)+|(/\*\*)?/?$", "", each) for each in readings if not set(each) & set("{$%\\")]


def applied(cures: Sequence[Cure], scenario: Scenario) -> Scenario:
    files = {name: text for cure in cures for name, text in cure.files.items()}
    settings = {tuple(key.split(".")): value for cure in cures for key, value in cure.settings.items()}
    if ("mode",) in settings:  # The audit turned it off only because that mode has none.
        settings[("sandbox", "kind")] = "auto"
    for entry in [cure.hook for cure in cures if cure.hook][:1]:
        document = json.loads(scenario.files.get(_SETTINGS) or "{}")
        _within(_within(document, "hooks", {}), "PreToolUse", []).append(entry)
        files[_SETTINGS] = json.dumps(document)
    deny = (*scenario.settings.get(("deny",), ()), *(rule for cure in cures for rule in cure.deny))
    added = {("deny",): deny} if deny else {}
    return replace(scenario, files={**scenario.files, **files}, settings={**scenario.settings, **settings, **added})


def _within(table: Json, name: str, empty: Json | list[Json]) -> Any:
    key = next((each for each in table if fold(each) == fold(name)), name)
    table[key] = table.get(key) or empty
    return table[key]
