"""The user's own settings for pip, uv, npm and its kin, Cargo and Go: where they are, and how they are written."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from bosal.core.encoding import read_text
from bosal.secrets.files import MOST_BYTES
from bosal.workspace.paths import Workspace, real

Table = dict[str, Any]


class Tool(NamedTuple):
    prefix: str
    """Of its variables, in any case."""
    files: tuple[str, ...]
    """A later one overrides an earlier one."""


TOOLS = {
    "pip": Tool("PIP_", (
        "$SYSTEM/pip/pip.conf", "/Library/Application Support/pip/pip.conf", "/etc/pip.conf", "$HOME/.pip/pip.conf",
        "$HOME/Library/Application Support/pip/pip.conf", "$CONFIG/pip/pip.conf", "$PIP_CONFIG_FILE",
    )),
    "uv": Tool("UV_", ("/etc/uv/uv.toml", "$SYSTEM/uv/uv.toml", "$CONFIG/uv/uv.toml", "$UV_CONFIG_FILE")),
    "npm": Tool("NPM_CONFIG_", (
        "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/opt/homebrew/etc/npmrc",
        "$NPM_CONFIG_PREFIX/etc/npmrc", "$NPM_CONFIG_GLOBALCONFIG", "$CONFIG/pnpm/rc", "$HOME/.npmrc",
        "$NPM_CONFIG_USERCONFIG",
    )),
    "yarn": Tool("YARN_", ("$HOME/.yarnrc", "$HOME/.yarnrc.yml")),
    "bun": Tool("BUN_CONFIG_", ("$CONFIG/.bunfig.toml", "$HOME/.bunfig.toml")),
    "cargo": Tool("CARGO_", ("$CARGO/config", "$CARGO/config.toml", "$CARGO/credentials", "$CARGO/credentials.toml")),
    "go": Tool("GO", ("$CONFIG/go/env", "$HOME/Library/Application Support/go/env", "$GOENV")),
}  # fmt: skip
_LINE = re.compile(r"""(?m)^[ \t]*"?([^\s="#;][^\s="]*)"?(?:[ \t]*=[ \t]*|[ \t]+)(["']?)(.*?)\2[ \t]*$""")
_REFERENCE = re.compile(r"\$\{(\w+)(?:\?|:?-[^}]*)?\}|^\$(\w+)$")


class File(NamedTuple):
    tool: str
    path: Path
    text: str


def user_files(environ: Mapping[str, str], workspace: Workspace) -> list[File]:
    """One that lies in the workspace, or leads there, is the project's."""
    given = {name.upper(): value for name, value in environ.items() if value}
    home = given.get("HOME") or str(Path.home())
    places = given | {
        "HOME": home,
        "CONFIG": given.get("XDG_CONFIG_HOME", f"{home}/.config"),
        "SYSTEM": given.get("XDG_CONFIG_DIRS", "/etc/xdg").partition(":")[0],
        "CARGO": given.get("CARGO_HOME", f"{home}/.cargo"),
    }
    found = {}
    for name, tool in TOOLS.items():
        for path in (Path(Template(each).safe_substitute(places)) for each in tool.files):
            with suppress(OSError):
                if path.is_absolute() and path.is_file() and is_users(path, workspace):
                    with path.open("rb") as file:
                        found[name, real(path)] = read_text(file.read(MOST_BYTES)) or ""
    return [File(*key, text) for key, text in found.items()]


def is_users(path: Path, workspace: Workspace) -> bool:
    return not workspace.contains(path) and not workspace.contains(path.parent)


def tables(files: list[File], environ: Mapping[str, str]) -> Iterator[tuple[str, Table]]:
    """Each tool's name with one of its files, or with its variables, which are named as in a file."""
    for name, tool in TOOLS.items():
        yield from ((name, _parsed(each)) for each in files if each.tool == name)
        cut = len(tool.prefix) if name != "go" else 0
        yield name, {key[cut:]: value for key, value in environ.items() if key.upper().startswith(tool.prefix)}


def expanded(value: str, environ: Mapping[str, str]) -> str:
    """npm, Yarn and Bun take a value from a variable that it names."""
    return _REFERENCE.sub(lambda found: environ.get(found[1] or found[2], ""), value)


def _parsed(file: File) -> Table:
    """A file that cannot be read names nothing. Its tool will say what is wrong with it."""
    parse: Callable[[str], Any] = _lines
    if file.tool == "pip":
        parse = _ini
    elif file.tool in ("uv", "cargo", "bun"):
        from tomllib import loads as parse
    elif file.path.suffix == ".yml":
        from yaml import safe_load as parse
    try:
        return dict(parse(file.text))
    except Exception:  # Each parser has errors of its own.
        return {}


def _lines(text: str) -> Table:
    return {key: re.split(r"\s[#;]", value)[0] for key, _, value in _LINE.findall(text)}


def _ini(text: str) -> Table:
    from configparser import RawConfigParser

    parser = RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}
