import json

import pytest

from bosal.core.entries import Compaction, Reply
from bosal.core.errors import UsageError
from bosal.core.events import Notice
from bosal.session.interface import Compact
from bosal.testing.script import Say, call
from tests.support.hooks import RECORD, heard, hook, install, prints

REMIND = hook(f"{RECORD}; echo Mind the gap.", "compact")


async def talk(session, fake):
    fake.play(Say("Words. " * 400), Say("Ok."), Say("The summary."), Say("Ok."))
    await session.prompt("One")
    await session.prompt("Two")


async def outgrow(project, fake):
    for number in range(8):
        project.write(f"{number}.txt", "some words on a line\n" * 110)
    fake.play(*(Say(calls=[call("read", path=f"{number}.txt")]) for number in range(8)), Say("Done."))
    async with project.session(context_window=8_000) as (session, events):
        return await session.prompt("Read them"), events


async def test_hooks_hear_of_a_manual_compaction_and_add_to_the_next_request(project, fake):
    before = [hook(RECORD, "manual"), hook("exit 2", "auto")]
    install(project, PreCompact=before, PostCompact=RECORD, SessionStart=REMIND)

    async with project.session() as (session, _):
        await talk(session, fake)
        await session.send(Compact("the lexer"))
        await session.prompt("Three")

    pre, post, start = heard(project)
    assert (pre["hook_event_name"], pre["trigger"], pre["custom_instructions"]) == ("PreCompact", "manual", "the lexer")
    assert (post["hook_event_name"], post["trigger"], post["compact_summary"]) == (
        "PostCompact",
        "manual",
        "The summary.",
    )
    assert (start["hook_event_name"], start["source"]) == ("SessionStart", "compact")
    assert "Mind the gap." in json.dumps(fake.requests[-1])


@pytest.mark.parametrize("script", ["echo Not now. >&2; exit 2", prints({"decision": "block", "reason": "Not now."})])
async def test_a_hook_blocks_a_manual_compaction_before_any_request(project, fake, script):
    install(project, PreCompact=script, PostCompact=RECORD)

    async with project.session() as (session, events):
        await talk(session, fake)
        with pytest.raises(UsageError, match=r"A hook blocked the compaction: Not now\."):
            await session.send(Compact())

    assert (len(fake.requests), events.of(Compaction), heard(project)) == (2, [], [])


async def test_in_mid_turn_a_hooks_words_are_in_the_first_compacted_request(project, fake):
    install(project, PreCompact=RECORD, SessionStart=REMIND)

    _, events = await outgrow(project, fake)

    earlier = sum(isinstance(event, Reply) for event in events[: events.index(events.of(Compaction)[0])])
    assert ["Mind the gap." in json.dumps(sent) for sent in fake.requests[earlier - 1 : earlier + 1]] == [False, True]
    assert (heard(project)[0]["trigger"], heard(project)[0]["custom_instructions"]) == ("auto", "")


async def test_a_blocked_automatic_compaction_is_told_once_and_the_turn_goes_on(project, fake):
    install(project, PreCompact=f"{RECORD}; echo Not now. >&2; exit 2")

    end, events = await outgrow(project, fake)

    assert (end.outcome, events.of(Compaction), len(heard(project)) > 1) == ("done", [], True)
    assert [notice.text for notice in events.of(Notice)] == ["A hook blocked the compaction: Not now."]
