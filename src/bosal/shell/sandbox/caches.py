"""Giving builds somewhere to write, without taking away what the user has already downloaded.

The user's own caches are never writable: what is in them runs later, outside the sandbox.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bosal.workspace.paths import real

# What is built locally, and can be built again. The XDG folder covers the many tools that follow it.
_REBUILT = ("GOCACHE", "PIP_CACHE_DIR", "CCACHE_DIR", "npm_config_logs_dir")
# Downloads: the variable, the usual place, and whether the tool can work with it read-only.
_STORES = (
    ("UV_CACHE_DIR", "{cache}/uv", False),
    ("YARN_CACHE_FOLDER", "{cache}/yarn", False),
    ("GRADLE_USER_HOME", "{home}/.gradle", False),
    ("PRE_COMMIT_HOME", "{cache}/pre-commit", True),
    ("npm_config_cache", "{home}/.npm", True),
    ("GOMODCACHE", "{go}/pkg/mod", True),
    ("CARGO_HOME", "{home}/.cargo", True),
)
# Downloads that are looked for in the XDG folder, and only read.
_LINKED = (
    "Cypress", "deno", "electron", "huggingface", "ms-playwright", "node", "node-gyp", "puppeteer", "pypoetry",
    "torch",
)  # fmt: skip


class Caches:
    def __init__(self, private: Path, environ: Mapping[str, str]) -> None:
        self.private = private
        home = environ.get("HOME") or os.path.expanduser("~")
        self._users = Path(environ.get("XDG_CACHE_HOME") or f"{home}/.cache")
        places = {"home": home, "cache": self._users, "go": (environ.get("GOPATH") or f"{home}/go").split(":")[0]}
        self._stores = {name: real(Path(environ.get(name) or usual.format(**places))) for name, usual, _ in _STORES}

    def prepare(self) -> None:
        self.private.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in _LINKED:
            if os.path.isdir(self._users / name):
                with suppress(OSError):
                    (self.private / name).symlink_to(self._users / name)

    def downloads(self) -> list[Path]:
        """The user's stores, in which tools take locks and unpack things."""
        cargo = self._stores["CARGO_HOME"]  # It also holds programs, whose installs must not seem to succeed.
        folders = [*(each for each in self._stores.values() if each != cargo), cargo / "registry", cargo / "git"]
        return [each for each in folders if os.path.isdir(each)]

    def variables(self, scratch: bool) -> dict[str, str]:
        """`scratch` says that the user's stores will take writes."""
        chosen = {"XDG_CACHE_HOME": self.private} | {name: self.private / name.lower() for name in _REBUILT}
        for name, _, works_read_only in _STORES:
            usable = os.path.isdir(self._stores[name]) and (scratch or works_read_only)
            chosen[name] = self._stores[name] if usable else self.private / name.lower()
        return {name: str(folder) for name, folder in chosen.items()}
