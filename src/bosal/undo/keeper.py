"""One workspace's checkpoints: taking them, working out what a turn changed, and going back. All of it blocks."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from bosal.undo import clock, commits, disk, trees
from bosal.undo.blame import ONLY_COPY, Blame, Moment, only_copies
from bosal.undo.history import Prompt
from bosal.undo.plan import Item, Plan, combined, gap, plan, rebased
from bosal.undo.records import CREDENTIAL, OUTSIDE, Change, Changes, Checkpoint, Node, Step, same, skipped
from bosal.undo.restore import Outcome, restore
from bosal.undo.scan import Scanner, Scope
from bosal.undo.store import CheckpointError, Store, digest
from bosal.workspace.paths import real

BEYOND_THE_ROOT = "What commands did outside the project folder is not covered."
NOT_SCANNED = "What commands changed is not covered: a home folder is too much to copy. Start bosal in a project."
REPOSITORY_LOST = (
    "The git repository is gone or damaged, and undo cannot restore it. Get its history from a remote or a backup."
)
PARTIAL = "The project is larger than a checkpoint's limits, so commands may have changed more than is listed."


class Gone(CheckpointError):
    """A checkpoint that is needed was dropped, or never taken."""


class Storage(NamedTuple):
    checkpoints: int
    used: int
    cap: int


class Keeper:
    def __init__(self, folder: Path, scope: Scope) -> None:
        self.store = Store(folder)
        self.scanner = Scanner(self.store, scope)
        self._scope = scope
        root = scope.workspace.root
        self._root = bytes(root)
        self._scans = not (real(Path(os.path.expanduser("~"))).is_relative_to(root) or scope.is_private(root))

    def begin(self, mark: str) -> None:
        """Take the checkpoint from which a turn starts."""
        with self.store.in_use():
            taken, head = clock.file_time(), commits.head(self._scope.workspace.root)
            repository = commits.repository(self._scope.workspace.root)
            settings = commits.settings(repository) if repository else {}
            tree = self.scanner.scan().tree if self._scans else b""
            remarks = () if self.scanner.complete else (PARTIAL,)
            self.store.save(mark, Checkpoint(self._root, tree, taken, head, None, remarks, repository, settings))
        self.store.prune(self._scope.total_bytes)

    def before_call(self, mark: str, number: int, written: Sequence[Path]) -> list[Step]:
        """A call's steps are numbered on from `number`. One that names no path is a command."""
        with self.store.in_use():
            return self._save(mark, number, [self._before_write(path) for path in written] or [Step()])

    def _before_write(self, path: Path) -> Step:
        missing = tuple(bytes(each) for each in path.parents if not os.path.lexists(each))
        return Step(bytes(path), before=self._look(bytes(path)), new_folders=missing)

    def after_write(self, mark: str, number: int, steps: list[Step]) -> list[Step]:
        with self.store.in_use():
            found = ((step, self._look(step.path)) for step in steps)
            return self._save(mark, number, [structs.replace(step, after=now, removed=not now) for step, now in found])

    def note(self, mark: str, number: int, steps: list[Step]) -> None:
        with self.store.in_use():
            self._save(mark, number, steps)

    def _save(self, mark: str, number: int, steps: list[Step]) -> list[Step]:
        for at, step in enumerate(steps, number):
            self.store.save_step(mark, at, step)
        return steps

    def settle(self, mark: str) -> None:
        """Work out what a turn changed, now that it has ended or is found to have been killed."""
        with self.store.in_use():
            self._settled(mark)

    def _settled(self, mark: str, *, running: bool = False) -> Checkpoint | None:
        checkpoint = self.store.checkpoint(mark)
        if checkpoint is None or checkpoint.changes is not None:
            return checkpoint
        if checkpoint.root != self._root:  # Only a scan of its own folder can tell.
            return None
        # A call that has ended without starting was refused.
        steps = [step for step in self.store.steps(mark) if step.started or not step.ended]
        commands = any(not step.path for step in steps)
        changes = self._changes(checkpoint, steps, commands) if steps else {}
        remarks = self._remarks(checkpoint) if commands else ()
        checkpoint = structs.replace(checkpoint, changes=changes, remarks=remarks, git_settings={})
        if not running:
            self.store.save(mark, checkpoint)
        return checkpoint

    def _changes(self, checkpoint: Checkpoint, steps: list[Step], commands: bool) -> Changes:
        changes: Changes = {}
        if checkpoint.tree and self._scans:
            now = self.scanner.scan(checkpoint.tree).tree
            found = trees.differences(self.scanner.listing, self._root, checkpoint.tree, now)
            # With no command, a change to a log or an editor's swap file is none of the agent's.
            changes = {path: change for path, change in found if commands or not (gap(change) or _is_ignored(change))}
        if commands:
            changes |= _git_changes(checkpoint)
        # In reverse, so that the first write to a path has the last word on what it held.
        written = {path: None for step in steps for path in step.new_folders}
        for path, held in {**written, **{step.path: step.before for step in reversed(steps) if step.path}}.items():
            change = Change(self._held(checkpoint, path, held), self._look(path))
            changes.pop(path, None)
            if not same(change.before, change.after):
                changes[path] = change
        blame, moved = Blame([step for step in steps if step.started]), only_copies(changes)
        for path, change in changes.items():
            doubt = ONLY_COPY if path in moved else blame.doubt(path, change, self._moment(path, checkpoint.taken))
            changes[path] = structs.replace(change, doubt=doubt)
        return changes

    def _held(self, checkpoint: Checkpoint, path: bytes, before_write: Node | None) -> Node | None:
        """What a written path held when the turn began. The scan knows best, as a command may have come first."""
        if not checkpoint.tree or not path.startswith(self._root + b"/"):
            return before_write
        scanned = trees.find(self.scanner.listing, checkpoint.tree, path[len(self._root) + 1 :])
        return before_write if skipped(scanned) else scanned

    def _moment(self, path: bytes, since: int) -> Moment:
        own = True
        while clock.latest(at := disk.changed_at(path)) < since and len(path) > len(self._root):
            path, own = os.path.dirname(path), False
        return Moment(at, own)

    def _remarks(self, checkpoint: Checkpoint) -> tuple[str, ...]:
        remarks = [*checkpoint.remarks, BEYOND_THE_ROOT if checkpoint.tree else NOT_SCANNED]
        if not self.scanner.complete:
            remarks.append(PARTIAL)
        if _lost_its_repository(checkpoint):
            remarks.append(REPOSITORY_LOST)
        elif (head := commits.head(self._scope.workspace.root)) != checkpoint.head:
            was, now = checkpoint.head[:7] or "no commit", head[:7] or "no commit"
            remarks.append(f"Git's HEAD moved from {was} to {now}. Commits, branches and the index stay as they are.")
        return tuple(dict.fromkeys(remarks))

    def _look(self, path: bytes) -> Node | None:
        """Store what is at a path that a call names, whether it is ignored or not."""
        named = Path(os.fsdecode(path))
        private = self._scope.is_private(named)
        if not private and self._scope.workspace.contains(named.parent):
            return disk.look(path, self._scope.file_bytes, self.store.put)
        try:
            return Node.of("skipped", CREDENTIAL if private else OUTSIDE, os.lstat(path))
        except OSError:
            return None

    def plan_undo(
        self, prompts: Sequence[Prompt], redone: str = "", running: str = "", *, partly: bool = False
    ) -> Plan:
        """Take back what these prompts changed. Raises Gone, unless `partly` will do.

        `redone` is the checkpoint of a redo that put them back, which knows what it overwrote.
        """
        with self.store.in_use():
            found = [(each, self._settled(each.mark, running=each.mark == running)) for each in prompts]
            missing = [each for each, checkpoint in found if each.acted and checkpoint is None]
            if missing and not partly:
                raise Gone(
                    "The files cannot be restored: a checkpoint that they need is gone. The oldest are dropped beyond "
                    "undo.max_total_mb, and none is taken while undo is off. The conversation alone can still go back."
                )
            checkpoints = [checkpoint for _, checkpoint in found if checkpoint]
            changes = combined(each.changes or {} for each in checkpoints)
            if redo := self.store.checkpoint(redone):
                changes = rebased(changes, redo.changes or {})
            remarks = [remark for each in checkpoints for remark in each.remarks]
            remarks += ["Some prompts are left out, since their checkpoints are gone."] * bool(missing)
            return self._plan(changes, tuple(dict.fromkeys(remarks)))

    def plan_redo(self, mark: str) -> Plan:
        with self.store.in_use():
            if (checkpoint := self.store.checkpoint(mark)) is None:
                raise Gone("It cannot be redone: its checkpoint was dropped to stay within undo.max_total_mb.")
            return self._plan(checkpoint.changes or {}, ())

    def _plan(self, changes: Changes, remarks: tuple[str, ...]) -> Plan:
        paths = (path for path, change in changes.items() if not gap(change))
        return plan(changes, {path: disk.look(path, self._scope.file_bytes, digest) for path in paths}, remarks)

    def restore(self, mark: str, items: Sequence[Item]) -> Outcome:
        with self.store.in_use():
            return restore(self.store, mark, items, self._scope.file_bytes)

    def contents(self, item: Item) -> tuple[bytes, bytes]:
        """What a path held, and what it holds. Anything but a file is empty."""
        held: list[bytes] = [b""]

        def keep(data: bytes) -> bytes:
            held.append(data)
            return b""

        disk.look(item.path, self._scope.file_bytes, keep)
        with self.store.in_use():
            return self.store.get(item.target.content) if item.target and item.target.kind == "file" else b"", held[-1]

    def storage(self) -> Storage:
        with self.store.in_use():
            return Storage(self.store.count(), self.store.size(), self._scope.total_bytes)


def _is_ignored(change: Change) -> bool:
    return all(node.ignored for node in (change.before, change.after) if node)


def _lost_its_repository(checkpoint: Checkpoint) -> bool:
    return bool(checkpoint.repository) and not commits.is_intact(checkpoint.repository, checkpoint.head)


def _git_changes(checkpoint: Checkpoint) -> Changes:
    """They can only be named. Where the whole repository came or went, that says it all."""
    if not checkpoint.repository or _lost_its_repository(checkpoint):
        return {}
    before, after = checkpoint.git_settings, commits.settings(checkpoint.repository)
    changes = {path: Change(before.get(path), after.get(path)) for path in before.keys() | after.keys()}
    return {path: change for path, change in changes.items() if not same(change.before, change.after)}
