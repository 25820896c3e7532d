import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.workspace import lines

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "d\n", "e\n", "-f\n", "g"]), max_size=30).map("".join)


def patched(before, diff):
    old, result, position = lines.split(before), [], 0
    for row in re.findall(r"[^\n]*\n(?:\\ No newline at end of file\n)?", diff):
        sign, line = row[0], row[1:].replace("\n\\ No newline at end of file\n", "")
        if header := re.match(r"@@ -(\d+),(\d+) \+(\d+),(\d+)", row):
            start = int(header[1]) - (header[2] != "0")
            result, position = result + old[position:start], start
            assert len(result) == int(header[3]) - (header[4] != "0")
        if sign in " -":
            assert old[position] == line
            position += 1
        if sign in " +":
            result.append(line)
    return "".join(result + old[position:])


def changed_rows(diff):
    return [row for row in diff.splitlines() if row[0] in "+-"]


@given(TEXTS, TEXTS)
def test_a_diff_leads_from_one_text_to_the_other(before, after):
    assert patched(before, lines.diff(before, after)) == after


def test_a_diff_has_three_lines_of_context_and_a_hunk_per_place():
    before = "".join(f"{number}\n" for number in range(1, 21))

    diff = lines.diff(before, before.replace("\n5\n", "\nfive\n").replace("20\n", "20"))

    assert diff == (
        "@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n"
        "@@ -17,4 +17,4 @@\n 17\n 18\n 19\n-20\n+20\n\\ No newline at end of file\n"
    )


@pytest.mark.parametrize("middle", ["".join(f"{number}\n" for number in range(30_000)), "same\n" * 30_000], ids=len)
def test_changes_at_both_ends_of_a_long_file_give_a_short_diff(middle):
    diff = lines.diff(f"top\n{middle}end\n", f"TOP\n{middle}END\n")

    assert changed_rows(diff) == ["-top", "+TOP", "-end", "+END"]


def test_a_change_to_every_other_line_of_a_long_file_shows_only_those():
    before = "".join(f"keep {number}\nold {number}\n" for number in range(10_000))

    assert len(changed_rows(lines.diff(before, before.replace("old", "new")))) == 20_000


@pytest.mark.parametrize(
    ("before", "content", "expected"),
    [
        ("a\r\nb\r\n", "x\ny\nz\n", "x\r\ny\r\nz\r\n"),
        ("a\r\nb\nc\r\n", "a\nb\nnew\nc\n", "a\r\nb\nnew\nc\r\n"),
        ("a\r\nb", "a\nb\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "a\nb", "a\r\nb"),
        ("a\nb\n", "a\r\nb\r\n", "a\r\nb\r\n"),
        ("", "a\n", "a\n"),
    ],
)
def test_new_content_takes_the_files_endings_unless_it_has_its_own(before, content, expected):
    assert lines.keep_endings(before, content) == expected


@given(TEXTS, TEXTS.map(lines.flat))
def test_keeping_endings_changes_nothing_else(before, content):
    assert lines.flat(lines.keep_endings(before, content)) == content


@given(TEXTS)
def test_writing_back_what_was_read_restores_every_ending(before):
    assert lines.keep_endings(before, lines.flat(before)) == before
