"""Whether a call may run, must be asked about, or is refused. Deny rules come first, and hold in every mode."""

import glob
import os.path
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

from msgspec import Struct

from bosal.core.messages import Mode
from bosal.dispatch import commands
from bosal.dispatch.commands import Command, Script, Word
from bosal.dispatch.contract import Access, Reads, Runs, Searches, Writes
from bosal.dispatch.read_only import RECURSIVE, only_reads
from bosal.dispatch.rules import Rule
from bosal.workspace.paths import Workspace, real

_MOST_MATCHES = 1000
_PLAN = "Plan mode changes nothing. Finish looking, then present your plan; the user can switch the mode."


class Decision(Struct, frozen=True):
    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""
    routine: bool = True
    """Whether the user may settle it for the rest of the session."""


ALLOW = Decision("allow")


class Policy:
    def __init__(self, workspace: Workspace, mode: Mode, allow: Iterable[str] = (), deny: Iterable[str] = ()) -> None:
        self.workspace = workspace
        self.mode = mode
        self._allow = [Rule.parse(text) for text in allow]
        self._deny = [Rule.parse(text) for text in deny]

    def decide(self, access: Access) -> Decision:
        match access:
            case Reads(path) | Searches(path):
                return self._reading(path)
            case Writes(path):
                return self._writing(path)
            case Runs(command, folder):
                return self._running(command, folder)
        return ALLOW

    def may_read(self, path: Path) -> bool:
        return self._reading(path) is ALLOW

    def _denied(self, kind: str, path: Path) -> Decision | None:
        """A link is denied if either it or its target is."""
        for rule in self._deny:
            if any(rule.covers_path(kind, each, self.workspace.root) for each in (path, real(path))):
                return _by_rule(rule)
        return None

    def _reading(self, path: Path) -> Decision:
        if self.workspace.is_credential(path):
            return Decision("deny", f"{path} holds credentials, which are never read. Do without them.")
        return self._denied("read", path) or ALLOW

    def _writing(self, path: Path) -> Decision:
        workspace = self.workspace
        # An edit shows the lines around it, so what may not be read may not be written either.
        if (refusal := self._denied("edit", path) or self._reading(path)) is not ALLOW:
            return refusal
        if self.mode == "full":
            return ALLOW
        if self.mode == "plan":
            return Decision("deny", _PLAN)
        if not workspace.contains(path):
            return Decision(
                "deny",
                f"{real(path)} is outside the workspace, {workspace.root}. "
                "Write inside it, or ask the user to restart with --add-dir.",
            )
        if workspace.runs_later(path):
            return Decision("ask", "This file can make programs run later.", routine=False)
        allowed = (
            all(rule.covers_path("edit", each, workspace.root) for each in (path, real(path))) for rule in self._allow
        )
        return ALLOW if self.mode == "auto" or any(allowed) else Decision("ask", "Edits need approval in ask mode.")

    def _running(self, source: str, folder: Path) -> Decision:
        if self.mode == "full" and not self._deny:
            return ALLOW
        script = commands.parse(source)
        folders = _folders(script, folder) if script else [folder]
        if objection := self._objection(script, folders):
            return Decision("deny", _PLAN) if self.mode == "plan" and objection.verdict == "ask" else objection
        if self.mode == "full" or (script and self._is_cleared(script, folders)):
            return ALLOW
        if self.mode == "plan":
            return Decision("deny", f"Only plain read-only commands may run. {_PLAN}")
        return Decision("ask", "Commands that can change things need approval.")

    def _objection(self, script: Script | None, folders: list[Path]) -> Decision | None:
        """What the deny rules have to say."""
        run = list(commands.everything_run(script)) if script else [None]
        for rule in self._deny:
            if rule.kind == "bash" and (
                not rule.pattern or any(each and rule.covers_command(each.argv) for each in run)
            ):
                return _by_rule(rule)
        for kind, words in (("read", script.reads), ("edit", script.writes)) if script else ():
            for path in _paths(words, folders):
                if refusal := self._denied(kind, path):
                    return refusal
        if None in run and any(rule.kind == "bash" for rule in self._deny):
            return Decision("ask", "It is not clear what this runs, so deny rules cannot be checked.", routine=False)
        return None

    def _is_cleared(self, script: Script, folders: list[Path]) -> bool:
        """Whether every part only reads, or is covered by an allow rule."""
        rules = [] if self.mode == "plan" else self._allow
        if any(rule.kind == "bash" and not rule.pattern for rule in rules):
            return True
        if not script.plain or not all(word.literal for word in (*script.reads, *script.writes)):
            return False
        ruled = [any(_allows(rule, command) for rule in rules) for command in script.commands]
        # Where `cd` went cannot always be told, and every later path depends on it.
        if not all(_is_followed(command) for command in script.commands):
            return False
        return (
            all(yes or self._only_looks(command, folders) for yes, command in zip(ruled, script.commands, strict=True))
            and all(self.may_read(path) and not path.is_relative_to("/dev") for path in _paths(script.reads, folders))
            and (not script.writes or any(ruled))
            and all(self._writing(path) is ALLOW for path in _paths(script.writes, folders))
        )

    def _only_looks(self, command: Command, folders: list[Path]) -> bool:
        if not only_reads(command):
            return False
        paths = list(islice(_paths(command.words[1:], folders), _MOST_MATCHES))
        # A glob can expand to a file whose name is an option.
        expands = any(word.glob for word in command.words)
        if len(paths) == _MOST_MATCHES or (
            expands and any(path.name.startswith("-") and os.path.lexists(path) for path in paths)
        ):
            return False
        if command.argv[0] in RECURSIVE:
            guarded = any(rule.kind == "read" for rule in self._deny)
            if guarded or any(map(self.workspace.holds_credentials, (*paths, *folders))):
                return False
        return all(map(self.may_read, paths))


def _by_rule(rule: Rule) -> Decision:
    return Decision("deny", f"The user's deny rule {rule.text} forbids this. Do not work around it.")


def _allows(rule: Rule, command: Command) -> bool:
    argv = [*command.assignments, *command.argv]
    if argv[:1] == ["find"] and not only_reads(command) and rule.pattern.endswith("*"):
        return False  # Whoever allows `find *` means searching, not -exec or -delete.
    while argv[:1] in (["time"], ["nice"], ["nohup"], ["command"]):
        argv = argv[1:]
    if argv[:1] == ["timeout"] and "".join(argv[1:2]).rstrip("smh").isdigit():
        argv = argv[2:]
    return rule.covers_command(argv)


def _is_followed(command: Command) -> bool:
    if command.argv[:1] != ["cd"]:
        return True
    return (
        len(command.words) == 2
        and command.words[1].literal
        and not command.words[1].glob
        and command.argv[1][:1] != "-"
    )


def _folders(script: Script, start: Path) -> list[Path]:
    """Every folder that the script might be in, since any `cd` can fail or sit in a subshell."""
    folders = [start]
    for command in script.commands:
        if command.argv[:1] == ["cd"]:
            if len(folders) > 16:
                return [*folders, Path("/")]
            moved = list(_paths(command.words[1:2], folders))
            folders = list(dict.fromkeys([*folders, *moved, *(Path(os.path.normpath(each)) for each in moved)]))
    return folders


def _paths(words: Iterable[Word], folders: list[Path]) -> Iterator[Path]:
    """Every path that the words might name."""
    for word in words:
        text = os.path.expanduser(word.text)
        for folder in folders:
            yield folder / text
            if word.glob:
                yield from (folder / match for match in glob.iglob(text, root_dir=folder))
