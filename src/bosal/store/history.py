"""Sessions as values, and how two homes' copies of them merge.

Every row has a random id and is appended once, after one other row. So all the copies of a session, in
whatever homes they were continued, form a tree. That tree and its marks (renames and deletes) are a family,
named by the id that the session began with.

A merge is the union of the trees and of the marks. Everything else is computed from that union, which is why
the order of merges, and repeating one, make no difference:

- Each leaf is a session. Where branches part, the row with the lowest logical clock keeps the id, and each
  other branch gets an id derived from its first row.
- A title applies to the leaves below the row that was last when it was given. The highest clock wins.
- A delete lists the rows that it saw. It removes a leaf among them, and never a history that went further.
- A mark is withdrawn by emptying its value, and empty wins. That is how a deleted session's title goes too.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bosal.core.text import clean, one_line

TITLE, DELETED = "title", "deleted"
LOST = b'{"type":"lost"}'
"""Stands where entries are missing, so that whoever reads the session is told."""
Stamp = tuple[int, str]


class SessionInfo(Struct, frozen=True):
    id: str
    project: str
    title: str
    created: float
    updated: float


class Row(Struct, frozen=True):
    clock: int
    """A Lamport clock: higher than that of everything its store had seen."""
    id: str
    project: str
    """Set where the session began, and where it moved."""
    body: bytes
    """The entry's JSON. It is never encoded again, so what this version does not know stays in it."""


class Artifact(Struct, frozen=True, order=True):
    handle: str
    clock: int
    digest: str
    size: int


class History(Struct, frozen=True):
    id: str
    rows: tuple[Row, ...]
    artifacts: tuple[Artifact, ...] = ()


class Mark(Struct, frozen=True, order=True):
    clock: int
    id: str
    kind: str
    anchor: str
    """The id of the session's last row at the time."""
    value: str


class Family(Struct, frozen=True):
    origin: str
    histories: tuple[History, ...] = ()
    marks: tuple[Mark, ...] = ()

    @property
    def clock(self) -> int:
        clocks = [each.clock for history in self.histories for each in history.rows]
        clocks += [each.clock for history in self.histories for each in history.artifacts]
        return max([0, *clocks, *(mark.clock for mark in self.marks)])


class Changes(Struct):
    """What a merge did, as session ids."""

    added: list[str] = []
    updated: list[str] = []
    deleted: list[str] = []
    moved: dict[str, str] = {}
    """Where a history went when another branch took its id."""
    kept_deleted: list[str] = []

    def include(self, other: "Changes") -> None:
        self.added += other.added
        self.updated += other.updated
        self.deleted += other.deleted
        self.moved |= other.moved
        self.kept_deleted += other.kept_deleted


class _EntrySummary(Struct):
    type: str = ""
    at: float | None = None
    text: object = None


def new_id() -> str:
    return os.urandom(8).hex()


def derived_id(*parts: str) -> str:
    return sha256(" ".join(parts).encode()).hexdigest()[:16]


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()


def storable(text: str) -> str:
    """PostgreSQL's text cannot hold NUL, and UTF-8 cannot hold half a surrogate pair."""
    return clean(text).replace("\0", "\ufffd")


def as_title(text: str) -> str:
    return storable(one_line(text, 100))


def is_intact(body: bytes) -> bool:
    try:
        return isinstance(msgspec.json.decode(body), dict)
    except (ValueError, RecursionError):
        return False


def _summaries(rows: Iterable[Row]) -> Iterator[_EntrySummary]:
    for row in rows:
        try:
            yield msgspec.json.decode(row.body, type=_EntrySummary)
        except (ValueError, RecursionError):
            continue


def marks_on(history: History, marks: Iterable[Mark]) -> list[Mark]:
    ids = {row.id for row in history.rows}
    return sorted(mark for mark in marks if mark.anchor in ids and mark.kind != DELETED)


def given_title(history: History, marks: Iterable[Mark]) -> str:
    titles = [mark.value for mark in marks_on(history, marks) if mark.kind == TITLE and mark.value]
    return titles[-1] if titles else ""


def describe(history: History, marks: Iterable[Mark]) -> SessionInfo:
    rows = history.rows
    prompts = (as_title(each.text) for each in _summaries(rows) if each.type == "user" and isinstance(each.text, str))
    created, updated = (
        next((each.at for each in _summaries(order) if each.at is not None), 0.0) for order in (rows, reversed(rows))
    )
    project = next((row.project for row in reversed(rows) if row.project), "")
    return SessionInfo(
        history.id, project, given_title(history, marks) or next(filter(None, prompts), ""), created, updated
    )


def mended(rows: Mapping[int, Row], project: str) -> tuple[Row, ...]:
    """A history from the numbered rows that survived damage.

    Rows after a gap no longer follow the row that they were appended to, so they become a branch of their own.
    `project` is where the session was last known to be, in case the row that said so is gone.
    """
    made: list[Row] = []
    last, broken = 0, False
    for number, row in sorted(rows.items()):
        if number != last + 1:
            broken = True
            made.append(Row(row.clock, derived_id(made[-1].id if made else "", row.id, "lost"), project, LOST))
        made.append(replace(row, id=derived_id(made[-1].id, row.id)) if broken else row)
        last = number
    return tuple(made)


def retitled(history: History, marks: Sequence[Mark], title: str) -> tuple[Mark, ...]:
    """`marks`, and a copy of the one that gave a mended history `title`, whose anchor went with the damage."""
    lost = [mark for mark in marks if mark.kind == TITLE and mark.value == title != given_title(history, marks)]
    tip = history.rows[-1].id
    return (*marks, *(replace(mark, id=derived_id(mark.id, tip), anchor=tip) for mark in lost[-1:]))


def _path(history: History) -> tuple[Stamp, ...]:
    return tuple((row.clock, row.id) for row in history.rows)


def _deleted_path(mark: Mark) -> tuple[Stamp, ...]:
    if mark.kind != DELETED:
        return ()
    try:
        return msgspec.json.decode(mark.value, type=tuple[Stamp, ...])
    except ValueError:
        return ()


def _starts(path: Sequence[Stamp], start: Sequence[Stamp]) -> bool:
    return path[: len(start)] == start


def _leaves(origin: str, paths: Iterable[tuple[Stamp, ...]]) -> dict[tuple[Stamp, ...], str]:
    """Each leaf's path and id. Once sorted, a path parts from all before it where it parts from the previous."""
    ordered = sorted(set(paths))
    named: dict[tuple[Stamp, ...], str] = {}
    previous: tuple[Stamp, ...] = ()
    for path, following in zip(ordered, [*ordered[1:], ()], strict=False):
        if not _starts(following, path):
            parting = next((ours for ours, theirs in zip(path, previous, strict=False) if ours != theirs), None)
            named[path] = derived_id(origin, str(parting[0]), parting[1]) if parting else origin
            previous = path
    return named


def _joined(id: str, copies: Sequence[History]) -> History:
    """One history from copies that stop at different points along it."""
    rows: list[Row] = []
    for copy in copies:
        for at, row in enumerate(copy.rows[: len(rows)]):
            if row != rows[at] and not is_intact(rows[at].body):
                rows[at] = row
        rows += copy.rows[len(rows) :]
    latest = {each.handle: each for each in sorted(each for copy in copies for each in copy.artifacts)}
    return History(id, tuple(rows), tuple(latest.values()))


def merge(ours: Family, theirs: Family) -> Family:
    by_id = {mark.id: mark for mark in sorted((*ours.marks, *theirs.marks), key=lambda mark: (not mark.value, mark))}
    marks = tuple(sorted(by_id.values()))
    dead = set(filter(None, map(_deleted_path, marks)))
    copies = [(_path(each), each) for each in (*ours.histories, *theirs.histories) if each.rows]
    histories = [
        _joined(id, [copy for start, copy in copies if _starts(path, start)])
        for path, id in _leaves(ours.origin, [*dead, *(path for path, _ in copies)]).items()
        if path not in dead
    ]
    return Family(ours.origin, tuple(sorted(histories, key=lambda each: each.id)), marks)


def without(family: Family, history: History, clock: int) -> Family:
    """The family once `history` is deleted."""
    others = tuple(each for each in family.histories if each.id != history.id)
    private = set(marks_on(history, family.marks)).difference(*(marks_on(each, family.marks) for each in others))
    marks = [replace(mark, value="") if mark in private else mark for mark in family.marks]
    anchor = history.rows[-1].id if history.rows else ""
    tombstone = Mark(clock, new_id(), DELETED, anchor, msgspec.json.encode(_path(history)).decode())
    return Family(family.origin, others, (*marks, tombstone))


def revived(ours: Family, theirs: Family) -> Family:
    """`theirs`, with the marks that take back our deletes of its sessions."""
    deletes = [
        replace(mark, value="")
        for mark in ours.marks
        if any(_starts(_deleted_path(mark), _path(each)) for each in theirs.histories)
    ]
    withdrawn = {mark.id for mark in ours.marks if not mark.value}
    titles = [
        replace(mark, id=derived_id(mark.id, *(each.id for each in deletes)))
        for mark in theirs.marks
        if deletes and mark.kind == TITLE and mark.id in withdrawn
    ]
    return replace(theirs, marks=(*theirs.marks, *deletes, *titles))


def changes(ours: Family, theirs: Family, merged: Family) -> Changes:
    def successor(history: History) -> History | None:
        found = [each for each in merged.histories if _starts(_path(each), _path(history))]
        return min(found, key=lambda each: each.id != history.id, default=None)

    made, known = Changes(), set()
    for old in ours.histories:
        if (new := successor(old)) is None:
            made.deleted.append(old.id)
            continue
        known.add(new.id)
        if new.id != old.id:
            made.moved[old.id] = new.id
        elif new != old or given_title(new, merged.marks) != given_title(old, ours.marks):
            made.updated.append(new.id)
    made.added = [each.id for each in merged.histories if each.id not in known]
    made.kept_deleted = [each.id for each in theirs.histories if successor(each) is None]
    return made
