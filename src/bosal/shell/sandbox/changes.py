"""Finding and undoing the changes to protected paths that no mechanism can prevent."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from bosal.shell.sandbox.scanner import Findings, Found, PathRule, Scanner
from bosal.workspace.paths import is_placeholder

_MOST_WATCHED = 1_000  # For each guard, twice a command.
_Identity = tuple[int, int]


class NewFiles:
    """Sets aside what a command made under a guarded name or an `Edit` rule. No mount can hold what is not there."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._rules: Sequence[PathRule] = ()
        self._known: dict[Path, _Identity] = {}

    def accept(self, rules: Sequence[PathRule], command: str = "") -> Findings:
        """Whatever is there now may stay."""
        findings = self._scanner.scan_to_run(command, rules)
        self._rules, self._known = rules, _identities(findings)
        return findings

    def approve(self, paths: Collection[Path]) -> None:
        """What lies at, above or under these may stay."""
        for path, identity in _identities(self._scanner.scan(self._rules)).items():
            if _under(path, paths) or any(each.is_relative_to(path) for each in paths):
                self._known[path] = identity

    def report(self, held: Collection[Path]) -> list[str]:
        """Between commands, with a job running, it is more often the user who made one. So it is only reported."""
        return [f"{_told(each)} Check that it is yours." for each in self._unapproved(held, ())]

    def set_aside(self, held: Collection[Path], waived: Collection[PathRule], *, lingered: bool) -> list[str]:
        """`held` is what the command could not have made. Returns what happened, a sentence each.

        While a job `lingered`, the user may have switched branch, so what git tracks stays.
        """
        git, news = self._scanner.git, []
        for each in self._unapproved(held, waived):
            is_tracked = lingered and any(git.tracked(*pair) for pair in git.by_tree([each.path]).items())
            if os.path.lexists(each.path) and not is_tracked:
                news.append(f"{_told(each)} {move_aside(each.path)}")
        if news:
            self.accept(self._rules)
        return news

    def _unapproved(self, held: Collection[Path], waived: Collection[PathRule]) -> list[Found]:
        """The outermost first. Each is named only once."""
        findings = self._scanner.scan(self._rules)
        now = _identities(findings)
        new, self._known = self._new(now), now
        old = [path for path in now if path not in new]
        for tree in findings.repositories:
            if tree / ".git" in new and not any(path.is_relative_to(tree) for path in old):
                self._scanner.made.add(tree)
        return [
            Found(path, rule)
            for path, rule in sorted(findings.found, key=lambda each: each.path)
            if path in new and not (rule and (rule.hides or rule in waived))
            if _under(path, self._scanner.folders) and not _under(path, (*held, *self._scanner.made))
        ]

    def _new(self, now: dict[Path, _Identity]) -> set[Path]:
        """Not what only moved with its folder, nor what the user saved over."""
        before, present = set(self._known.values()), set(now.values())
        return {
            path
            for path, identity in now.items()
            if identity not in before and (path not in self._known or self._known[path] in present)
        }


def _identities(findings: Findings) -> dict[Path, _Identity]:
    identities = {}
    for path in (*(each.path for each in findings.found), *(tree / ".git" for tree in findings.repositories)):
        with suppress(OSError):
            if not is_placeholder(path):
                found = os.lstat(path)
                identities[path] = (found.st_dev, found.st_ino)
    return identities


def _under(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _told(found: Found) -> str:
    why = f"the rule {found.rule.text} covers it" if found.rule else "it can make programs run later"
    return f"{found.path} was made while a command ran, and {why}."


def move_aside(path: Path) -> str:
    try:
        return f"It was renamed to {path.rename(aside_of(path)).name}."
    except OSError as error:
        return f"It could not be renamed ({error.strerror}), so check it."


class GuardedFiles:
    """Their state before one command, to compare with their state after it."""

    def __init__(self, guarded: Iterable[Path], watched: Iterable[Path]) -> None:
        """Of `guarded`, only the links are watched: no mechanism is relied on to hold those."""
        self._links = {path: os.readlink(path) for path in guarded if os.path.islink(path)}
        self._states = {path: _state(path) for path in watched if path not in self._links}

    def check(self) -> list[str]:
        """Puts links back, and says what happened."""
        changed = [path for path, state in self._states.items() if _state(path) != state]
        news = [f"{path} changed while a command ran. Check it: it can make programs run later." for path in changed]
        for link, target in self._links.items():
            if os.path.islink(link) and os.readlink(link) == target:
                continue
            aside = aside_of(link)
            try:
                with suppress(FileNotFoundError):
                    link.rename(aside)
                link.symlink_to(target)
            except OSError as error:
                news.append(f"The guarded link {link} was changed, and could not be put back: {error.strerror}.")
            else:
                kept = f" What took its place is now {aside.name}." if os.path.lexists(aside) else ""
                news.append(f"The guarded link {link} was changed while a command ran, and was put back.{kept}")
        return news


def aside_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.refused-{os.urandom(3).hex()}")


def _state(guard: Path) -> dict[str, tuple[int, int, int]]:
    state = {}
    for path in islice(_contents(str(guard)), _MOST_WATCHED):
        with suppress(OSError):
            found = os.lstat(path)
            state[path] = (found.st_ino, found.st_size, found.st_ctime_ns)
    return state


def _contents(guard: str) -> Iterator[str]:
    """The nearest first, which is where hooks and settings are, and in the same order each time."""
    if not os.path.isdir(guard):
        yield guard
        return
    waiting = [guard]
    for folder in waiting:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda each: each.name):
                if entry.path.endswith("/.claude/worktrees"):  # Whole checkouts, where other sessions work.
                    continue
                yield entry.path
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
