"""Which paths belong to the workspace, and which hold credentials."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from bosal.core.errors import ToolError, UsageError

_CREDENTIALS_AT_HOME = (
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass",
    ".password-store", ".vault-token", ".cargo/credentials.toml", ".docker/config.json", ".config/gh",
    ".config/gcloud", ".config/git/credentials", ".cache/huggingface/token", ".local/share/keyrings",
    ".local/share/opencode/auth.json", ".claude/.credentials.json", ".codex/auth.json", ".pi/agent/auth.json",
    "Library/Keychains",
)  # fmt: skip
_SYSTEM_CREDENTIALS = re.compile(r"/etc/g?shadow-?|/proc/[^/]+(/task/[^/]+)?/(environ|mem)")
# Whatever is written here runs later, or decides what may run, without passing through bosal again.
_SELF_RUNNING = {".git", ".bosal", ".claude", ".mcp.json"}


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def spellings(path: Path) -> set[Path]:
    """The path as written, with the links to its folder followed, and with all links followed."""
    return {Path(os.path.normpath(path)), Path(os.path.normpath(real(path.parent) / path.name)), real(path)}


def git_root(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def _within(path: Path, folder: Path) -> bool:
    """Ignores case, as macOS does, so it errs towards finding a path inside."""
    return f"{path}/".casefold().startswith(f"{folder}/".casefold().replace("//", "/"))


class Workspace:
    def __init__(self, root: Path, add_dirs: Iterable[str] = (), secrets: Iterable[Path] = ()) -> None:
        self.root = real(root)
        self.add_dirs = [real(self.root / os.path.expanduser(each)) for each in add_dirs]
        for folder in self.add_dirs:
            if not os.path.isdir(folder):
                raise UsageError(f"Cannot add {folder} to the workspace: there is no such folder. Check --add-dir.")
        home = Path(os.path.expanduser("~"))
        named = (*(home / name for name in _CREDENTIALS_AT_HOME), *secrets)
        self._secrets = {spelling for each in named for spelling in spellings(each)}

    def locate(self, written: str) -> Path:
        """The absolute path that a tool's argument names. Links are not yet followed."""
        if not written.strip() or "\0" in written:
            raise ToolError("The path is empty or not valid. Give a path relative to the workspace root.")
        return self.root / os.path.expanduser(written)

    def show(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def contains(self, path: Path) -> bool:
        target = real(path)
        return any(target.is_relative_to(folder) for folder in (self.root, *self.add_dirs))

    def runs_later(self, path: Path) -> bool:
        parts = (part.lower() for each in (path, real(path)) for part in Path(os.path.relpath(each, self.root)).parts)
        return not _SELF_RUNNING.isdisjoint(parts)

    def is_credential(self, path: Path) -> bool:
        """A link that lies among credentials counts, wherever it leads."""
        return any(
            _SYSTEM_CREDENTIALS.fullmatch(str(each)) or any(_within(each, secret) for secret in self._secrets)
            for each in spellings(path)
        )

    def holds_credentials(self, folder: Path) -> bool:
        """Whether reading everything under a folder would reach some."""
        target = real(folder)
        if _within(target, Path("/proc")):
            return True
        return any(_within(each, target) and os.path.exists(each) for each in (*self._secrets, Path("/etc/shadow")))
