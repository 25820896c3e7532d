import re
from contextlib import asynccontextmanager

import anyio
import pytest

from bosal.context import recall
from bosal.core.entries import ToolResult
from bosal.core.errors import StoreError
from bosal.core.events import ToolProgress
from bosal.session.interface import Compact
from bosal.session.running import LATEST
from bosal.testing.script import Say, call
from tests.support.project import Tools
from tests.support.secrets import TOKEN, leaks, untagged

COUNT = "seq 1 20000"


@asynccontextmanager
async def tools_of(project, **settings):
    async with project.session(mode="full", **settings) as (session, events):
        yield Tools(session.toolbox, events), session


def artifact(result):
    return re.search(r"recall with handle (a\w{12})\.", result.text)[1]


def rows(page):
    return re.findall(r"(?m)^\d+(\+?)\t(.*)$", page)


async def whole(tools, handle):
    pieces, offset = [], 1
    while offset:
        page = (await tools.recall(handle=handle, offset=offset, limit=5000)).text
        pieces += [text if goes_on else f"\n{text}" for goes_on, text in rows(page)]
        offset = (more := re.search(r"offset=(\d+)\.\]\Z", page)) and int(more[1])
    return "".join(pieces)[1:]


@pytest.mark.parametrize(("ending", "status"), [("true", "ok"), ("exit 3", "failed")])
async def test_a_long_result_gives_both_ends_and_a_handle_to_its_middle(project, ending, status):
    async with tools_of(project) as (tools, _):
        result = await tools.shell(command=f"{COUNT}; {ending}")
        page = await tools.recall(handle=artifact(result), offset=10_000, limit=2)

    assert (result.status, result.text[:4]) == (status, "1\n2\n")
    assert "\n20000\n" in result.text
    assert "\n10000\n" not in result.text
    assert page.text == "10000\t10000\n10001\t10001\n[For more, use offset=10002.]"


async def test_an_interrupted_command_keeps_all_that_it_printed(project):
    async with tools_of(project) as (tools, _):
        async with anyio.create_task_group() as group:
            group.start_soon(tools.reply, call("shell", command=f"{COUNT}; tail -f /dev/null"))
            await tools.events.until(ToolProgress, lambda event: "20000" in event.text)
            group.cancel_scope.cancel()
        (result,) = tools.events.of(ToolResult)
        page = await tools.recall(handle=artifact(result), offset=10_000, limit=1)

    assert (result.status, rows(page.text)) == ("interrupted", [("", "10000")])


async def test_a_job_that_is_read_twice_has_one_artifact_and_each_line_is_found_once(project):
    async with tools_of(project) as (tools, _):
        await tools.shell(command="mkfifo go")
        await tools.shell(command=f"read <go; {COUNT}; read <go; seq 20001 40000", background=True)
        await tools.shell(command="echo >go")
        while "20000" not in (first := await tools.job(id=1, wait=0.05)).text:
            pass
        await tools.shell(command="echo >go")
        second = await tools.job(id=1, wait=30)
        found = [(await tools.recall(query=number)).text for number in ("10000", "30000", "39999")]

    assert "39999" not in first.text
    assert found == [f"{artifact(second)} (job 1) line {number}: {number}" for number in (10000, 30000, 39999)]


@pytest.mark.parametrize(
    "text",
    ["start\n\n" + "abcdefghij klmnopqrs" * 100_000 + "\nend", ("語" * 300 + "\n") * 200 + "."],
    ids=["2 MB line", "wide characters"],
)
async def test_paging_reaches_every_byte(project, text):
    project.write("big", text)

    async with tools_of(project) as (tools, _):
        paged = await whole(tools, artifact(await tools.shell(command="cat big")))

    assert paged == text


async def test_a_match_deep_in_a_long_line_names_the_offset_that_shows_it(project):
    project.write("big", "short\n" + "x" * 80_000 + " The Needle " + "y" * 80_000)

    async with tools_of(project) as (tools, _):
        handle = artifact(await tools.shell(command="cat big"))
        found = await tools.recall(handle=handle, query="needle THE")
        page = await tools.recall(handle=handle, offset=int(re.search(r"line (\d+)", found.text)[1]), limit=1)

    assert "The Needle" in found.text
    assert "The Needle" in page.text


async def test_matches_are_paged_too(project):
    async with tools_of(project) as (tools, _):
        handle = artifact(await tools.shell(command=COUNT))
        first, second, beyond = [
            await tools.recall(handle=handle, query="777", offset=at, limit=1) for at in (1, 2, 99)
        ]

    assert first.text == f"{handle} line 777: 777\n[For more, use offset=2.]"
    assert second.text == f"{handle} line 1777: 1777\n[For more, use offset=3.]"
    assert (beyond.status, "the last is 38" in beyond.text) == ("failed", True)


async def test_everything_is_found_after_a_compaction_a_resume_and_a_fork(project, fake):
    project.write("log", "noise\n" * 9000 + "zebra in the log\n" + "noise\n" * 9000)
    fake.play(Say(calls=[call("shell", command="cat log")]), Say("zebra in a reply"), Say("Ok."), Say("zebra summed"))

    async with tools_of(project) as (_, session):
        await session.prompt("zebra in a prompt")
        await session.prompt("Go on")
        await session.send(Compact())
        stored = session.store.read(session.id)
        fork = session.store.fork(session.id, stored.head, stored.tip)

    found = []
    for resume in (session.id, fork):
        async with tools_of(project, resume=resume) as (tools, _):
            found.append((await tools.recall(query="zebra")).text)
            handles = [line.split()[0] for line in found[-1].split("\n")]
            pages = [await tools.recall(handle=handle, query="zebra") for handle in handles]

    assert found[0] == found[1]
    assert [line.partition(" ")[2] for line in found[0].split("\n")] == [
        "(summary) line 1: zebra summed",
        "(reply) line 1: zebra in a reply",
        "(shell cat log) line 9001: zebra in the log",
        "(user) line 1: zebra in a prompt",
    ]
    assert all("zebra" in page.text for page in pages)


async def test_the_handle_that_a_receipt_gives_a_summary_brings_it_back(project, fake):
    fake.play(Say("Words. " * 900), Say("Ok."), Say("The zebra is fed."))

    async with tools_of(project) as (tools, session):
        await session.prompt("One")
        await session.prompt("Two")
        await session.send(Compact())
        (line,) = [each for each in session.context.window.receipt() if "zebra" in each.label]
        recalled = await whole(tools, line.handle)

    assert recalled.endswith("\nThe zebra is fed.")


async def test_where_the_store_cannot_keep_the_output_its_file_is_named(project, monkeypatch):
    def refuse(*_):
        raise StoreError("The disk is full.")

    async with tools_of(project) as (tools, session):
        monkeypatch.setattr(session.store.artifacts, "put", refuse)
        result = await tools.shell(command=COUNT)
        read = await tools.read(path=re.search(r"is in (\S+)\. ", result.text)[1], offset=10_000, limit=1)

    assert rows(read.text) == [("", "10000")]


async def test_a_missing_artifact_says_what_to_do(project):
    async with tools_of(project) as (tools, _):
        result = await tools.recall(handle="a0123456789ab")

    assert (result.status, result.text) == (
        "failed",
        "Nothing is stored under a0123456789ab. Search with a query, or run the call again.",
    )


async def test_a_page_reaches_a_small_window_whole(project, fake):
    project.write("digits", "0123456789" * 5000)
    async with tools_of(project) as (tools, session):
        fake.play(Say("Hello."))
        await session.prompt("Hi")
        handle = artifact(await tools.shell(command="cat digits"))
    fake.play(Say(calls=[call("recall", handle=handle)]), Say("Done."))

    async with project.session(resume=LATEST, context_window=4_800) as (session, events):
        await session.prompt("Read it")

    page = events.of(ToolResult)[-1].text
    assert page.startswith("1\t0123456789")
    assert fake.requests[-1]["messages"][-1]["content"] == page


async def test_a_secret_in_the_middle_stays_masked(project):
    project.write("log", "noise\n" * 9000 + f"token {TOKEN}\n" + "noise\n" * 9000)

    async with tools_of(project) as (tools, session):
        handle = artifact(await tools.shell(command="cat log"))
        page, found = await tools.recall(handle=handle, offset=9001, limit=1), await tools.recall(query=TOKEN[4:20])
        stored = b"".join(session.store.artifacts.get(session.id, handle)).decode()

    assert rows(untagged(page.text)) == [("", "token [secret]")]
    assert found.text.startswith("No line holds")
    assert not leaks(TOKEN, stored)


async def test_a_long_search_of_one_output_can_be_interrupted(project, monkeypatch):
    searched, hits = [], recall.hits

    def interrupting(lines, query, find):
        scope.cancel()
        searched.extend(lines := list(lines))
        return hits(lines, query, find)

    async with tools_of(project) as (tools, _):
        handle = artifact(await tools.shell(command="seq 100000"))
        monkeypatch.setattr(recall, "hits", interrupting)
        with anyio.CancelScope() as scope:
            await tools.recall(handle=handle, query="absent")

    assert tools.events.of(ToolResult)[-1].status == "interrupted"
    assert 0 < len(searched) < 100_000


async def test_a_failure_in_the_middle_is_shown_masked_with_the_offset_that_recall_takes(project):
    project.write("log", "case passed\n" * 4000 + f"case failed with {TOKEN}\n" + "case passed\n" * 4000)

    async with tools_of(project) as (tools, _):
        result = await tools.shell(command="cat log")
        page = await tools.recall(handle=artifact(result), offset=4001, limit=1)

    assert rows(untagged(result.text)) == rows(untagged(page.text)) == [("", "case failed with [secret]")]
    assert "\n4001\tcase failed" in result.text


async def test_a_query_is_words_and_may_also_be_a_pattern(project):
    project.write("log", "a took 12 ms\nb TOOK 1200 ms\n[ERROR] in f(*args\nx || y\n")
    queries = [r"took \d{3,} ms", "ms a", "[ERROR]", "f(*args", "x || y", "^a.*ms$|^x"]

    async with tools_of(project) as (tools, _):
        await tools.shell(command="cat log")
        found = [(await tools.recall(query=query)).text for query in queries]

    assert ["".join(re.findall(r"line (\d):", text)) for text in found] == ["2", "1", "3", "3", "4", "14"]


@pytest.mark.parametrize(
    ("query", "reason"),
    [(r"(\d+", "not a valid regular"), ("(a|aa)+$", "took over 0.05 s"), ("((a{999}){999}){999}", "100,000 repeats")],
)
async def test_a_broken_or_slow_pattern_is_explained(project, monkeypatch, query, reason):
    monkeypatch.setattr("bosal.tools.recall.PATTERN_SECONDS", 0.05)
    project.write("log", "a" * 90 + "!")

    async with tools_of(project) as (tools, _):
        await tools.shell(command="cat log")
        result = await tools.recall(query=query)

    assert (result.status, reason in result.text) == ("failed", True)
