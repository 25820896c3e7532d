"""Checkpoints and rewinds as each version wrote them. If one stops opening, mend the code and leave the file alone."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from bosal.core.entries import Entry, Note, standing
from bosal.undo.checkpoints import Checkpoints
from bosal.undo.history import Prompt
from bosal.undo.records import Call, Change, Checkpoint, Node, Step
from bosal.undo.scope import Scope
from bosal.undo.store import Scan, Store, digest
from bosal.workspace.paths import Workspace

V1 = Path(__file__).parents[3] / "fixtures" / "formats" / "v1"
THEN = 1767225600_000000001
OLD = Node("file", digest(b"opne\n"), mode=0o644, size=5, mtime=THEN, ctime=THEN, inode=11)
NEW = Node("file", digest(b"open\n"), mode=0o755, size=5, mtime=THEN + 9, ctime=THEN + 9, inode=12)


def test_version_1_checkpoints_open_with_every_field(tmp_path):
    with closing(sqlite3.connect(tmp_path / "checkpoints.db")) as db:
        db.executescript((V1 / "checkpoints.sql").read_text())

    with closing(Store(tmp_path)) as store, store.in_use():
        checkpoint, steps = store.checkpoint("1767225601.0"), store.steps("user_0a0b0c0d")
        scan, content = store.last_scan(b"/project"), store.get(OLD.content)
        top = store.listing(scan.tree)
        link = store.listing(top[b"sub"].content)[b"caf\xe9"]

    changes = {
        b"/project/sign.txt": Change(before=OLD, after=NEW, doubt="a doubt"),
        b"/project/new": Change(before=None, after=Node("folder", mode=0o755)),
    }
    assert checkpoint == Checkpoint(
        root=b"/project", tree=scan.tree, taken=THEN + 1, head="c0ffee", changes=changes, remarks=("A remark.",)
    )
    times = {"started": THEN + 2, "ended": THEN + 10}
    rest = {"new_folders": (b"/project/new",), "disturbed": True}
    assert steps == [Step(path=b"/project/sign.txt", before=OLD, after=NEW, **times, **rest)]
    assert (scan, content, link.content) == (Scan(scan.tree, taken=THEN + 1, size=5), b"opne\n", b"../sign.txt")
    assert (top[b"sign.txt"], top[b"build"]) == (OLD, Node("skipped", b"ignored", size=77))


def moved(value, root):
    if isinstance(value, dict):
        return {moved(key, root): moved(each, root) for key, each in value.items()}
    if isinstance(value, list):
        return [moved(each, root) for each in value]
    return value.replace(b"/project", root) if isinstance(value, bytes) else value


@pytest.mark.parametrize("mark", ["1767225601.0", "user_0a0b0c0d"], ids=["ended", "killed"])
def test_a_turn_that_version_1_recorded_is_undone(project, mark):
    project.write("sign.txt", "open\n").chmod(0o755)
    with closing(sqlite3.connect(project.home / "checkpoints.db")) as db, db:
        db.executescript((V1 / "checkpoints.sql").read_text())
        root, msgpack = bytes(project.root), msgspec.msgpack
        db.create_function("moved", 1, lambda body: msgpack.encode(moved(msgpack.decode(body), root)))
        db.executescript("UPDATE checkpoints SET body = moved(body); UPDATE steps SET body = moved(body)")
    checkpoints = Checkpoints(project.home, Scope(Workspace(project.root), (), 1 << 20, 1 << 30))

    with closing(checkpoints.store):
        checkpoints.restore("undo", checkpoints.plan_undo([Prompt(mark, "", 0, acts=1)]).items)

    assert project.read("sign.txt") == b"opne\n"


def test_version_2_checkpoints_open_with_every_new_field(tmp_path):
    with closing(sqlite3.connect(tmp_path / "checkpoints.db")) as db:
        db.executescript((V1.with_name("v2") / "checkpoints.sql").read_text())

    with closing(Store(tmp_path)) as store, store.in_use():
        checkpoint, steps, calls = store.checkpoint("ended"), store.steps("killed"), store.calls_beside("", 0)
        ((path, change),) = checkpoint.changes.items()
        content = store.get(change.before.content)

    assert (path, change.repository, change.before.meaning) == (b"/repo/.git/index", b"/repo/.git", b"staged")
    assert (content, list(checkpoint.trees)) == (b"in two parts", [b"/repo/api", b"/repo/.git"])
    assert (checkpoint.repositories, checkpoint.begun, checkpoint.torn) == ((b"/repo/.git",), THEN, (b"/repo/api/a",))
    assert steps == [Step(started=THEN, ended=THEN + 1), Step(started=THEN + 2, running=True, only_reads=True)]
    assert calls == [Call(b"/repo/api", True, THEN, THEN + 1)]


def test_version_1_rewinds_open_with_every_field_and_mean_what_they_meant():
    written = [json.loads(line) for line in (V1 / "rewinds.jsonl").read_text().splitlines()]

    entries = msgspec.convert(written, list[Entry])

    read = msgspec.json.decode(msgspec.json.encode(entries))
    assert all(old.items() <= new.items() for old, new in zip(written, read, strict=True))
    assert standing(entries) == [*entries[:2], Note("undo", "The user undid it.", at=1767225603.0)]
