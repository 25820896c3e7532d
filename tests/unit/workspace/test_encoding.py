import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.core.encoding import Encoding, decode, read_text


@pytest.mark.parametrize(
    ("mark", "codec"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_marks_and_wide_encodings_are_recognised(mark, codec):
    assert read_text(mark + "name = café\r\nold mac\r".encode(codec)) == "name = café\nold mac\n"


@pytest.mark.parametrize("sound", ["café", "你好", "a — b"])
@pytest.mark.parametrize("stray", [b"\xff", b"\xe9", b"\x92"])
def test_one_stray_byte_does_not_turn_utf8_into_something_else(sound, stray):
    assert read_text(sound.encode() + b"\nx" + stray + b"\n") == f"{sound}\nx\ufffd\n"


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\0" * 64, b"\x7fELF\2\1\1\0", b"\1\0\2\0\3\0", "wide".encode("utf-32")]
)
def test_binary_data_is_not_text(data):
    assert decode(data) is None


@pytest.mark.parametrize(("stray", "is_text"), [(b"\0", True), (b"\0" * 100, False), (b"\0\xff", False)])
def test_a_few_nul_bytes_in_sound_text_leave_it_text(stray, is_text):
    assert (decode(stray + "é".encode() * 5000) is not None) == is_text


@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE]), st.binary(max_size=40))
def test_whatever_is_taken_for_text_encodes_back_to_the_same_bytes(mark, data):
    text = decode(mark + data)

    assert text is None or Encoding.of(mark + data).encode(text) == mark + data
