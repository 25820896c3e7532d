"""Checkpoints and rewinds as version 1 wrote them. If one stops opening, mend the code and leave the file alone."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec

from bosal.core.entries import Entry, Note, standing
from bosal.undo.records import IGNORED, Change, Checkpoint, Node, Step
from bosal.undo.store import Scan, Store, digest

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
    assert (top[b"sign.txt"], top[b"build"]) == (OLD, Node("skipped", IGNORED, size=77))


def test_version_1_rewinds_open_with_every_field_and_mean_what_they_meant():
    written = [json.loads(line) for line in (V1 / "rewinds.jsonl").read_text().splitlines()]

    entries = msgspec.convert(written, list[Entry])

    read = msgspec.json.decode(msgspec.json.encode(entries))
    assert all(old.items() <= new.items() for old, new in zip(written, read, strict=True))
    assert standing(entries) == [*entries[:2], Note("undo", "The user undid it.", at=1767225603.0)]
