"""Settings in layers, each overriding the last: defaults, the user's file, the project's, variables, flags."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from bosal.config import toml_file, trust
from bosal.config.paths import Home, project_config_file
from bosal.config.schema import BadSetting, Key, check, leaves, nest, show_key
from bosal.config.settings import Settings
from bosal.config.vendors import VENDORS
from bosal.core.errors import UsageError

VARIABLES: dict[str, Key] = {
    "BOSAL_MODEL": ("model",),
    "BOSAL_BASE_URL": ("providers", "custom", "base_url"),
    "BOSAL_DIALECT": ("providers", "custom", "dialect"),
    "BOSAL_CONTEXT_WINDOW": ("context_window",),
    "BOSAL_DETECT_LOCAL": ("detect_local",),
    "BOSAL_SANDBOX": ("sandbox", "kind"),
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
        self.hooks: dict[Path, Any] = {}
        """The unchecked `hooks` value of each trusted settings file of Claude Code's."""
        self.untrusted: dict[Key, Any] = {}
        """The project's values that wait for the user to accept them."""

    @property
    def settings(self) -> Settings:
        vendors = msgspec.to_builtins(VENDORS)
        for name, vendor in vendors.items():
            if ("providers", name, "base_url") in self.values:
                vendor["families"] = {}  # Or some models would still go to the address that was replaced.
        return msgspec.convert(nest({**dict(leaves({"providers": vendors})), **self.values}), Settings)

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

    def read(self, path: Path) -> dict[Key, Any]:
        """A file's values, checked. A likely typo is an error; any other unknown key is only a warning."""
        values: dict[Key, Any] = {}
        if not (text := toml_file.read(path)):
            return values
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


def load(home: Home, root: Path, environ: Mapping[str, str], flags: Overrides, *, trusting: bool = False) -> Config:
    config = Config()
    for key, value in config.read(home.config_file).items():
        config.put(key, value, str(home.config_file))
    # In the folder that holds BOSAL_HOME, the two files can be one.
    if (project_file := project_config_file(root)) != home.config_file:
        values = config.read(project_file)
        guarded = {key: value for key, value in values.items() if trust.needs_trust(key, value)}
        if guarded and not trusting and not trust.is_trusted(home, root, guarded):
            config.untrusted = guarded
            config.warnings.append(
                f"{project_file} is not trusted, so these are ignored: {', '.join(map(show_key, guarded))}. "
                "Review and accept them with `bosal config trust`."
            )
        for key in (key for key in values if key not in config.untrusted):
            config.put(key, values[key], str(project_file))
    given = {name: environ.get(name, "").strip() for name in VARIABLES}
    config.put_all({name: (VARIABLES[name], value) for name, value in given.items() if value})
    config.put_all(flags)
    return config
