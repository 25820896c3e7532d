"""Which formatter and linter a file has, by the settings or by the project's own config."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from wcmatch import glob

from bosal.config.settings import EffectSettings
from bosal.core.encoding import read_text
from bosal.core.errors import ToolError
from bosal.workspace.files import read_bytes
from bosal.workspace.paths import bracket_readings, git_root

Role = Literal["format", "lint"]


class Checker(Struct, frozen=True):
    name: str
    command: str
    """With `{file}` for a copy of the file, or `{name}` for its path while its content is on stdin."""
    folder: Path
    detected: bool = False


class _Known(Struct, frozen=True):
    name: str
    suffixes: str
    signs: Mapping[str, str]
    """By a config file's name, a pattern that its text must hold."""
    arguments: Mapping[Role, str]


def _any_of(stem: str, endings: str) -> dict[str, str]:
    return {f"{stem}.{ending}": "" for ending in endings.split()}


_SCRIPTS = "js jsx mjs cjs ts tsx mts cts"
# Of two that a project has for one job, the earlier is used: a project with black has ruff for linting.
_KNOWN = (
    _Known("black", "py pyi", {"pyproject.toml": r"^\[tool\.black\]"}, {"format": "-q --stdin-filename {name} -"}),
    _Known(
        "ruff",
        "py pyi",
        {"ruff.toml": "", ".ruff.toml": "", "pyproject.toml": r"^\[tool\.ruff[.\]]"},
        {
            "format": "format --no-cache --force-exclude --stdin-filename {name}",
            "lint": "check --no-cache --force-exclude --no-fix --no-fix-only --quiet --output-format concise "
            "--stdin-filename {name}",
        },
    ),
    _Known(
        "prettier",
        f"{_SCRIPTS} json jsonc css scss less html vue md mdx yaml yml graphql",
        {
            ".prettierrc": "",
            **_any_of(".prettierrc", "json json5 yaml yml toml js cjs mjs ts"),
            **_any_of("prettier.config", "js cjs mjs ts"),
            "package.json": r'"prettier"\s*:',
        },
        {"format": "--stdin-filepath {name}"},
    ),
    _Known(
        "eslint",
        f"{_SCRIPTS} vue",
        {
            ".eslintrc": "",
            **_any_of(".eslintrc", "js cjs json yaml yml"),
            **_any_of("eslint.config", "js cjs mjs ts mts cts"),
            "package.json": r'"eslintConfig"\s*:',
        },
        {"lint": "--format json --stdin --stdin-filename {name}"},
    ),
    _Known(
        "biome",
        f"{_SCRIPTS} json jsonc css",
        _any_of("biome", "json jsonc"),
        # It reports no findings for stdin.
        {"format": "format --stdin-file-path {name}", "lint": "lint --reporter github --no-errors-on-unmatched {file}"},
    ),
    _Known("gofmt", "go", {"go.mod": ""}, {"format": ""}),
    _Known("rustfmt", "rs", {"rustfmt.toml": "", ".rustfmt.toml": "", "Cargo.toml": ""}, {"format": "--edition"}),
)
_OWN_PROGRAMS = (".venv/bin", "venv/bin", "node_modules/.bin")


def checker_for(role: Role, file: Path, root: Path, settings: EffectSettings) -> Checker | None:
    """Looked up at each write, since the model may have just set the project up."""
    table = settings.format if role == "format" else settings.lint
    for pattern, command in table.items():
        if _matches(pattern, file.relative_to(root)):
            if not command.strip():
                return None
            command = command.strip()
            named = "{file}" in command or "{name}" in command
            return Checker(f"`{command}`", command if named else f"{command} {{file}}", root)
    return _detected(role, file, root) if settings.detect else None


def _matches(pattern: str, path: Path) -> bool:
    return glob.globmatch(
        str(path), bracket_readings(pattern), flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE
    )


def _detected(role: Role, file: Path, root: Path) -> Checker | None:
    candidates = [known for known in _KNOWN if role in known.arguments and file.suffix[1:] in known.suffixes.split()]
    if not candidates:
        return None
    top = git_root(root) or root
    folders = [folder for folder in file.parents if folder.is_relative_to(top)]
    for folder in folders:
        for known in candidates:
            if any(_holds(folder / name, sign) for name, sign in known.signs.items()):
                command = f"{shlex.quote(_program(known.name, folders))} {known.arguments[role]}"
                if known.name == "rustfmt":  # Only cargo reads the edition from Cargo.toml.
                    command += f" {_rust_edition(folders)}"
                return Checker(known.name, command, folder, detected=True)
    return None


def _program(name: str, folders: list[Path]) -> str:
    own = (folder / place / name for folder in folders for place in _OWN_PROGRAMS)
    return next((str(path) for path in own if os.access(path, os.X_OK)), name)


def _holds(config: Path, pattern: str) -> bool:
    return os.path.isfile(config) and (not pattern or bool(re.search(pattern, _text(config), re.MULTILINE)))


def _rust_edition(folders: list[Path]) -> str:
    stated = (re.search(r"""(?m)^edition\s*=\s*["'](\d+)""", _text(folder / "Cargo.toml")) for folder in folders)
    return next((found[1] for found in stated if found), "2021")


def _text(config: Path) -> str:
    with suppress(ToolError):
        return read_text(read_bytes(config, "")) or ""
    return ""
