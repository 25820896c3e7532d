import re
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from bosal.view import markdown
from bosal.view.code import diff_rows
from bosal.view.markdown import Markdown, code_blocks

LINES = [
    "", "", "", "plain words here", "# Head", "#tag", "***bold*** and `code`", "- item", "  - nested", "1. one",
    "2. two",
    "   more", "> quote", "```python", "def f(x): return 1", "```", "| a | b |", "|---|--:|", "| one | two | extra |",
    "---", "===", "    indented", "[ref]: somewhere", "[ref] and [link](there)", "<div>html</div>", "你好世界 wide",
]  # fmt: skip
documents = st.lists(st.sampled_from(LINES), max_size=25).map("\n".join)


def shown(text, width=40):
    return [row.text.rstrip() for row in Markdown(text).rows(width)]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("# Title\n\nSome **bold** text", ["Title", "", "Some bold text"]),
        ("- a\n  - b\n- c", ["• a", "  • b", "• c"]),
        ("9. a\n10. b", [" 9. a", "10. b"]),
        ("1. a\n1. b", ["1. a", "2. b"]),
        ("1. a\n\n2. b", ["1. a", "", "2. b"]),
        ("> a\n> b", ["┃ a", "┃ b"]),
        ("```py\nx = 1\n\ny\n```", ["▏ x = 1", "▏", "▏ y"]),
        ("[docs](http://d) <http://e>", ["docs (http://d) http://e"]),
        ("<b>x</b> [/x] [a=1, [b", ["<b>x</b> [/x] [a=1, [b"]),
        ("| a | n |\n|---|--:|\n| x | 100 |", ["a  │   n", "───┼────", "x  │ 100"]),
    ],
)
def test_markdown_is_laid_out(text, rows):
    assert shown(text) == rows


def test_a_table_too_wide_for_columns_becomes_records():
    assert shown("| first | second |\n|-|-|\n| apple pie | banana |", 14) == ["first: apple", "pie", "second: banana"]


def test_code_is_highlighted_by_language_or_extension_and_plain_otherwise():
    def styles(language):
        return {span.style for row in Markdown(f"```{language}\nreturn 'x'\n```").rows(40) for span in row.spans}

    assert styles("Python") == styles("pyi") == {"line", "keyword", "string"}
    assert styles("no-such-language") == {"line", ""}


@given(documents, st.integers(1, 9), st.integers(2, 50))
def test_a_streamed_message_has_the_rows_of_the_whole_one(text, piece, width):
    streamed = Markdown()

    for at in range(0, len(text), piece):
        streamed.append(text[at : at + piece])
        streamed.rows(width)

    assert streamed.rows(width) == Markdown(text).rows(width)


@given(documents, st.integers(2, 50))
def test_no_row_exceeds_the_width_and_no_letter_is_lost(text, width):
    rows = Markdown(text).rows(width)

    assert all(cell_len(row.text) <= width for row in rows)
    letters = sorted(re.findall(r"[^\W\d]", "".join(row.text for row in rows)))
    for letter in set(wanted := re.findall(r"[^\W\d]", text.replace("```python", ""))):
        assert letters.count(letter) >= wanted.count(letter)


def test_text_nested_beyond_the_parser_is_still_shown():
    assert "deep" in "".join(shown(">" * 5000 + " deep"))


def test_a_delta_parses_only_the_unsettled_end(monkeypatch):
    streamed = Markdown("A paragraph.\n\n" * 500)
    streamed.rows(40)
    parsed, parse = [], markdown.parser().parse
    monkeypatch.setattr(markdown.parser(), "parse", lambda text: parsed.append(text) or parse(text))

    streamed.append("More.")
    streamed.rows(40)

    assert parsed == ["A paragraph.\n\nMore."]


@given(documents, st.integers(1, 9))
def test_past_the_limit_a_streamed_message_still_has_the_rows_of_the_whole_one(text, piece):
    streamed = Markdown()

    with mock.patch.multiple(markdown, MOST_CHARS=60, _PIECE_CHARS=25):
        for at in range(0, len(text), piece):
            streamed.append(text[at : at + piece])
            streamed.rows(30)

        assert streamed.rows(30) == Markdown(text).rows(30)


def test_what_lies_past_the_limit_is_shown_as_plain_text_and_laid_out_once(monkeypatch):
    monkeypatch.setattr(markdown, "MOST_CHARS", 20)
    monkeypatch.setattr(markdown, "_PIECE_CHARS", 20)
    message = Markdown("- **a**\n" * 9)

    assert [row.text for row in message.rows(40)] == ["• a"] * 2 + ["- **a**"] * 7
    assert message.settled_rows == 8


def test_deep_emphasis_names_each_style_once():
    (row,) = Markdown("*a **b " * 50 + "deep" + " b** a*" * 50).rows(1000)

    assert {span.style for span in row.spans} == {"italic", "italic bold"}


def test_code_blocks_are_given_as_their_source():
    text = "- step\n  ```sh\n  make \\\n  \tall\n  ```\n\n    indented\n"

    assert code_blocks(text)[0] == ("sh", "make \\\n\tall")


def test_a_diff_numbers_old_and_new_lines():
    diff = "@@ -9,2 +9,2 @@\n keep\n-old\n+new\n@@ -20,1 +20,1 @@\n end\n"

    rows = diff_rows(diff, "a.txt", 20)

    assert [row.text for row in rows] == [" 9   keep", "10 - old", "10 + new", " ⋮", "20   end"]
    assert [row.fill for row in rows] == ["", "removed", "added", "", ""]
