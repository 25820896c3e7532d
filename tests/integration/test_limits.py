"""Past a limit comes a refusal that names it, and the session goes on."""

import pytest

from bosal.config.files import parse_json, parse_toml
from bosal.core.entries import ToolResult
from bosal.core.errors import ProviderError, UsageError
from bosal.core.text import DEEPEST, TOO_DEEP, json_object
from bosal.providers import pacing
from bosal.providers.pacing import Runaway
from bosal.testing.fake import FakeProvider
from bosal.testing.script import Call, Raw, Say, call
from tests.support.providers import ask_fake, each_dialect, parse, sse

WORD = sse({"choices": [{"delta": {"content": "word "}}]})
each_depth = pytest.mark.parametrize("depth", [DEEPEST + 1, 700, 100_000])


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def test_json_as_deep_as_the_limit_is_read():
    assert "a" in json_object(nested(DEEPEST))


@each_depth
async def test_arguments_that_are_nested_too_deeply_fail_only_their_call(project, fake, depth):
    fake.play(Say(calls=[Call("read", nested(depth))]), Say("Sorry."))

    async with project.session() as (session, events):
        end = await session.prompt("Go")

    assert end.outcome == "done"
    assert TOO_DEEP in events.of(ToolResult)[0].text


@each_depth
def test_settings_that_are_nested_too_deeply_are_refused(tmp_path, depth):
    with pytest.raises(UsageError, match=TOO_DEEP):
        parse_json(nested(depth), tmp_path)
    with pytest.raises(UsageError, match=TOO_DEEP):
        parse_toml(f"a = {'[' * depth}{']' * depth}", tmp_path)


async def test_an_event_that_is_nested_too_deeply_is_not_skipped_in_silence():
    reply, _ = await ask_fake(FakeProvider(Raw([f"data: {nested(200_000)}\n\n".encode(), b"data: [DONE]\n\n"])))

    assert "nested too deeply" in reply.error.message


@each_dialect
@pytest.mark.parametrize("field", ["text", "reasoning", "calls"])
async def test_a_reply_with_too_many_characters_is_stopped_and_not_retried(monkeypatch, dialect, field):
    monkeypatch.setattr(pacing, "MOST_CHARS", 100)
    long = "word " * 200
    say = Say(**{field: [call("read", path=long)] if field == "calls" else long})

    reply, _ = await ask_fake(FakeProvider(say), dialect, retries=3)

    assert "passed 100 characters without ending" in reply.error.message
    assert (reply.attempts, reply.calls) == (1, [])


async def test_a_flood_of_empty_events_is_stopped_and_the_text_before_it_is_kept(monkeypatch):
    monkeypatch.setattr(pacing, "MOST_EVENTS", 50)

    reply, _ = await ask_fake(FakeProvider(Raw(WORD + [b": ping\n\n"] * 60)))

    assert reply.text == "word "
    assert "passed 50 events" in reply.error.message


def test_a_reply_of_nothing_but_blanks_is_not_held_back_for_ever():
    parser, _ = parse("chat", sse({"choices": [{"delta": {"content": "\n" * 100}}]}) * 20)

    assert [delta.text for delta in parser.held()] == [""]
    assert parser.parts()[0].text == "\n" * 2000


def test_keep_alives_hold_a_stream_open_only_while_the_reply_grows():
    parser, _ = parse("chat", WORD)
    watch = Runaway(parser, idle_timeout=10, now=0)

    watch.check(8, 2, now=121)
    watch.check(8, 3, now=240)

    with pytest.raises(ProviderError, match="only keep-alives for 120 s"):
        watch.check(8, 4, now=242)


async def test_a_command_that_could_never_start_is_refused_before_it_is_judged(project):
    async with project.tools() as tools:
        result = await tools.shell(command="echo " + "a" * 1_000_000)

    assert "too long" in result.text
    assert "permission" not in [stage.name for stage in result.stages]
