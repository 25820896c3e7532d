import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from bosal.core.text import printable
from bosal.view.rows import Span, clipped, fitting, hang, paragraph, spread, wrap

PIECES = [
    "a",
    "word ",
    " ",
    "\n",
    "\t",
    "你好",
    "é",
    "e\u0301",
    "👍🏽",
    "👩\u200d💻",
    "\x1b[31m",
    "[/x]",
    "\r",
    "x" * 30,
]
texts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
widths = st.integers(2, 40)


def shown(rows):
    return [row.text for row in rows]


@pytest.mark.parametrize(
    ("text", "width", "rows"),
    [
        ("one two three", 7, ["one two", "three"]),
        ("abcdefgh ij", 5, ["abcde", "fgh", "ij"]),
        ("你好世界abc", 5, ["你好", "世界a", "bc"]),
        ("a\tb\n\nc", 9, ["a   b", "", "c"]),
        ("    indented", 8, ["    inde", "nted"]),
        ("", 5, [""]),
    ],
)
def test_text_wraps_at_spaces_and_by_cells(text, width, rows):
    assert shown(paragraph(text, width)) == rows


@given(texts, widths, st.booleans())
def test_no_row_exceeds_the_width_and_no_text_is_lost(text, width, words):
    rows = wrap([Span(text)], width, words=words)

    assert max(cell_len(row.text) for row in rows) <= width
    assert "".join(row.text + row.joiner for row in rows) == printable(text).expandtabs(4) + "\n"


@given(texts, texts, widths)
def test_a_single_row_fits_however_much_it_is_given(left, right, width):
    rows = [clipped([Span(left)], width), spread([Span(left)], [Span(right)], width)]

    assert all(cell_len(row.text) <= width and "\n" not in row.text for row in rows)


def test_a_style_follows_its_text_across_a_wrap():
    rows = wrap([Span("aa "), Span("bb cc", "bold")], 5)

    assert [row.spans for row in rows] == [(Span("aa "), Span("bb", "bold")), (Span("cc", "bold"),)]


@pytest.mark.parametrize("text", ["\x1b]52;c;aGk=\a", "\x1b[2J", "\x9b2J", "a\rb", "\u202egnp.exe", "\ud83d"])
def test_control_characters_are_shown_as_symbols(text):
    (row,) = paragraph(text, 40)

    assert not re.search("[\x00-\x1f\x7f-\x9f\u202e\ud800-\udfff]", row.text)
    assert len(row.text) == len(text)


def test_a_marker_hangs_and_is_no_part_of_a_copy():
    rows = hang(Span("• "), None, 8, lambda room: paragraph("one two", room))

    assert shown(rows) == ["• one", "  two"]
    assert [row.text[row.margin :] for row in rows] == ["one", "two"]


def test_a_marker_gets_its_own_row_in_a_narrow_terminal():
    assert shown(hang(Span("10. "), None, 5, lambda room: paragraph("text", room))) == ["10. ", "text"]


def test_the_quick_way_to_fit_text_agrees_with_the_width_of_every_letter():
    letters = [chr(code) for code in range(0xA0, 0x2100)]

    assert [each for each in letters if fitting(each * 9, 0, 4) == 4 and cell_len(each * 4) != 4] == []
