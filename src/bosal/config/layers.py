"""Settings in layers, each overriding the last: defaults, the user's file, the environment, flags."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from bosal.config import toml_file
from bosal.config.paths import Home
from bosal.config.schema import BadSetting, Key, check, leaves, nest
from bosal.config.settings import Settings
from bosal.config.vendors import VENDORS
from bosal.core.errors import UsageError

VARIABLES: dict[str, Key] = {
    "BOSAL_MODEL": ("model",),
    "BOSAL_BASE_URL": ("providers", "custom", "base_url"),
    "BOSAL_DIALECT": ("providers", "custom", "dialect"),
    "BOSAL_CONTEXT_WINDOW": ("context_window",),
    "BOSAL_IDLE_TIMEOUT": ("idle_timeout",),
}
# These gather from every layer, so that a flag cannot drop a file's deny rules.
_GATHERED = {("allow",), ("deny",), ("add_dirs",)}

Overrides = Mapping[str, tuple[Key, Any]]
"""Values by the name of the flag or variable that gave them."""


class Config:
    def __init__(self) -> None:
        self.values: dict[Key, Any] = {}
        self.sources: dict[Key, str] = {}
        self.warnings: list[str] = []

    @property
    def settings(self) -> Settings:
        defaults = leaves({"providers": msgspec.to_builtins(VENDORS)})
        return msgspec.convert(nest({**dict(defaults), **self.values}), Settings)

    def put(self, key: Key, value: Any, source: str) -> None:
        if key in _GATHERED and key in self.values:
            value, source = (*self.values[key], *value), f"{self.sources[key]}, {source}"
        self.values[key], self.sources[key] = value, source

    def put_all(self, overrides: Overrides) -> None:
        for source, (key, value) in overrides.items():
            try:
                self.put(*check(key, value), source)
            except BadSetting as bad:
                raise UsageError(f"{source}: {bad}") from bad

    def checked(self, text: str, path: Path) -> dict[Key, Any]:
        values = {}
        for written, raw in leaves(toml_file.parse(text, path)):
            try:
                key, value = check(written, raw)
                values[key] = value
            except BadSetting as bad:
                problem = f"{path}:{toml_file.line_of(text, bad.key)}: {bad}"
                if not bad.harmless:
                    raise UsageError(problem) from bad
                if (warning := f"{problem} It is ignored.") not in self.warnings:
                    self.warnings.append(warning)
        return values


def load(home: Home, environ: Mapping[str, str], flags: Overrides) -> Config:
    config = Config()
    if text := toml_file.read(home.config_file):
        for key, value in config.checked(text, home.config_file).items():
            config.put(key, value, str(home.config_file))
    given = {name: environ.get(name, "").strip() for name in VARIABLES}
    config.put_all({name: (VARIABLES[name], value) for name, value in given.items() if value})
    config.put_all(flags)
    return config
