import json
from importlib import import_module

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bosal.core.entries import Reply
from bosal.core.errors import ProviderError
from bosal.core.events import ReasoningDelta, TextDelta
from bosal.core.messages import Reasoning, Text, ToolCall, Usage
from bosal.providers.dialects import dialect as wire
from bosal.providers.replies import settle
from bosal.secrets.values import Secrets
from bosal.testing.script import Say, call
from tests.support.providers import HELLO, cut, each_dialect, each_fixture, parse, route_to, said, sse

WORDS = st.text(st.characters(codec="utf-8", exclude_characters="<"), max_size=30)
CALLS = st.lists(st.builds(lambda path: call("read", path=path), WORDS), max_size=3)


def streamed(dialect, say):
    stream = import_module(f"bosal.testing.wires.{dialect}").stream(
        say, 1, "m", wire(dialect).body(route_to(dialect), HELLO)
    )
    return stream.before + stream.after


@each_dialect
@settings(max_examples=40)
@given(say=st.builds(Say, WORDS, CALLS, WORDS), places=st.lists(st.integers(0, 4000)))
def test_any_reply_survives_the_wire_however_it_is_cut(dialect, say, places):
    parser, deltas = parse(dialect, cut(b"".join(streamed(dialect, say)), places))

    parts = parser.parts()
    assert parser.complete
    assert said(parts, Text) == said(deltas, TextDelta) == say.text
    assert said(parts, Reasoning) == said(deltas, ReasoningDelta) == say.reasoning
    got = [json.loads(part.arguments) for part in parts if isinstance(part, ToolCall)]
    assert got == [json.loads(each.arguments) for each in say.calls]


@each_dialect
def test_a_stream_is_not_complete_until_it_says_so(dialect):
    stream = b"".join(streamed(dialect, Say("Looking.", [call("read", path="a")], "Hm.")))
    ending = {"chat": b'"finish_reason": "', "responses": b"response.completed", "anthropic": b"message_stop"}
    marker = stream.index(ending.get(dialect, b"finishReason"))

    assert not any(parse(dialect, [stream[:size]])[0].complete for size in range(marker, 0, -7))


@each_dialect
def test_what_is_unknown_or_empty_is_skipped(dialect):
    noise = [b"id:1\n: hello\n\n", b"data: not json\n\n", *sse([1], {"type": "novel"}, {"choices": [{"index": 0}]})]
    events = streamed(dialect, Say("Looking now.", [call("read", path="a/long/path")], "Hm."))

    noisy, _ = parse(dialect, [chunk for event in events for chunk in (*noise, event)])

    assert noisy.parts() == parse(dialect, events)[0].parts()


def variants(value):
    """The value with each of its fields in turn replaced by one of a wrong type."""
    yield from (None, True, "\ud83d", [{}])
    if isinstance(value, dict):
        yield from ({**value, name: other} for name in value for other in variants(value[name]))
    elif isinstance(value, list):
        yield from ([*value[:at], other, *value[at + 1 :]] for at in range(len(value)) for other in variants(value[at]))


@each_fixture("*/*.sse", lambda fixture: fixture["expected"]["calls"] and fixture["expected"]["usage"])
def test_a_field_of_a_wrong_type_never_gives_a_reply_that_cannot_be_stored_and_sent(fixture):
    dialect = fixture["dialect"]
    events = [json.loads(line[5:]) for line in fixture["bytes"].splitlines() if line.startswith(b"data: {")]

    for damaged in list(variants(events))[4:]:
        try:
            parser, _ = parse(dialect, sse(*damaged))
        except ProviderError:
            continue
        reply = Reply("custom/m", settle(parser.parts(), "end", HELLO, Secrets()), usage=parser.usage)
        request = msgspec.structs.replace(HELLO, messages=(reply,))

        assert msgspec.json.decode(msgspec.json.encode(reply), type=Reply) == reply
        assert msgspec.json.encode(wire(dialect).body(route_to(dialect), request))


def test_reasoning_details_are_merged_by_index_with_their_late_signature():
    details = [
        {"type": "reasoning.text", "index": 0, "text": "One, ", "signature": ""},
        {"type": "reasoning.text", "index": 0, "text": "two."},
        {"type": "reasoning.text", "index": 0, "signature": "c2ln"},
        *[{"type": "reasoning.encrypted", "index": 1, "data": "eA=="}] * 2,
    ]

    parser, _ = parse("chat", sse(*({"choices": [{"delta": {"reasoning_details": [each]}}]} for each in details)))

    merged = {"type": "reasoning.text", "index": 0, "text": "One, two.", "signature": "c2ln"}
    assert parser.parts() == [Reasoning("One, two.", {"reasoning_details": [merged, *details[3:]]})]


def test_a_signed_gemini_part_is_not_merged_with_its_neighbours():
    parts = [{"text": "a"}, {"text": "b"}, {"text": "c", "thoughtSignature": "c2ln"}, {"text": "d"}]

    parser, _ = parse("gemini", sse({"candidates": [{"content": {"parts": parts}}]}))

    assert parser.parts() == [Text("ab"), Text("c", {"thoughtSignature": "c2ln"}), Text("d")]


@pytest.mark.parametrize(("arguments", "is_cut"), [('{"path": "a', True), ('{"path": "a"}x', False), ("", False)])
def test_a_completed_response_whose_call_breaks_off_marks_it_as_cut(arguments, is_cut):
    item = {"type": "function_call", "call_id": "c", "name": "read", "arguments": arguments, "status": "completed"}

    parser, _ = parse("responses", sse({"type": "response.output_item.done", "item": item}))

    assert [part.cut for part in settle(parser.parts(), "end", HELLO, Secrets())] == [is_cut]


def test_groqs_usage_is_found_in_its_own_field():
    parser, _ = parse("chat", sse({"x_groq": {"usage": {"prompt_tokens": 3, "completion_tokens": 2}}}, {"usage": None}))

    assert parser.usage == Usage(3, 2)


@given(st.lists(st.integers(0, 40)))
def test_think_tags_are_split_off_wherever_the_deltas_break(places):
    pieces = cut(" <think>a < b </th</think>\n\n<think> stays", places)

    parser, deltas = parse("chat", sse(*({"choices": [{"delta": {"content": piece}}]} for piece in pieces)))

    assert parser.parts() == [Reasoning("a < b </th"), Text("<think> stays")]
    assert (said(deltas, ReasoningDelta), said(deltas, TextDelta)) == ("a < b </th", "<think> stays")


@pytest.mark.parametrize(
    ("reply", "parts"),
    [
        ("Hm.\n</think>\n\nYes.\n</think>", [Reasoning("Hm."), Text("Yes.\n</think>")]),
        ("```\nx\n```\r\n </think> \r\n\r\nYes.", [Reasoning("```\nx\n```"), Text("Yes.")]),
        ("</think>\n\nYes.", [Text("Yes.")]),
        ("It ends at </think>\nthere.", None),
        ("It ends so:\n```\n~~~\n</think>\n```", None),
        ("It reads:\n<think>\nHm.\n</think>\nYes.", None),
        ("<think>Hm.</think>Write\n</think>\nlast.", [Reasoning("Hm."), Text("Write\n</think>\nlast.")]),
    ],
)
def test_a_lone_closing_tag_on_its_own_line_ends_reasoning_and_a_quoted_one_stays_text(reply, parts):
    parser, _ = parse("chat", sse(*({"choices": [{"delta": {"content": piece}}]} for piece in reply)))

    assert parser.parts() == (parts or [Text(reply)])


def test_missing_and_reused_call_ids_are_replaced():
    earlier = Reply("custom/m", (ToolCall("call_0", "read", "{}"),))
    calls = [ToolCall(call_id, "read", "{}") for call_id in ("call_0", "", "x", "x")]

    settled = settle(calls, "end", msgspec.structs.replace(HELLO, messages=(earlier,)), Secrets())

    assert [part.id for part in settled] == ["call_bosal_2", "call_bosal_3", "x", "call_bosal_5"]
