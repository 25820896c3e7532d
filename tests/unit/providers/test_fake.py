"""The fake must reject what real servers do, or the loop's tests would prove nothing."""

import json

import pytest
from msgspec.structs import replace

from bosal.core.entries import Reply, ToolResult
from bosal.providers.dialects import dialect as wire
from bosal.providers.replies import settle
from bosal.secrets.values import Secrets
from bosal.testing.fake import FakeProvider
from bosal.testing.script import Say, call
from tests.support.providers import DIALECTS, HELLO, KEY, each_dialect, history, parse, route_to


def post(fake, dialect, body, key=KEY):
    route = route_to(dialect)
    return fake.answer("POST", wire(dialect).path(route), wire(dialect).headers(route, key), json.dumps(body).encode())


def second_request(dialect):
    """A good request that holds a signed reply with a call, and its result."""
    route = route_to(dialect)
    fake = FakeProvider(Say("Looking.", [call("read", path="a")], "Hm."))
    parser, _ = parse(dialect, post(fake, dialect, wire(dialect).body(route, HELLO)).chunks)
    reply = Reply(route.name, settle(parser.parts(), "end", HELLO, Secrets()))
    result = ToolResult(reply.calls[0].id, "read", "ok", "alpha")
    return wire(dialect).body(route, replace(HELLO, messages=(*HELLO.messages, reply, result)))


def without(index):
    return lambda body: history(body).pop(index)


def swapped(old, new):
    return lambda body: body.update(json.loads(json.dumps(body).replace(old, new)))


DAMAGE = [
    *((dialect, without(-1), "no result|must be the user's") for dialect in DIALECTS),
    *((dialect, without(-2), "answers no open|must answer the calls") for dialect in DIALECTS),
    *((dialect, lambda body: history(body).append(history(body)[-1]), "answer") for dialect in DIALECTS),
    *((dialect, swapped("alpha", "\\ud83d"), "not a valid request") for dialect in DIALECTS),
    *((dialect, swapped('"name": "read"', '"name": "re ad"'), "tool name|bound to") for dialect in DIALECTS),
    *((dialect, swapped("ZmFr", "ZmFr0000"), "encrypted|thinking block|signature") for dialect in DIALECTS[1:]),
    *((dialect, swapped('\\"a\\"}', '\\"a'), "not JSON") for dialect in ("chat", "responses")),
    ("chat", swapped("call_1_0", "c" * 41), "call id"),
    ("responses", without(2), "without its required reasoning"),
    ("responses", swapped('"id": "msg', '"was": "msg'), "without its required following"),
    ("responses", swapped('"model": "m"', '"model": "other"'), "invalid_encrypted_content"),
    ("anthropic", swapped("Be brief.", "Be long."), "bound to a different conversation"),
    ("anthropic", swapped("Hello", "Hullo"), "bound to a different conversation"),
    ("anthropic", swapped('"signature"', '"was"'), "unsigned"),
    ("anthropic", swapped("Looking.", " "), "blank text"),
    ("anthropic", lambda body: body.pop("max_tokens"), "max_tokens"),
    ("anthropic", lambda body: body.update(thinking={"budget_tokens": 8192}), "below max_tokens"),
    ("gemini", swapped("thoughtSignature", "was"), "lacks a thought_signature"),
    ("gemini", swapped('"includeThoughts"', '"thinkingLevel": "LOW", "thinkingBudget"'), "not both"),
]


@pytest.mark.parametrize(("dialect", "damage", "problems"), DAMAGE)
def test_a_damaged_history_is_rejected(dialect, damage, problems):
    fake, body = FakeProvider(Say("Fine."), Say("Fine.")), second_request(dialect)
    whole = post(fake, dialect, body)

    damage(body)
    damaged = post(fake, dialect, body)

    assert (whole.status, damaged.status) == (200, 400)
    assert any(problem in fake.rejections[0] for problem in problems.split("|"))


@each_dialect
def test_a_wrong_key_and_a_spent_script_are_refused(dialect):
    fake, body = FakeProvider(key=KEY), wire(dialect).body(route_to(dialect), HELLO)

    wrong, spent = post(fake, dialect, body, "wrong"), post(fake, dialect, body)

    assert (wrong.status, spent.status) == (401, 400)
    assert b"The script has no step 1." in spent.chunks[0]
