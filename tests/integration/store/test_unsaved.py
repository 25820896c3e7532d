"""A session that ends while its store is failing."""

import json
import sqlite3
import stat
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import bosal
from bosal.cli.commands.run import headless
from bosal.core.entries import Reply, UserMessage
from bosal.core.errors import StoreError
from bosal.session.interface import Prompt
from bosal.session.running import open_session
from bosal.store.exchange import import_lines
from bosal.store.sqlite import SqliteStore
from bosal.testing.script import Say, call
from tests.support.editor import spawned
from tests.support.project import Inside
from tests.support.terminal import open_terminal


@contextmanager
def failing_store(project):
    """Entries cannot be added, by any process."""
    SqliteStore(path := project.home / "sessions.db").close()
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("CREATE TRIGGER broken BEFORE INSERT ON entries BEGIN SELECT raise(ABORT, 'no room'); END")
        yield
        db.execute("DROP TRIGGER broken")


def rescued(project):
    return sorted(project.home.glob("bosal-unsaved-*.jsonl"))


def after_import(project, *files):
    """What was said in each session of the store."""
    with closing(SqliteStore(project.home / "sessions.db")) as store:
        for file in files:
            import_lines(store, file.read_bytes().splitlines(), file.name)
        logs = {each.id: store.read(each.id).entries for each in store.sessions()}
    return {id: [each.text for each in log if isinstance(each, UserMessage | Reply)] for id, log in logs.items()}


async def one_turn(project, prompt, resume=None):
    async with project.session(resume=resume) as (session, _):
        await session.prompt(prompt)
    return session


def test_a_run_prints_its_answer_and_names_a_file_from_which_it_goes_on(project, served):
    served.play(Say("One."), Say("Two."))
    with failing_store(project):
        run = project.cli("run", "first")
    (file,) = rescued(project)

    project.cli("sessions", "import", str(file)).check_returncode()
    project.cli("run", "--continue", "second").check_returncode()

    last = run.stderr.splitlines()[-1]
    assert (run.returncode, run.stdout, stat.S_IMODE(file.stat().st_mode)) == (0, "One.\n", 0o600)
    assert ("no room" in last, last.endswith(f"bosal sessions import {file}")) == (True, True)
    assert [each["content"] for each in served.requests[1]["messages"][1:]] == ["first", "One.", "second"]


def test_the_json_result_names_the_file(project, served):
    served.play(Say("One."))

    with failing_store(project):
        run = project.cli("run", "first", "--output-format", "stream-json")

    result = json.loads(run.stdout.splitlines()[-1])
    assert (run.returncode, result["is_error"], result["result"]) == (0, False, "One.")
    assert list(after_import(project, Path(result["unsaved_file"]))) == [result["session_id"]]


@pytest.mark.parametrize(
    ("step", "answer", "errors"), [(Say("One."), "One.", 1), (Say(calls=[call("find", pattern="*")]), "", 2)]
)
async def test_a_run_whose_session_is_lost_fails_even_at_a_limit(
    project, served, monkeypatch, capfd, step, answer, errors
):
    served.play(step)
    project.configure("[limits]\nturns = 1\n")
    monkeypatch.setattr("bosal.store.rescue._written", lambda *_: None)

    with failing_store(project):
        status = await headless(project.setup(), Prompt("first"), None, "json", False, None)

    result = json.loads(capfd.readouterr().out)
    assert (status, result["is_error"], result["unsaved_file"]) == (1, True, None)
    assert (result["result"], len(result["errors"]), "no room" in result["errors"][-1]) == (answer, errors, True)


async def test_the_file_extends_the_stored_session_however_often_it_is_imported(project, served):
    served.play(Say("One."), Say("Two."))
    id = (await one_turn(project, "first")).id

    with failing_store(project):
        await one_turn(project, "second", id)

    assert after_import(project, *rescued(project) * 2) == {id: ["first", "One.", "second", "Two."]}


async def test_two_runs_that_could_not_save_one_session_are_both_kept(project, served):
    served.play(Say("One."), Say("Two."), Say("Three."))
    id = (await one_turn(project, "first")).id

    with failing_store(project):
        await one_turn(project, "a", id)
        await one_turn(project, "b", id)

    said = sorted(after_import(project, *rescued(project)).values())
    assert said == [["first", "One.", "a", "Two."], ["first", "One.", "b", "Three."]]


@pytest.mark.parametrize(("released", "start"), [(False, ["first", "One."]), (True, [])])
async def test_a_store_that_cannot_even_be_read_costs_nothing_that_is_in_memory(
    project, served, monkeypatch, released, start
):
    def refuse(*_):
        raise StoreError("The server is gone.")

    served.play(Say("One."), Say("Two."))
    async with project.session() as (session, _):
        await session.prompt("first")
        if released:
            session._journal.release()
        for method in ("append", "families"):
            monkeypatch.setattr(session.store, method, refuse)
        await session.prompt("second")

    said = after_import(project, *rescued(project))
    assert said.pop(session.id) == ["first", "One."]
    assert list(said.values()) == [[*start, "second", "Two."]]


async def test_a_store_that_recovers_after_the_last_entry_still_gets_everything(project, served):
    served.play(Say("One."))

    async with project.session() as (session, _):
        with failing_store(project):
            await session.prompt("first")

    assert (after_import(project), session.setup.unsaved) == ({session.id: ["first", "One."]}, [])


@pytest.mark.parametrize("has_room", [True, False])
async def test_where_the_home_takes_no_file_the_temporary_folder_is_tried(project, served, monkeypatch, has_room):
    served.play(Say("One."))
    monkeypatch.setattr(tempfile, "tempdir", str(project.user if has_room else project.user / "missing"))

    async with open_session(setup := project.setup()) as opened:
        session = Inside(opened)
        with closing(sqlite3.connect(project.home / "sessions.db")) as db:
            db.execute("DROP TABLE entries")
        await session.prompt("first")
        project.home.rename(project.home.with_name("gone"))
        project.home.touch()

    (unsaved,) = setup.unsaved
    assert unsaved.file == next(project.user.glob("bosal-unsaved-*"), None)
    assert (bool(unsaved.file), "are lost" in unsaved.message) == (has_room, not has_room)


def test_the_app_offers_the_import_in_place_of_a_resume(project, served):
    served.play(Say("One."))

    with failing_store(project), open_terminal(project, "--plain", "first") as terminal:
        terminal.sees("are not saved")
        terminal.type("/quit\r")
        status = terminal.exit_status()

    (file,) = rescued(project)
    shown = terminal.output.decode()
    assert (status, f"bosal sessions import {file}" in shown, "To go on" in shown) == (0, True, False)


async def test_an_undo_that_could_not_be_recorded_names_the_file(project, served):
    served.play(Say("One."))
    await one_turn(project, "first")

    with failing_store(project):
        undo = project.cli("undo", "--yes")

    assert (undo.returncode, f"bosal sessions import {rescued(project)[0]}" in undo.stderr) == (0, True)


async def test_an_editors_server_names_the_file_on_stderr(project, served):
    served.play(Say("One."))

    with failing_store(project):
        async with spawned(project) as (editor, process):
            await editor.say(await editor.open(), "first")
            process.stdin.close()
            told, status = await process.stderr.read(), await process.wait()

    assert (status, f"bosal sessions import {rescued(project)[0]}" in told.decode()) == (0, True)


async def test_a_program_is_warned(project, served):
    served.play(Say("One."))

    with failing_store(project), pytest.warns(RuntimeWarning, match="bosal sessions import"):
        async with bosal.open_session(project.root, environ=project.environ) as session:
            await session.run("first")

    assert list(after_import(project, *rescued(project)).values()) == [["first", "One."]]
