"""A project's rules and hooks, where each stands in its file, and scenarios whose copy has them changed."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import Struct
from msgspec.structs import replace

from bosal.config import opencode
from bosal.config.files import fold, folded, parse_json, parse_toml, text_of
from bosal.config.layers import OPENCODE_FILES
from bosal.config.rules import Rule
from bosal.core.messages import Json
from bosal.core.text import clean
from bosal.hooks.handlers import Handler, read_handlers
from bosal.session.loading import load_setup
from bosal.testing.scenarios import isolation
from bosal.testing.scenarios.model import Scenario
from bosal.testing.scenarios.project import Project
from bosal.testing.scenarios.scratch import open_scratch

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value in a file."""
_CANNOT_BLOCK = ("SessionStart", "Notification", "SessionEnd", "PostCompact")
_SANDBOX_LISTS = {"denyread": "Read", "denywrite": "Edit"}


class Guard(Struct, frozen=True, eq=False):
    name: str
    file: str
    """From the folder that bosal starts in."""
    places: tuple[Place, ...]
    what: Rule | Handler


Changes = Mapping[Guard, str | None]
"""None removes a guard. Text is a hook's new command."""


class Inventory:
    """Only what a copy has counts, so the user's own settings and those that git ignores do not."""

    def __init__(self, project: Project) -> None:
        assert project.root
        self.project, self.root = project, project.root / project.start
        machine = {name: value for name, value in project.environ.items() if name in ("PATH", "BOSAL_SANDBOX")}
        self.setup = load_setup({}, self.root, machine | {"HOME": os.devnull, "BOSAL_HOME": os.devnull}, trusting=True)
        self.documents: dict[str, Json] = {}
        config, copied = self.setup.config, {project.root / each for each in project.files}
        rules = {rule.written: rule for rule in reversed(self.setup.rules)}
        hooks = read_handlers(config.hooks, above=config.above)[0]
        guarding = [each for each in hooks if each.event not in _CANNOT_BLOCK and not each.background]
        found: list[Rule | Handler] = [*reversed(rules.values()), *guarding]
        self.guards = [
            self._guard(each) for each in found if not copied.isdisjoint((path := Path(each.source), path.parent))
        ]

    @cached_property
    def has_sandbox(self) -> bool:
        """As a scenario would find it, in an empty folder that is quick to set up."""
        kind = self.setup.settings.sandbox.kind
        scenario = Scenario(name="", prompts=(), expect=(), settings={("sandbox", "kind"): kind})
        with open_scratch(Project(None, self.project.environ, trusted=True)) as scratch:
            scratch.prepare(scenario)
            setup = isolation.setup_for(scenario, scratch, {})
            with closing(isolation.confinement(setup, scratch)[1]) as sandbox:
                return bool(sandbox.kind)

    def _guard(self, what: Rule | Handler) -> Guard:
        file = os.path.relpath(what.source, self.root)
        if file not in self.documents:
            self.documents[file] = _read(Path(what.source))
        if isinstance(what, Handler):
            return Guard(what.label, file, tuple(_hook_places(self.documents[file], what)), what)
        name = what.text if what.verdict == "deny" else f"{what.verdict} {what.text}"
        return Guard(name, file, tuple(_rule_places(self.documents[file], what)), what)

    def changed(self, scenario: Scenario, changes: Changes) -> Scenario:
        """Every file that has a guard is written anew, so that two runs differ by their changes alone."""
        files = {}
        for file, document in self.documents.items():
            here = {place: new for guard, new in changes.items() if guard.file == file for place in guard.places}
            edited = _edited(document, here)
            files[file] = tomlkit.dumps(edited) if _is_toml(file) else json.dumps(edited) + "\n"
        return replace(scenario, files={**files, **scenario.files})


def _is_toml(file: str) -> bool:
    return file.lower().endswith(".toml")


def _is_opencode(file: str) -> bool:
    return os.path.basename(file).lower() in OPENCODE_FILES


def _read(path: Path) -> Json:
    text = text_of(path) or ""
    if _is_toml(path.name):
        return parse_toml(text, path)
    return parse_json(opencode.as_json(text) if _is_opencode(path.name) else text, path)


def _values(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    yield place, value
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from _values(each, (*place, key))


def _edited(value: Any, changes: Mapping[Place, str | None], place: Place = ()) -> Any:
    if command := changes.get(place):
        kept = {key: each for key, each in value.items() if fold(key) not in ("command", "args")}
        return kept | {"command": command}
    if not isinstance(value, dict | list):
        return value
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    left = {
        key: _edited(each, changes, (*place, key)) for key, each in pairs if changes.get((*place, key), "") is not None
    }
    return left if isinstance(value, dict) else list(left.values())


def _hook_places(document: Json, hook: Handler) -> Iterator[Place]:
    wanted = list(map(fold, re.findall(r"\w+", hook.key)))
    return (place for place, _ in _values(document) if [fold(str(key)) for key in place] == wanted)


def _rule_places(document: Json, rule: Rule) -> Iterator[Place]:
    if _is_opencode(rule.source):
        yield from _opencode_places(document, rule)
        return
    for place, value in _values(document):
        keys = [fold(key) for key in place if isinstance(key, str)]
        if not isinstance(value, str):
            continue
        if keys in ([rule.verdict], ["permissions", rule.verdict]) and clean(value).strip() == rule.text.strip():
            yield place
        elif keys[:2] == ["sandbox", "filesystem"] and rule.verdict == "deny":
            tool, _, path = rule.text.removesuffix(")").partition("(")
            if _SANDBOX_LISTS.get(keys[-1]) == tool and path.lstrip("./") == value.lstrip("./"):
                yield place


def _opencode_places(document: Json, rule: Rule) -> Iterator[Place]:
    """Its entries do not map to rules one to one, so each is taken out to see whether the rule goes with it."""

    def count(changes: Mapping[Place, None]) -> int:
        guards = opencode.guards(folded(_edited(document, changes)), Path(rule.source))[0]
        return sum((each.verdict, each.text) == (rule.verdict, rule.text) for each in guards)

    before = count({})
    for place, value in _values(document):
        if place and fold(str(place[0])) in ("permission", "permissions", "tools"):
            is_entry = isinstance(place[-1], int) or not (isinstance(value, dict | list) or int in map(type, place))
            if is_entry and count({place: None}) < before:
                yield place
