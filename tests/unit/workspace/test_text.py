import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.core import text


@pytest.mark.parametrize(("given_text", "expected"), [("a\ud83db", "a\ufffdb"), ("\ud83d\ude42", "🙂"), ("é", "é")])
def test_cleaning_joins_pairs_and_replaces_lone_surrogates(given_text, expected):
    assert text.clean(given_text) == expected


@given(st.text("aé你🙂", min_size=40), st.integers(2, 39))
def test_clipping_keeps_both_ends_on_character_boundaries(long, limit):
    head, note, tail = text.clip(long, limit).split("\n")

    assert long.startswith(head)
    assert long.endswith(tail)
    assert limit - 8 < len((head + tail).encode()) <= limit
    assert "bytes left out" in note


def test_control_characters_are_shown_as_symbols():
    assert text.printable("a\x1b[2J\r\n\tb\rc\u202e") == "a␛[2J\n\tb␍c\ufffd"


def test_colours_and_titles_are_stripped():
    assert text.strip_escapes("\x1b[1;31mred\x1b[0m\x1b]0;title\x07\x1b(B [x]") == "red [x]"


@pytest.mark.parametrize(("long", "expected"), [("a\n  b", "a b"), ("abcdefgh", "abcd…"), ("a" + " " * 99 + "b", "a…")])
def test_one_line_marks_what_it_leaves_out(long, expected):
    assert text.one_line(long, 5) == expected


@pytest.mark.parametrize("arguments", ['{"a": 1}<end>', '{"a": "x\ny"}', "[1]"], ids=len)
def test_arguments_must_be_one_json_object(arguments):
    with pytest.raises(ValueError, match=r"JSON|Expected"):
        text.json_object(arguments)


@pytest.mark.parametrize(
    ("word", "hint"), [("Raed", " Did you mean read?"), ("readme.md", " Did you mean README.md?"), ("zzz", "")]
)
def test_the_nearest_word_is_found_whatever_its_case(word, hint):
    assert text.nearest(word, ["read", "README.md"]) == hint
