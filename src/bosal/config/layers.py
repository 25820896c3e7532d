"""Settings in layers, each overriding the last: defaults, the user's file, the project's, variables, flags.

Claude Code's files come just before bosal's own, at the user's level and at the project's.
"""

import os.path
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from bosal.config import addresses, claude, hook_scripts, json_file, mcp, toml_file, trust
from bosal.config.any_case import any_case
from bosal.config.paths import Home, project_config_file
from bosal.config.schema import BadSetting, Key, check, leaves, nest, show_key
from bosal.config.settings import Settings
from bosal.config.vendors import VENDORS
from bosal.core.errors import UsageError
from bosal.core.messages import Mode

VARIABLES: dict[str, Key] = {
    "BOSAL_MODEL": ("model",),
    "BOSAL_BASE_URL": ("providers", "custom", "base_url"),
    "BOSAL_DIALECT": ("providers", "custom", "dialect"),
    "BOSAL_CONTEXT_WINDOW": ("context_window",),
    "BOSAL_DETECT_LOCAL": ("detect_local",),
    "BOSAL_SANDBOX": ("sandbox", "kind"),
    "BOSAL_STORE": ("store",),
    "BOSAL_IDLE_TIMEOUT": ("idle_timeout",),
}
# These gather from every layer, so that a flag cannot drop a file's deny rules.
_GATHERED = {("allow",), ("ask",), ("deny",), ("add_dirs",), ("secret_variables",)}

Overrides = Mapping[str, tuple[Key, Any]]
"""Values by the name of the flag or variable that gave them."""
Verdict = Literal["deny", "ask", "allow"]
_Files = dict[Path, dict[Key, Any]]


class WrittenRule(msgspec.Struct, frozen=True):
    verdict: Verdict
    text: str
    source: str
    """Its file, or its flag."""


class Config:
    def __init__(self) -> None:
        self.values: dict[Key, Any] = {}
        self.sources: dict[Key, str] = {}
        self.warnings: list[str] = []
        self.hooks: dict[Path, Any] = {}
        """The unchecked `hooks` value of each trusted settings file of Claude Code's."""
        self.hook_scripts: list[Path] = []
        """The files in the project that those hooks name."""
        self.servers: dict[str, Any] = {}
        """The unchecked servers of a trusted `.mcp.json`, by name."""
        self.rules: list[WrittenRule] = []
        self.untrusted: list[trust.Request] = []
        """What the project asks for, while it waits for the user to accept it."""
        self.accepted: set[str] = set()
        """The digests of what the project asks for, once it is trusted."""
        self.again: Callable[[], Config] = lambda: self
        """Reads the files anew. `--trust` does not extend to what has changed in them."""
        self.reloaded: Config | None = None
        """Where this run's servers come from after `/mcp reload`, in its later sessions too."""

    @property
    def settings(self) -> Settings:
        vendors = msgspec.to_builtins(VENDORS)
        for name, vendor in vendors.items():
            if ("providers", name, "base_url") in self.values:
                vendor["families"] = {}  # Or some models would still go to the address that was replaced.
        return msgspec.convert(nest({**dict(leaves({"providers": vendors})), **self.values}), Settings)

    def put(self, key: Key, value: Any, source: str) -> None:
        for verdict in (each for each in get_args(Verdict) if key == (each,)):
            self.rules += [WrittenRule(verdict, text, source) for text in value]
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


def load(
    home: Home,
    root: Path,
    environ: Mapping[str, str],
    flags: Overrides,
    *,
    trusting: bool = False,
    also_asked: Sequence[trust.Request] = (),
    accepted: set[str] | None = None,
) -> Config:
    """`also_asked` is what skills and commands need trust for, and `accepted` what this run trusted earlier."""
    config, record = Config(), trust.Record(home, root)
    own = _read_all(config, [claude.user_file(environ), home.config_file, record.approvals_file])
    _apply(config, own, root)
    # In the user's home, or the folder that holds BOSAL_HOME, a project's file can be the user's own.
    project = _read_all(config, [*claude.project_files(root), project_config_file(root)], besides=own)
    servers = _servers(servers_file(root), config.warnings)
    requests = [*_requests(project, root, config.values.get(("mode",), "auto")), *servers, *also_asked]
    digests = {request.digest for request in requests}
    trusting = trusting or (accepted is not None and digests <= accepted | record.digests("accepted"))
    if requests and not trusting and not record.says("accepted", requests):
        config.untrusted = requests
        config.warnings.append(_not_trusted(requests, root))
        for request in requests:
            project.get(request.file, {}).pop(request.key, None)
    else:
        config.servers = {server.key[1]: server.value for server in servers}
        config.accepted = digests
    config.again = partial(load, home, root, environ, flags, also_asked=also_asked, accepted=config.accepted)
    _apply(config, project, root)
    if any(claude.NO_HOOKS in values for values in (*own.values(), *project.values())):
        config.hooks = {}
    config.hook_scripts = hook_scripts.named_by(list(config.hooks.values()), root)
    given = {name: environ.get(name, "").strip() for name in VARIABLES}
    config.put_all({name: (VARIABLES[name], value) for name, value in given.items() if value})
    config.put_all(addresses.in_variables(environ))
    config.put_all(flags)
    return config


def guards_in(folder: Path, home: Home, environ: Mapping[str, str]) -> Iterator[Path]:
    """Those of a project's files that hold deny rules, ask rules or hooks."""
    own = {os.path.realpath(path) for path in (claude.user_file(environ), home.config_file)}
    for path in (*claude.project_files(folder), project_config_file(folder)):
        with suppress(UsageError):  # It is not this run's file, so its mistakes must not stop this run.
            values = {} if os.path.realpath(path) in own else _read_all(Config(), [path]).get(path, {})
            if any(values.get(key) for key in (("deny",), ("ask",), claude.HOOKS)):
                yield path


def _read_all(config: Config, paths: list[Path], besides: _Files | None = None) -> _Files:
    taken = {os.path.realpath(path) for path in besides or ()}
    present = (path for path in paths if os.path.lexists(path) and os.path.realpath(path) not in taken)
    return {path: claude.read(path, config.warnings) if _is_claude(path) else config.read(path) for path in present}


def _is_claude(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _apply(config: Config, files: _Files, root: Path) -> None:
    for path, values in files.items():
        _give_way(config, values)
        for key, value in values.items():
            if key == claude.HOOKS:
                config.hooks[path] = value
            elif key == ("add_dirs",) and _is_claude(path):  # A shared file may name a folder that only some have.
                there = (each for each in value if os.path.isdir(root / os.path.expanduser(each)))
                config.put(key, tuple(there), str(path))
            elif key != claude.NO_HOOKS:
                config.put(key, value, str(path))


def _give_way(config: Config, values: dict[Key, Any]) -> None:
    """A file that defines a server replaces an earlier one of that name."""
    defined = {key[:3] for key in values if key[:2] == mcp.SERVERS and key[3:] in (("command",), ("url",))}
    for key in [key for key in config.values if key[:3] in defined and key[3] not in mcp.TUNING]:
        del config.values[key], config.sources[key]


def _requests(project: _Files, root: Path, usual_mode: Mode) -> Iterator[trust.Request]:
    for path, values in project.items():
        for key, value in values.items():
            if key == ("allow",):
                yield from (trust.Request(path, key, rule) for rule in value)
            elif trust.needs_trust(key, value, usual_mode):
                yield trust.Request(path, key, value)
        for script in hook_scripts.named_by(values.get(claude.HOOKS), root):
            yield trust.Request(path, trust.SCRIPT, (str(script.relative_to(root)), hook_scripts.digest(script)))


def servers_file(root: Path) -> Path:
    return any_case(root / ".mcp.json")


def _servers(path: Path, warnings: list[str]) -> list[trust.Request]:
    if os.path.isdir(path):  # Another bosal's sandbox holds the place while a command runs.
        return []
    try:
        document = json_file.folded(json_file.read(path))
        if document and "mcpservers" not in document:
            raise UsageError(f'{path}: the servers belong inside "mcpServers".')
        servers = document.get("mcpservers") or {}
        if not isinstance(servers, dict):
            raise UsageError(f"{path}: mcpServers must be an object, in braces.")
    except UsageError as error:  # This file holds no guard, so work can go on without it.
        warnings.append(f"{error} It is ignored.")
        return []
    return [trust.Request(path, ("mcpServers", name), server) for name, server in servers.items()]


def _not_trusted(requests: list[trust.Request], root: Path) -> str:
    keys: dict[Path, dict[str, None]] = {}
    for request in (each for each in requests if each.key != trust.SCRIPT):
        keys.setdefault(request.file.relative_to(root), {})[show_key(request.key)] = None
    ignored = "; ".join(f"{', '.join(names)} in {file}" for file, names in keys.items())
    return f"This project is not trusted, so these are ignored: {ignored}. Review them with `bosal config trust`."
