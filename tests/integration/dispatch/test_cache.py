import os

import pytest

from bosal.testing.script import call


def cached(result):
    return next(stage.verdict for stage in result.stages if stage.name == "cache") == "hit"


async def test_a_read_is_reused_while_the_content_is_the_same(project):
    path = project.write("a", "one\ntwo\n")

    async with project.tools() as tools:
        first = await tools.read(path="a")
        path.touch()
        again, part = await tools.read(path="a"), await tools.read(path="a", limit=1)

    assert [cached(result) for result in (first, again, part)] == [False, True, False]
    assert (again.text, again.seen) == (first.text, first.seen)
    assert tools.events.stages("call_2")["run"] == "skipped"


def same_size_and_time(path):
    before = path.stat()
    path.write_text("new")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replaced_by_a_link(path):
    path.with_name("other").write_text("new")
    path.unlink()
    path.symlink_to("other")


@pytest.mark.parametrize(
    ("change", "expected"), [(same_size_and_time, "1\tnew"), (replaced_by_a_link, "1\tnew"), (os.remove, "a does not")]
)
async def test_a_read_is_never_stale_after_a_change_from_outside(project, change, expected):
    path = project.write("a", "old")

    async with project.tools() as tools:
        await tools.read(path="a")
        change(path)
        result = await tools.read(path="a")

    assert result.text.startswith(expected)


@pytest.mark.parametrize("look", [call("read", path="a"), call("grep", pattern=".")], ids=["read", "grep"])
@pytest.mark.parametrize(
    "change",
    [call("edit", path="a", old_string="old", new_string="new"), call("shell", command="printf new >a; false")],
    ids=["edit", "failing command"],
)
async def test_nothing_is_stale_after_a_change_in_the_same_reply(project, look, change):
    project.write("a", "old")

    async with project.tools(mode="full") as tools:
        before, _, after = await tools.reply(look, change, look)

    assert (before.text[-3:], after.text[-3:]) == ("old", "new")


@pytest.mark.parametrize("search", [call("grep", pattern="x"), call("find", pattern="*")], ids=["grep", "find"])
async def test_a_search_is_reused_only_within_one_reply(project, search):
    project.write("a", "x")

    async with project.tools() as tools:
        first, twin = await tools.reply(search, search)
        project.write("b", "x")
        (later,) = await tools.reply(search)

    assert (sorted(map(cached, (first, twin))), cached(later)) == ([False, True], False)
    assert [len(result.text.split("\n")) for result in (first, twin, later)] == [1, 1, 2]


async def test_a_kept_read_still_needs_permission(project):
    path = project.write("a", "same")
    project.write("secret", "same")

    async with project.tools(deny=["Read(secret)"]) as tools:
        await tools.read(path="a")
        path.unlink()
        path.symlink_to("secret")
        result = await tools.read(path="a")

    assert result.status == "denied"
