"""The files under a folder that git would not ignore."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bosal.core.encoding import read_text
from bosal.workspace.paths import git_root

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_Rules = tuple[tuple[int, "GitIgnoreSpec"], ...]
"""Each `.gitignore` in force, nearest first, with the length of its folder's path."""


class Listing:
    """Links are not followed, and `.git` is never entered."""

    def __init__(self, start: Path, root: Path) -> None:
        self.start = start
        repository = git_root(start)
        self._begin_at(repository or (root if start.is_relative_to(root) else start))
        if self._rules(_folder(start)) is None:  # Whoever names an ignored folder wants to see inside it.
            self._begin_at(start)
        self.follows_repository = self._top == (repository and _folder(repository))

    def _begin_at(self, top: Path) -> None:
        self._top = _folder(top)
        self._known: dict[str, _Rules | None] = {self._top: _with_own_rules((), self._top)}

    def shows(self, file: str) -> bool:
        rules = self._rules(file[: file.rindex("/") + 1])
        return rules is not None and not _ignored(rules, file)

    def walk(self, check: Callable[[], None]) -> Iterator[str]:
        """Absolute paths. `check` is called often, and may raise to end the walk."""
        folders = [_folder(self.start)]
        while folders:
            check()
            try:
                with os.scandir(folders.pop()) as scan:
                    entries = list(scan)
            except OSError:
                continue
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    if self.shows(entry.path):
                        yield entry.path
                elif entry.is_dir(follow_symlinks=False) and self._rules(f"{entry.path}/") is not None:
                    folders.append(f"{entry.path}/")

    def _rules(self, folder: str) -> _Rules | None:
        """None if the folder itself is ignored."""
        if folder not in self._known:
            above = self._rules(folder[: folder.rindex("/", 0, -1) + 1])
            hidden = above is None or _ignored(above, folder)
            self._known[folder] = None if above is None or hidden else _with_own_rules(above, folder)
        return self._known[folder]


def _folder(path: Path) -> str:
    return os.path.join(path, "")


def _ignored(rules: _Rules, path: str) -> bool:
    if path.endswith(("/.git", "/.git/")):
        return True
    verdicts = (spec.check_file(path[skip:]).include for skip, spec in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _with_own_rules(above: _Rules, folder: str) -> _Rules:
    file = Path(folder, ".gitignore")
    try:
        text = read_text(file.read_bytes()) if file.is_file() else None
    except OSError:
        return above
    if not text:
        return above
    from pathspec import GitIgnoreSpec

    return ((len(folder), GitIgnoreSpec.from_lines(filter(_valid, text.split("\n")))), *above)


def _valid(pattern: str) -> bool:
    """Git passes over a malformed pattern, where the library would reject the whole file."""
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([pattern])
    except Exception:  # Its own error, or one from the regular expression that it builds.
        return False
    return True
