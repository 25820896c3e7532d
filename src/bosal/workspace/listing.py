"""The files under a folder that git tracks or would not ignore."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path

from wcmatch import glob

from bosal.core.encoding import read_text
from bosal.workspace import git
from bosal.workspace.paths import git_root

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.CASE | glob.FORCEUNIX


class IgnoreFile:
    """The patterns of one `.gitignore`.

    A pattern here matches one path and says nothing of what lies below it, because a walk never enters an
    ignored folder. pathspec also matches what lies below, which gives other answers than git after a `!`.
    """

    def __init__(self, text: str) -> None:
        lines = [line for line in map(_trimmed, text.split("\n")) if line.strip("/!") and not line.startswith("#")]
        # The last line that matches decides, so neighbours that would decide alike can be matched at once.
        self._groups = [
            (not negated, _Patterns([line.removeprefix("!") for line in group]))
            for negated, group in groupby(reversed(lines), lambda line: line.startswith("!"))
        ]

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Whether it ignores a path, given from its own folder. None if it does not say."""
        for ignores, patterns in self._groups:
            if patterns.match(path, is_folder):
                return ignores
        return None


Rules = tuple[tuple[int, IgnoreFile], ...]
"""Each ignore file in force, nearest first, with the length of its folder's path."""


class _Tracked:
    """What git tracks below a folder. It is asked only when something there turns out to be ignored."""

    def __init__(self, folder: str) -> None:
        self._folder = os.path.join(folder, "")

    @cached_property
    def _names(self) -> list[bytes]:
        return git.tracked(self._folder) if git_root(Path(self._folder)) else []

    def has(self, path: str) -> bool:
        """That path, or one below it."""
        name, names = os.fsencode(path[len(self._folder) :]), self._names
        at, below = bisect_left(names, name), bisect_left(names, name + b"/")
        return name in names[at : at + 1] or any(each.startswith(name + b"/") for each in names[below : below + 1])


def walk(start: Path, root: Path, check: Callable[[], None]) -> Iterator[os.DirEntry[str]]:
    """Files and links. Links are not followed, and `.git` is never entered. `check` may raise to end the walk."""
    folders = [(str(start), inherited_rules(start, root), _Tracked(str(start)), False)]
    while folders:
        check()
        folder, above, tracked, in_ignored = folders.pop()
        try:
            with os.scandir(folder) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError:
            continue
        rules = rules_in(folder, above) if ".gitignore" in entries or ".git" in entries else above
        if ".git" in entries:
            tracked, in_ignored = _Tracked(folder), False
        for name, entry in entries.items():
            if name == ".git":
                continue
            is_folder = entry.is_dir(follow_symlinks=False)
            ignored = in_ignored or is_ignored(rules, entry.path, is_folder)
            if ignored and not tracked.has(entry.path):
                continue
            if is_folder:
                folders.append((entry.path, rules, tracked, ignored))
            elif entry.is_symlink() or entry.is_file():
                yield entry


def inherited_rules(start: Path, root: Path) -> Rules:
    """The rules of the folders above `start`."""
    top = git_root(start) or (root if start.is_relative_to(root) else start)
    rules: Rules = ()
    for folder in (each for each in reversed((start, *start.parents)) if top in each.parents):
        rules = rules_in(str(folder.parent), rules)
        if is_ignored(rules, str(folder), is_folder=True):  # Whoever names an ignored folder wants to see inside it.
            return ()
    return rules


def rules_in(folder: str, above: Rules) -> Rules:
    names = [".gitignore"]
    if os.path.exists(os.path.join(folder, ".git")):  # A repository inside another has only its own rules.
        names, above = [".gitignore", ".git/info/exclude"], ()
    texts = filter(None, (_text(Path(folder, name)) for name in names))
    return (*((len(os.path.join(folder, "")), _parse(text)) for text in texts), *above)


def _text(file: Path) -> str | None:
    try:
        text = read_text(file.read_bytes()) if file.is_file() else None
    except OSError:
        return None
    # Git compares bytes, so the patterns are decoded as file names are in this locale.
    return text and os.fsdecode(text.encode())


def is_ignored(rules: Rules, path: str, is_folder: bool) -> bool:
    for skip, file in rules:
        if (verdict := file.verdict(path[skip:], is_folder=is_folder)) is not None:
            return verdict
    return False


@lru_cache(maxsize=256)
def _parse(text: str) -> IgnoreFile:
    return IgnoreFile(text)


class _Patterns:
    def __init__(self, lines: list[str]) -> None:
        self._for_files = _compile([line for line in lines if not line.endswith("/")])
        self._for_folders = _compile([line.removesuffix("/") for line in lines])

    def match(self, path: str, is_folder: bool) -> bool:
        by_name, by_path = self._for_folders if is_folder else self._for_files
        return bool(by_name.match(path.rpartition("/")[2]) or by_path.match(path))


def _trimmed(line: str) -> str:
    """Trailing spaces count only after a backslash."""
    trimmed = line.rstrip(" ")
    return f"{trimmed} " if trimmed != line and trimmed.endswith("\\") else trimmed


def _compile(patterns: list[str]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Those with no slash match a name at any depth. The rest match the whole path."""
    names = [each for each in patterns if "/" not in each]
    return _either(names), _either([each.removeprefix("/") for each in patterns if "/" in each])


def _either(patterns: list[str]) -> re.Pattern[str]:
    # To git, `a/**` is what lies inside `a`, and not `a` itself.
    globs = [f"{each}/*" if each.endswith("/**") else each for each in patterns if not each.endswith("\\")]
    expressions, _ = glob.translate(globs, flags=_FLAGS, limit=0)
    return re.compile("|".join(expressions) or "(?!)")
