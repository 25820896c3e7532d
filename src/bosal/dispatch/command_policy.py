"""Which commands may run. One runs unasked only if each of its parts only reads, or has an allow rule."""

import os.path
import re
from itertools import takewhile
from pathlib import Path

from bosal.core.messages import Mode
from bosal.dispatch import commands, reach
from bosal.dispatch.commands import Command, Script
from bosal.dispatch.decision import ALLOW, NOT_IN_PLAN, Decision, by_rule
from bosal.dispatch.path_policy import PathPolicy
from bosal.dispatch.read_only import SHOWS_FILES, only_reads, reads_folders
from bosal.dispatch.rules import Rule
from bosal.workspace.paths import spellings

_MAY_CHANGE = Decision("ask", "Commands that can change things need approval.")
_MAY_PRY = Decision("ask", "This command might read credentials or denied files. The read and grep tools skip those.")
_UNCLEAR = Decision("ask", "It is not clear what this runs, so deny rules cannot be checked.", routine=False)
# Disks and sockets, and paths that lead somewhere else for the command than they do for bosal.
_SPECIAL = re.compile(r"/+(dev/(?!null$)|proc/(self|thread-self|\d))")


class CommandPolicy:
    def __init__(self, paths: PathPolicy, mode: Mode, allow: list[Rule], deny: list[Rule]) -> None:
        self._paths = paths
        self._mode = mode
        self._allow = [rule for rule in allow if rule.kind == "bash" and mode != "plan"]
        self._deny = [rule for rule in deny if rule.kind == "bash"]
        self._hides_files = any(rule.kind == "read" for rule in deny)

    def running(self, source: str, folder: Path) -> Decision:
        script = commands.parse(source)
        decision = self._objection(source, script, folder) or self._clearance(source, script, folder)
        if self._mode == "plan" and decision.verdict == "ask":
            return Decision("deny", decision.reason) if decision == _MAY_PRY else NOT_IN_PLAN
        return decision

    def _objection(self, source: str, script: Script | None, folder: Path) -> Decision | None:
        """What the deny rules have to say."""
        run = list(commands.everything_run(script)) if script else [None]
        known = [command for command in run if command]
        for rule in self._deny:
            if rule.covers_line(source) or any(rule.covers_command(command.argv) for command in known):
                return by_rule(rule)
        if script and (refusal := self._denied_file(script, known, reach.folders(script, folder) or [folder])):
            return refusal
        unclear = any(None in run or any(_might_cover(rule, command) for command in known) for rule in self._deny)
        return _UNCLEAR if unclear else None

    def _denied_file(self, script: Script, run: list[Command], folders: list[Path]) -> Decision | None:
        shown = [word for command in run if command.argv[0] in SHOWS_FILES for word in command.words[1:]]
        for kind, words in (("read", script.reads + shown), ("edit", script.writes)):
            for path in (path for word in words for path in reach.paths([word], folders) or ()):
                if (kind == "edit" or os.path.exists(path)) and (refusal := self._paths.denied(kind, path)):
                    return refusal
        return None

    def _clearance(self, source: str, script: Script | None, folder: Path) -> Decision:
        if self._mode == "full" or any(rule.pattern in ("", source.strip()) for rule in self._allow):
            return ALLOW
        folders = reach.folders(script, folder) if script and script.plain else None
        if script is None or folders is None:
            return _MAY_CHANGE
        ruled = [command for command in script.commands if any(_allows(rule, command) for rule in self._allow)]
        looking = [command for command in script.commands if only_reads(command)]
        if not set(script.commands) <= {*ruled, *looking} or (script.writes and not ruled):
            return _MAY_CHANGE
        written = reach.paths(script.writes, folders)
        if written is None or any(self._paths.writing(path, self._mode) != ALLOW for path in written):
            return _MAY_CHANGE
        if any(_can_be_turned(command, folders) for command in looking if command not in ruled):
            return _MAY_CHANGE
        if not self._may_read(reach.paths(script.reads, folders)):
            return _MAY_PRY
        return ALLOW if all(self._stays_clear(command, folders) for command in looking) else _MAY_PRY

    def _may_read(self, paths: list[Path] | None) -> bool:
        return paths is not None and all(
            self._paths.may_read(path) and not any(_SPECIAL.match(str(each)) for each in spellings(path))
            for path in paths
        )

    def _stays_clear(self, command: Command, folders: list[Path]) -> bool:
        """Whether a read-only command keeps away from what may not be read."""
        paths = reach.paths(command.words[1:], folders)
        if paths is None or not self._may_read(paths):
            return False
        if command.argv[0] == "diff":  # Given folders, it follows the links in them.
            return not any(map(os.path.isdir, paths))
        if not reads_folders(command):
            return True
        return not self._hides_files and not any(map(self._paths.workspace.holds_credentials, (*paths, *folders)))


def _can_be_turned(command: Command, folders: list[Path]) -> bool:
    """Whether files that an edit can create would make a read-only command do more."""
    # A folder with a HEAD can pass for a repository, whose config names programs for git to run.
    above = (each for folder in folders for each in (folder, *folder.parents))
    if command.argv[0] == "git" and any(os.path.isfile(each / "HEAD") for each in above):
        return True
    # A glob can expand to a file whose name is an option.
    expanded = reach.paths([word for word in command.words if word.glob], folders) or ()
    return any(part.startswith("-") for path in expanded if os.path.lexists(path) for part in _below(path, folders))


def _below(path: Path, folders: list[Path]) -> list[str]:
    return [part for folder in folders if path.is_relative_to(folder) for part in path.relative_to(folder).parts[:1]]


def _might_cover(rule: Rule, command: Command) -> bool:
    certain = [word.text for word in takewhile(lambda word: word.literal and not word.glob, command.words)]
    return len(certain) < len(command.words) and rule.might_cover(certain)


def _allows(rule: Rule, command: Command) -> bool:
    argv = [*command.assignments, *command.argv]
    while argv[:1] in (["time"], ["nice"], ["nohup"], ["command"]):
        argv = argv[1:]
    if argv[:1] == ["timeout"] and "".join(argv[1:2]).rstrip("smh").isdigit():
        argv = argv[2:]
    if argv[:1] == ["find"] and rule.pattern.endswith("*"):  # That means searching, not -exec or -delete.
        return only_reads(Command(command.words[-len(argv) :])) and rule.covers_command(argv)
    return rule.covers_command(argv)
