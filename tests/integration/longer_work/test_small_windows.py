import re

import pytest

from bosal.core.entries import Compaction, ToolResult
from bosal.testing.script import Say, call
from tests.support.replay import record, replayed


def source(lines):
    return "".join(f"value_{number} = compute(first, {number})\n" for number in range(1, lines + 1))


def heard(request):
    return [each["content"] for each in request["messages"] if each["role"] == "tool"]


def numbers(page):
    return [int(number) for number in re.findall(r"(?m)^(\d+)\t", page)]


async def test_a_long_read_is_a_shorter_whole_page_and_only_that_counts_as_seen(project, fake):
    project.write("a.py", source(900))
    fake.play(Say(calls=[call("read", path="a.py")]), Say(calls=[call("write", path="a.py", content="")]), Say("Done."))

    async with project.session(context_window=16_000) as (session, _):
        await session.prompt("go")

    page, refusal = heard(fake.requests[-1])
    last = numbers(page)[-1]
    assert (numbers(page), 100 < last < 900) == (list(range(1, last + 1)), True)
    assert page.endswith(f"[Lines 1-{last} of 900. For more, use offset={last + 1}.]")
    assert f"not read these lines to their end: {last + 1}-900" in refusal


async def test_a_long_search_keeps_its_first_rows(project, fake):
    project.write("a.py", source(900))
    fake.play(Say(calls=[call("grep", pattern="value")]), Say("Done."))

    async with project.session(context_window=8_000) as (session, _):
        await session.prompt("go")

    *found, last = heard(fake.requests[-1])[0].split("\n")
    assert [row.split(":")[1] for row in found] == [str(number + 1) for number in range(len(found))]
    assert last.startswith(f"[Only the first {len(found)} fit")


@pytest.mark.parametrize("command", ["true", "seq 3000; git init -q"])
async def test_many_reads_in_one_reply_are_each_whole_or_wait_even_through_a_compaction(project, fake, command):
    names = [project.write(f"{name}.py", source(130)).name for name in "abcdefgh"]
    replies = [[call("read", path=name) for name in names[start:]] for start in (0, 2, 4, 6)]
    replies[-1].append(call("shell", command=command))
    fake.play(*(Say(calls=calls) for calls in replies), *[Say("Done.")] * 9)

    async with project.session(context_window=16_000, mode="full") as (session, events):
        await session.prompt("go")

    steps = [request for request in fake.requests if request.get("tools")][1:]
    fresh = [heard(request)[-len(calls) :] for request, calls in zip(steps, replies, strict=True)]
    assert [[len(numbers(page)) for page in pages] for pages in fresh] == [
        [130, 130, 0, 0, 0, 0, 0, 0],
        [130, 130, 0, 0, 0, 0],
        [130, 130, 0, 0],
        [130, 130, 0],
    ]
    assert all("later reply" in page for page in fresh[0][2:])
    assert all(bool(each.seen) != each.facts.fitted for each in events.of(ToolResult) if each.name == "read")
    assert events.of(Compaction)


async def test_a_page_that_was_fitted_is_no_difference_in_a_replay(project, served):
    project.write("a.py", source(900))
    await record(project, served, Say(calls=[call("read", path="a.py")]), context_window=16_000)

    outcome = await replayed(project)

    assert (outcome.difference, [each.tool for each in outcome.recorded]) == (None, ["read"])
