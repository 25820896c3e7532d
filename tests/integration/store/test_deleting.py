"""No file under bosal's home keeps a deleted session's text."""

import json
import random
from contextlib import closing

import pytest

from bosal.acp import server
from bosal.cli.commands import sessions
from bosal.cli.parser import parse
from bosal.core.entries import UserMessage, mark
from bosal.session.deleting import delete_session
from bosal.store.exchange import export_lines, import_lines
from bosal.store.sqlite import InMemoryStore, SqliteStore
from bosal.testing.script import Say, call
from bosal.tui import outside
from bosal.undo.export import Archive
from tests.integration.store.test_unsaved import failing_store, one_turn, rescued
from tests.support.app import open_app
from tests.support.hooks import install

MARKER = "quetzalcoatl"


def holding(project, text=MARKER):
    """The names of the files at the top of the home, or of the folders, that have it."""
    files = (path for path in project.home.rglob("*") if path.is_file() and text.encode() in path.read_bytes())
    return {path.name.removesuffix("-wal") if path.parent == project.home else path.parent.name for path in files}


def open_store(project):
    return closing(SqliteStore(project.home / "sessions.db"))


@pytest.fixture
def bosal_sessions(project, monkeypatch):
    monkeypatch.chdir(project.root)
    for name in ("HOME", "BOSAL_HOME"):
        monkeypatch.setenv(name, project.environ[name])
    return lambda *words: sessions.run(parse(["sessions", *words]))


@pytest.mark.parametrize("route", ["command", "editor", "import"])
async def test_every_copy_goes_with_a_session_and_other_sessions_keep_theirs(project, fake, bosal_sessions, route):
    install(project, Stop="true")
    ids = []
    for word in (MARKER, "bystander"):
        long, unread = f"yes {word} | head -9000", f"yes {word} | head -9000; sleep 60"
        calls = [
            call("shell", command=unread, background=True),
            call("shell", command=long),
            call("agent", prompt="Go"),
        ]
        fake.play(Say(calls=calls), Say(f"The subagent says {word}."), Say("Done."))
        async with project.session(mode="full") as (session, _):
            await session.prompt(f"About {word}")
        ids.append(session.id)
    before = holding(project)

    with open_store(project) as open_elsewhere, closing(InMemoryStore()) as other_home:
        if route == "command":
            bosal_sessions("delete", ids[0], "--yes")
        elif route == "editor":
            server.delete_stored(project.setup(), ids[0])
        else:
            import_lines(other_home, export_lines(open_elsewhere), "")
            other_home.delete(ids[0])
            bosal_sessions("import", str(project.write("all.jsonl", b"".join(export_lines(other_home)))))

        assert holding(project) == set()
    assert before == holding(project, "bystander") == {"sessions.db", "transcripts", "output"}


async def test_a_sessions_prompts_and_pasted_images_leave_the_apps_files(project, fake, bosal_sessions, monkeypatch):
    monkeypatch.setattr(outside, "clipboard_image", lambda environ: MARKER.encode())
    unlabelled = [{"project": str(project.root), "text": text} for text in (f"About {MARKER}", "bystander")]
    (project.home / "prompts.jsonl").write_text("\n".join(map(json.dumps, unlabelled)))
    fake.play(Say("One."), Say("Two."))
    async with open_app(project, prompt=f"About {MARKER}") as app:
        await app.sees("One.")
        await app.submit(f"!echo {MARKER}")
        await app.until(lambda: not app.ui.state.activity)
        await app.press("ctrl+v")
        await app.until(lambda: app.ui.state.draft.text)
        await app.press("enter")
        await app.sees("Two.")
    with open_store(project) as store:
        (session,) = store.sessions()
    before = holding(project)

    bosal_sessions("delete", session.id, "--yes")

    assert (before, holding(project)) == ({"sessions.db", "prompts.jsonl", "images"}, set())
    assert holding(project, "bystander") == {"prompts.jsonl"}


async def test_rescue_files_and_the_store_that_a_salvage_set_aside_go_too(project, fake, bosal_sessions, capsys):
    fake.play(Say("One."), Say("Two."))
    with failing_store(project):
        session, _ = await one_turn(project, MARKER), await one_turn(project, "bystander")
    (file,) = (each for each in rescued(project) if session.id in each.name)
    renamed = file.with_name("bosal-unsaved-0123-earlier.jsonl")
    renamed.write_bytes(file.read_bytes())
    bosal_sessions("import", str(file))
    bosal_sessions("salvage", "--yes")
    before = holding(project)

    bosal_sessions("delete", session.id, "--yes")

    assert (before, holding(project)) == ({"sessions.db", "sessions.db.damaged-1", file.name, renamed.name}, set())
    assert len(holding(project, "bystander")) == 1
    assert capsys.readouterr().out.endswith("sessions.db.damaged-1.\n")


def test_rows_that_moved_between_pages_leave_no_copy_behind(project):
    chance, heads = random.Random(1), dict.fromkeys((f"{MARKER}{number:02}" for number in range(40)), 0)
    with open_store(project) as store:
        for id in chance.choices(list(heads), k=800):
            words = (f"{chance.randrange(9999)}{id}text" for _ in range(chance.choice([1, 5, 30, 100])))
            store.append(id, "/p", UserMessage(" ".join(words), at=0), heads[id])
            heads[id] += 1
    home, left = project.setup().home, []

    for id in chance.sample(list(heads), 20):
        with open_store(project) as store:
            delete_session(home, store, id)
        left += holding(project, f"{id}text")

    assert left == []


async def test_a_sessions_checkpoints_go_with_it_unless_a_fork_has_them(project, fake):
    fake.play(*(step for name in "ab" for step in (Say(calls=[call("write", path=name, content=name)]), Say("Done."))))
    async with project.session() as (session, _):
        await session.prompt("one")
        shared = len(session.entries)
        await session.prompt("two")
    marks, home = list(filter(None, map(mark, session.entries))), project.setup().home
    kept = []

    with open_store(project) as store:
        for id in (session.id, store.fork(session.id, shared)):
            delete_session(home, store, id)
            with closing(Archive.open(home.data / "checkpoints")) as archive:
                kept.append([bool(archive.checkpoint(each)) for each in marks])

    assert kept == [[True, False], [False, False]]
