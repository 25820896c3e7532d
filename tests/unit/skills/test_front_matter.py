import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.core.front_matter import parse


def head(text):
    return parse(f"---\n{text}\nlast: x\n---\nBody")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("key: Use when: asked, see #12", "Use when: asked, see #12"),
        ("key: [file] [mode]", "[file] [mode]"),
        ("key: For C# only  # checked", "For C# only"),
        ("key: [message]", "[message]"),
        ('key: "quoted: \\"yes\\""', 'quoted: "yes"'),
        ('key: "Fast" tests, or slow', '"Fast" tests, or slow'),
        ("key: >-\n  folded\n  text: here", "folded text: here"),
        ("key: |\n\ttabbed\n\ttext", "tabbed text"),
        ("key: |\nnot indented", "not indented"),
        ("key: runs\n  on\nhttps://example.com", "runs on https://example.com"),
        ("KEY:\tno", "no"),
        ("# comment\nmetadata:\n  key: inner\n\nkey:tight", "tight"),
        ("key: *stars* & more", "*stars* & more"),
    ],
)
def test_a_value_reads_as_its_author_meant(written, expected):
    document = head(written)

    assert (document.text("key"), document.text("last"), document.body) == (expected, "x", "Body")


@pytest.mark.parametrize(
    "written",
    [
        "Read Bash(git add:*)",
        "Read, Bash(git add:*)  # enough",
        '[Read, "Bash(git add:*)"]',
        "[Read, Bash(git add:*)]",
        "\n  - Read\n  - Bash(git add:*)",
        "\n\t- Read\n\t- 'Bash(git add:*)'",
        '"Read,Bash(git add:*)"',
    ],
)
def test_tools_may_be_listed_in_any_way(written):
    assert head(f"allowed_Tools: {written}").names("allowed-tools") == ["Read", "Bash(git add:*)"]


@pytest.mark.parametrize("text", ["Just text", "---\nA rule above and below\n---\nMore", "Text\n---\na: b\n---"])
def test_without_front_matter_all_is_body(text):
    assert (parse(text).written, parse(text).body) == ({}, text)


@pytest.mark.parametrize("wrapped", ["```md\n{}\n```\n", "# Title\n\n{}", "<!-- A licence,\nin two lines -->\n{}"])
def test_front_matter_is_found_under_a_title_or_in_a_pasted_fence(wrapped):
    document = parse(wrapped.format("---\nname: x\n---\nBody"))

    assert (document.text("name"), document.body.split()[-1]) == ("x", "Body")


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[2m---\x1b[0m\n\x1b[32mname\x1b[0m: \x1b[1mx\x1b[0m\ntools: [a, b]\n\x1b[2m---\x1b[0m\nBody",
        "---\xa0\nname:\xa0x\ntools:\n\u2003- a\n\u2003-\u202fb\n\xa0---\xa0\nBody",
        "```md\xa0\n---\nname: x\ntools: a\xa0b\n---\nBody\n```",
    ],
)
def test_colour_codes_and_no_break_spaces_hide_no_key(text):
    document = parse(text)

    assert (document.text("name"), document.names("tools"), document.body) == ("x", ["a", "b"], "Body")


def test_front_matter_that_never_ends_is_an_error():
    with pytest.raises(ValueError, match="no closing ---"):
        parse("---\nname: x\nThe body")


@given(st.text("ab:[]{}'\"|>-*&!#,\n\t \\", max_size=30))
def test_no_value_spoils_the_keys_around_it(value):
    document = head(f"first: 1\nkey: {value}".replace("---", "-"))

    assert all(isinstance(each, str) for each in (document.text("key"), *document.names("key")))
    assert (document.text("first"), document.text("last")) == ("1", "x")
