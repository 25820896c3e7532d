"""Finding what commands must leave alone: files that a later run obeys, at any depth, and paths under a rule.

Each folder's listing is remembered by its change time, so a later walk only looks at the folders.
"""

import os
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from bosal.shell.sandbox.git import DeniedInGit, escaped
from bosal.workspace.guards import of_work_tree, with_links
from bosal.workspace.paths import SELF_RUNNING, Workspace, git_root, is_regenerable, real, unfollowed

MOST_PATHS = 500
"""With the folders above them that must stay put. Each is a mount, and each mount makes the next one slower."""
MOST_FOLDERS, MOST_FOLDERS_ELSEWHERE = 100_000, 5_000
# A change within one tick of the file system's clock leaves the same time.
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000
_FRESH_SECONDS = 0.02
_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_TOKEN = re.compile(r"\\.|\*\*/|\*+|\[[!^]?\]?(?:\[:\w+:\]|[^]])*\]|.", re.DOTALL)
_ALL_BELOW = re.compile(r"(/\*+)*/?$")


class PathRule(Struct, frozen=True):
    """One of the user's deny or ask rules on paths, as the sandbox needs it."""

    text: str
    hides: bool
    """It is about reading. Otherwise it is about editing."""
    asks: bool
    folder: Path
    pattern: str
    """As a `.gitignore` in `folder` would have it. It only says where to look."""
    covers: Callable[[Path], bool]
    exceptions: tuple[Path, ...] = ()
    """Under these it may leave something out."""

    @property
    def _steps(self) -> list[str]:
        return self.pattern.strip("/").split("/") if "/" in self.pattern.rstrip("/") else ["**", self.pattern]

    @property
    def _fixed(self) -> list[str]:
        return list(takewhile(lambda step: not re.search(r"[*?[]", re.sub(r"\\.", "", step)), self._steps))

    @property
    def start(self) -> Path:
        """All that it covers is this, or lies under it."""
        return self.folder.joinpath(*(re.sub(r"\\(.)", r"\1", step) for step in self._fixed))

    @property
    def depth(self) -> int | None:
        """How many levels under `start` it tells paths apart. None for no end."""
        return None if "**" in self._steps else len(self._steps) - len(self._fixed)

    @property
    def name(self) -> str:
        """A regular expression that fits the name of whatever it covers, or of the folder that holds it."""
        return _expression(_ALL_BELOW.sub("", self.pattern, count=1).rpartition("/")[2] or "*")

    @property
    def goes_by_name(self) -> bool:
        """Whether it still covers a path after a folder above that is renamed."""
        return self._steps[0] == "**" and "/" not in _ALL_BELOW.sub("", "/".join(self._steps[1:]), count=1)

    @property
    def expression(self) -> str:
        """For `grep -E`. It fits each absolute path that the rule covers, and hardly more."""
        return f"^{escaped(str(self.folder).rstrip('/'))}/{_expression('/'.join(self._steps).rstrip('/'))}(/|$)"


class Found(NamedTuple):
    path: Path
    """It may be a link."""
    rule: PathRule | None
    """None if it is found by its name."""


class Findings(NamedTuple):
    found: list[Found]
    repositories: list[Path]
    """The nested work trees."""
    shortfall: str
    """Why the sandbox cannot hold all that it should, or ""."""
    held: list[Found]
    """As many as it can hold, with the repositories' files."""


class _Listing(NamedTuple):
    changed: int
    regenerable: bool
    found: list[Found]
    folders: list[str]


class Scanner:
    def __init__(self, workspace: Workspace) -> None:
        self.folders = (workspace.root, *workspace.add_dirs)
        self.made: set[Path] = set()
        """Repositories that this session's commands made, which they may go on to change or remove."""
        self.git = DeniedInGit(workspace)
        self._rules: dict[PathRule, re.Pattern[str]] = {}
        self._listings: dict[str, _Listing] = {}
        self._repositories: dict[Path, tuple[int, set[Path]]] = {}
        self._judged: tuple[object, float, Findings] | None = None

    def scan_to_judge(self, command: str, rules: Sequence[PathRule]) -> Findings:
        findings = self.scan(rules)
        self._judged = (command, *rules), time.monotonic() + _FRESH_SECONDS, findings
        return findings

    def scan_to_run(self, command: str, rules: Sequence[PathRule]) -> Findings:
        """A command that starts straight after it was judged needs no second walk."""
        judged, self._judged = self._judged, None
        if judged and judged[0] == (command, *rules) and time.monotonic() < judged[1]:
            return judged[2]
        return self.scan(rules)

    def scan(self, rules: Sequence[PathRule]) -> Findings:
        self._judged = None
        if set(rules) != set(self._rules):
            self._rules = {rule: re.compile(_folded(rule.name), re.DOTALL) for rule in rules}
            self._listings.clear()
        found: list[Found] = []
        shortfall, seen = "", set[str]()
        for start, depth, cause in self._starts():
            found += (Found(start, rule) for rule in rules if _covers(rule, start))
            if not self._closes(found, start) and not self._walk(start, depth, found, seen):
                shortfall = f"{cause} reaches too many folders to search"
        found = [each for each in dict.fromkeys(found) if self._counts(each)]
        for each in (each for each in found if each.rule and each.rule.hides):
            if any(folder.is_relative_to(real(each.path)) for folder in self.folders):
                shortfall = f"{_cause(each)} covers the whole workspace"
                found = [other for other in found if other != each]
        trees = [each.path.parent for each in found if each.path.name == ".git"]
        found = [Found(unfollowed(each.path), each.rule) for each in found if each.path.name != ".git"]
        repositories = [tree for tree in trees if tree not in self.folders]
        wanted = [*found, *(Found(path, None) for tree in repositories for path in self._of_repository(tree))]
        held = _fitting(sorted(wanted, key=lambda each: bool(each.rule)))
        if len(held) < len(wanted):
            shortfall = f"{Counter(map(_cause, wanted)).most_common(1)[0][0]} has too many separate paths to protect"
        return Findings(found, repositories, shortfall, held)

    def _starts(self) -> Iterator[tuple[Path, int | None, str]]:
        yield from ((folder, None, "the workspace") for folder in self.folders)
        for rule in self._rules:
            # Outside the workspace, nearly all is read-only anyway.
            searched = rule.hides or any(map(rule.start.is_relative_to, self.folders))
            yield rule.start, rule.depth if searched else rule.depth or 0, f"the rule {rule.text}"

    def _walk(self, start: Path, depth: int | None, found: list[Found], seen: set[str]) -> bool:
        """The nearest first. Returns whether it got through them all."""
        is_near = start in self.folders or any(
            start.is_relative_to(git_root(folder) or folder) for folder in self.folders
        )
        room = MOST_FOLDERS if is_near else MOST_FOLDERS_ELSEWHERE
        level, below = [str(start)], 0
        while level and below != depth:
            following: list[str] = []
            for folder in level:
                if folder in seen or not (listing := self._list(folder)):
                    continue
                if listing.regenerable and below:  # An environment may have been made right in a project's folder.
                    found += (each for each in listing.found if not each.rule)
                    continue
                if (room := room - 1) < 0:
                    return False
                if depth is None:
                    seen.add(folder)
                found += listing.found
                following += listing.folders
            level, below = following, below + 1
        return True

    def _list(self, folder: str) -> _Listing | None:
        try:
            changed, known = os.stat(folder).st_ctime_ns, self._listings.get(folder)
            if known and known.changed == changed:
                return known
            is_settled = time.time_ns() - changed > (_FINE_TICK_NS if changed % 10**9 else _COARSE_TICK_NS)
            with os.scandir(folder) as listed:
                entries = {entry.name: entry for entry in listed}
        except OSError:
            return None
        found = [Found(Path(entry.path), None) for name, entry in entries.items() if name.lower() in SELF_RUNNING]
        names = {name: _folded(name) for name in entries} if self._rules else {}
        for rule, fits in self._rules.items():
            all_fit = bool(fits.fullmatch(_folded(os.path.basename(folder))))
            all_fit = all_fit or (bool(rule.exceptions) and _covers_any_name(rule, Path(folder)))
            paths = (Path(folder, name) for name, folded in names.items() if all_fit or fits.fullmatch(folded))
            found += (Found(path, rule) for path in paths if _covers(rule, path))
        folders = [each.path for name, each in entries.items() if name != ".git" and each.is_dir(follow_symlinks=False)]
        closed = {str(each.path) for each in found if self._closes([each], each.path)}
        folders = [each for each in folders if each not in closed and not f"{each}/".startswith(_NOT_FILES)]
        listing = _Listing(changed if is_settled else -1, is_regenerable(folder, entries), found, folders)
        self._listings[folder] = listing
        return listing

    def _closes(self, found: list[Found], folder: Path) -> bool:
        """Whether the folder is protected whole, and nothing in it could need more."""
        any_hides = any(rule.hides for rule in self._rules)
        return any(
            not (rule and rule.asks) and (not any_hides or bool(rule and rule.hides))
            for path, rule in found
            if path == folder
        )

    def _counts(self, found: Found) -> bool:
        path, rule = found
        if rule and (".git" in path.parts or str(path).startswith(_NOT_FILES)):  # No git command would work.
            return False
        if rule and rule.hides:
            return True
        return not any(map(path.is_relative_to, self.made)) and bool(
            rule or any(map(path.is_relative_to, self.folders))
        )

    def _of_repository(self, tree: Path) -> list[Path]:
        try:
            changed = os.stat(tree / ".git").st_ctime_ns  # Git changes its config by renaming a new one.
        except OSError:
            return []
        if self._repositories.get(tree, (None,))[0] != changed:
            self._repositories[tree] = changed, with_links(of_work_tree(tree))
        return [path for path in self._repositories[tree][1] if os.path.lexists(path)]


def _fitting(wanted: list[Found]) -> list[Found]:
    mounts: set[Path] = set()
    for count, (path, rule) in enumerate(wanted):
        mounts.update([path, *path.parents] if rule and not rule.goes_by_name else [path])
        if len(mounts) > MOST_PATHS:
            return wanted[:count]
    return wanted


def _covers(rule: PathRule, path: Path) -> bool:
    """A folder counts only if any name in it would be covered."""
    if not os.path.isdir(path):
        return os.path.lexists(path) and rule.covers(path)
    has_holes = any(each.is_relative_to(path) or path.is_relative_to(each) for each in rule.exceptions)
    return not has_holes and _covers_any_name(rule, path)


def _covers_any_name(rule: PathRule, folder: Path) -> bool:
    return rule.covers(folder / "\1") and rule.covers(folder / "\2\2" / "\3\3\3")


def _cause(found: Found) -> str:
    return f"the rule {found.rule.text}" if found.rule else "the workspace"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _expression(pattern: str) -> str:
    def part(token: str) -> str:
        if token.startswith("*"):
            return "(.*/)?" if token.endswith("/") else "[^/]*"
        return "[^/]" if token == "?" or (token[0] == "[" and len(token) > 1) else escaped(token[-1])

    return "".join(map(part, _TOKEN.findall(pattern)))
