"""Setting aside what a command made under a guarded name or an `Edit` rule. No mount can hold what is not there."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from bosal.shell.sandbox.census import Census, Findings, Found
from bosal.shell.sandbox.path_rules import PathRule
from bosal.shell.sandbox.tripwire import aside_of
from bosal.workspace.paths import is_placeholder

_Identity = tuple[int, int]


class Newcomers:
    def __init__(self, census: Census) -> None:
        self._census = census
        self._rules: Sequence[PathRule] = ()
        self._known: dict[Path, _Identity] = {}

    def accept(self, rules: Sequence[PathRule]) -> Findings:
        """Whatever is there now may stay."""
        findings = self._census.take(rules)
        self._rules, self._known = rules, _identities(findings)
        return findings

    def approve(self, paths: Collection[Path]) -> None:
        """What lies at, above or under these may stay."""
        for path, identity in _identities(self._census.take(self._rules)).items():
            if _under(path, paths) or any(each.is_relative_to(path) for each in paths):
                self._known[path] = identity

    def arrivals(self, held: Collection[Path]) -> list[str]:
        """Between commands, with a job running, it is more often the user who made one. So it is only reported."""
        return [f"{_told(each)} Check that it is yours." for each in self._unwelcome(held, ())]

    def set_aside(self, held: Collection[Path], waived: Collection[PathRule], *, lingered: bool) -> list[str]:
        """`held` is what the command could not have made. Returns what happened, a sentence each.

        While a job `lingered`, the user may have switched branch, so what git tracks stays.
        """
        git, news = self._census.git, []
        for each in self._unwelcome(held, waived):
            is_tracked = lingered and any(git.tracked(*pair) for pair in git.by_tree([each.path]).items())
            if os.path.lexists(each.path) and not is_tracked:
                news.append(f"{_told(each)} {_rename(each.path)}")
        if news:
            self.accept(self._rules)
        return news

    def _unwelcome(self, held: Collection[Path], waived: Collection[PathRule]) -> list[Found]:
        """The outermost first. Each is named only once."""
        findings = self._census.take(self._rules)
        now = _identities(findings)
        new, self._known = self._new(now), now
        old = [path for path in now if path not in new]
        for tree in findings.repositories:
            if tree / ".git" in new and not any(path.is_relative_to(tree) for path in old):
                self._census.made.add(tree)
        return [
            Found(path, rule)
            for path, rule in sorted(findings.found, key=lambda each: each.path)
            if path in new and not (rule and (rule.hides or rule in waived))
            if _under(path, self._census.folders) and not _under(path, (*held, *self._census.made))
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


def _rename(path: Path) -> str:
    try:
        return f"It was renamed to {path.rename(aside_of(path)).name}."
    except OSError as error:
        return f"It could not be renamed ({error.strerror}), so check it."
