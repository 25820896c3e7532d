"""Which commands may run.

Guards come first. After them, the sandbox clears any command in `auto`. Without that, a command runs unasked only
if each of its parts only reads, or has an allow rule.
"""

import os.path
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from bosal.config.rules import Rule, for_command
from bosal.core.messages import Mode
from bosal.dispatch.contract import Runs
from bosal.permissions.command_guards import MAY_PRY, Guards, unclear
from bosal.permissions.decision import ALLOW, CONFINED, NOT_IN_PLAN, Decision, by_rule
from bosal.permissions.path_policy import PathPolicy
from bosal.permissions.prefixes import prefix_of
from bosal.shell import parsing, reach
from bosal.shell.parsing import Command, Script
from bosal.shell.programs import only_reads, reads_folders, unwrapped
from bosal.shell.sandbox import Sandbox
from bosal.workspace.paths import spellings

_ONLY_READS = Decision("allow", "It only reads.")
_MAY_CHANGE = Decision("ask", "Commands that can change things need approval.")
_LEAVES = "It would run outside the sandbox, with all your rights and the network."
# Disks and sockets, and paths that lead somewhere else for the command than they do for bosal.
_SPECIAL = re.compile(r"/+(dev/(?!null$)|proc/(self|thread-self|\d))")


class CommandPolicy:
    def __init__(self, paths: PathPolicy, mode: Mode, rules: Sequence[Rule], sandbox: Sandbox | None) -> None:
        """`sandbox` is the one that commands run in, if any."""
        self._paths = paths
        self._mode = mode
        self._sandbox = sandbox
        self._allow = [rule for rule in rules if rule.verdict == "allow" and mode != "plan"]
        self._guards = [rule for rule in rules if rule.verdict != "allow"]

    def running(self, runs: Runs) -> Decision:
        script, leaves = parsing.parse(runs.command), runs.outside and self._sandbox is not None
        decision = self._decide(runs, script, leaves)
        if decision.verdict != "ask":
            return decision
        if self._mode == "plan" and (leaves or self._clearance(runs, script, []) == _MAY_CHANGE):
            return NOT_IN_PLAN
        if self._mode == "plan" and decision == MAY_PRY:
            return Decision("deny", decision.reason)
        if leaves:
            also = "" if decision == _MAY_CHANGE else decision.reason
            decision = replace(decision, reason=f"{_LEAVES} {also}".strip(), routine=False)
        if runs.typed:
            return replace(decision, reason=f"This would be typed into a running job. {decision.reason}", cures=())
        return replace(decision, cures=(*decision.cures, *_cures("Unsandboxed" if leaves else "Bash", runs, script)))

    def _decide(self, runs: Runs, script: Script | None, leaves: bool) -> Decision:
        guards = Guards(self._paths, runs.command, script, runs.folder)
        binding = self._guarding("bash", "unsandboxed") if leaves or not self._sandbox else self._guarding("bash")
        objections = list(guards.by_rules(binding))
        for ending in runs.endings:  # Most are scraps of words, so it counts for nothing that one is unclear.
            found = Guards(self._paths, ending, parsing.parse(ending), runs.folder).by_rules(binding)
            objections += (each for each in found if each == by_rule(each.rules[0]))
        if objections:
            return min(objections, key=lambda each: each.verdict != "deny")
        if self._mode == "full":
            return ALLOW
        # A rule for a command says nothing of where it runs: whoever allowed `make` counted on the sandbox.
        allow = [rule for rule in self._allow if rule.kind == "unsandboxed" or (rule.kind == "bash" and not leaves)]
        allow = [rule for rule in allow if not (runs.typed and rule.pattern)]
        if exact := next((rule for rule in allow if rule.exact == runs.command.strip() != ""), None):
            return _by_rules([exact])
        if secret := next(guards.by_secrets(), None):
            return secret
        if self._mode == "auto" and self._sandbox and not leaves:
            if script is None and (on_paths := self._guarding("read", "edit")):
                return unclear(on_paths[0])
            return next(guards.by_gaps(self._sandbox.scanner), CONFINED)
        cleared = self._clearance(runs, script, allow)
        return _MAY_CHANGE if leaves and cleared == _ONLY_READS else cleared

    def _guarding(self, *kinds: str) -> list[Rule]:
        return [rule for rule in self._guards if rule.kind in kinds]

    def _clearance(self, runs: Runs, script: Script | None, allow: list[Rule]) -> Decision:
        if whole := [rule for rule in allow if not rule.pattern]:
            return _by_rules(whole[:1])
        folders = reach.folders(script, runs.folder) if script and script.plain else None
        if script is None or folders is None or runs.typed:
            return _MAY_CHANGE
        ruled = {command: rule for command in script.commands for rule in reversed(allow) if _allows(rule, command)}
        looking = [command for command in script.commands if only_reads(command)]
        if not set(script.commands) <= {*ruled, *looking} or (script.writes and not ruled):
            return _MAY_CHANGE
        written = reach.paths(script.writes, folders)
        if written is None or any(self._paths.writing(path) != ALLOW for path in written):
            return _MAY_CHANGE
        if any(_can_be_turned(command, folders) for command in looking if command not in ruled):
            return _MAY_CHANGE
        if not self._may_name(reach.paths(script.reads, folders)):
            return MAY_PRY
        if not all(self._stays_clear(command, folders) for command in looking):
            return MAY_PRY
        return _by_rules(list(ruled.values())) if ruled else _ONLY_READS

    def _may_name(self, paths: list[Path] | None) -> bool:
        return paths is not None and all(
            self._paths.reading(path).verdict != "deny"
            and not any(_SPECIAL.match(str(each)) for each in spellings(path))
            for path in paths
        )

    def _stays_clear(self, command: Command, folders: list[Path]) -> bool:
        """Whether a read-only command keeps away from what may not be read."""
        paths = reach.paths(command.words[1:], folders)
        if paths is None or not self._may_name(paths):
            return False
        if command.argv[0] == "diff":  # Given folders, it follows the links in them.
            return not any(map(os.path.isdir, paths))
        if not reads_folders(command):
            return True
        return not self._guarding("read") and not any(map(self._paths.workspace.holds_credentials, (*paths, *folders)))


def _by_rules(rules: list[Rule]) -> Decision:
    return Decision("allow", "Allow rules cover it.", tuple(dict.fromkeys(rules)))


def _cures(tool: str, runs: Runs, script: Script | None) -> tuple[tuple[str, ...], ...]:
    """A rule for each part that does more than read, which outlasts a change of `| tail`; or one for the line.

    What leaves the sandbox is only ever allowed exactly.
    """
    parts = [unwrapped(command) for command in script.commands if not only_reads(command)] if script else []
    by_part = dict.fromkeys(
        f"Bash({prefix} *)"
        if tool == "Bash" and (prefix := prefix_of(part))
        else for_command(tool, shlex.join(part.argv))
        for part in parts
    )
    return tuple(by_part), (for_command(tool, runs.command),)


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


def _allows(rule: Rule, command: Command) -> bool:
    for each in (command, unwrapped(command)):
        if rule.exact and not all(word.literal and not word.glob for word in each.words):
            continue
        # `Bash(find *)` means searching, not -exec or -delete.
        acts = each.argv[:1] == ["find"] and rule.pattern.endswith("*") and not only_reads(Command(each.words))
        if not acts and rule.covers_command([*each.assignments, *each.argv]):
            return True
    return False
