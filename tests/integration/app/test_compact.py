import json
from functools import partial

import pytest

from bosal.session.running import LATEST
from bosal.testing.script import Say
from tests.support.app import open_app

WORK = "The parser mishandles walruses. " + "It needs more care. " * 200
SUMMARY = "One\n\nTwo\n\nThree\n\nThe lexer is done."


@pytest.fixture
async def worked(project, fake):
    fake.play(Say(WORK), Say("Second answer."))
    async with project.session() as (session, _):
        await session.prompt("First")
        await session.prompt("Second")
    return partial(open_app, project, resume=LATEST, context_window=32_000)


def log(app):
    return list(app.app_run.conversation.session.log())


async def answer(app, *keys):
    await app.sees("Compact?")
    app.now += 1
    await app.press(*keys)


async def test_a_compaction_takes_a_focus_and_can_be_undone(worked, fake):
    fake.play(Say(SUMMARY), Say("Third answer."), Say("Fourth answer."))

    async with worked() as app:
        await app.submit("/compact the lexer")
        await answer(app, "enter")
        await app.sees("◆ Summarised the earlier work")
        await app.submit("Third")
        await app.sees("Third answer.")
        await app.idle()
        await app.submit("/compact undo")
        await app.sees("The compaction is undone")
        await app.submit("Fourth")
        await app.sees("Fourth answer.")

    summarising, compacted, undone = map(json.dumps, fake.requests[2:])
    assert "focus on: the lexer" in summarising
    assert ("lexer is done" in compacted, "walruses" in compacted) == (True, False)
    assert ("lexer is done" in undone, "walruses" in undone, "Third answer." in undone) == (False, True, True)


@pytest.mark.parametrize("keys", [("down", "down", "enter"), ("escape",), ("ctrl+c",)], ids=" ".join)
async def test_declining_the_preview_changes_nothing(worked, fake, keys):
    fake.play(Say(SUMMARY))

    async with worked() as app:
        before = log(app)
        await app.submit("/compact")
        await answer(app, *keys)
        await app.sees("Nothing was compacted.")

        assert (log(app), app.ui.state.surfaces, app.ui.state.activity) == (before, (), None)


async def test_escape_stops_a_summary_that_is_being_written(worked, fake):
    fake.play(Say(SUMMARY, fault="stall"))

    async with worked() as app:
        before = log(app)
        await app.submit("/compact")
        await app.sees("Summarising")
        await app.press("escape")
        await app.sees("Nothing was compacted.")

        assert log(app) == before


async def test_a_resumed_session_shows_the_summary_and_searches_it_and_what_it_replaced(worked, fake):
    fake.play(Say(SUMMARY))
    async with worked() as app:
        await app.submit("/compact")
        await answer(app, "down", "enter")
        await app.sees("─ Summary")
        await app.press("escape")
        await answer(app, "enter")
        await app.sees("◆ Summarised")

    async with worked() as app:
        resumed = app.screen
        await app.press("ctrl+s", *"lexer")
        in_summary = app.screen
        await app.press("ctrl+u", *"walrus")

        assert ("◆ Summarised" in resumed, "lexer is done" in resumed) == (True, False)
        assert "The lexer is done." in in_summary
        assert "mishandles walruses" in app.screen


async def test_a_new_session_has_nothing_to_compact_but_a_prompt_to_measure(project, fake):
    async with open_app(project, context_window=32_000) as app:
        await app.submit("/compact")
        await app.sees("nothing to compact yet")
        await app.submit("/context")
        await app.sees("of 32,000")

        assert "About 0 tokens" not in app.screen
        assert (log(app), fake.requests) == ([], [])
