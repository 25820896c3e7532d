from importlib import import_module

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bosal.context.projection import LOST_RESULT, lost_results, project
from bosal.core.entries import Note, Prefix, Reply, ToolResult, TurnEnd, UserMessage
from bosal.core.messages import Image, Reasoning, Text, ToolCall
from bosal.providers.dialects import dialect as wire
from tests.support.providers import HELLO, each_dialect, extends, route_to

PREFIX = Prefix({"role": "Be brief."}, HELLO.tools)
A, B = ToolCall("a", "read", "{}"), ToolCall("b", "read", "{}")


def result(call_id, text="ok"):
    return ToolResult(call_id, "read", "ok", text)


def test_each_call_gets_one_result_in_call_order_and_strays_are_dropped():
    log = [Reply("m", (A, B)), result("stray"), result("b", "first"), result("b", "second")]

    messages = project(log).messages

    assert [(each.call_id, each.text) for each in messages[1:]] == [("a", LOST_RESULT), ("b", "first")]
    assert [each.call_id for each in lost_results(log)] == ["a"]


def test_what_is_said_between_two_requests_is_one_message_after_the_results():
    image = Image("image/png", "cG5n")
    log = [Reply("m", (A,)), Note("mode", "Plan."), result("a"), UserMessage("Look", (image,))]

    *_, last = project(log).messages

    assert (last.text, last.images) == ("<bosal-note>\nPlan.\n</bosal-note>\n\nLook", (image,))


@pytest.mark.parametrize(
    "reply",
    [
        Reply("m", (Text("Half"),), "error"),
        Reply("m", (Text("Half"),), "interrupted"),
        Reply("m", (Reasoning("Only thought"), Text(" "))),
    ],
)
def test_a_reply_that_servers_reject_stays_in_the_log_only(reply):
    assert project([reply]).messages == ()


def test_replies_before_a_new_prefix_lose_their_reasoning_and_echoes():
    signed = Reply("m", (Reasoning("Hm.", {"s": 1}), Text("Hi.", {"s": 2})))

    request = project([PREFIX, signed, Prefix({"role": "New."}, ()), signed])

    assert request.system == "New."
    assert [reply.parts for reply in request.messages] == [(Text("Hi."),), signed.parts]


TEXTS = st.sampled_from(["", " ", "Words."])


@st.composite
def steps(draw, number):
    """A request's worth of log: a reply from any model, with awkward ids, and whichever results came."""
    ids = draw(st.lists(st.sampled_from(["c", "a.b|c", "é", "x" * 90]), unique=True, max_size=3))
    arguments = st.sampled_from(["", '{"a": 1}', '{"a":', "[]"])
    calls = [ToolCall(f"{each}{number}", "read", draw(arguments)) for each in ids]
    parts = draw(st.permutations([Reasoning("Hm."), Text(draw(TEXTS)), *calls]))
    stop = draw(st.sampled_from(["end", "length", "error", "interrupted"]))
    reply = Reply(draw(st.sampled_from(["custom/m", "other/m"])), tuple(parts), stop)
    results = [result(call.id, draw(TEXTS)) for call in draw(st.permutations(calls))[: draw(st.integers(0, 3))]]
    between = draw(st.lists(st.sampled_from([TurnEnd("interrupted"), Note("date", "Monday.")]), max_size=2))
    return [reply, *results, *between, UserMessage(draw(TEXTS))]


@each_dialect
@settings(max_examples=30)
@given(st.tuples(*map(steps, range(3))))
def test_any_log_gives_requests_that_only_grow_and_that_a_strict_server_takes(dialect, later):
    log, route = [PREFIX, UserMessage("Go")], route_to(dialect)
    before = wire(dialect).body(route, project(log))

    for step in later:
        log += step
        body = wire(dialect).body(route, project(log))

        import_module(f"bosal.testing.wires.{dialect}").check(body, "m")
        assert extends(body, before)
        before = body
