import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.core.errors import ToolError
from bosal.workspace.edits import replace


def refusal(text, old, new="changed"):
    with pytest.raises(ToolError) as raised:
        replace(text, old, new)
    return str(raised.value)


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\nc\r\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nx\nb\nc", "a\r\nx\r\nb\nc\r\n"),
        ("a\r\nb\nc\r\n", "b", "b\nx", "a\r\nb\nx\nc\r\n"),
        ("a\nb\r\nc\n", "a\nb\nc\n", "A\nB\nC\n", "A\nB\r\nC\n"),
        ("a\nb\n", "a\r\nb", "a\r\nx\r\nb", "a\nx\nb\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\nc\r\n", "\nb", "", "a\r\nc\r\n"),
        ("a\r\nb\r\nc\r\n", "a\nb", "ab", "ab\r\nc\r\n"),
        ("a\fb\u2028c\rd\r\n", "c", "x", "a\fb\u2028x\rd\r\n"),
    ],
)
def test_new_lines_take_the_ending_around_them_and_old_ones_keep_theirs(text, old, new, expected):
    assert replace(text, old, new) == expected


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("\t\treturn x\n", "        return x", "        return y", "\t\treturn y\n"),
        ("\t\treturn x\n", "\t\t\treturn x", "\t\t\treturn y", "\t\treturn y\n"),
        ("\t\treturn x\n", "\treturn x", "\tlog()\n\treturn x", "\t\tlog()\n\t\treturn x\n"),
        ("\t\treturn x\n", "\treturn x", "\tif x:\n\t\treturn x", "\t\tif x:\n\t\t\treturn x\n"),
        ("\t\treturn x\n", "    return x", "    if x:\n        return x", "\t\tif x:\n\t\t\treturn x\n"),
        ("f:\n\t\tgone\n\t\tstays\n", "\tgone\n", "", "f:\n\t\tstays\n"),
        ("if a:\n    b\n", "\tb", "\tif c:\n\t\tb", "if a:\n    if c:\n        b\n"),
        ("f {\n  b\n}\n", "    b", "    if {\n        b\n    }", "f {\n  if {\n    b\n  }\n}\n"),
        ("c:\n    if a:\n        b\n", "if a:\n    b", "z\nif a:\n    b", "c:\n    z\n    if a:\n        b\n"),
        ("c:\n\tif a:\n\t\tb\n", "  if a:\n    b", "  if a:\n    if c:\n      b", "c:\n\tif a:\n\t\tif c:\n\t\t\tb\n"),
        ("c:\n    f(a)\n", "        f(a)", "        f(a,\n           b)", "c:\n    f(a,\n       b)\n"),
        ("    a \n    b\n", "a\n    b", "z\n    a\n    b", "    z\n    a \n    b\n"),
    ],
)
def test_a_slip_in_indentation_is_applied_in_the_files_own(text, old, new, expected):
    assert replace(text, old, new) == expected


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        (
            "say(“hi”)  \nx = 1\nend\u00a0now\n",
            'say("hi")\nx = 1\nend now',
            'say("hi")\nx = 2\nend now',
            "say(“hi”)  \nx = 2\nend\u00a0now\n",
        ),
        ("a = ‘x’\nnext\n", "a = 'x'\n", "a = 1", "a = 1\nnext\n"),
        ("a\nb — c\n", "a\nb - c", "a\nb - c\nd", "a\nb — c\nd\n"),
        ("a  \n  \nb\n", "a\n\nb", "a\n\nc", "a  \n  \nc\n"),
        ("a\nb\n", "a  \nb ", "a\nc", "a\nc\n"),
        ("x\udcff\ny\n", "x\ufffd\ny", "x\ufffd\nz", "x\udcff\nz\n"),
    ],
)
def test_a_loose_match_only_locates_the_span(text, old, new, expected):
    assert replace(text, old, new) == expected


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a\nb", "b", "c\n", "a\nc"),
        ("a\nb", "b\n", "c\n", "a\nc"),
        ("a\nb", "b\n", "b\nc\n", "a\nb\nc"),
        ("a\r\nb", "b\n", "b\nc\n", "a\r\nb\r\nc"),
        ("a\nb\n", "b\n", "c", "a\nc\n"),
        ("a\r\nb\r\n", "b\n", "c", "a\r\nc\r\n"),
        ("a\nb", "b", "b\n", "a\nb\n"),
        ("a\n", "a\n", "", ""),
    ],
)
def test_the_final_newline_stays_as_it_was_unless_it_is_the_edit(text, old, new, expected):
    assert replace(text, old, new) == expected


@pytest.mark.parametrize("new", [r'"a\nb"', r"\1 \g<0> $& \\", "%s {x}"])
def test_new_text_is_stored_literally(new):
    assert replace("x = OLD\n", "OLD", new) == f"x = {new}\n"


@pytest.mark.parametrize(
    ("text", "old", "advice"),
    [
        ("x\ny\nx\n", "x", "2 places, at lines 1, 3. Add surrounding lines"),
        ("\treturn x\n\t\treturn x\n", "    return x", "2 places, at lines 1, 2"),
        ("a\na\na\n", "a\na", "overlapping places at line 1"),
        ("a \na \na \n", "a\na", "overlapping places at line 1"),
        ("a\n", "", "use write"),
        ("a\n", "changed", "nothing to change"),
        ("a\nb\n", "1\ta\n2\tb", "Leave out the line numbers"),
        ("a\n", "nothing alike", "Read the file again"),
        ("if a:\n\tb\nc\n", "if a:\n  b\n  c", "differs in structure. Copy it exactly. The file has"),
        (
            "a\n\ttotal = x + 1 \n",
            "    total = y + 1",
            "line 2, the nearest text is (→ is a tab, · a space):\n→total = x + 1·",
        ),
        ("\treturn xyz\n", "    return x", "is not in the file"),
        ("max = 1\n", "x = 1 \n", "is not in the file"),
    ],
)
def test_an_unclear_edit_is_refused_with_what_to_do(text, old, advice):
    assert advice in refusal(text, old)


def test_an_edit_that_was_already_made_is_called_so():
    assert "may already be made" in refusal("total = price * count\n", "total = price + count", "total = price * count")


def test_a_long_miss_shows_the_place_where_it_differs():
    text = "".join(f"value_{number} = {number}\n" for number in range(100))

    message = refusal(text, text.replace("value_70 = 70", "value_70 = 7"))

    assert "From line 68," in message
    assert "value_70 = 70" in message


def test_a_miss_among_many_similar_lines_finds_the_nearest():
    text = "".join(f"2026-01-01 INFO request {number} served in {number % 97} ms\n" for number in range(40_000))

    assert "From line 31001," in refusal(text, "2026-01-01 WARN request 31000 served in 57 ms")


def test_a_long_miss_in_a_repetitive_file_is_refused():
    assert "is not in the file" in refusal("a\r\n" * 100_000, "a\n" * 20_000 + "b")


def test_replace_all_changes_every_place_in_its_own_indentation():
    edited = replace("\tf(a)\nx\n\t\tf(a)\n", "    f(a)", "    f(b)\n    g()", everywhere=True)

    assert edited == "\tf(b)\n\tg()\nx\n\t\tf(b)\n\t\tg()\n"


def test_replace_all_copes_with_one_huge_line():
    assert replace("var a;" * 200_000, "a;", "b;\n", everywhere=True) == ("var b;\n" * 200_000)[:-1]


LINES = st.lists(st.tuples(st.text("ab \t“\u00a0", max_size=5), st.sampled_from(["\n", "\r\n"])).map("".join))


@given(LINES, LINES, st.sampled_from(["", " ", "\t", "\t\t", "      "]), st.sampled_from(["\n", "\r\n"]))
def test_lines_outside_an_edit_never_change(before, after, sent_indent, ending):
    def around(*middle):
        return "".join([*before, *(f"\t{line}{ending}" for line in middle), *after])

    edited = replace(around("old()"), f"{sent_indent}old() \n", f"{sent_indent}new()\n")

    assert edited == around("new()")


@given(st.text('ab \t\n“"', max_size=12), st.text('ab \t\n"', max_size=6), st.text("abc \t\n", max_size=6))
def test_any_edit_either_is_refused_or_keeps_a_crlf_file_crlf(text, old, new):
    try:
        edited = replace(f"top\n{text}".replace("\n", "\r\n"), old, new)
    except ToolError:
        return

    assert edited.count("\n") == edited.count("\r\n") == edited.count("\r")
