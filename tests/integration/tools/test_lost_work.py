import json

import pytest

from bosal.core.entries import Compaction, ToolResult
from bosal.testing.script import Say, call
from tests.support.patches import add, delete, move, patch, update

LONG = "".join(f"this is line {number} of the file\n" for number in range(1, 301))
WRITE = call("write", path="a", content="short\n")
EDIT = call("edit", path="a", old_string="line 1 of", new_string="line one of")
HUNK = patch(update("a", "this is line 1 of the file", "first"))
REPLACING = pytest.mark.parametrize(
    "replacing", [WRITE, patch(add("a")), patch(delete("a"))], ids=["write", "add", "delete"]
)


def read(offset=1, limit=2000, path="a"):
    return call("read", path=path, offset=offset, limit=limit)


async def last_result(project, *calls):
    async with project.tools() as tools:
        return (await tools.reply(*calls))[-1]


async def turn(session, fake, *calls, prompt="Go."):
    fake.play(*(Say(calls=[each]) for each in calls), Say("Done."))
    await session.prompt(prompt)
    return [entry for entry in session.entries if isinstance(entry, ToolResult)][-1]


@REPLACING
@pytest.mark.parametrize(
    ("content", "earlier", "problem"),
    [
        (LONG, [EDIT], "you have not read it"),
        (LONG, [read(limit=20)], ": 21-300. Use edit"),
        (LONG, [read(2, 98), read(201)], ": 1, 100-200. Use edit"),
        ("x\n" * 2500, [read()], ": 2001-2500."),
        (("x" * 999 + "\n") * 60, [read()], ": 50-60."),
        ("one\n" + "x" * 2001 + "\nthree\n", [read()], ": 2."),
        (LONG, [read(limit=20), EDIT], "only a part"),
        (LONG, [read(limit=20), HUNK, call("edit", path="a", old_string="first", new_string="1")], "only a part"),
        (LONG, [read(limit=20), EDIT, read(21)], ": 1-20."),
    ],
    ids=[
        "no read",
        "a page",
        "a gap",
        "many lines",
        "many bytes",
        "a long line",
        "an edit",
        "two changes",
        "two versions",
    ],
)
async def test_a_file_that_was_read_in_part_is_not_replaced(project, content, earlier, problem, replacing):
    project.write("a", content)

    async with project.tools() as tools:
        assert {result.status for result in await tools.reply(*earlier)} == {"ok"}
        before = project.read("a")
        (refused,) = await tools.reply(replacing)

    assert problem in refused.text
    assert project.read("a") == before


@REPLACING
@pytest.mark.parametrize(
    "earlier",
    [[read(101), read(limit=60), read(50, 51)], [read(), read(limit=1)], [read(), EDIT, read(limit=1)], [read(), HUNK]],
)
async def test_pages_that_add_up_count_as_the_whole_file(project, earlier, replacing):
    project.write("a", LONG)

    assert (await last_result(project, *earlier, replacing)).status == "ok"


async def test_a_move_loses_nothing_and_makes_no_more_of_a_file_known(project):
    project.write("a", LONG)

    result = await last_result(
        project, read(limit=20), patch(move("a", "b"), add("a")), call("write", path="b", content="")
    )

    assert "only a part" in result.text
    assert (project.read("a"), project.read("b")) == (b"new\n", LONG.encode())


@pytest.mark.parametrize(
    "content", ["one\r\ntwo\r\n", "one\n\n\ttwo \r", "\ufeffone\x0c\u2028two", b"\xff caf\xc3\xa9\n"]
)
async def test_a_model_may_replace_a_file_that_it_read_however_that_was_saved(project, fake, content):
    project.write("a", content)

    async with project.session() as (session, _):
        assert (await turn(session, fake, read(), WRITE)).status == "ok"


@pytest.mark.parametrize(("prompt", "earlier"), [("Go.", [read()]), ("See @a", [])])
async def test_lines_that_the_window_had_no_room_for_must_be_read_before_a_write(project, fake, prompt, earlier):
    project.write("a", LONG)

    async with project.session(context_window=12_000) as (session, _):
        refused = await turn(session, fake, *earlier, WRITE, prompt=prompt)
        first, last = map(int, refused.text.split("end: ")[1].split(".")[0].split("-"))
        allowed = await turn(session, fake, read(first, last - first + 1), WRITE)

    assert 1 < first < last == 300
    assert allowed.status == "ok"


async def test_a_page_that_a_compaction_set_aside_no_longer_counts(project, fake):
    project.write("a", LONG[:2000])
    for number in range(8):
        project.write(str(number), LONG.replace("file", f"file {number}"))

    async with project.session(context_window=12_000) as (session, events):
        refused = await turn(session, fake, read(), *(read(path=str(number)) for number in range(8)), WRITE)

    assert events.of(Compaction)
    assert "left out of your window: 1-" in refused.text


async def test_pages_are_counted_after_a_resume_and_not_after_they_are_rewound(project, fake):
    project.write("a", LONG)
    async with project.session() as (session, _):
        await turn(session, fake, read(limit=20))

    async with project.session(resume=session.id) as (session, _):
        resumed = await turn(session, fake, WRITE)
        await turn(session, fake, read(21))
        await session.undo.carry_out(await session.undo.propose(only="conversation"))
        rewound = await turn(session, fake, WRITE)
        completed = await turn(session, fake, read(21), WRITE)

    assert ": 21-300." in resumed.text
    assert ": 21-300." in rewound.text
    assert completed.status == "ok"


FUNCTIONS = [f"def f{number}():\n    return {number}\n" for number in range(30)]
LAZY = "# ... rest of the file unchanged ..."


@pytest.mark.parametrize(
    "lazy",
    [
        call("write", path="a", content=f"{FUNCTIONS[0]}{LAZY}\n"),
        call("write", path="a", content=FUNCTIONS[0] + "".join(f"x = {each}\n" for each in range(99)) + LAZY),
        call("edit", path="a", old_string="".join(FUNCTIONS[1:]), new_string=LAZY),
        patch(add("a", LAZY)),
        patch(update("a", "def f1():\n-    return 1", LAZY)),
    ],
    ids=["write", "write that adds more", "edit", "add", "hunk"],
)
async def test_a_comment_cannot_stand_for_the_code_that_it_replaces(project, lazy):
    project.write("a", "".join(FUNCTIONS))

    result = await last_result(project, read(), lazy)

    assert f"`{LAZY}` seems to stand for lines of a" in result.text
    assert project.read("a").decode() == "".join(FUNCTIONS)


async def test_such_a_comment_can_be_added_once_the_code_is_deleted(project):
    project.write("a", "".join(FUNCTIONS))
    steps = (call("write", path="a", content=each) for each in (FUNCTIONS[0], FUNCTIONS[0] + LAZY))

    await last_result(project, read(), *steps)

    assert project.read("a").decode() == FUNCTIONS[0] + LAZY


NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": ["total = 1"]}], "nbformat": 4}, indent=1)


@pytest.mark.parametrize(
    "breaking",
    [
        call("edit", path="a.ipynb", old_string='"total = 1"', new_string='"total = int("1")"'),
        call("edit", path="a.ipynb", old_string='"total = 1"', new_string="1"),
        call("write", path="a.ipynb", content="total = 2\n"),
        call("write", path="a.ipynb", content="{}"),
        patch(update("a.ipynb", '    "total = 1"', '    "total = int("1")"')),
        patch(add("a.ipynb", "total = 2")),
    ],
)
async def test_a_sound_notebook_is_never_left_broken(project, breaking):
    result = await last_result(project, call("write", path="a.ipynb", content=NOTEBOOK), breaking)

    assert "would no longer be a notebook" in result.text
    assert project.read("a.ipynb").decode() == NOTEBOOK


async def test_a_notebook_takes_an_escaped_edit_and_a_broken_one_can_be_mended_in_steps(project):
    project.write("a.ipynb", f"<<<\n{NOTEBOOK}\n>>>")
    steps = [("<<<", ""), (">>>", ""), ('"total = 1"', r'"total = int(\"1\")"')]

    await last_result(project, *(call("edit", path="a.ipynb", old_string=old, new_string=new) for old, new in steps))

    assert json.loads(project.read("a.ipynb"))["cells"][0]["source"] == ['total = int("1")']
