"""Setting git up for one command, so that it works beside protected paths, and never does half of a checkout."""

import hashlib
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from bosal.shell.sandbox.census import Census, Findings
from bosal.shell.sandbox.denied import index_state, state_of
from bosal.shell.sandbox.layout import Layout
from bosal.shell.sandbox.mechanism import PROBE_SECONDS, Mechanism
from bosal.shell.sandbox.path_rules import PathRule, escaped
from bosal.workspace.paths import SELF_RUNNING, git_root

_SECOND_NS = 10**9


class GitSetup:
    def __init__(self, census: Census, props: Callable[[], Path]) -> None:
        self._census, self._git, self._props = census, census.git, props
        self._script = Path(__file__).with_name("git.sh").read_bytes()
        self._refreshed: dict[Path, object] = {}

    def prepare(
        self, layout: Layout, environ: dict[str, str], findings: Findings, rules: list[PathRule], mechanism: Mechanism
    ) -> tuple[Layout, dict[str, str]]:
        if not self._git.program:
            return layout, environ
        denied = self._git.by_tree(layout.having("deny"))
        tracked = {tree: files for tree, paths in denied.items() if (files := self._git.tracked(tree, paths))}
        for tree, files in tracked.items():
            self._refresh(tree, denied[tree], files, layout, environ, mechanism)
        folder = self._install(self._lists(layout, findings, rules) | self._excludes(denied))
        settings = {"core.excludesFile": str(folder / "excludes")} if denied else {}
        if tracked:  # A stand-in has its file's size and time, but an inode of its own.
            settings |= {"core.checkStat": "minimal", "core.trustctime": "false"}
        every = tuple(file for files in tracked.values() for file in files)
        environ = _configured(environ, settings) | {"PATH": f"{folder}:{environ.get('PATH', os.defpath)}"}
        return replace(layout, areas={**layout.areas, folder: "read"}, tracked=every), environ

    def _lists(self, layout: Layout, findings: Findings, rules: list[PathRule]) -> dict[str, bytes]:
        """What `git.sh` goes by."""
        folders = self._census.folders
        trees = [*filter(None, map(git_root, folders)), *findings.repositories]
        names = "|".join(sorted(map(escaped, SELF_RUNNING)))
        kept = [f"^{escaped(str(folder))}/(.*/)?({names})(/|$)" for folder in folders]
        kept += map(_tree, (*layout.guarded, *layout.frozen, *layout.having("deny")))
        lists = {
            "trees": map(str, trees),
            "writable": map(_tree, layout.having("write")),
            "kept": (*kept, *(rule.expression for rule in rules)),
        }
        return {name: _lines(lines) for name, lines in lists.items()}

    def _excludes(self, denied: dict[Path, list[Path]]) -> dict[str, bytes]:
        """Or `git add -A` would fail at a denied file that is not tracked."""
        names = (f"/{path.relative_to(tree)}" for tree, paths in denied.items() for path in paths)
        lines = _lines(re.sub(r"[*?[\\ ]", r"\\\g<0>", name).replace("\n", "?") for name in names)
        return {"excludes": self._git.users_excludes + b"\n" + lines} if denied else {}

    def _install(self, files: dict[str, bytes]) -> Path:
        """Named by its content, since a running job keeps the one that it started with."""
        folder = self._props() / f"{hashlib.sha256(repr(files).encode()).hexdigest()[:16]}.bosal-git"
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
        states = list(map(state_of, files))
        if self._refreshed.get(tree) == (index_state(tree), states):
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
                timeout=PROBE_SECONDS,
            )
        self._refreshed[tree] = (index_state(tree), states) if is_settled else None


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
