"""Which files hold instructions, and reading them."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bosal.config import claude
from bosal.config.any_case import any_case, names_in
from bosal.config.paths import user_home
from bosal.core.encoding import read_text
from bosal.core.errors import ToolError
from bosal.core.text import clean
from bosal.workspace.files import read_bytes
from bosal.workspace.paths import real

NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
_MOST_RULE_FOLDERS = 200
_PATTERN = re.compile(r"(?:[^,{\n]|\{[^}]*\})+")


class File(NamedTuple):
    path: Path
    text: str
    patterns: tuple[str, ...] = ()
    """The files that a rule is for. Empty if it is for all."""
    base: Path = Path()
    """Where those start."""

    def covers(self, path: Path) -> bool:
        if not path.is_relative_to(self.base):
            return False
        from wcmatch import glob

        flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE | glob.NEGATE
        inner = path.relative_to(self.base)
        patterns = [each.removeprefix("./").strip("/") for each in self.patterns]
        patterns += [f"{each}/**" for each in patterns]
        try:
            return glob.globmatch(inner, patterns, flags=flags)
        except Exception:  # Its braces spell over a thousand patterns, for which the error has no public type.
            return True


class InstructionFiles:
    def __init__(self, root: Path, may_read: Callable[[Path], bool], warn: Callable[[str], None]) -> None:
        self._root = root
        self._may_read = may_read
        self._warn = warn

    def of_user(self, folder: Path, environ: Mapping[str, str]) -> list[File]:
        """bosal's own file, or else the one written for another program."""
        claudes = claude.user_folder(environ)
        codexs = Path(environ.get("CODEX_HOME") or user_home(environ) / ".codex")
        found = (self._first(each, NAMES, names_in(each)) for each in (folder, claudes, codexs))
        return [*next(filter(None, found), []), *self._rules(claudes, self._root)]

    def of_folder(self, folder: Path) -> list[File]:
        present = names_in(folder)
        claudes = [folder / each for each in present if each.lower() == ".claude"]
        if self._root in folder.parents:  # Down there, `agents.md` or `claude.md` is a page of documentation.
            present = [each for each in present if not each.islower()]
        files = self._first(folder, NAMES, present)
        for each in claudes:
            files += [*self._first(each, ("CLAUDE.md",), names_in(each)), *self._rules(each, folder)]
        return files + self._first(folder, ("CLAUDE.local.md",), present)

    def text(self, path: Path) -> str:
        """Empty, after a warning, if it cannot be had."""
        try:
            # A link in a fresh clone could point anywhere.
            if not self._may_read(path):
                raise ToolError(f"{path} may not be read.")
            text = read_text(read_bytes(path, str(path)))
            if text is None:
                raise ToolError(f"{path} is not a text file.")
        except ToolError as error:
            self.leave_out(str(error).partition(". ")[0].rstrip("."))
            return ""
        return clean(text).strip()

    def leave_out(self, reason: str) -> None:
        self._warn(f"Instructions left out: {reason}.")

    def _first(self, folder: Path, names: tuple[str, ...], present: list[str]) -> list[File]:
        for name in names:
            for path in (folder / each for each in present if each.lower() == name.lower()):
                if text := self.text(path):
                    return [File(path, text)]
        return []

    def _rules(self, claudes: Path, base: Path) -> Iterator[File]:
        for path in self._markdown_below(any_case(claudes / "rules"), set()):
            from bosal.core import front_matter

            try:
                document = front_matter.parse(self.text(path))
            except ValueError as error:
                self.leave_out(f"in {path}, {error}")
            else:
                patterns = (
                    each.strip(" \"'") for value in document.values("paths") for each in _PATTERN.findall(value)
                )
                yield File(path, document.body, tuple(filter(None, patterns)), base)

    def _markdown_below(self, folder: Path, visited: set[Path]) -> Iterator[Path]:
        if not os.path.isdir(folder) or real(folder) in visited:
            return
        visited.add(real(folder))
        if len(visited) == _MOST_RULE_FOLDERS + 1:  # A link can lead to a whole disk.
            self.leave_out(f"{folder} and the rest come after the first {_MOST_RULE_FOLDERS} folders of rules")
        for name in names_in(folder) if len(visited) <= _MOST_RULE_FOLDERS else ():
            if name.lower().endswith(".md") and not name.startswith("."):
                yield folder / name
            elif not real(folder).is_relative_to(real(folder / name)):
                yield from self._markdown_below(folder / name, visited)
