"""Whose change it was. A write vouches for the content that it left, and a command for what changed as it ran."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bosal.undo.clock import latest
from bosal.undo.records import Call, Change, Changes, Node, Step, is_folder, same, skipped

UNEXPLAINED = "changed during the turn, with no call that explains it"
ONLY_COPY = "seems to have been moved here from a path that is not covered"
OTHER_SESSION = "changed by another bosal session, or while its command ran"
_LONGEST_WRITE = 10_000_000_000


class Moment(NamedTuple):
    """When a path changed."""

    at: int
    own: bool = True
    """If not, it is the stamp of a folder above, as for something that was deleted or moved along with it."""


class _Spans:
    """The times at which calls ran. Calls that can write run one after another."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._spans = sorted((step.started, _end(step)) for step in steps)

    def __bool__(self) -> bool:
        return bool(self._spans)

    def __contains__(self, stamp: int) -> bool:
        at = bisect(self._spans, latest(stamp), key=lambda span: span[0])
        return at > 0 and stamp <= self._spans[at - 1][1]


def _end(step: Step) -> int:
    """Nothing records when a write was killed, but it cannot have been long after it began."""
    return step.ended + _LONGEST_WRITE if step.running and step.path else step.ended


class Blame:
    def __init__(self, steps: Sequence[Step], others: Sequence[Call] = ()) -> None:
        """`steps` are one turn's, of the calls that ran and could write. `others` are other sessions' calls since."""
        self._written_by_others = {call.path for call in others if not call.is_command}
        self._commands_of_others = [call for call in others if call.is_command]
        self._calls = _Spans(steps)
        self._commands = _Spans(step for step in steps if not step.path)
        self._new_folders = {folder for step in steps for folder in step.new_folders}
        self._writes: defaultdict[bytes, list[Step]] = defaultdict(list)
        for step in steps:
            self._writes[step.path].append(step)

    def doubt(self, path: bytes, change: Change, moment: Moment) -> str:
        if path in self._written_by_others or (path not in self._writes and self._was_within_reach(path, moment)):
            return OTHER_SESSION
        return "" if self._is_explained(path, change, moment) else UNEXPLAINED

    def _was_within_reach(self, path: bytes, moment: Moment) -> bool:
        return any(
            call.started <= latest(moment.at) and moment.at <= call.ended and path.startswith(call.path + b"/")
            for call in self._commands_of_others
        )

    def _is_explained(self, path: bytes, change: Change, moment: Moment) -> bool:
        if path in self._new_folders and is_folder(change.after):
            return True
        writes, expected = self._writes.get(path, []), change.before
        for write in writes:
            if write.disturbed or not (same(write.before, expected) or self._left_by_command(write.before)):
                return False
            expected = None if write.removed else write.after or write.before
        if writes and same(expected, change.after):
            return True
        if writes and not (writes[-1].after or writes[-1].removed) and moment.at in _Spans(writes[-1:]):
            return True  # It was cut short as it wrote.
        if moment.own and not is_folder(change.after):
            return moment.at in self._commands
        # A folder's stamp tells only of the last thing that happened in it, which may be a later write.
        return bool(self._commands) and moment.at in self._calls

    def _left_by_command(self, node: Node | None) -> bool:
        return node.ctime in self._commands if node else bool(self._commands)


def only_copies(changes: Changes) -> set[bytes]:
    """Where things that were not covered have gone, as with `mv .env .env.old`. Undo could not move them back."""
    sides = changes.values()
    left = {(each.before.inode, each.before.mtime) for each in sides if each.before and skipped(each.before)}
    found: set[bytes] = set()
    for path in sorted(changes) if left else ():
        after = changes[path].after
        if path.rpartition(b"/")[0] in found or (after and after.inode and (after.inode, after.mtime) in left):
            found.add(path)
    return found
