"""The user's settings as commands get them: whole, but for the credentials, which the proxy adds."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from bosal.secrets.variables import is_secret_name
from bosal.shell.network.tool_settings import File

WITHHELD = "withheld-by-bosal"
"""Takes a credential's place, since some tools will not even ask without one."""

_LOGIN = re.compile(r"(?i)\b((?:https?|socks\w*)://)[^/\s]*@")
_COMMENT = re.compile(r"(?m)^[ \t]*[#;].*\n?")
_SECRET = re.compile(
    r"""(?i)((?:_auth|token|password|authident|secret-key|(?<![\w-])key)["']?(?:[ \t]*[=:][ \t]*|[ \t]+(?=")))"""
    r'''("""(?s:.*?)"""|"[^"\n]*"|'[^'\n]*'|\S.*)'''
)
_TOOLS_OWN = re.compile(r"(?i)(pip|uv|npm|node_auth|pnpm|yarn|bun|cargo|twine|poetry|pdm|hatch|flit|pypi)_|goproxy")
_SHORTEST_SECRET = 8
# UV_CONFIG_FILE would switch the project's own settings off, so uv finds its copy among the system's.
_POINTERS = {"pip": "PIP_CONFIG_FILE", "npm": "npm_config_userconfig", "go": "GOENV"}
_NAMES = {"pip": "pip.conf", "uv": "uv.toml"}


def variables_without_tokens(environ: Mapping[str, str], secrets: Collection[str]) -> dict[str, str]:
    """Those that must change. A variable of any name may be where a file takes its token from."""
    changed = {}
    for name, value in environ.items():
        safe = _LOGIN.sub(r"\1", value) if _TOOLS_OWN.match(name) else value
        is_known = any(each in safe for each in secrets if len(each) >= _SHORTEST_SECRET)
        if is_known or ((_TOOLS_OWN.match(name) or safe in secrets) and is_secret_name(name)):
            safe = WITHHELD
        if value and safe != value:
            changed[name] = safe
    return changed


def text_without_tokens(text: str) -> str:
    return _SECRET.sub(rf'\1"{WITHHELD}"', _LOGIN.sub(r"\1", text))


def write_copies(files: list[File], folder: Path) -> tuple[dict[Path, Path], dict[str, str]]:
    """Returns each file's copy, and the variables that lead tools to those where nothing can be mounted."""
    copies, variables, searched = {}, {}, list[str]()
    for number, file in enumerate(files):
        top = folder / str(number)
        copy = copies[file.path] = top / file.tool / _NAMES.get(file.tool, file.path.name)
        copy.parent.mkdir(parents=True)
        copy.write_text(text_without_tokens(_COMMENT.sub("", file.text)))
        if file.tool in _POINTERS:
            variables[_POINTERS[file.tool]] = str(copy)
        if file.tool in _NAMES:  # pip reads them all, the last one winning, and uv reads the first.
            searched.insert(0 if file.tool == "uv" else len(searched), str(top))
            variables["XDG_CONFIG_DIRS"] = ":".join((*searched, "/etc/xdg"))
        for name in re.findall(r"(?m)^\[registries\.([\w-]+)", file.text) if file.tool == "cargo" else ():
            variables[f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}_TOKEN"] = WITHHELD
    return copies, variables
