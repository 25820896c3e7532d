import pytest

from bosal.core.text import json_object
from bosal.providers.replies import split_calls

JSON = '{"name": "read", "arguments": {"path": "a"}}'
TAGGED = f"<tool_call>\n{JSON}\n</tool_call>"


@pytest.mark.parametrize(
    ("text", "prose", "count"),
    [
        (f" {JSON}\n", "", 1),
        (JSON.replace("arguments", "parameters"), "", 1),
        ('{"name": "read", "arguments": "{\\"path\\": \\"a\\"}"}', "", 1),
        (f"[{JSON}, {JSON}]", "", 2),
        (f"{JSON}\n{JSON}", "", 2),
        (f"```json\n{JSON}\n```", "", 1),
        (f"I will read both.\n\n{TAGGED}\n{TAGGED}\n", "I will read both.", 2),
        (f"<tool_call>{JSON}", "", 1),
    ],
)
def test_calls_that_close_a_reply_are_found(text, prose, count):
    left, calls = split_calls(text, {"read"})

    assert left == prose
    assert [(call.name, json_object(call.arguments)) for call in calls] == [("read", {"path": "a"})] * count


@pytest.mark.parametrize(
    "text",
    [
        f"Send {JSON} to read it.",
        f"The request is:\n{JSON}",
        f"The request is:\n```json\n{JSON}\n```",
        f"Hermes models write `<tool_call>{JSON}</tool_call>`",
        f"{TAGGED}\nis how a call is written.",
        f"See:\n```\n{TAGGED}\n```",
        f"See:\n```\n{TAGGED}",
        f"See:\n\n    {TAGGED}",
        f"For example:\n{TAGGED}",
        f"A call looks like this:\n\n{TAGGED}",
        f"Here is the call, which I have not run:\n{TAGGED}",
        f"> {TAGGED}",
        '{"name": "left-pad", "arguments": {}}',
        '{"name": "read"}',
        '{"name": "read", "description": "A schema.", "parameters": {"type": "object"}}',
        "<tool_call>\nis a tag",
        "[]",
        "[1] is a footnote",
    ],
)
def test_a_quoted_example_or_other_json_stays_text(text):
    assert split_calls(text, {"read"}) == (text, [])


@pytest.mark.parametrize("inside", ['{"name": "read", "arguments": {"pa', "<function=read>\n<parameter=path>a"])
def test_a_broken_call_is_passed_on_to_be_refused(inside):
    _, (call,) = split_calls(f"<tool_call>\n{inside}", {"read"})

    assert call.name == "read"
    with pytest.raises(ValueError, match="JSON is malformed"):
        json_object(call.arguments)
