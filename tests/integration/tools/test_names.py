"""Files as a model or a prompt names them."""

import os
import sys

import pytest

from bosal.core.entries import ToolResult, UserMessage
from bosal.testing.script import Say, call
from tests.support import hooks
from tests.support.images import png
from tests.support.patches import delete, move, patch, update

REAL, TYPED = "Shot at 9.41.07\u202fAM", "Shot at 9.41.07 AM"


@pytest.mark.parametrize(
    ("real", "typed"), [(REAL, TYPED), ("cafe\u0301/d\u2019e\u0301cran\xa01", "caf\xe9/d'\xe9cran 1")]
)
async def test_every_file_tool_takes_a_name_for_its_only_look_alike(project, real, typed):
    path = project.write(real, "one\n")

    async with project.tools() as tools:
        results = await tools.reply(
            call("read", path=typed),
            call("write", path=typed, content="two\n"),
            call("edit", path=typed, old_string="two", new_string="old"),
            patch(update(typed)),
            call("grep", pattern="new", path=typed),
            call("find", pattern=typed),
        )
        await tools.reply(patch(delete(typed)))

    assert [results[0].text, *(each.text for each in results[-2:])] == ["1\tone", f"{real}:1:new", real]
    assert os.listdir(path.parent) == []


async def test_the_exact_name_comes_first_and_two_look_alikes_are_not_chosen_between(project):
    for name in ("a b", "a\xa0b", "c\xa0d", "c\u202fd"):
        project.write(name, ascii(name))

    async with project.tools() as tools:
        plain, other, unclear = [await tools.read(path=name) for name in ("a b", "a\xa0b", "c d")]

    assert (plain.text, other.text) == ("1\t'a b'", "1\t'a\\xa0b'")
    assert "does not exist" in unclear.text


async def test_rules_and_hooks_judge_the_real_name(project):
    path = project.write(REAL, "private")
    hooks.install(project, PreToolUse=hooks.RECORD)

    async with project.tools(deny=[f"Read({REAL})"]) as tools:
        result = await tools.read(path=TYPED)

    assert result.status == "denied"
    assert hooks.heard(project)[0]["tool_input"]["file_path"] == str(path)


async def test_a_move_to_a_look_alike_does_not_pass_for_done(project):
    project.write(REAL, "")

    async with project.tools() as tools:
        (result,) = await tools.reply(patch(move(REAL, TYPED)))

    assert "Rename it in the shell" in result.text


async def prompted(project, fake, text):
    fake.play(Say("Seen."))
    async with project.session() as (session, events):
        await session.prompt(text)
    return events


@pytest.mark.parametrize(
    "written", ['@"NAME"', "'ROOT/NAME'", "@NAME", "ROOT/NAME", r"ROOT/Shot\ at\ 9.41.07" + "\u202f" + r"AM\ \(2\).png"]
)
async def test_a_screenshot_is_attached_however_its_path_is_written(project, fake, written):
    project.write(f"{REAL} (2).png", png())
    written = written.replace("NAME", f"{TYPED} (2).png").replace("ROOT", str(project.root))

    events = await prompted(project, fake, f"What is in {written}?")

    assert len(events.of(UserMessage)[0].images) == 1


@pytest.mark.parametrize(
    ("expected", "forms"),
    [
        (range(10, 13), ["a:10-12", "a#L10-L12", "a#L10-12", "a#10-12", "a:L10-L12", "a#L10:12", "a:10\u201312"]),
        (range(10, 13), ["a:10..12", "a:10,12", "a:12-10", "a#L10C2-L12C9", '"b c":10-12', '"b c#10-12"']),
        (range(10, 11), ["a:10", "a#L10", "a:10:5", "a:10:5:error", r"b\ c:10"]),
        (range(10, 21), ["a:10-", "a:10-99"]),
        (range(1, 21), ["a#setup", "a#12-setup", "a::test_it", "d:10", "a\xa0please", "b\u202fc"]),
    ],
)
async def test_a_mention_brings_in_the_lines_that_it_names(project, fake, expected, forms):
    for name in ("a", "b c", "d", "d:10"):
        project.write(name, "x\n" * 20)

    events = await prompted(project, fake, " ".join(f"(see @{each})." for each in forms) + " @nobody:10 @:1")

    shown = [[row for row in each.text.split("\n") if row[0] != "["] for each in events.of(ToolResult)]
    assert shown == [[f"{number}\tx" for number in expected]] * len(forms)


async def test_a_mention_of_some_lines_does_not_let_the_model_replace_the_file(project, fake):
    project.write("a", "x\n" * 20)
    fake.play(Say(calls=[call("write", path="a", content="y\n")]), Say("Done."))

    async with project.session() as (session, events):
        await session.prompt("Change @a:10-12")

    assert ": 1-9, 13-20." in events.of(ToolResult)[-1].text
    assert "The user mentioned a:10-12. The read tool gave:\\n10\\tx" in str(fake.requests[0])


@pytest.mark.skipif(sys.platform == "darwin", reason="Its file names are always UTF-8.")
def test_a_name_that_the_locale_cannot_spell_is_refused_with_the_cure(project, served):
    project.environ |= {"LC_ALL": "C", "PYTHONUTF8": "0"}
    served.play(Say(calls=[call("write", path="\u65e5.txt", content="x")]), Say("Done."))

    project.cli("run", "write")

    told = served.requests[-1]["messages"][-1]["content"]
    assert "which has no '\u65e5'. Tell them to start bosal with PYTHONUTF8=1." in told
