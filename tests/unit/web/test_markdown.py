from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bosal.web.markdown import to_markdown
from tests.support.web import FIXTURES

URL = "https://docs.example/guide/start.html"
PLACES = ["{}", "<ul><li>a<ol><li>b{}</ol></ul>", "<blockquote>{}</blockquote>", "<table><tr><td><b>{}</table>"]


@pytest.mark.parametrize("name", ["guide", "highlighters", "minified"])
def test_a_page_converts_to_its_markdown(name):
    page = FIXTURES / "pages" / f"{name}.html"

    assert to_markdown(page.read_text(), URL) + "\n" == page.with_suffix(".expected").read_text()


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*'a`*_|<>&"\\ \n\t#é\u00a0', "```", "&amp;", "\n\n"])), st.sampled_from(PLACES))
def test_a_reader_of_markdown_gets_back_the_very_code(pieces, place):
    spans = "".join(f"<span>{escape(piece)}</span>" for piece in pieces)

    markdown = to_markdown(place.format(f"<pre><code>{spans}x</code></pre>"), URL)

    assert [each.content for each in MarkdownIt().parse(markdown) if each.type == "fence"] == ["".join(pieces) + "x\n"]


@pytest.mark.parametrize("tag", ["div", "blockquote", "table", "pre", "b"])
def test_deep_nesting_loses_no_text(tag):
    middle = "<script>hidden()</script><pre>deep\n  code</pre>"

    markdown = to_markdown(f"<main>{f'<{tag}>' * 3_000}{middle}{f'</{tag}>' * 3_000}<p>after</main>", URL)

    assert [word for word in ("deep\n", "  code", "after", "hidden") if word in markdown] == [
        "deep\n",
        "  code",
        "after",
    ]


def test_broken_markup_is_read_as_far_as_it_goes():
    html = '</p></table><![odd]><a href="http://[">one</a> <td colspan=²>two</td><ol start=½><li>three<h0>four'

    assert [word for word in ("one", "two", "three", "four") if word not in to_markdown(html, URL)] == []


def test_the_work_stops_when_its_checkpoint_raises():
    allowed = iter(range(10))

    def checkpoint():
        if next(allowed, None) is None:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        to_markdown("<p>word" * 100, URL, checkpoint)
