import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.core.entries import ToolResult
from bosal.core.events import Question
from bosal.tui.screen.surfaces.approval import Approval
from bosal.view import code
from bosal.view.blocks import Call
from bosal.view.keymap import Input
from bosal.workspace.lines import diff

WIDTH, HEIGHT = 60, 20


def added(text):
    return diff("", text)


def approval(change):
    return Approval(Question("edit", "a.txt", "Why.", change))


def body(surface, width=WIDTH):
    """The rows between the title and the one that says where they are."""
    rows = [row.text for row in surface.panel(width, HEIGHT).rows]
    return rows[1 : next(at for at, row in enumerate(rows) if "pgup" in row)]


def pressed(surface, *actions):
    for action in actions:
        surface = surface.after(Input(action), WIDTH, HEIGHT)
    return surface


def finished(change):
    call = Call("edit", {"path": "a.txt"})
    call.result = ToolResult("1", "edit", "ok", "Changed a.txt.", call.arguments, diff=change)
    return [row.text.strip() for row in call.rows(WIDTH)]


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(code, "PART_CHARS", 200)


@pytest.mark.parametrize("text", ["some words\n" * 50_000, "some words " * 50_000], ids=["lines", "one line"])
def test_a_large_approval_lays_out_only_what_is_scrolled_to(text, monkeypatch):
    laid_out = []
    monkeypatch.setattr(code, "highlight", lambda source, _: laid_out.append(source) or [code.Span(source)])
    surface = approval(added(f"first {text}last\n"))

    start, end = body(surface), body(pressed(surface, "bottom"))

    assert "1 + first" in start[1]
    assert end[-1].endswith("last")
    assert sum(map(len, laid_out)) < len(text) / 4


@pytest.mark.parametrize(
    "question",
    [
        Question("edit", "a.txt", "Why.", added("".join(f"line {n}\n" for n in range(150)))),
        Question("edit", "a.txt", "Why.", added(" ".join(map(str, range(500))) + "\n")),
        Question("shell", "".join(f"echo {n}\n" for n in range(150)), "Why."),
        Question("mcp__notes__save", " ".join(map(str, range(500))), "Why."),
    ],
    ids=["lines", "one line", "command", "arguments"],
)
def test_scrolling_either_way_passes_every_row_of_an_approval(question, small_parts):
    surface = Approval(question)
    down, up = body(surface), body(pressed(surface, "bottom"))

    while (moved := pressed(surface, "scroll_down")) != surface:
        down.append(body(surface := moved)[-1])
    while (moved := pressed(surface, "scroll_up")) != surface:
        up.insert(0, body(surface := moved)[0])

    shown = "".join(row.text[row.margin :] for row in surface.listing(WIDTH)[1 : len(down) + 1])
    lines = [line[1:] for line in question.diff.splitlines()[1:]]
    assert down == up == [row.text for row in surface.listing(WIDTH)[1 : len(down) + 1]]
    assert shown.replace(" ", "") == "".join("".join([question.subject, *lines]).split())


def test_a_page_down_keeps_the_last_row_in_view_across_parts(small_parts):
    surface = approval(added("".join(f"row {n} of the file\n" for n in range(90))))

    pages = [body(pressed(surface, *["page_down"] * times)) for times in range(4)]

    assert [page[0] for page in pages[1:]] == [page[-1] for page in pages[:-1]]
    assert body(pressed(surface, "page_down", "page_down", "page_up")) == pages[1]


def test_a_wider_screen_still_shows_the_end_of_a_large_approval():
    surface = pressed(approval(added("word " * 19_000 + "last\n")), "bottom")

    rows = body(surface, width=200)

    assert rows[-1].endswith("last")
    assert len(rows) == len(body(surface))


@given(st.sets(st.integers(0, 79)), st.sets(st.integers(0, 79)))
def test_a_diff_in_parts_has_the_line_numbers_of_the_whole(only_old, only_new):
    before, after = ("".join(f"@@ -{n},1 +1\n" for n in range(80) if n not in gone) for gone in (only_new, only_old))
    whole = f"File: a\n{diff(before, after)}File: b\n{diff(after, before)}"

    def shown(*diffs):
        rows = (row.text.split() for each in diffs for row in code.diff_rows(each, "", WIDTH))
        return [row for row in rows if row != ["⋮"]]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(code, "PART_CHARS", 90)
        assert shown(*code.diff_parts(whole)) == shown(whole)


def test_the_rest_of_a_divided_line_is_never_taken_for_a_heading(small_parts):
    first, rest = [*code.diff_parts(added("x" * 199 + "File: other\n"))][-2:]

    [row] = code.diff_rows(rest, "", WIDTH)

    assert first.endswith("x")
    assert (row.text, row.fill) == ("1 + File: other", "added")


def test_a_change_to_one_huge_line_is_folded_in_the_transcript():
    rows = finished(diff("a" * 100_000 + "\n", "b" * 100_000 + "\n"))

    assert len(rows) < 100
    assert rows[-1] == "… 2 more lines"


def test_after_the_cut_in_a_diff_lines_have_numbers_only_from_the_next_hunk_on():
    cut = "@@ -0,0 +1,900 @@\n+a\n[… 9,000 bytes left out …]\n-rest\n+z\n@@ -5,1 +905,1 @@\n+next\n"

    rows = [row.text.strip() for row in code.diff_rows(cut, "", WIDTH)]

    assert rows == ["1 + a", "[… 9,000 bytes left out …]", "-rest", "+ z", "⋮", "905 + next"]
