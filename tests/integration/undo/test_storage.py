import os
import random
import sqlite3
import stat
import threading
import zlib
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from bosal.core.entries import Reply
from bosal.core.events import Notice
from bosal.testing.script import call
from bosal.undo import clock, disk
from bosal.undo.checkpoints import Checkpoints, Gone
from bosal.undo.records import Checkpoint
from bosal.undo.scan import Scanner
from bosal.undo.scope import NOT_SCANNED, Scope
from bosal.undo.store import CheckpointError, Store
from bosal.workspace.paths import Workspace


def database(project):
    return Path(project.environ["BOSAL_HOME"], "checkpoints", "checkpoints.db")


def copies(project):
    with closing(sqlite3.connect(database(project))) as db:
        return [zlib.decompress(data) for (data,) in db.execute("SELECT data FROM objects")]


@pytest.fixture
def scan(project):
    """Scans the project, and gives the root's listing and whether it is complete."""
    with closing(Store(project.home / "checkpoints")) as store:

        def run(**limits):
            limits = {"file_bytes": 20 << 20, "total_bytes": 100 << 20, **limits}
            scanner = Scanner(store, Scope(Workspace(project.root), (), **limits))
            with store.in_use():
                found = scanner.scan({})
                return store.listing(found.trees[bytes(project.root)]), not found.unsaved

        yield run


async def test_the_first_request_and_reads_do_not_wait_for_the_checkpoint_and_a_write_does(project, turn, monkeypatch):
    project.write("a", "old")
    gate, begin = threading.Event(), Checkpoints.begin
    monkeypatch.setattr(Checkpoints, "begin", lambda *given: gate.wait(30) and begin(*given))

    async with project.session() as (session, events), anyio.create_task_group() as group:
        group.start_soon(turn, session, call("read", path="a"), call("write", path="a", content="new"))
        await events.until(Reply, lambda reply: reply.calls[0].name == "write")
        await anyio.wait_all_tasks_blocked()
        held = project.read("a"), len(events.of(Reply))
        gate.set()

    assert (held, project.read("a")) == ((b"old", 2), b"new")


async def test_a_turn_is_scanned_twice_however_many_steps_it_has(project, turn, monkeypatch):
    scans, scan = [], Scanner.scan
    monkeypatch.setattr(Scanner, "scan", lambda *given: scans.append(1) or scan(*given))

    async with project.session(mode="full") as (session, _):
        await turn(session, *(call("write", path=name, content="x") for name in "abc"), call("shell", command="true"))

    assert len(scans) == 2


def test_a_later_scan_reads_only_what_changed(project, scan, next_tick, monkeypatch):
    for name in ("a", "b", "sub/c", "sub/d", "other/e"):
        project.write(name, "old")
    next_tick()
    scan()
    for name in ("b", "sub/c", "other/new"):
        project.write(name, "new")
    read, capture = [], disk.capture
    monkeypatch.setattr(disk, "capture", lambda folder, name, *rest: read.append(name) or capture(folder, name, *rest))

    scan()

    assert sorted(read) == [b"b", b"c", b"new"]


@pytest.mark.parametrize(("stamp", "now"), [(5_000_000_001, 5_000_000_001), (6_000_000_000, 7_500_000_000)])
def test_a_change_of_the_same_size_within_one_clock_tick_is_seen(project, scan, monkeypatch, stamp, now):
    lstat = os.lstat

    def stopped(path, *, dir_fd=None):
        status = lstat(path, dir_fd=dir_fd)
        kept = {name: getattr(status, name) for name in ("st_mode", "st_size", "st_ino")}
        return SimpleNamespace(**kept, st_mtime_ns=stamp, st_ctime_ns=stamp) if dir_fd else status

    monkeypatch.setattr(os, "lstat", stopped)
    monkeypatch.setattr(clock, "file_time", lambda: now)
    project.write("a", "one")
    project.write("sub/b", "one")
    first, _ = scan()
    project.write("a", "two")
    project.write("sub/c", "one")

    second, _ = scan()

    assert first[b"a"].content != second[b"a"].content
    assert first[b"sub"].content != second[b"sub"].content


@pytest.mark.parametrize(
    ("limits", "kinds"),
    [
        ({}, ["file", "file", "folder"]),
        ({"entries": 3}, ["file", "file", "skipped"]),
        ({"total_bytes": 300}, ["file", "skipped", "folder"]),
        ({"seconds": 0}, ["skipped", "skipped", "skipped"]),
    ],
)
def test_a_scan_stops_at_its_limits_and_says_so(project, scan, limits, kinds):
    for name in ("a", "b", "sub/c"):
        project.write(name, "x" * 100)

    listing, complete = scan(**limits)

    assert ([node.kind for node in listing.values()], complete) == (kinds, not limits)


def test_a_cache_that_is_now_ignored_is_left_out_of_the_next_checkpoint(project, scan):
    project.write("build/CACHEDIR.TAG", "x")
    scan()
    project.write(".gitignore", "build/\n")

    listing, _ = scan()

    assert listing[b"build"].kind == "skipped"


async def test_a_huge_file_and_a_pipe_are_never_read_and_equal_files_are_stored_once(project, turn):
    os.truncate(project.write("data", ""), 5 << 30)
    os.mkfifo(project.root / "pipe")
    for name in "ab":
        project.write(name, "twin")

    async with project.session() as (session, _):
        await turn(session)
        storage = await session.undo.storage()

    assert (storage.checkpoints, storage.used < 100_000, copies(project).count(b"twin")) == (1, True, 1)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (database(project), database(project).parent)] == [
        0o600,
        0o700,
    ]


async def test_in_a_home_folder_only_written_files_are_copied_and_undo_says_so(project, turn):
    project.root = project.user
    project.write("diary", "private")
    project.write("a", "old")

    async with project.session(mode="full") as (session, _):
        await turn(session, call("edit", path="a", old_string="old", new_string="new"), call("shell", command="exit"))
        proposal = await session.undo.propose()
        await session.undo.carry_out(proposal)

    assert (sorted(copies(project)), project.read("a")) == ([b"new", b"old"], b"old")
    assert proposal.plan.remarks == (NOT_SCANNED,)


async def test_credentials_and_bosals_home_are_not_copied_from_a_project_that_holds_them(project, turn):
    project.root = project.user / ".config"
    project.environ["BOSAL_HOME"] = str(project.root / "bosal")
    for name in ("gh/hosts.yml", "git/credentials", "bosal/notes"):
        project.write(name, "dummy-secret")
    project.write("git/config", "plain")

    async with project.session(mode="full") as (session, _):
        await turn(session, call("edit", path="gh/hosts.yml", old_string="secret", new_string="secret too"))

    assert b"plain" in copies(project)
    assert not [each for each in copies(project) if b"dummy-secret" in each or b"sessions.db" in each]


async def test_beyond_the_cap_the_oldest_checkpoints_go_and_an_undo_that_needs_one_says_so(project, turn):
    noise = random.Random(0)

    async with project.session(undo={"max_total_mb": 1}) as (session, _):
        for number in range(6):
            project.write("noise", noise.randbytes(200_000))
            await turn(session, call("write", path=f"file{number}", content="x"))
        storage = await session.undo.storage()
        with pytest.raises(Gone, match=r"oldest are dropped beyond undo\.max_total_mb"):
            await session.undo.propose(6)
        await session.undo.carry_out(await session.undo.propose(2))

    assert storage.checkpoints < 6
    assert database(project).stat().st_size <= storage.cap == 1 << 20
    assert sorted(os.listdir(project.root)) == ["file0", "file1", "file2", "file3", "noise"]


async def test_two_instances_take_their_first_checkpoints_at_once_and_each_undoes_its_own(project):
    project.write("a", "old")

    async with project.session(mode="full") as (one, _), project.session(mode="full") as (other, _):
        async with anyio.create_task_group() as group:
            for session in (one, other):
                group.start_soon(session.run_command, "true")
        for session, command in ((one, "touch b"), (other, "rm a")):
            await session.run_command(command)
            await session.undo.storage()
        await one.undo.carry_out(await one.undo.propose())
        left = os.listdir(project.root)
        await other.undo.carry_out(await other.undo.propose())

        assert (left, project.read("a"), (await one.undo.storage()).checkpoints) == ([], b"old", 6)


def test_nothing_is_pruned_while_another_instance_is_taking_a_checkpoint(project):
    with closing(Store(project.home)) as one, closing(Store(project.home)) as other:
        with one.in_use():
            name = one.put(b"not yet referred to")
            one.save("mark", Checkpoint(b"/"))
            other.prune(1)
            kept = one.get(name)
        other.prune(1)

        assert kept == b"not yet referred to"
        with one.in_use(), pytest.raises(CheckpointError, match="missing or damaged"):
            one.get(name)


@pytest.mark.parametrize(("newer", "problem"), [(True, "newer bosal"), (False, "remove that folder")])
async def test_a_store_that_cannot_be_used_is_left_untouched_and_full_mode_goes_on(project, fake, newer, problem):
    database(project).parent.mkdir()
    with closing(sqlite3.connect(database(project))) as db:
        db.execute("PRAGMA user_version = 3")
    if not newer:
        database(project).write_bytes(b"damaged" * 100)
    held = database(project).read_bytes()

    async with project.session(mode="full") as (session, events):
        await session.run_command("touch a")

    assert [problem in notice.text for notice in events.of(Notice)] == [True]
    assert (database(project).read_bytes(), project.read("a")) == (held, b"")


async def test_with_undo_off_nothing_is_copied_and_the_conversation_can_still_go_back(project, turn, fake):
    async with project.session(undo={"enabled": False}) as (session, _):
        await turn(session, call("write", path="a", content="x"))
        with pytest.raises(Gone, match="while undo is off"):
            await session.undo.propose()
        result = await session.undo.carry_out(await session.undo.propose(only="conversation"))

    assert (copies(project), result.entry.conversation) == ([], True)
