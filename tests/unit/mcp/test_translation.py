import base64
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from bosal.auth.errors import SignInError
from bosal.mcp import login
from bosal.mcp.prompts import arguments
from bosal.mcp.schemas import normalised
from bosal.mcp.tools import Names, of_call
from tests.support.images import png

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
WORDS = st.sampled_from(
    ["type", "properties", "items", "anyOf", "allOf", "required", "enum", "$ref", "minimum", "additionalProperties"]
)
VALUES = st.sampled_from([None, True, 1, "array", "object", "type", "#/properties", "#/anyOf/0"])
JUNK = st.recursive(VALUES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4))


@settings(max_examples=50)
@given(st.text(max_size=90), st.sets(st.text(max_size=90) | st.text("a._", max_size=2), max_size=6))
def test_names_are_legal_unique_and_the_same_in_any_order(server, tools):
    given_names = Names().give(server, sorted(tools))

    assert all(re.fullmatch(r"mcp__[A-Za-z0-9_-]{1,59}", name) for name in given_names.values())
    assert len(set(given_names.values())) == len(tools)
    assert given_names == Names().give(server, sorted(tools, reverse=True))


def test_two_servers_never_share_a_name():
    names = Names()

    assert names.give("a", ["b__c"])["b__c"] != names.give("a__b", ["c"])["c"]


@settings(max_examples=50)
@given(JUNK)
def test_any_junk_becomes_a_valid_schema_for_an_object(junk):
    schema = normalised({"properties": {"field": junk}}), normalised(junk)

    for each in schema:
        Draft202012Validator.check_schema(each)
        assert (each["type"], "anyOf" in each) == ("object", False)
        assert set(each["required"]) <= each["properties"].keys()


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({"$ref": "#/$defs/n", "description": "Size", "title": "N"}, NUMBER | {"description": "Size"}),
        ({"$ref": "#/$defs/tree"}, {"type": "object", "properties": {"child": {}}, "required": []}),
        ({"$ref": "https://a.invalid/schema"}, {}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": "array", "items": [TEXT, NUMBER]}, {"type": "array", "items": {"anyOf": [TEXT, NUMBER]}}),
        ({"oneOf": [{"const": 1}, TEXT], "default": None}, {"anyOf": [{"enum": [1]}, TEXT]}),
        (TEXT | {"format": "uri", "required": True}, TEXT | {"description": "(format: uri)"}),
    ],
)
def test_a_field_keeps_its_meaning_in_the_common_keywords(written, sent):
    definitions = {"n": NUMBER, "tree": {"properties": {"child": {"$ref": "#/$defs/tree"}}}}

    assert normalised({"properties": {"x": written}, "$defs": definitions})["properties"]["x"] == sent


def test_a_choice_at_the_top_becomes_one_object():
    choices = [{"properties": {"id": NUMBER}, "required": ["id"]}, {"properties": {"id": TEXT, "q": TEXT}}]

    schema = normalised({"oneOf": choices})

    assert schema == {"type": "object", "properties": {"id": {"anyOf": [NUMBER, TEXT]}, "q": TEXT}, "required": []}


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    ("result", "text", "images"),
    [
        ({"structuredContent": {"n": 1}}, '{"n":1}', []),
        ({"content": [{"text": "2 tickets"}], "structuredContent": {"ids": [4, 5]}}, '2 tickets\n{"ids":[4,5]}', []),
        ({"content": [{"text": '{"a": 1}'}], "structuredContent": {"a": 1, "b": 2}}, '{"a": 1}\n{"a":1,"b":2}', []),
        ({"content": [{"text": '{"b": 2,\n"a": 1}'}], "structuredContent": {"a": 1, "b": 2}}, '{"b": 2,\n"a": 1}', []),
        ({"content": [{"text": 'Found: {"a": 1}.'}], "structuredContent": {"a": 1}}, 'Found: {"a": 1}.', []),
        ({"content": [{"text": "hello"}], "structuredContent": {"result": "hello"}}, "hello", []),
        ({"content": [{"text": "1"}, {"text": "2"}], "structuredContent": {"result": [1, 2]}}, "1\n2", []),
        ({"content": [{"data": encoded(png()), "mimeType": "image/jpeg"}]}, "[Image 1]", ["image/png"]),
        ({"content": [{"data": encoded(b"<svg/>"), "mimeType": "image/svg"}]}, "[Left out: 6 bytes of image/svg]", []),
        ({"content": [{"resource": {"uri": "a://b", "text": "Hi"}}]}, "[a://b]\nHi", []),
        ({"content": [{"type": "resource_link", "uri": "a://b", "name": "b"}]}, "[Resource: a://b - b]", []),
        ({"content": [{"type": "hologram"}]}, '{"type":"hologram"}', []),
    ],
)
def test_every_kind_of_result_reaches_the_model_or_is_named(result, text, images):
    got_text, got_images = of_call(result)

    assert (got_text, [image.media_type for image in got_images]) == (text, images)


@pytest.mark.parametrize("data", [png(9_000, 9_000, rows=1), png()[:-8]], ids=["too many pixels", "cut short"])
def test_an_image_that_a_provider_would_refuse_is_left_out(data):
    text, images = of_call({"content": [{"data": encoded(data), "mimeType": "image/png"}]})

    assert (text.startswith("[Left out:"), images) == (True, ())


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("", {}),
        ("a", {"file": "a"}),
        ('"a b" it\'s x=1', {"file": "a b", "focus": "it's x=1"}),
        ('focus="c d" a\\b', {"file": "a\\b", "focus": "c d"}),
    ],
)
def test_a_prompts_arguments_go_by_order_or_by_name(typed, values):
    assert arguments(typed, ["file", "focus"]) == values


@pytest.mark.parametrize("address", ["http://127.0.0.1:1/token", "http://auth.invalid/token", "file:///token"])
def test_a_remote_server_can_lead_a_sign_in_only_to_https(address):
    with pytest.raises(SignInError, match="is not https"):
        login.safe(address, "https://mcp.invalid/mcp")


@pytest.mark.parametrize("claimed", ["https://bank.invalid", "https://mcp.invalid/mc", "https://mcp.invalid:8/mcp"])
def test_a_server_cannot_ask_for_anothers_token(claimed):
    with pytest.raises(SignInError, match="not its own address"):
        login.resource_of("https://mcp.invalid/mcp", login.Protected(claimed))
