import json
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
from msgspec.structs import replace

from bosal.config.providers import Vendor
from bosal.core.entries import UserMessage
from bosal.core.errors import BosalError
from bosal.core.request import Request
from bosal.providers.dialects import listing
from bosal.providers.dialects.base import Route
from bosal.providers.dialects.errors import http_error
from bosal.testing.fake import FakeProvider
from bosal.testing.recorder import Recorder
from bosal.testing.routes import route
from bosal.testing.script import Raw, Refuse, Say, call

KEY = "sk-planted-5f1c0a9be7d34c28a6f0e19b"
REQUEST = Request("", (), (UserMessage("Hello"),))
RECORDED = Path(__file__).parents[2] / "fixtures" / "providers" / "recorded"


@pytest.fixture
def recorder(tmp_path):
    """Makes a recorder for an endpoint that also echoes the key in a header."""

    def make(answer, dialect="chat"):
        def echoing(*request):
            raw = answer(*request)
            return replace(raw, headers=raw.headers | {"x-echo": KEY})

        endpoint = Route("custom", "fake", Vendor(stack.enter_context(route(echoing)), dialect))
        return Recorder(endpoint, KEY, tmp_path, "a mock", private=["/home/someone"])

    with ExitStack() as stack:
        yield make


def pieces_of_key_in(folder):
    written = "".join(path.read_text() for path in folder.iterdir())
    return [piece for at in range(len(KEY) - 5) if (piece := KEY[at : at + 6]) in written]


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic", "gemini"])
async def test_a_stream_is_written_with_its_reading_and_without_the_key(recorder, tmp_path, dialect):
    said = Say(f"Yours is {KEY}.", [call("write", path="/home/someone/a", content=KEY)], reasoning=f"Say {KEY}")

    stream, description = await recorder(FakeProvider(said, key=KEY).answer, dialect).reply("echo", REQUEST)

    assert stream.name == "echo.sse"
    assert json.loads(description.read_text()) == {
        "origin": "recorded",
        "dialect": dialect,
        "source": "a mock",
        "expected": {
            "text": "Yours is [redacted].",
            "reasoning": "Say [redacted]",
            "calls": [{"name": "write", "arguments": {"path": "[redacted]/a", "content": "[redacted]"}}],
            "stop": "end",
            "usage": {
                "input_tokens": 100,
                "output_tokens": 10,
                "cached_tokens": 0,
                "reasoning_tokens": 0,
                "cache_write_tokens": 0,
            },
            "error": None,
        },
    }
    assert pieces_of_key_in(tmp_path) == []


async def test_errors_and_model_lists_are_written_without_the_key(recorder, tmp_path):
    error_event = Raw([b'data: {"error": {"message": "Overloaded, %b"}}\n\n' % KEY.encode()])
    answers = [
        FakeProvider(Refuse(401, f"Bad key {KEY}")).answer,
        lambda *_: error_event,
        lambda *_: Raw([json.dumps({"data": [{"id": "m", "owned_by": KEY, "max_model_len": 9}]}).encode()]),
    ]
    recording = recorder(lambda *request: answers.pop(0)(*request))

    await recording.reply("refused", REQUEST)
    await recording.reply("broken", REQUEST)
    await recording.models("models")

    found = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("*.json")}
    assert (found["refused"]["status"], found["refused"]["expected"]) == (401, {"kind": "auth"})
    assert found["broken"]["expected"]["error"] == {"kind": "transient"}
    assert found["models"]["expected"] == {"models": [{"id": "m", "context_window": 9}]}
    assert pieces_of_key_in(tmp_path) == []


@pytest.mark.parametrize(
    ("body", "problem"), [(json.dumps({"data": [], KEY: 1}), "something private"), ("<html>", "not a list of models")]
)
async def test_what_cannot_be_a_safe_fixture_is_not_written(recorder, tmp_path, body, problem):
    with pytest.raises(BosalError, match=problem):
        await recorder(lambda *_: Raw([body.encode()])).models("models")

    assert list(tmp_path.iterdir()) == []


async def test_a_stream_that_broke_off_is_not_written(recorder, tmp_path):
    with pytest.raises(BosalError, match="not a whole stream"):
        await recorder(FakeProvider(Say("Half of a reply", fault="cut")).answer).reply("cut", REQUEST)

    assert list(tmp_path.iterdir()) == []


def test_the_recorded_errors_and_model_lists_still_read_as_expected():
    fixtures = [json.loads(path.read_text()) for path in RECORDED.rglob("*.json")]
    errors = [each for each in fixtures if "status" in each]
    lists = [each for each in fixtures if "models" in each["expected"]]

    assert errors
    assert lists
    for each in errors:
        assert http_error(each["status"], json.dumps(each["body"]).encode()).kind == each["expected"]["kind"]
    for each in lists:
        models = listing.read_page(each["dialect"], each["body"]).models
        read = [{"id": model.id, "context_window": model.info.context_window} for model in models]
        assert read == each["expected"]["models"]


def test_no_recorded_fixture_holds_a_machines_path():
    files = [path for path in RECORDED.rglob("*") if path.is_file()]

    assert files
    assert [path for path in files if re.search(r"/(home|Users|root|tmp|var|\.cache)/", path.read_text())] == []
