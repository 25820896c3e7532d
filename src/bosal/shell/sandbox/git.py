"""Keeping git at work beside protected paths, and from doing half of a checkout."""

import hashlib
import os
import re
import shutil
import subprocess
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from msgspec.structs import replace

from bosal.shell.sandbox.mechanism import Layout, Mechanism
from bosal.workspace.guards import git_folders
from bosal.workspace.paths import SELF_RUNNING, Workspace, git_root, real

_SECONDS = 10
_SECOND_NS = 10**9


class DeniedInGit:
    """Git is only asked to list, with no way to start a program that a repository's config names."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._indexes: dict[Path, tuple[object, list[str]]] = {}

    @cached_property
    def program(self) -> str | None:
        """Not one that a command could have planted."""
        folders = [each for each in os.get_exec_path() if os.path.isabs(each)]
        return shutil.which("git", path=":".join(each for each in folders if not self._workspace.contains(Path(each))))

    def by_tree(self, paths: Iterable[Path]) -> dict[Path, list[Path]]:
        trees: dict[Path, list[Path]] = {}
        for path in paths:
            if tree := git_root(path.parent):
                trees.setdefault(tree, []).append(path)
        return trees

    def tracked(self, tree: Path, paths: Iterable[Path]) -> list[Path]:
        """The files in the index that are these paths, or lie under them."""
        if self._indexes.get(tree, (None,))[0] != (state := _index_state(tree)):
            self._indexes[tree] = state, sorted(self._ask(tree, "ls-files", "-z"))
        names, found = self._indexes[tree][1], []
        for name in (str(path.relative_to(tree)) for path in paths):
            for first, after in ((name, f"{name}\0"), (f"{name}/", f"{name}0")):  # "0" follows "/".
                found += names[bisect_left(names, first) : bisect_left(names, after)]
        return [tree / name for name in found]

    def any_staged(self, tree: Path, paths: Iterable[Path]) -> bool:
        staged = self._ask(tree, "diff", "--cached", "--name-only", "--no-renames", "-z")
        return any((tree / name).is_relative_to(path) for path in paths for name in staged)

    @cached_property
    def users_excludes(self) -> bytes:
        """What the user has git ignore everywhere."""
        named = self._ask(self._workspace.root, "config", "-z", "--path", "core.excludesFile")
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")
        path = real(self._workspace.root / (named[0] if named else usual))
        with suppress(OSError):
            return b"" if self._workspace.is_credential(path) else path.read_bytes()
        return b""

    def settings(self, config: bytes) -> list[str]:
        """Each key with a newline and its value, as git reads them. None if it cannot read them all."""
        return self._ask(Path("/"), "config", "--file=-", "--no-includes", "--list", "-z", given=config)

    def _ask(self, folder: Path, *arguments: str, given: bytes = b"") -> list[str]:
        if not self.program:
            return []
        environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            done = subprocess.run(
                [self.program, "-C", folder, "-c", "core.fsmonitor=false", "--no-optional-locks", *arguments],
                input=given,
                capture_output=True,
                env=environ | {"GIT_ALLOW_PROTOCOL": "none"},
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise TimeoutError(f"git did not answer in {folder}") from error
        return [] if given and done.returncode else os.fsdecode(done.stdout).split("\0")[:-1]


def _index_state(tree: Path) -> object:
    return [_state_of(store / "index") for store in git_folders(tree)[:1]]


def _state_of(path: Path) -> tuple[int, ...]:
    try:
        found = os.lstat(path)
    except OSError:
        return ()
    return found.st_ctime_ns, found.st_ino, found.st_size


class GitSetup:
    """Sets git up for one command."""

    def __init__(self, git: DeniedInGit, folders: tuple[Path, ...], session_folder: Callable[[], Path]) -> None:
        self._git, self._folders, self._session_folder = git, folders, session_folder
        self._script = Path(__file__).with_name("git.sh").read_bytes()
        self._refreshed: dict[Path, object] = {}

    def prepare(
        self, layout: Layout, environ: dict[str, str], nested: list[Path], rules: list[str], mechanism: Mechanism
    ) -> tuple[Layout, dict[str, str]]:
        """`nested` are the work trees inside the workspace, and `rules` the expressions of the rules on paths."""
        if not self._git.program:
            return layout, environ
        denied = self._git.by_tree(layout.having("deny"))
        tracked = {tree: files for tree, paths in denied.items() if (files := self._git.tracked(tree, paths))}
        for tree, files in tracked.items():
            self._refresh(tree, denied[tree], files, layout, environ, mechanism)
        for tree in (each.parent for each in layout.opened if each.name == ".git"):
            if paths := [path for path in layout.having("deny") if path.is_relative_to(tree)]:
                denied[tree] = paths
        folder = self._install(self._lists(layout, nested, rules) | self._excludes(denied))
        settings = {"core.excludesFile": str(folder / "excludes")} if denied else {}
        if tracked:  # An unreadable copy has its file's size and time, but an inode of its own.
            settings |= {"core.checkStat": "minimal", "core.trustctime": "false"}
        every = tuple(file for files in tracked.values() for file in files)
        environ = _configured(environ, settings) | {"PATH": f"{folder}:{environ.get('PATH', os.defpath)}"}
        return replace(layout, areas={**layout.areas, folder: "read"}, tracked=every), environ

    def _lists(self, layout: Layout, nested: list[Path], rules: list[str]) -> dict[str, bytes]:
        """What `git.sh` goes by."""
        trees = [*filter(None, map(git_root, self._folders)), *nested]
        names = "|".join(sorted(map(escaped, SELF_RUNNING)))
        kept = [f"^{escaped(str(folder))}/(.*/)?({names})(/|$)" for folder in self._folders]
        kept += map(_tree, (*layout.guarded, *layout.frozen, *layout.having("deny")))
        lists = {
            "trees": map(str, trees),
            "writable": map(_tree, layout.having("write")),
            "kept": (*kept, *rules),
        }
        return {name: _lines(lines) for name, lines in lists.items()}

    def _excludes(self, denied: dict[Path, list[Path]]) -> dict[str, bytes]:
        """Or `git add -A` would fail at a denied file that is not tracked."""
        names = (f"/{path.relative_to(tree)}" for tree, paths in denied.items() for path in paths)
        lines = _lines(re.sub(r"[*?[\\ ]", r"\\\g<0>", name).replace("\n", "?") for name in names)
        return {"excludes": self._git.users_excludes + b"\n" + lines} if denied else {}

    def _install(self, files: dict[str, bytes]) -> Path:
        """Named by its content, since a running job keeps the one that it started with."""
        folder = self._session_folder() / f"{hashlib.sha256(repr(files).encode()).hexdigest()[:16]}.bosal-git"
        if not os.access(folder / "git", os.X_OK):
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in (files | {"git": self._script}).items():
                (folder / name).write_bytes(content)
            (folder / "git").chmod(0o700)
        return folder

    def _refresh(
        self,
        tree: Path,
        paths: list[Path],
        files: list[Path],
        layout: Layout,
        environ: dict[str, str],
        mechanism: Mechanism,
    ) -> None:
        """Git reads a file whose time differs from the index's, or is as new as the index. Let it, unseen, first."""
        states = list(map(_state_of, files))
        if self._refreshed.get(tree) == (_index_state(tree), states):
            return
        is_settled = all(time.time_ns() - state[0] > _SECOND_NS for state in states if state)
        readable = replace(layout, areas={path: each for path, each in layout.areas.items() if each != "deny"})
        status = [
            str(self._git.program),
            "-C",
            str(tree),
            "--literal-pathspecs",
            "status",
            "-suno",
            "--",
            *map(str, paths),
        ]
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(
                [*mechanism.prefix(readable, "/"), *status],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environ | {"GIT_OPTIONAL_LOCKS": "1"},
                timeout=_SECONDS,
            )
        self._refreshed[tree] = (_index_state(tree), states) if is_settled else None


@lru_cache(maxsize=4096)
def escaped(text: str) -> str:
    """For both Python and `grep -E`, which warns of the needless escapes that `re.escape` adds."""
    return re.sub(r"[.^$*+?()[{|\\]", r"\\\g<0>", text).replace("\n", ".")


def _tree(path: Path) -> str:
    return f"^{escaped(str(path).rstrip('/'))}(/|$)"


def _lines(lines: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _configured(environ: dict[str, str], settings: dict[str, str]) -> dict[str, str]:
    count, added = environ.get("GIT_CONFIG_COUNT", ""), dict[str, str]()
    for number, (key, value) in enumerate(settings.items(), int(count) if count.isdecimal() else 0):
        added |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        added["GIT_CONFIG_COUNT"] = str(number + 1)
    return environ | added
