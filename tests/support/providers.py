"""A model client without a session round it, and the provider fixtures."""

import json
from contextlib import aclosing
from itertools import pairwise
from pathlib import Path
from typing import get_args

import pytest

from bosal.config.providers import DialectName, ModelInfo, Vendor
from bosal.core.entries import UserMessage
from bosal.core.messages import ToolSpec
from bosal.core.request import FixedKey, Request
from bosal.net.retry import RetryPolicy
from bosal.net.sse import EventSplitter
from bosal.providers.client import ModelClient
from bosal.providers.dialects import dialect as wire
from bosal.providers.dialects.base import Route
from bosal.testing.routes import BASE_URL, route
from tests.support.project import PATIENCE, Events

FIXTURES = Path(__file__).parents[2] / "fixtures" / "providers"
DIALECTS = get_args(DialectName)
KEY = "key-for-tests-1"
HELLO = Request("Be brief.", (ToolSpec("read", "Read a file.", {"type": "object"}),), (UserMessage("Hello"),), "s-1")

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def each_fixture(pattern, where=lambda fixture: True):
    """Gives a test `fixture`: the JSON beside each file that matches, with the file's own bytes as `bytes`."""
    cases = []
    for path in sorted(FIXTURES.glob(pattern)):
        fixture = json.loads(path.with_suffix(".json").read_bytes()) | {"bytes": path.read_bytes()}
        if where(fixture):
            cases.append(pytest.param(fixture, id=str(path.relative_to(FIXTURES).with_suffix(""))))
    assert cases, f"No fixture matches {pattern}."
    return pytest.mark.parametrize("fixture", cases)


def route_to(dialect="chat", url=BASE_URL, *, model="m", effort=None, info=None, provider="custom", **vendor):
    vendor = Vendor(url, dialect, **{"key_variables": ("BOSAL_API_KEY",), **vendor})
    return Route(provider, model, vendor, ModelInfo(**info or {}), effort)


def client(*where, keys=None, retries=0, idle=PATIENCE, **options):
    """Use with `async with`."""
    return aclosing(ModelClient(route_to(*where, **options), keys or FixedKey(KEY), RetryPolicy(retries, 0), idle))


async def ask(*where, request=HELLO, **options):
    """One request. Returns the reply and every event."""
    async with client(*where, **options) as model:
        return await model.respond(request, events := Events()), events


async def ask_fake(fake, dialect="chat", **options):
    with route(fake.answer):
        return await ask(dialect, **options)


def said(events, kind):
    return "".join(event.text for event in events if isinstance(event, kind))


def cut(data, places):
    return [data[start:end] for start, end in pairwise([0, *sorted(places), len(data)])]


def sse(*events):
    return [f"data: {json.dumps(event)}\n\n".encode() for event in events]


def parse(dialect, chunks):
    """The parser after it has been fed, and the deltas that it gave."""
    parser, splitter = wire(dialect).parser(), EventSplitter()
    events = [data for chunk in chunks for data in splitter.feed(chunk)] + splitter.close()
    return parser, [delta for data in events for delta in parser.feed(data)] + parser.held()


def history(body):
    return body.get("messages") or body.get("input") or body["contents"]


def extends(later, earlier):
    """Whether a request is the one before it, with more at the end of its history."""
    old, new = history(earlier), history(later)
    rest = [{name: value for name, value in body.items() if value is not history(body)} for body in (earlier, later)]
    return json.dumps([rest[0], old]) == json.dumps([rest[1], new[: len(old)]])
