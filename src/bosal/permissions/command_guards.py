"""What stands against a command line whatever the allow rules say: deny and ask rules, and the files that it names."""

import os.path
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Literal

from bosal.config.rules import Rule
from bosal.permissions.decision import Decision, by_rule
from bosal.permissions.path_policy import RUNS_LATER, PathPolicy
from bosal.permissions.sandbox_rules import for_sandbox
from bosal.shell import reach
from bosal.shell.parsing import Command, Script, Word
from bosal.shell.programs import SHOWS_FILES, everything_run, reads_folders
from bosal.shell.sandbox.scanner import Scanner
from bosal.workspace.guards import git_folders, runs_later
from bosal.workspace.paths import Workspace

MAY_PRY = Decision(
    "ask", "This command might read credentials or denied files. The read and grep tools skip those.", routine=False
)
_LOSES_HISTORY = Decision(
    "ask", "It would remove git history, of which a checkpoint would be the only copy.", routine=False
)
_HISTORY = ("objects", "refs", "packed-refs", "reftable", "HEAD", "logs", "modules")
_PRINTS_DENIED = Decision(
    "ask", "Git might print a file that a Read rule covers. Name the files to show, after `--`.", routine=False
)
_GIT_PATCH = r"-[pucLU]|--(patch|cc$|word-diff|color-words|unified|binary)"
_GIT_SUMMARY = r"-s$|--((num|short|dir)?stat|name-(only|status)|no-patch|summary|raw|quiet)"
_GIT_ALWAYS = ("archive", "cat-file", "checkout-index", "fast-export", "format-patch", "range-diff")
_GIT_IF_ASKED = ("log", "whatchanged", "reflog", "stash", "diff-tree", "diff-index")
_GIT_REMOTE = r"(?!file:)[^/]+:"
_GIT_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree")


class Guards:
    def __init__(self, paths: PathPolicy, source: str, script: Script | None, folder: Path) -> None:
        self._paths = paths
        self._source = source
        self._script = script or Script()
        self._folders = reach.folders(self._script, folder) or [folder]
        run = list(everything_run(script)) if script else [None]
        self._known = [command for command in run if command]
        self._all_known = None not in run

    def by_rules(self, rules: Sequence[Rule]) -> Iterator[Decision]:
        """`rules` are the deny and ask rules on commands. Those on paths are applied too."""
        for rule in rules:
            if rule.covers_line(self._source) or any(rule.covers_command(each.argv) for each in self._known):
                yield by_rule(rule)
        for kind, paths in (("read", self._shown()), ("edit", self._named(self._script.writes))):
            yield from filter(None, (self._paths.guard(kind, path) for path in paths))
        for rule in rules:
            if not self._all_known or any(_might_cover(rule, command) for command in self._known):
                yield unclear(rule)

    def by_secrets(self) -> Iterator[Decision]:
        return filter(None, map(self._paths.secrecy, self._shown()))

    def by_gaps(self, scanner: Scanner) -> Iterator[Decision]:
        """What the sandbox does not stop, or is better asked about at once."""
        if any(map(self._paths.workspace.is_credential, self._shown())):
            yield MAY_PRY
        workspace = self._paths.workspace
        if any(workspace.contains(path) and runs_later(workspace, path) for path in self._written()):
            yield Decision("ask", f"It writes to a protected file. {RUNS_LATER.reason}", routine=False)
        removed = {path for command in self._known for path in reach.removed(command, self._folders)}
        if removed and _holds_history(removed, workspace):
            yield _LOSES_HISTORY
        yield from self._by_scan(scanner)

    def _by_scan(self, scanner: Scanner) -> Iterator[Decision]:
        """The sandbox holds the rules on paths, but not in any number, nor inside git's history."""
        findings = scanner.scan_to_judge(self._source, for_sandbox(self._paths.rules, self._paths.workspace.root))
        if findings.shortfall:
            reason = f"The sandbox cannot hold every guard, since {findings.shortfall}."
            yield Decision("ask", reason, routine=False)
        denied = [path for path, rule in findings.found if rule and rule.hides]
        for source, words in filter(None, map(_printed_by_git, self._known)):
            named = [Path(os.path.normpath(each)) for each in reach.paths(words, self._folders) or ()]
            for tree, paths in scanner.git.by_tree(denied).items():
                if named and all(map(os.path.lexists, named)):
                    paths = [path for path in paths if any(_overlap(path, each) for each in named)]
                if scanner.git.tracked(tree, paths) and (source == "history" or scanner.git.any_staged(tree, paths)):
                    yield _PRINTS_DENIED

    def _written(self) -> list[Path]:
        """After a move to a scratch folder, relative redirects land there and not in the workspace."""
        scratch = reach.elsewhere(self._script, self._source)
        if not scratch or any(map(self._paths.workspace.contains, scratch)):
            return self._named(self._script.writes)
        return [path for word in self._script.writes for path in reach.paths([word], scratch) or ()]

    def _shown(self) -> list[Path]:
        """The files whose content it evidently prints."""
        words = list(self._script.reads)
        for command in self._known:
            if command.argv[0] in SHOWS_FILES:
                words += command.words[1:]
            elif command.argv[0] == "git" and reads_folders(command):  # As in `git show HEAD:.env`.
                words += [Word(word.text.rpartition(":")[2], word.literal, word.glob) for word in command.words[2:]]
        return [path for path in self._named(words) if os.path.exists(path)]

    def _named(self, words: Sequence[Word]) -> list[Path]:
        return [path for word in dict.fromkeys(words) for path in reach.paths([word], self._folders) or ()]


def unclear(rule: Rule) -> Decision:
    reason = f"It is not clear what this runs, so the {rule.verdict} rule {rule.text} cannot be checked."
    return Decision("ask", reason, (rule,), routine=False)


def _holds_history(paths: set[Path], workspace: Workspace) -> bool:
    """Of the workspace's own repositories, or of a nested one whose `.git` is named."""
    stores = {store for folder in (workspace.root, *workspace.add_dirs) for store in git_folders(folder)}
    named = {each for path in paths if ".git" in path.parts for each in (path, *path.parents) if each.name == ".git"}
    stores |= {each for each in named if workspace.contains(each) and os.path.isdir(each / "objects")}
    history = [store / name for store in stores for name in _HISTORY]
    return any(_overlap(path, each) for path in paths if path.suffix != ".lock" for each in history)


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _might_cover(rule: Rule, command: Command) -> bool:
    certain = [word.text for word in takewhile(lambda word: word.literal and not word.glob, command.words)]
    return len(certain) < len(command.words) and rule.might_cover(certain)


def _printed_by_git(command: Command) -> tuple[Literal["history", "index"], Sequence[Word]] | None:
    """Where in git's own store it evidently prints or copies from, and the paths that it keeps to, if it names any.

    No sandbox can hide a file in there.
    """
    if command.argv[:1] != ["git"]:
        return None
    words = list(command.words[1:])
    while words and words[0].text.startswith("-"):
        del words[: 2 if words[0].text in _GIT_WITH_VALUE else 1]
    action, *texts = [word.text for word in words] or [""]
    end = texts.index("--") if "--" in texts else len(texts)
    options, paths = [each for each in texts[:end] if each.startswith("-")], words[end + 2 :]
    operands = [word for word in words[1 : end + 1] if not word.text.startswith("-")]
    patch, summary = (any(re.match(pattern, each) for each in options) for pattern in (_GIT_PATCH, _GIT_SUMMARY))
    if action in ("show", "cat-file") and operands and all(":" in word.text for word in operands):
        return "history", [Word(word.text.rpartition(":")[2], word.literal, word.glob) for word in operands]
    if action in _GIT_ALWAYS or (action in _GIT_IF_ASKED and patch) or (action == "show" and (patch or not summary)):
        return "history", paths
    is_local_clone = action == "clone" and not any(re.match(_GIT_REMOTE, word.text) for word in operands)
    if is_local_clone or (action == "worktree" and texts[:1] == ["add"]):
        return "history", ()
    # An operand of these may be a path or a commit. The caller goes by whether there is such a path.
    if action == "grep" and (len(operands) > 1 or "--cached" in options):
        return "history", paths or operands[1:]
    if action == "diff" and (patch or not summary):
        others = [word for word in operands if word.text != "HEAD"]
        if others:
            return "history", paths or others
        if operands or {"--cached", "--staged"} & {*options}:
            return "index", paths
    return None
