import errno
import os
import stat
from pathlib import Path

import anyio
import pytest

from bosal.core.events import Answer
from bosal.testing.script import call
from bosal.view.code import diff_rows
from bosal.workspace import files
from tests.support.patches import add, delete, move, patch, tree, update
from tests.support.secrets import TOKEN, leaks, placeholders

READ_B = call("read", path="b")
EVERYTHING = patch(add("sub/new"), update("a"), delete("b"), update("c", to="d"))


@pytest.fixture
def abc(project):
    for name in "abc":
        project.write(name, "old\n").chmod(0o750)


async def run(project, *calls, **settings):
    async with project.tools(**settings) as tools:
        return (await tools.reply(*calls))[-1]


async def test_one_patch_adds_changes_deletes_and_moves(project, abc):
    result = await run(project, READ_B, EVERYTHING)

    assert result.text == "Created sub/new (1 line).\nChanged a (+1 -1).\nDeleted b.\nMoved c to d (+1 -1)."
    assert list(tree(project)) == ["a", "d", "sub", "sub/new"]
    assert tree(project)["a"] == tree(project)["d"] == (stat.S_IFREG | 0o750, b"new\n")


async def test_the_user_is_asked_once_and_shown_each_files_diff(project, abc):
    asked = []

    async def approver(question):
        asked.append(question)
        return Answer(True)

    result = await run(project, READ_B, EVERYTHING, mode="ask", approver=approver)

    assert [(each.subject, each.diff) for each in asked] == [("sub/new, a, b, c, d", result.diff)]
    shown = [" ".join("".join(span.text for span in row.spans).split()) for row in diff_rows(result.diff, "", 40)]
    assert "|".join(shown) == (
        "sub/new (new)|1 + new|a|1 - old|1 + new|b (deleted)|1 - old|d (moved from c)|1 - old|1 + new"
    )


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        (update("c", "absent"), "In c, hunk 1: What it quotes is not in the file"),
        (update("cc"), "cc does not exist"),
        (delete("nowhere"), "nowhere does not exist"),
        (add("c"), "c exists, and you have not read it"),
        (move("c", "a"), "a exists"),
        (add("sub/new/below"), "Cannot write sub/new/below"),
        (add("folder/"), "names a folder"),
        (add("../outside"), "outside the workspace"),
        (move("c", "locked/c"), "Edit(locked/**)"),
        (add("[secret:0123abcd]"), "only stands for a secret"),
    ],
)
async def test_one_bad_part_leaves_every_file_as_it_was(project, abc, last, problem):
    before = tree(project)

    result = await run(project, READ_B, patch(add("sub/new"), update("a"), delete("b"), last), deny=["Edit(locked/**)"])

    assert problem in result.text
    assert tree(project) == before


@pytest.mark.parametrize("failing", [(files, "save", "d"), (Path, "rename", "c")], ids=["writing", "deleting"])
async def test_a_failure_midway_puts_back_what_was_done(project, abc, monkeypatch, failing):
    owner, step, name = failing
    before, works = tree(project), getattr(owner, step)

    def full(path, *args, **options):
        if path.name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return works(path, *args, **options)

    monkeypatch.setattr(owner, step, full)
    result = await run(project, READ_B, EVERYTHING)

    assert "No space left on device. No file was changed." in result.text
    assert tree(project) == before


async def test_an_interrupt_amid_the_writes_lets_them_all_finish_and_be_reported(project, abc, monkeypatch):
    scope, save = anyio.CancelScope(), files.save

    def interrupted(*args, **options):
        anyio.from_thread.run_sync(scope.cancel)
        save(*args, **options)

    monkeypatch.setattr(files, "save", interrupted)
    async with project.tools() as tools:
        with scope:
            await tools.reply(READ_B, EVERYTHING)

    assert list(tree(project)) == ["a", "d", "sub", "sub/new"]
    assert (tools.events[-1].status, tools.events[-1].text.count("\n")) == ("ok", 3)


@pytest.mark.parametrize(
    ("codec", "word"), [("utf-8-sig", "café"), ("cp1252", "café"), ("gbk", "你好世界"), ("utf-16", "café")]
)
async def test_bytes_outside_the_change_survive_a_change_and_a_move(project, codec, word):
    project.write("a", f"{word}\r\nold\r\n".encode(codec))

    await run(project, patch(update("a", to="b")))

    assert project.read("b") == f"{word}\r\nnew\r\n".encode(codec)


async def test_text_that_is_not_ascii_is_refused_beside_stray_bytes(project):
    project.write("a", b"caf\xe9\nold\n")

    result = await run(project, patch(add("b"), update("a", new="你")))

    assert "[encodings]" in result.text
    assert list(tree(project)) == ["a"]


async def test_a_change_follows_a_link_and_a_deletion_does_not(project, abc):
    for link, target in (("to-a", "a"), ("to-b", "b")):
        (project.root / link).symlink_to(target)

    refused = await run(project, patch(move("to-a", "sub/to-a")))
    await run(project, patch(update("to-a"), update("a", "new", "newer"), delete("to-b")))

    assert "is a link" in refused.text
    assert (project.root / "to-a").is_symlink()
    assert (project.read("a"), project.read("b"), os.path.lexists(project.root / "to-b")) == (
        b"newer\n",
        b"old\n",
        False,
    )


@pytest.mark.parametrize("sections", [[add("a")], [delete("a")], [delete("a"), add("a")]])
async def test_what_the_user_saved_since_a_read_is_not_thrown_away(project, abc, sections):
    async with project.tools() as tools:
        await tools.read(path="a")
        project.write("a", "mine\r\n")
        (stale,) = await tools.reply(patch(*sections))
        _, fresh = await tools.reply(call("read", path="a"), patch(*sections))

    assert "has changed since you read it" in stale.text
    assert fresh.status == "ok"
    assert tree(project).get("a") in (None, (stat.S_IFREG | 0o750, b"new\r\n"))


async def test_patches_in_one_reply_build_on_each_other_and_keep_the_file_known(project, abc):
    calls = patch(update("a", to="x"), add("a", "stub")), patch(update("x", "new", "newer"))

    result = await run(project, call("read", path="a"), *calls, call("write", path="x", content="last\n"))

    assert "-newer\n+last" in result.diff
    assert project.read("a") == b"stub\n"


async def test_a_binary_file_can_be_moved_or_deleted_and_the_argument_can_be_input(project):
    project.write("a", b"\0\1\2")
    project.write("b", b"\0\1\2")

    await run(project, call("apply_patch", input=f"*** Begin Patch\n{move('a', 'c')}\n{delete('b')}\n*** End Patch"))

    assert {name: data for name, (_, data) in tree(project).items()} == {"c": b"\0\1\2"}


async def test_a_placeholder_stands_for_its_secret_only_in_the_file_that_holds_it(project):
    project.write("a", f"key = '{TOKEN}'\n")

    async with project.tools() as tools:
        (secret,) = placeholders((await tools.read(path="a")).text)
        copied, changed = await tools.reply(
            patch(add("b", secret)), patch(update("a", f"key = '{secret}'", f"token = '{secret}'"))
        )

    assert "not in this file" in copied.text
    assert project.read("a") == f"token = '{TOKEN}'\n".encode()
    assert not leaks(TOKEN, changed.diff)


async def test_each_file_is_formatted_and_linted(project):
    project.configure(
        "[effects.format]\n'*.up' = 'tr a-z A-Z # {name}'\n[effects.lint]\n'*.txt' = 'grep -Hn TODO {file}'"
    )
    project.write("old.txt", "TODO old\nold\n")

    async with project.tools(mode="full") as tools:
        (result,) = await tools.reply(patch(add("a.up"), add("b.txt", "TODO b"), update("old.txt", to="c.txt")))
        again = await tools.write(path="a.up", content="KNOWN\n")

    assert "File: a.up (new)\n@@ -0,0 +1,1 @@\n+NEW\nFile: b.txt" in result.diff
    assert [note.partition(":")[0] for note in result.notes] == ["a.up", "b.txt"]
    assert again.status == "ok"
