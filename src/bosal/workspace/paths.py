"""What a path is to bosal: part of the workspace, a credential, or a folder that a tool makes again."""

import os
import re
import stat
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping
from functools import cached_property, lru_cache, reduce
from itertools import islice, product
from pathlib import Path

from bosal.core.errors import ToolError, UsageError

_MOST_READINGS = 32
_CREDENTIALS_AT_HOME = (
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass",
    ".password-store", ".vault-token", ".cargo/credentials.toml", ".docker/config.json", ".config/gh",
    ".config/gcloud", ".config/git/credentials", ".cache/huggingface/token", ".local/share/keyrings",
    ".local/share/opencode/auth.json", ".claude/.credentials.json", ".codex/auth.json", ".pi/agent/auth.json",
    "Library/Keychains", ".local/share/uv/credentials", ".config/pypoetry/auth.toml",
)  # fmt: skip
_SYSTEM_CREDENTIALS = re.compile(r"/etc/g?shadow-?|/proc/[^/]+(/task/[^/]+)?/(environ|mem)")
# Whatever is written here runs later, or decides what may run, without passing through bosal again.
SELF_RUNNING = frozenset({
    ".git", ".bosal", ".claude", ".mcp.json", ".opencode", "opencode.json", "opencode.jsonc", ".agents", ".codex",
    ".pi", ".gemini",
})  # fmt: skip
_REGENERABLE = {
    "node_modules", "bower_components", "__pycache__", "__pypackages__", ".tox", ".nox", ".eggs", ".mypy_cache",
    ".pytest_cache", ".ruff_cache", ".hypothesis", ".next", ".nuxt", ".svelte-kit", ".angular", ".turbo",
    ".parcel-cache", ".gradle", ".dart_tool", ".stack-work", ".zig-cache", "dist-newstyle", "DerivedData", "Pods",
}  # fmt: skip
MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")


@lru_cache(maxsize=4096)
def path_of(*parts: str | Path) -> Path:
    """Each command meets the same paths again, and making and hashing one takes longer than looking at the disk."""
    return Path(*parts)


@lru_cache(maxsize=4096)
def above(path: Path) -> tuple[Path, ...]:
    """Its parents, the nearest first."""
    return tuple(map(path_of, path.parents))


def real(path: Path) -> Path:
    return path_of(os.path.realpath(path))


def real_paths(paths: Iterable[Path]) -> dict[Path, Path]:
    """The links to a folder are followed once, however many of these lie in it."""
    found: dict[Path, Path] = {}

    def follow(path: Path) -> Path:
        if path not in found:
            is_plain = path.name not in ("", "..") and not os.path.islink(path)
            found[path] = path_of(follow(above(path)[0]), path.name) if is_plain else real(path)
        return found[path]

    return {path: follow(path) for path in paths}


def unfollowed(path: Path) -> Path:
    """With the links to its folder followed, but not one at the path itself."""
    return Path(os.path.normpath(real(path.parent) / path.name))


def spellings(path: Path) -> set[Path]:
    """The path as written, with the links to its folder followed, and with all links followed."""
    found = unfollowed(path)
    return {Path(os.path.normpath(path)), found, real(found) if os.path.islink(found) else found}


def plain_form(name: str) -> str:
    """The same for names that look the same. macOS has unusual spaces and apostrophes in its screenshots' names."""
    if name.isascii():
        return name
    return re.sub(r"[^\S\0-\x7f]", " ", unicodedata.normalize("NFC", name)).replace("\u2019", "'")


def as_on_disk(path: Path) -> Path:
    """A model cannot see or type the difference between some names, so a missing one stands for its only look-alike."""
    if (str(path).isascii() and {" ", "'"}.isdisjoint(str(path))) or os.path.lexists(path):
        return path
    return reduce(_entry_like, path.parts, Path())


def _entry_like(folder: Path, name: str) -> Path:
    if os.path.lexists(folder / name):
        return folder / name
    try:
        alike = [each for each in os.listdir(folder) if plain_form(each) == plain_form(name)]
    except (OSError, ValueError):
        alike = []
    return folder / (alike[0] if len(alike) == 1 else name)


def bracket_readings(glob: str) -> list[str]:
    """Brackets hold a set of characters, or are part of a name, as in a web framework's `app/[slug]/page.tsx`."""
    parts = re.split(r"((?<![\\\[])\[+[^\]/]*\]+)", glob)
    ways = ((re.sub(r"[][]", r"\\\g<0>", part), part) if at % 2 else (part,) for at, part in enumerate(parts))
    return list(dict.fromkeys([glob, *map("".join, islice(product(*ways), _MOST_READINGS))]))


def git_root(folder: Path) -> Path | None:
    """An empty `.git` does not count, for git or here: the sandbox keeps one in place while a command runs."""
    for each in (folder, *above(folder)):
        store = path_of(each, ".git")
        if not is_placeholder(store) if os.path.isdir(store) else os.path.isfile(store):
            return each
    return None


def is_placeholder(path: Path) -> bool:
    """Whether it only holds a guarded name for the sandbox: marked with the sticky bit, and never filled."""
    try:
        found = os.lstat(path)
        if found.st_mode & (stat.S_ISVTX | stat.S_IWOTH) != stat.S_ISVTX:  # Not like /tmp.
            return False
        return not os.listdir(path) if stat.S_ISDIR(found.st_mode) else found.st_size <= len("./\n")
    except OSError:
        return False


def is_within(path: Path, folder: Path) -> bool:
    """Ignores case, as macOS does, so it errs towards finding a path inside."""
    return f"{path}/".casefold().startswith(f"{folder}/".casefold().replace("//", "/"))


class Workspace:
    def __init__(self, root: Path, add_dirs: Iterable[str] = (), secrets: Iterable[Path] = ()) -> None:
        self.root = real(root)
        self.add_dirs = [real(self.root / os.path.expanduser(each)) for each in add_dirs]
        for folder in self.add_dirs:
            if not os.path.isdir(folder):
                raise UsageError(f"Cannot add {folder} to the workspace: there is no such folder. Check --add-dir.")
        self._home = os.path.expanduser("~")
        self._own_secrets = tuple(secrets)
        self.guarded: list[Path] = []
        """More files that run later, such as trusted hook scripts. It may grow at any time."""
        self.encodings: Mapping[str, str] = {}
        """By glob."""
        self.unsaved: Collection[Path] = ()
        """Real paths of which undo has no copy. The sandbox keeps them read-only, so that changing one asks."""

    @cached_property
    def secrets(self) -> set[Path]:
        """Following all these links can wait until the first request is out."""
        named = (*(Path(self._home, name) for name in _CREDENTIALS_AT_HOME), *self._own_secrets)
        return {spelling for each in named for spelling in spellings(each)}

    def locate(self, written: str) -> Path:
        """The absolute path that a tool's argument names. Links are not yet followed."""
        if not written.strip() or "\0" in written:
            raise ToolError("The path is empty or not valid. Give a path relative to the workspace root.")
        return as_on_disk(self.root / os.path.expanduser(written))

    def show(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def encoding_of(self, path: Path) -> str:
        """For a file with no byte order mark. The last glob that fits decides."""
        if not self.encodings:
            return "utf-8"
        from wcmatch import glob

        flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE | glob.IGNORECASE
        name = self.show(real(path)).lstrip("/")
        fitting = [
            label for each, label in self.encodings.items() if glob.globmatch(name, each.lstrip("/"), flags=flags)
        ]
        return fitting[-1] if fitting else "utf-8"

    def contains(self, path: Path) -> bool:
        target = real(path)
        return any(target.is_relative_to(folder) for folder in (self.root, *self.add_dirs))

    def is_credential(self, path: Path) -> bool:
        """A link that lies among credentials counts, wherever it leads."""
        return any(
            _SYSTEM_CREDENTIALS.fullmatch(str(each)) or any(is_within(each, secret) for secret in self.secrets)
            for each in spellings(path)
        )

    def holds_credentials(self, folder: Path) -> bool:
        """Whether reading everything under a folder would reach some."""
        target = real(folder)
        if is_within(target, Path("/proc")):
            return True
        return any(is_within(each, target) and os.path.exists(each) for each in (*self.secrets, Path("/etc/shadow")))


def is_regenerable(path: str, names: Container[str]) -> bool:
    """Such a folder needs no copy and no search. `names` are those of the things in it."""
    return os.path.basename(path) in _REGENERABLE or any(marker in names for marker in MARKERS)
