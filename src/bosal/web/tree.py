"""HTML as a tree of bounded depth.

Beautiful Soup's own use of `html.parser` nests every element whose end tag is left out, as HTML allows for cells, items
and paragraphs. It also drops the semicolon of an unknown entity, which changes code, and cannot be stopped.
"""

from collections import Counter
from collections.abc import Callable
from html.parser import HTMLParser

from bs4 import BeautifulSoup, Tag

MAX_DEPTH = 100
"""Conversion recurses. Below this depth tags are ignored, and their text is kept."""
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_CELLS, _SECTIONS = {"td", "th", "caption"}, {"thead", "tbody", "tfoot"}
_BLOCKS = ("p", "div", "ul", "ol", "dl", "pre", "table", "blockquote", "section", "h1", "h2", "h3", "h4", "h5", "h6")
# For a start tag: the open elements that it ends, and those that shield them from it.
_ENDS: dict[str, tuple[set[str], set[str]]] = {
    **dict.fromkeys(_BLOCKS, ({"p"}, {"table", "button"})),
    **dict.fromkeys(("dt", "dd"), ({"dt", "dd"}, {"dl"})),
    **dict.fromkeys(("td", "th"), (_CELLS, {"table"})),
    **dict.fromkeys(_SECTIONS, (_CELLS | _SECTIONS | {"tr", "colgroup"}, {"table"})),
    "tr": (_CELLS | {"tr", "colgroup"}, {"table"}),
    "li": ({"li"}, {"ul", "ol", "menu"}),
    "a": ({"a"}, {"table"}),
}


def parse(html: str, checkpoint: Callable[[], None]) -> BeautifulSoup:
    """`checkpoint` is called often, and may raise to stop the work."""
    builder = _Builder(checkpoint)
    builder.feed(html.replace("\r\n", "\n").replace("\r", "\n"))
    builder.close()
    return builder.soup


class _Builder(HTMLParser):
    def __init__(self, checkpoint: Callable[[], None]) -> None:
        super().__init__()
        self.soup = BeautifulSoup("", "html.parser")
        self._open: list[Tag] = [self.soup]
        self._ignored: Counter[str] = Counter()
        self._checkpoint = checkpoint

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._checkpoint()
        if tag in _ENDS:
            self._end_implied(*_ENDS[tag])
        if len(self._open) > MAX_DEPTH and tag not in _VOID and not self._has_room_for(tag):
            self._ignored[tag] += 1
            return
        element = self.soup.new_tag(tag, attrs={name: value or "" for name, value in attrs})
        self._open[-1].append(element)
        if tag not in _VOID:
            self._open.append(element)

    def _has_room_for(self, tag: str) -> bool:
        """Their text must not pass for prose, and they add no more than a level each."""
        return tag in self.CDATA_CONTENT_ELEMENTS or (tag == "pre" and self._open[-1].name != "pre")

    def _end_implied(self, ended: set[str], shields: set[str]) -> None:
        for depth in reversed(range(len(self._open))):
            if self._open[depth].name in shields:
                return
            if self._open[depth].name in ended:
                del self._open[depth:]

    def handle_endtag(self, tag: str) -> None:
        if self._ignored[tag]:
            self._ignored[tag] -= 1
        elif depths := [depth for depth, element in enumerate(self._open) if element.name == tag]:
            del self._open[depths[-1] :]
            if len(self._open) <= MAX_DEPTH:
                self._ignored.clear()

    def handle_data(self, data: str) -> None:
        self._checkpoint()
        self._open[-1].append(data)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """To a browser, `<![…>` is a comment. The inherited method raises on most."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1
