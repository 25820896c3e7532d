"""Every fixture, through the real client and a respx route."""

import json
import random

import msgspec
import pytest

from bosal.config.providers import ModelInfo
from bosal.core.events import ReasoningDelta, TextDelta
from bosal.core.messages import Reasoning
from bosal.core.request import Request
from bosal.core.text import json_object
from bosal.testing.fake import FakeProvider
from bosal.testing.routes import route
from bosal.testing.script import Raw, Say
from tests.support.providers import ask, ask_fake, client, cut, each_fixture, said

SPLITS = {
    "whole": lambda data: [data],
    "anywhere": lambda data: cut(data, random.Random(len(data)).sample(range(len(data)), min(len(data), 40))),
}


def comparable(arguments):
    """A recording may give a call's arguments as text, and they may be cut short."""
    try:
        return json_object(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments


@pytest.mark.parametrize("split", SPLITS)
@each_fixture("**/*.sse")
async def test_a_stream_gives_its_expected_reply(fixture, split):
    expected = fixture["expected"]
    fake = FakeProvider(Raw(SPLITS[split](fixture["bytes"])))

    reply, events = await ask_fake(fake, fixture["dialect"])

    assert fixture["origin"] in ("synthetic", "recorded")
    assert reply.text == said(events, TextDelta) == expected["text"]
    assert said(reply.parts, Reasoning) == said(events, ReasoningDelta) == expected["reasoning"]
    assert [(call.name, comparable(call.arguments)) for call in reply.calls] == [
        (call["name"], comparable(call["arguments"])) for call in expected["calls"]
    ]
    assert reply.stop == expected["stop"]
    assert msgspec.to_builtins(reply.usage) == expected["usage"]
    assert (reply.error and reply.error.kind) == (expected["error"] and expected["error"]["kind"])


@each_fixture("*/requests/*.json", lambda fixture: fixture["origin"] == "synthetic")
async def test_a_conversation_is_sent_as_its_expected_request(fixture):
    expected, fake, paths = fixture["expected"], FakeProvider(Say("Done.")), []

    def answer(method, path, headers, body):
        paths.append(path)
        return fake.answer(method, path, headers, body)

    with route(answer):
        await ask(fixture["dialect"], request=msgspec.convert(fixture["request"], Request), **fixture["route"])

    assert (paths, fake.rejections) == ([expected["path"]], [])
    assert fake.requests == [expected["body"]]
    assert {name: fake.headers[0].get(name) for name in expected["headers"]} == expected["headers"]


@each_fixture("*/models/*.json", lambda fixture: fixture["origin"] == "synthetic")
async def test_a_model_list_gives_its_expected_models(fixture):
    def answer(method, path, headers, body):
        return Raw([json.dumps(fixture["pages"][path]).encode()], headers={"content-type": "application/json"})

    with route(answer):
        async with client(fixture["dialect"]) as model:
            listed = await model.models()

    assert {each.id: each.info for each in listed} == msgspec.convert(fixture["expected"], dict[str, ModelInfo])


@each_fixture("recorded/**/*.json", lambda fixture: "status" in fixture)
async def test_a_recorded_error_is_of_its_expected_kind(fixture):
    fake = FakeProvider(Raw([json.dumps(fixture["body"]).encode()], fixture["status"]))

    reply, _ = await ask_fake(fake, fixture["dialect"])

    assert reply.error.kind == fixture["expected"]["kind"]


@each_fixture("recorded/**/models.json")
async def test_a_recorded_model_list_gives_its_expected_windows(fixture):
    with route(lambda *request: Raw([json.dumps(fixture["body"]).encode()])):
        async with client(fixture["dialect"]) as model:
            listed = await model.models()

    got = [{"id": each.id, "context_window": each.info.context_window} for each in listed]
    assert got == fixture["expected"]["models"]
