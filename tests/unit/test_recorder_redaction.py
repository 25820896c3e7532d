import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from bosal.testing.recorder import redact_stream

KEY = "sk-planted/5f1c0a9b"


def events(*pieces):
    return b"".join(b"data: %b\r\n\r\n" % json.dumps({"delta": [{"text": piece}]}).encode() for piece in pieces)


def text_of(stream):
    return "".join(json.loads(line[6:])["delta"][0]["text"] for line in stream.splitlines() if line)


@given(st.lists(st.integers(0, 60)))
def test_a_key_is_masked_wherever_the_events_split_it(cuts):
    said = f"Use {KEY} or é{KEY}{KEY}."
    edges = [0, *sorted(cuts), len(said)]
    stream = events(*(said[start:end] for start, end in pairwise(edges)))

    assert text_of(redact_stream(stream, [KEY])) == "Use [redacted] or é[redacted][redacted]."


def test_a_key_is_masked_behind_json_escapes_and_outside_json():
    stream = f": {KEY}\n\n".encode() + events(KEY).replace(b"/", b"\\/") + f"data: {{broken {KEY}\n\n".encode()

    assert redact_stream(stream, [KEY]) == b": [redacted]\n\n" + events("[redacted]") + b"data: {broken [redacted]\n\n"


def test_an_accounts_identifier_is_masked():
    stream = b'data: {"response":{"safety_identifier":"user-42","user":null}}\n\n'

    assert redact_stream(stream, []) == b'data: {"response": {"safety_identifier": "[redacted]", "user": null}}\n\n'


def test_events_with_nothing_private_keep_their_bytes():
    stream = 'event: x\r\ndata:{"b" : "é\\u00e9",  "a":1.0e2}\r\n\r\n: ping\n\ndata: [DONE]\n\n'.encode()

    assert redact_stream(stream, [KEY]) == stream
